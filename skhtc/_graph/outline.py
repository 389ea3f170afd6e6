"""The plain description of a hierarchy that every constructor and reader produces."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skhtc._utils.limits import MAX_DEPTH, MAX_NODES

Node = str | int
Path = tuple[Node, ...]
Label = Node | Path

SEP = " > "
_ROOT_NAMES = {"root", "<root>", "__root__"}


def clean(value: Any) -> Node | None:
    """The canonical spelling of a name or id; None for a missing value."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if value is None or value is pd.NA or (isinstance(value, Real) and math.isnan(value)):
        return None
    if isinstance(value, Real):
        if float(value).is_integer():  # pandas turns padded integers into floats
            return int(float(value))
        raise ValueError(f"Unknown label type: {value} is continuous, not a string or an integer.")
    raise ValueError(f"Unknown label type: {value!r:.60} is neither a string nor an integer.")


def clean_path(parts: Iterable[Any]) -> Path:
    """Clean each part of a path, and drop the padding at its end."""
    path = [clean(part) for part in parts]
    while path and path[-1] is None:
        path.pop()
    if None in path:
        raise ValueError(f"The path {path} has a gap: a level is missing above a filled one.")
    if len(path) > MAX_DEPTH:
        raise ValueError(f"A path has {len(path):,} levels; the limit on depth is {MAX_DEPTH}.")
    return tuple(part for part in path if part is not None)


def split_path(label: Any, sep: str | None) -> Path:
    if isinstance(label, str) and sep is not None:
        return clean_path(label.split(sep))
    return clean_path(label if isinstance(label, list | tuple | np.ndarray) else [label])


@dataclass
class Outline:
    """Each node's parents, the names that differ from the ids, and any descriptions."""

    parents: dict[Node, list[Node]] = field(default_factory=dict)
    names: dict[Node, str] = field(default_factory=dict)
    sep: str = SEP
    descriptions: dict[Node, tuple[str, ...]] = field(default_factory=dict)
    assignable: set[Node] | None = None  # None where nothing was said

    def add(self, parent: Node | None, child: Node) -> None:
        parents = self.parents.setdefault(child, [])
        if parent is not None:
            self.parents.setdefault(parent, [])
            parents.append(parent)
        if len(self.parents) > MAX_NODES:
            raise ValueError(f"The hierarchy has more than {MAX_NODES:,} nodes, the limit.")

    def add_path(self, path: Path) -> Node | None:
        """Add a path and its prefixes, each identified by all its parts. Return the last."""
        parent = None
        for part in map(str, path):
            node = part if parent is None else f"{parent}{self.sep}{part}"
            if node not in self.parents:
                self.add(parent, node)
                self.names[node] = part
            elif self.names[node] != part:
                raise ValueError(f"{node!r} spells two different paths; choose another `sep`.")
            parent = node
        return parent

    def add_joined(self, label: str) -> None:
        """Like `add_path`, but it splits off only the parts that are new."""
        new_parts: list[str] = []
        above = label
        while above and above not in self.names and len(new_parts) < MAX_DEPTH:
            above, _, part = above.rpartition(self.sep)
            new_parts.append(part)
        is_plain = label.count(self.sep) < MAX_DEPTH and not label.startswith(self.sep)
        if not (
            is_plain
            and all(
                part == clean(part) and self.sep[-1] != part[0] and self.sep[0] != part[-1]
                for part in new_parts
            )
        ):
            self.add_path(split_path(label, self.sep))
            return
        for part in reversed(new_parts):
            node = f"{above}{self.sep}{part}" if above else part
            self.add(above or None, node)
            self.names[node], above = part, node

    def describe(self, node: Node, texts: Iterable[str]) -> None:
        """Add definitions or synonyms, without blank and repeated ones."""
        known = [*self.descriptions.get(node, ()), *(text.strip() for text in texts)]
        if any(known):
            self.descriptions[node] = tuple(dict.fromkeys(filter(None, known)))

    @property
    def top_level(self) -> list[Node]:
        return [node for node, parents in self.parents.items() if not parents]

    def drop_root(self, root: Any = None) -> "Outline":
        """Remove `root` or, by default, a lone top node that calls itself the root."""
        tops = self.top_level
        if root is not None:
            roots = [node for node in tops if str(node) == str(clean(root))]
            if not roots:
                raise ValueError(f"root={root!r} is not among the top nodes, {tops[:10]}.")
        else:
            is_lone = len(tops) == 1 and len(self.parents) > 1
            is_root = is_lone and str(self.names.get(tops[0], tops[0])).lower() in _ROOT_NAMES
            roots = tops if is_root else []
        if roots:
            self.parents = {
                node: [parent for parent in parents if parent != roots[0]]
                for node, parents in self.parents.items()
                if node != roots[0]
            }
        return self

    def remove(self, nodes: set[Node]) -> None:
        """Their children move up to their nearest remaining ancestors."""

        def remaining(parents: list[Node]) -> list[Node]:
            reached = list(dict.fromkeys(parents))
            for parent in reached:  # it grows
                if parent in nodes:
                    reached += [above for above in self.parents[parent] if above not in reached]
            return [parent for parent in reached if parent not in nodes]

        if nodes:
            self.parents = {n: remaining(p) for n, p in self.parents.items() if n not in nodes}

    def with_ids(self, id_of: Mapping[Node, Node]) -> "Outline":
        """A copy in which the nodes in `id_of` go by those ids."""
        outline = Outline(sep=self.sep)
        for node, parents in self.parents.items():
            key = id_of.get(node, node)
            outline.parents.setdefault(key, []).extend(id_of.get(p, p) for p in parents)
            outline.names[key] = self.names[node]
            outline.describe(key, self.descriptions.get(node, ()))
        return outline

    def rename(self, names: Mapping[Any, Any] | None) -> "Outline":
        for node, name in (names or {}).items():
            if (node := clean(node)) is not None and (name := clean(name)) is not None:
                self.names[node] = str(name)
        return self


