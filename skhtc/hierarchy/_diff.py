"""What changed between two versions of a hierarchy."""

from dataclasses import dataclass, field
from enum import Enum

import pandas as pd

from skhtc._graph.graph import Graph
from skhtc._graph.outline import Node
from skhtc.hierarchy._matching import match_nodes


class Removed(Enum):
    """In a mapping, an old node that is gone, and whose id now means another."""

    REMOVED = "removed"

    def __repr__(self) -> str:
        return "<removed>"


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
        The new node of each old one that goes by another id or path now. A removed node whose id
        has gone to another maps to ``<removed>``, so that its labels cannot pass for that one's.
    """

    added: tuple[Node, ...]
    removed: tuple[Node, ...]
    renamed: dict[Node, tuple[str, str]]
    moved: dict[Node, tuple[tuple[Node, ...], tuple[Node, ...]]]
    mapping: dict[Node, Node | Removed]
    old: Graph = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return any((self.added, self.removed, self.renamed, self.moved, self.mapping))

    def to_frame(self) -> pd.DataFrame:
        """List the changes.

        Returns
        -------
        frame : DataFrame
            The ``change``, the ``node``, and its ``old`` and ``new`` name, parents or id.
        """
        rows: list[tuple[object, ...]] = [("added", node, None, None) for node in self.added]
        rows += [("removed", node, None, None) for node in self.removed]
        rows += [("renamed", node, *names) for node, names in self.renamed.items()]
        rows += [("moved", node, *parents) for node, parents in self.moved.items()]
        explained = {*self.removed, *self.renamed, *self.moved}
        rows += [
            ("new id", node, node, new)
            for node, new in self.mapping.items()
            if node not in explained and node != self.old.spell(self.old.position(node))
        ]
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
    mapping: dict[Node, Node | Removed] = {a: b for a, b in pairs if str(a) != str(b)}
    removed = old.at(n for n in range(len(old)) if n not in partner)
    mapping |= {node: Removed.REMOVED for node in removed if str(node) in new.lookup.by_id}
    return HierarchyDiff(
        added=new.at(n for n in range(len(new)) if n not in taken),
        removed=removed,
        renamed=renamed,
        moved=moved,
        mapping=mapping,
        old=old,
    )
