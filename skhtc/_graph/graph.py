"""A hierarchy by the positions of its nodes."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._graph import ordering
from skhtc._graph.lookup import Lookup
from skhtc._graph.outline import Node, Outline, clean, clean_path
from skhtc._storage.parts import Part, expect_kind
from skhtc._utils.ragged import Array, SparseRows

ROOT = -1


class Graph:
    """The interface between a hierarchy and the rest of the package. Nothing may change it.

    A node is known by its position in `nodes`, which lists them level by level, so that parents
    come before their children. An indicator is a boolean CSR matrix of documents x nodes, and is
    closed if it marks the ancestors of every node that it marks.

    Attributes
    ----------
    nodes, names : tuple
        The id and the readable name of each node.
    descriptions : tuple
        The definitions and synonyms of each node.
    is_assignable : ndarray of shape (n_nodes,) or None
        Which nodes can be a final label, if the user has said so.
    sep : str
        What joins the parts of a path.
    levels : ndarray of shape (n_nodes,)
        The length of the longest path to each node, from 1.
    parents, lineage : sparse array of shape (n_nodes, n_nodes)
        Row i marks the parents of node i; or its ancestors and, last, the node itself.
    lookup : Lookup
        Finds the position that a label means.
    """

    def __init__(self, outline: Outline) -> None:
        if not outline.parents:
            raise ValueError("A hierarchy needs at least one node, but none was found.")
        index, self.levels = ordering.order_nodes(outline.parents)
        self.nodes = tuple(index)
        self.names = tuple(outline.names.get(node, str(node)) for node in index)
        self.descriptions = tuple(outline.descriptions.get(node, ()) for node in index)
        said = outline.assignable
        self.is_assignable = None if said is None else np.array([node in said for node in index])
        self.sep = outline.sep
        self.parents = ordering.parent_matrix(outline.parents, index)
        self.lineage = ordering.lineage_matrix(self.parents, self.levels)
        self.lookup = Lookup(self.nodes, self.names, self.parents, self.sep)

    def __len__(self) -> int:
        return len(self.nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.outline(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Graph":
        return self

    @property
    def depth(self) -> int:
        return int(self.levels[-1])

    @cached_property
    def is_tree(self) -> bool:
        return bool(np.diff(self.parents.indptr).max() <= 1)

    @cached_property
    def children(self) -> sparse.csr_array:
        """Row i marks the children of node i."""
        return self.parents.T.tocsr()

    @cached_property
    def is_leaf(self) -> Array:
        return np.diff(self.children.indptr) == 0

    @cached_property
    def is_final(self) -> Array:
        """The nodes that a model may answer without documents: the assignable ones, or leaves."""
        return self.is_leaf if self.is_assignable is None else self.is_assignable

    @cached_property
    def first_parent(self) -> Array:
        """Each node's highest parent, or `ROOT`."""
        padded = np.append(self.parents.indices, ROOT)
        return np.where(self.levels > 1, padded[self.parents.indptr[:-1]], ROOT)

    @cached_property
    def depth_first_rank(self) -> Array:
        """Each node's place in a walk that finishes one subtree before it starts the next."""
        trails = np.full((self.depth, len(self)), -1)  # by level, the ancestor on each node's trail
        for level in range(self.depth):
            nodes = np.flatnonzero(self.levels == level + 1)
            trails[:level, nodes] = trails[:level, self.first_parent[nodes]]
            trails[level, nodes] = nodes
        return np.argsort(np.lexsort(trails[::-1]))

    @cached_property
    def spanning_tree(self) -> "Graph":
        """The same nodes in the same places, each under its highest parent alone."""
        tree = object.__new__(Graph)
        kept = "nodes", "names", "descriptions", "is_assignable", "sep", "levels", "lookup"
        vars(tree).update({name: getattr(self, name) for name in kept})
        links = SparseRows.one_each(self.first_parent).select(self.levels > 1)
        tree.parents = links.to_csr(len(self)).astype(bool)
        tree.lineage = ordering.lineage_matrix(tree.parents, self.levels)
        return tree

    def position(self, node: Any) -> int:
        """Find a node by its id, its path or its unshared name."""
        is_path = isinstance(node, list | tuple)
        return self.lookup.find(clean_path(node) if is_path else str(clean(node)))

    def at(self, positions: Iterable[int]) -> tuple[Node, ...]:
        return tuple(self.nodes[position] for position in positions)

    def above(self, position: int) -> list[int]:
        return _row(self.parents, position)

    def ancestors(self, position: int) -> list[int]:
        return _row(self.lineage, position)[:-1]

    def below(self, position: int) -> list[int]:
        """The children of a node, or of `ROOT`."""
        if position == ROOT:
            return np.flatnonzero(self.levels == 1).tolist()
        return _row(self.children, position)

    def is_under(self, positions: Any) -> Array:
        """Which nodes are among some nodes or below them."""
        is_marked = np.zeros(len(self), dtype=bool)
        is_marked[positions] = True
        return self.lineage @ is_marked

    def trail(self, position: int, parent_of: Array | None = None) -> list[int]:
        """The positions from the top down to a node, by default through its highest parents."""
        parent_of = self.first_parent if parent_of is None else parent_of
        trail = []
        while position != ROOT:
            trail.append(position)
            position = int(parent_of[position])
        return trail[::-1]

    def spell(self, position: int) -> str:
        """The names along a node's trail, joined."""
        return self.sep.join(self.names[step] for step in self.trail(position))

    def close(self, marked: sparse.csr_array) -> sparse.csr_array:
        """Add the ancestors of the marked nodes."""
        if (np.diff(marked.indptr) == 1).all():
            return self.lineage[marked.indices]
        closed = marked.astype(bool) @ self.lineage
        closed.sort_indices()
        return closed

    def most_specific(self, closed: sparse.csr_array) -> sparse.csr_array:
        """Keep the marked nodes that have no marked child."""
        specific = closed > closed @ self.parents
        specific.sort_indices()
        return specific

    def outline(self, keep: Array | None = None) -> Outline:
        """The plain description of all nodes, or of those that `keep` marks."""
        kept = [True] * len(self) if keep is None else keep.tolist()
        outline = Outline(sep=self.sep)
        indptr, parents = self.parents.indptr.tolist(), self.parents.indices.tolist()
        for position, node in enumerate(self.nodes):
            if kept[position]:
                above = parents[indptr[position] : indptr[position + 1]]
                outline.parents[node] = [self.nodes[p] for p in above if kept[p]]
                outline.names[node] = self.names[position]
                if self.descriptions[position]:
                    outline.descriptions[node] = self.descriptions[position]
        if self.is_assignable is not None:
            outline.assignable = set(self.at(np.flatnonzero(self.is_assignable & kept)))
        return outline

    def describe_case_twins(self) -> str | None:
        """A sentence on two nodes that differ only by letter case, if there are any."""
        seen: dict[str, Node] = {}
        for node in self.nodes:
            if (twin := seen.setdefault(str(node).casefold(), node)) != node:
                return f"The labels {twin!r} and {node!r} differ only by letter case."
        return None

    def to_part(self) -> Part:
        described = [[n, *texts] for n, texts in enumerate(self.descriptions) if texts]
        are_paths = list(self.nodes) == _paths(
            self.names, self.parents.indptr, self.parents.indices, self.sep
        )
        return {
            "kind": "graph",
            "ids": None if are_paths else list(self.nodes),
            "names": list(self.names),
            "descriptions": described,
            "assignable": self.is_assignable,
            "separator": self.sep,
            "parents": self.parents.indices,
            "parent_starts": self.parents.indptr,
        }

    @classmethod
    def from_part(cls, part: Part, **context: Any) -> "Graph":
        expect_kind(part, "graph")
        ids = part["ids"] or _paths(
            part["names"], part["parent_starts"], part["parents"], part["separator"]
        )
        parents = [ids[position] for position in part["parents"].tolist()]
        bounds = pairwise(part["parent_starts"].tolist())
        outline = Outline(
            parents={node: parents[a:b] for node, (a, b) in zip(ids, bounds, strict=True)},
            names=dict(zip(ids, part["names"], strict=True)),
            sep=part["separator"],
            descriptions={ids[position]: tuple(texts) for position, *texts in part["descriptions"]},
        )
        if (is_assignable := part.get("assignable")) is not None:  # new in format 3
            outline.assignable = {node for node, can in zip(ids, is_assignable, strict=True) if can}
        graph = cls(outline)
        if list(graph.nodes) != ids:
            raise ValueError("the nodes are out of order")
        return graph


def _paths(names: Iterable[str], starts: Array, parents: Array, sep: str) -> list[str]:
    """Each node's path through its first parent, which is the id of most nodes."""
    paths: list[str] = []
    for name, (start, end) in zip(names, pairwise(starts.tolist()), strict=True):
        paths.append(f"{paths[parents[start]]}{sep}{name}" if start < end else name)
    return paths


def _row(matrix: sparse.csr_array, row: int) -> list[int]:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].tolist()