def outline_paths(paths: Iterable[Any], sep: str | None = SEP) -> Outline:
    outline = Outline(sep=sep or SEP)
    seen = set()
    for row, path in enumerate(paths):
        key = tuple(path) if isinstance(path, list | np.ndarray) else path
        try:
            if key not in seen:
                seen.add(key)
                outline.add_path(split_path(key, sep))
        except (TypeError, ValueError) as error:
            raise ValueError(f"In row {row}: {error}") from None
    return outline


def outline_edges(edges: Iterable[Any]) -> Outline:
    outline = Outline()
    for row, edge in enumerate(edges):
        if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) != 2:
            raise ValueError(f"Edge {row} is {edge!r:.80}, not a (parent, child) pair.")
        parent, child = map(clean, edge)
        if child is None:
            raise ValueError(f"Edge {row}, {edge!r}, has no child.")
        outline.add(parent, child)
    return outline


def is_flat(mapping: Mapping[Any, Any]) -> bool:
    """Whether a dict maps parents to lists of children, with nothing nested deeper."""
    return not any(
        isinstance(value, Mapping) or any(isinstance(c, Mapping) for c in children_in(value))
        for value in mapping.values()
    )


def children_in(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def outline_adjacency(mapping: Mapping[Any, Any]) -> Outline:
    edges = [(None, parent) for parent in mapping if parent is not None]
    edges += [(parent, child) for parent, value in mapping.items() for child in children_in(value)]
    return outline_edges(edges)


def outline_nested(tree: Any, sep: str = SEP) -> Outline:
    outline = Outline(sep=sep)
    stack: list[tuple[Path, Any]] = [((), tree)]
    while stack:
        path, value = stack.pop()
        for item in children_in(value):
            for name, below in item.items() if isinstance(item, Mapping) else [(item, None)]:
                if (longer := clean_path((*path, name))) != path:
                    outline.add_path(longer)
                    stack.append((longer, below))
    return outline
