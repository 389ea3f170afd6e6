"""Which node of a revised hierarchy each old one has become."""

import re
from collections import Counter, defaultdict

from skhtc._graph.graph import ROOT, Graph
from skhtc._graph.names import is_catch_all

# Like "Other", these mean something only below their parents.
_DEPENDENT = re.compile(r"accessories|(spare )?parts|supplies|equipment|services|sets|kits")


def match_nodes(old: Graph, new: Graph) -> dict[int, int]:
    """The new position of each old node that remains.

    A revision may give an old code to another category, and a node that goes by its path changes
    its id with every move. So names count first, and an id only where they do not contradict it.
    """
    matching = _Matching(old, new)
    for node in range(len(old)):  # parents come first
        matching.take(node, matching.in_the_same_place(node))
    signs = [
        matching.in_the_same_place,
        matching.with_the_same_id_and_name,
        matching.with_its_unique_name,
        matching.with_the_same_id,
        matching.with_its_children,
    ]
    for level in range(1, old.depth + 1):
        left = [n for n in (old.levels == level).nonzero()[0].tolist() if n not in matching.partner]
        for sign in signs:
            for node in left:
                if node not in matching.partner:
                    matching.take(node, sign(node))
    return matching.partner


class _Matching:
    """Each sign lists the new nodes, of those still free, that an old one could be."""

    def __init__(self, old: Graph, new: Graph) -> None:
        self.old, self.new = old, new
        self.partner: dict[int, int] = {}
        self.taken: set[int] = set()
        self.renumbered_under: set[int] = set()  # old parents, some of whose codes were reused
        self.old_names = [name.casefold() for name in old.names]
        self.new_names = [name.casefold() for name in new.names]
        self.n_old_namesakes = Counter(self.old_names)
        self.by_name: dict[str, list[int]] = defaultdict(list)
        self.by_step: dict[tuple[int, str], list[int]] = defaultdict(list)
        for node, name in enumerate(self.new_names):
            self.by_name[name].append(node)
            for parent in new.above(node) or [ROOT]:
                self.by_step[parent, name].append(node)

    def take(self, node: int, found: list[int]) -> None:
        if len(found) > 1:
            found = [other for other in found if other == self._with_id_of(node)]
        if len(found) != 1:
            return
        self.partner[node] = found[0]
        self.taken.add(found[0])
        got_a_used_id = str(self.new.nodes[found[0]]) in self.old.lookup.by_id
        if (heir := self._with_id_of(node)) != found[0] and (heir is not None or got_a_used_id):
            self.renumbered_under |= {int(self.old.first_parent[node]), node}

    def _with_id_of(self, node: int) -> int | None:
        return self.new.lookup.by_id.get(str(self.old.nodes[node]))

    def _free(self, nodes: list[int]) -> list[int]:
        return [node for node in nodes if node not in self.taken]

    def in_the_same_place(self, node: int) -> list[int]:
        parents = [self.partner.get(parent) for parent in self.old.above(node)] or [ROOT]
        steps = [(parent, self.old_names[node]) for parent in parents if parent is not None]
        return self._free(sorted({other for step in steps for other in self.by_step.get(step, [])}))

    def with_the_same_id_and_name(self, node: int) -> list[int]:
        heir = self._with_id_of(node)
        if heir is None or self.new_names[heir] != self.old_names[node]:
            return []
        is_in_doubt = self._is_below_reused_codes(node) and not self._is_telling(node)
        return [] if is_in_doubt else self._free([heir])

    def with_its_unique_name(self, node: int) -> list[int]:
        return self._free(self.by_name[self.old_names[node]]) if self._is_telling(node) else []

    def _is_telling(self, node: int) -> bool:
        """Whether its name would mean the same under any parent."""
        name = self.old_names[node]
        is_unique = self.n_old_namesakes[name] == 1 == len(self.by_name[name])
        return is_unique and not is_catch_all(name) and not _DEPENDENT.fullmatch(name)

    def _is_below_reused_codes(self, node: int) -> bool:
        return int(self.old.first_parent[node]) in self.renumbered_under

    def with_the_same_id(self, node: int) -> list[int]:
        """It was renamed, unless its id has gone to another category."""
        heir = self._with_id_of(node)
        if heir is None or self._is_below_reused_codes(node):
            return []
        namesakes = self.old.lookup.by_name.get(self.new.names[heir], [])
        is_wanted = any(n not in self.partner and self._is_telling(n) for n in namesakes)
        return [] if is_wanted else self._free([heir])

    def with_its_children(self, node: int) -> list[int]:
        """It was renamed, if most of them are under one node. A lone "Other" shows nothing."""
        children, votes = self.old.below(node), Counter[int]()
        if len(children) == 1 and not (
            children[0] in self.partner or self._is_telling(children[0])
        ):
            return []
        for child in children:
            namesakes = self._free(self.by_name[self.old_names[child]])
            heirs = [self.partner[child]] if child in self.partner else namesakes
            if len(heirs) == 1:
                votes[int(self.new.first_parent[heirs[0]])] += 1
        return self._free([p for p, n in votes.items() if p != ROOT and 2 * n > len(children)])
