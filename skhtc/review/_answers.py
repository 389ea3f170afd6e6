"""Finding the node that a person means by a code, a name or a path, without guessing."""

import re
import unicodedata
from collections import Counter
from functools import cached_property

from skhtc._graph.graph import Graph
from skhtc._graph.names import readable_names

_MOST_OPTIONS = 5


class UnusableError(ValueError):
    """An answer that means no node, or several."""


def simplified(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Spellings:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._between_steps = re.compile(f"{re.escape(graph.sep.strip() or graph.sep)}|[>/\u203a]")

    @cached_property
    def choices(self) -> list[str]:
        """How a sheet writes each node: its path, with its id if another has that path too."""
        paths = [self.graph.spell(node) for node in range(len(self.graph))]
        counts = Counter(map(simplified, paths))
        pairs = zip(paths, self.graph.nodes, strict=True)
        return [path if counts[simplified(path)] == 1 else f"{path} [{id}]" for path, id in pairs]

    @cached_property
    def _by_choice(self) -> dict[str, int]:
        return {" ".join(choice.split()): node for node, choice in enumerate(self.choices)}

    @cached_property
    def _by_spelling(self) -> dict[str, set[int]]:
        graph, found = self.graph, dict[str, set[int]]()
        spellings = zip(graph.nodes, graph.names, readable_names(graph), self.choices, strict=True)
        for node, (id, name, readable, choice) in enumerate(spellings):
            code = name.removesuffix(readable).strip(" .:-") if name.endswith(readable) else ""
            for spelling in filter(None, [str(id), name, readable, code, choice, f"{id} {name}"]):
                found.setdefault(simplified(spelling), set()).add(node)
        return found

    def matches(self, text: str) -> set[int]:
        if (node := self._by_choice.get(" ".join(text.split()))) is not None:
            return {node}
        if found := self._by_spelling.get(simplified(text)):
            return self._without_repeats(found)
        first, *others = (simplified(step) for step in self._between_steps.split(text))
        found = self._by_spelling.get(first, set())
        for step in others:
            named = self._by_spelling.get(step, set())
            found = {node for node in named if found.intersection(self.graph.above(node))}
        return self._without_repeats(found)

    def find(self, text: str) -> int:
        found = sorted(self.matches(text))
        if len(found) > 1:
            options = [self.choices[node] for node in found[:_MOST_OPTIONS]]
            raise UnusableError(f"{text!r:.200} is ambiguous. Use one of {options}.")
        if not found:
            label = int(text) if re.fullmatch("[1-9][0-9]{0,17}", text) else text
            raise UnusableError(self.graph.lookup.explain_failure(label, [], ""))
        return found[0]

    def _without_repeats(self, nodes: set[int]) -> set[int]:
        """A node whose only child has its name means the same as that child."""
        below = {node: self.graph.below(node) for node in nodes}
        return {node for node in nodes if len(below[node]) != 1 or below[node][0] not in nodes}
