"""What changed between two versions of a hierarchy."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from skhtc._graph.graph import ROOT, Graph
from skhtc._graph.outline import Node


@dataclass(frozen=True)
class HierarchyDiff:
    """The changes from an old hierarchy to a new one, as :meth:`Hierarchy.diff` finds them.

    Attributes
    ----------
    added, removed : tuple
        The nodes that only the new hierarchy has, and those that only the old one has.
    renamed : dict
        The old and the new name, by the old node.
    moved : dict
        The old and the new parents, by the old node.
    mapping : dict
        The new node of each old one that goes by another id or path now.
    """

    added: tuple[Node, ...]
    removed: tuple[Node, ...]
    renamed: dict[Node, tuple[str, str]]
    moved: dict[Node, tuple[tuple[Node, ...], tuple[Node, ...]]]
    mapping: dict[Node, Node]
    old: Graph = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return any((self.added, self.removed, self.renamed, self.moved, self.mapping))

    def to_frame(self) -> pd.DataFrame:
        """List the changes.

        Returns
        -------
        frame : DataFrame
            The ``change``, the ``node``, and its ``old`` and ``new`` name or parents.
        """
        rows: list[tuple[object, ...]] = [("added", node, None, None) for node in self.added]
        rows += [("removed", node, None, None) for node in self.removed]
        rows += [("renamed", node, *names) for node, names in self.renamed.items()]
        rows += [("moved", node, *parents) for node, parents in self.moved.items()]
        return pd.DataFrame(rows, columns=["change", "node", "old", "new"], dtype=object)


def compare(old: Graph, new: Graph) -> HierarchyDiff:
    partner = match_nodes(old, new)
    taken = set(partner.values())
    renamed, moved = {}, {}
    for before, after in sorted(partner.items()):
        if old.names[before] != new.names[after]:
            renamed[old.nodes[before]] = old.names[before], new.names[after]
        if {partner.get(parent) for parent in old.above(before)} != set(new.above(after)):
            moved[old.nodes[before]] = old.at(old.above(before)), new.at(new.above(after))
    pairs = ((old.nodes[before], new.nodes[after]) for before, after in sorted(partner.items()))
    return HierarchyDiff(
        added=new.at(n for n in range(len(new)) if n not in taken),
        removed=old.at(n for n in range(len(old)) if n not in partner),
        renamed=renamed,
        moved=moved,
        mapping={before: after for before, after in pairs if str(before) != str(after)},
        old=old,
    )


def match_nodes(old: Graph, new: Graph) -> dict[int, int]:
    """The new position of each old node that remains.

    A node that goes by its path changes its id with every move, so other signs count too: the same
    name under the same parent, mostly the same children, or a name that occurs once on each side.
    """
    by_id = new.lookup.by_id
    partner = {n: by_id[str(node)] for n, node in enumerate(old.nodes) if str(node) in by_id}
    taken = set(partner.values())
    left = [n for n in range(len(old)) if n not in partner]
    n_old_namesakes = Counter(old.names[n] for n in left)

    def free(positions: list[int]) -> list[int]:
        return [position for position in positions if position not in taken]

    def namesakes(position: int) -> list[int]:
        name = old.names[position]
        found = free(new.lookup.by_name.get(name, []))
        return found if n_old_namesakes[name] == 1 else []

    for position in left:  # parents come first
        parent = int(old.first_parent[position])
        new_parent = ROOT if parent == ROOT else partner.get(parent)
        found = (
            []
            if new_parent is None
            else free(new.lookup.by_step.get((new_parent, old.names[position]), []))
        )
        if not found:
            found = namesakes(position)
        if not found and (children := old.below(position)):
            heirs = ([partner[c]] if c in partner else namesakes(c) for c in children)
            votes = Counter(int(new.first_parent[h[0]]) for h in heirs if len(h) == 1)
            found = free([p for p, n in votes.items() if p != ROOT and 2 * n > len(children)])
        if len(found) == 1:
            partner[position] = found[0]
            taken.add(found[0])
    return partner
