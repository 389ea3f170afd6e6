"""Finding the node that a label means: by id, by name or by path."""

import difflib
from collections.abc import Sequence
from functools import cached_property

from scipy import sparse

from skhtc._graph.outline import Label, Node, Path, split_path


class Lookup:
    """Maps labels to node positions. Ids are compared as text, so 7 and "7" are one id."""

    def __init__(
        self, nodes: Sequence[Node], names: Sequence[str], parents: sparse.csr_array, sep: str
    ) -> None:
        self.nodes, self.names, self.parents, self.sep = nodes, names, parents, sep
        self.by_id = {str(node): position for position, node in enumerate(nodes)}
        if len(self.by_id) < len(nodes):
            twin = next(n for position, n in enumerate(nodes) if self.by_id[str(n)] != position)
            raise ValueError(f"The id {twin} occurs both as an integer and as a string.")

    @cached_property
    def by_name(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            by_name.setdefault(name, []).append(position)
        return by_name

    @cached_property
    def by_step(self) -> dict[tuple[int, str], list[int]]:
        """The children of a parent (-1 is the root) that have some name or id."""
        by_step: dict[tuple[int, str], list[int]] = {}
        indptr, indices = self.parents.indptr.tolist(), self.parents.indices.tolist()
        for position, (node, name) in enumerate(zip(self.nodes, self.names, strict=True)):
            for parent in indices[indptr[position] : indptr[position + 1]] or [-1]:
                for key in {str(node), name}:
                    by_step.setdefault((parent, key), []).append(position)
        return by_step

    def walk(self, path: Path) -> list[int]:
        """The nodes along a path, or as many of them as exist without doubt."""
        trail: list[int] = []
        for part in path:
            found = self.by_step.get((trail[-1] if trail else -1, str(part)), [])
            if len(found) != 1:
                break
            trail += found
        return trail

    def matches(self, label: Label, sep: str | None = None) -> list[int]:
        """The nodes that a label may mean. `sep` joins its parts, by default the graph's own."""
        if not isinstance(label, tuple):
            if (position := self.by_id.get(str(label))) is not None:
                return [position]
            if named := self.by_name.get(str(label)):
                return named
            label = split_path(label, sep or self.sep)
        trail = self.walk(label)
        return trail[-1:] if len(trail) == len(label) else []

    def find(self, label: Label) -> int:
        found = self.matches(label)
        if len(found) != 1:
            raise ValueError(self.explain_failure(label, found, ""))
        return found[0]

    def explain_failure(self, label: Label, found: list[int], place: str) -> str:
        text = self.sep.join(map(str, label)) if isinstance(label, tuple) else str(label)
        if found:
            options = [self.nodes[position] for position in found[:5]]
            return f"The label {text!r}{place} is ambiguous. Use one of {options}."
        message = f"The label {text!r:.200}{place} is not in the hierarchy."
        if isinstance(label, tuple) and all(len(self.matches(part)) == 1 for part in label):
            message += (
                " Each part is a node, but together they are no path from the top. If they are "
                "several labels, pass each document's labels as a set."
            )
        if isinstance(label, int) and any(key.lstrip("0") == text for key in self.by_id):
            return f"{message} It has lost its leading zeros: read the labels with dtype=str."
        known = {key.casefold(): key for key in (*self.by_name, *self.by_id)}
        nearest = difflib.get_close_matches(text.casefold()[:200], known, cutoff=0.5)
        options = [known[key] for key in nearest] or list(self.nodes[:3])
        return f"{message} The {'nearest' if nearest else 'first'} names are {options}."
