"""The label graph."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._rows import Array, object_array
from .._validation import NONE, Rule, integer
from . import _graph, _outline
from ._files import read_outline
from ._forms import ParsedY, parse_y
from ._lookup import Lookup
from ._outline import SEP, Node, Outline
from ._render import walk_depth_first
from ._tables import Columns, outline_frame

_SEPARATOR = Rule("a non-empty string", lambda value: isinstance(value, str) and value != "")


class Hierarchy:
    """An immutable tree or directed acyclic graph of labels.

    Build one with :meth:`from_paths`, :meth:`from_edges`, :meth:`from_dict`, :meth:`from_frame`,
    :meth:`from_networkx` or :meth:`read`. A node is its whole path where the hierarchy comes from
    paths, and its id where it comes from edges. The root is implicit and never counted. Methods
    that take a node accept its id, its path or, if no other node shares it, its name.

    Examples
    --------
    >>> from skhtc import Hierarchy
    >>> shop = Hierarchy.from_paths(["Home > Lamps", "Home > Other", "Toys > Other"])
    >>> print(shop)
    Home
    ├── Lamps
    └── Other
    Toys
    └── Other
    >>> shop.leaves
    ('Home > Lamps', 'Home > Other', 'Toys > Other')
    >>> shop.parents("Lamps")
    ('Home',)
    """

    def __init__(self, outline: Outline) -> None:
        if not isinstance(outline, Outline):
            raise TypeError("Use Hierarchy.from_paths, another from_* method or Hierarchy.read.")
        if not outline.parents:
            raise ValueError("A hierarchy needs at least one node, but none was found.")
        index, self._levels = _graph.order_nodes(outline.parents)
        self._nodes = tuple(index)
        self._names = tuple(outline.names.get(node, str(node)) for node in index)
        self._sep = outline.sep
        self._parents = _graph.parent_matrix(outline.parents, index)
        self._lineage = _graph.lineage_matrix(self._parents, self._levels)
        self._lookup = Lookup(self._nodes, self._names, self._parents, self._sep)

    @classmethod
    def _checked(cls, outline: Outline) -> "Hierarchy":
        hierarchy = cls(outline)
        if message := hierarchy._describe_case_twins():
            warnings.warn(f"{message} They are kept as two nodes.", stacklevel=3)
        return hierarchy

    @classmethod
    def from_paths(cls, paths: Iterable[Any], sep: str = SEP) -> "Hierarchy":
        """Build a tree from paths: strings joined by `sep`, or sequences of names."""
        _SEPARATOR.check("sep", sep)
        if isinstance(paths, str):
            raise ValueError("paths is one bare string. Pass a list of paths.")
        rows = np.asarray(paths).tolist() if hasattr(paths, "columns") else paths
        return cls._checked(_outline.outline_paths(rows, sep))

    @classmethod
    def from_edges(
        cls,
        parent_child_pairs: Iterable[Any],
        *,
        names: Mapping[Any, str] | None = None,
        root: Node | None = None,
    ) -> "Hierarchy":
        """Build a tree or DAG from (parent, child) pairs of ids.

        Parameters
        ----------
        parent_child_pairs : iterable of pairs
            A parent of None marks a top-level node.
        names : dict, optional
            Readable names by id.
        root : str or int, optional
            The id that stands for the root, and so is left out. By default, a lone top node
            called "root", in any letter case.
        """
        pairs = parent_child_pairs
        pairs = np.asarray(pairs).tolist() if hasattr(pairs, "columns") else pairs
        return cls._checked(_outline.outline_edges(pairs).rename(names).drop_root(root))

    @classmethod
    def from_dict(cls, mapping: Mapping[Any, Any], *, root: Node | None = None) -> "Hierarchy":
        """Build from ``{parent: [children]}``, read as edges, or nested dicts, read as paths."""
        if not isinstance(mapping, Mapping):
            raise TypeError(f"mapping must be a dict, not a {type(mapping).__name__}.")
        if _outline.is_flat(mapping):
            return cls._checked(_outline.outline_adjacency(mapping).drop_root(root))
        return cls._checked(_outline.outline_nested(mapping).drop_root(root))

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        levels: Sequence[Any] | None = None,
        path: Any = None,
        id: Any = None,
        parent: Any = None,
        name: Any = None,
        sep: str = SEP,
        root: Node | None = None,
    ) -> "Hierarchy":
        """Build from a DataFrame with level columns, a path column, or id and parent columns.

        The arguments name the columns, as in :meth:`read`. Usual headers are recognised; a frame
        with none of them has one column a level.
        """
        columns = Columns(levels, path, id, parent, name)
        return cls._checked(outline_frame(frame, columns, sep).drop_root(root))

    @classmethod
    def from_networkx(cls, graph: Any, *, root: Node | None = None) -> "Hierarchy":
        """Build from a directed graph whose edges lead from parents to children.

        A node's ``name`` attribute, if any, becomes its name.
        """
        if not graph.is_directed():
            raise ValueError("graph must be directed, with edges from parents to children.")
        edges = [*((None, node) for node in graph), *graph.edges()]
        return cls.from_edges(edges, names=dict(graph.nodes(data="name")), root=root)

    @classmethod
    def read(
        cls,
        file: str | os.PathLike[str],
        /,
        *,
        layout: str | None = None,
        levels: Sequence[Any] | None = None,
        path: Any = None,
        id: Any = None,
        parent: Any = None,
        name: Any = None,
        sep: str = SEP,
        delimiter: str | None = None,
        root: Node | None = None,
        sheet: str | None = None,
        encoding: str = "utf-8",
    ) -> "Hierarchy":
        """Read a taxonomy from a text, CSV, TSV, xlsx or JSON file.

        The file alone is enough where its layout is unambiguous; otherwise the error names the
        arguments that settle it. Ids are read as text, so codes keep their leading zeros.

        Parameters
        ----------
        file : str or path
        layout : {"paths", "edges"}, optional
            For a file without a header: whether a line is a path, or a parent and its children.
        levels : list, optional
            The columns of the levels, from the top. Give any column by header or by position.
        path : str or int, optional
            The column of whole paths.
        id, parent, name : str or int, optional
            The columns of each node's id, its parent's id and its name.
        sep : str, default=" > "
            What joins the parts of a path.
        delimiter : str, optional
            What separates columns. By default a tab, comma, semicolon or bar.
        root : str, optional
            The id that stands for the root, and so is left out.
        sheet : str, optional
            The worksheet, if a workbook has several.
        encoding : str, default="utf-8"
        """
        _SEPARATOR.check("sep", sep)
        columns = Columns(levels, path, id, parent, name)
        outline = read_outline(file, layout, columns, sep, delimiter, sheet, encoding)
        return cls._checked(outline.drop_root(root))

    @property
    def nodes(self) -> tuple[Node, ...]:
        """All nodes, level by level. This is the order of an indicator's columns."""
        return self._nodes

    @property
    def names(self) -> tuple[str, ...]:
        """The readable name of each of :attr:`nodes`."""
        return self._names

    @property
    def levels(self) -> Array:
        """The level of each of :attr:`nodes`, from 1. In a DAG the longest path counts."""
        return self._levels.copy()

    @property
    def leaves(self) -> tuple[Node, ...]:
        """The nodes without children."""
        return self._at(np.flatnonzero(self._is_leaf))

    @property
    def depth(self) -> int:
        """The number of levels."""
        return int(self._levels[-1])

    @property
    def sep(self) -> str:
        """What joins the parts of a path."""
        return self._sep

    @property
    def is_tree(self) -> bool:
        """Whether no node has several parents."""
        return bool(np.diff(self._parents.indptr).max() <= 1)

    def index(self, node: Any) -> int:
        """The position of a node in :attr:`nodes`."""
        is_path = isinstance(node, list | tuple)
        return self._lookup.find(
            _outline.clean_path(node) if is_path else str(_outline.clean(node))
        )

    def name(self, node: Any) -> str:
        """The readable name of a node."""
        return self._names[self.index(node)]

    def path(self, node: Any) -> str:
        """The names from the top down to a node, joined. In a DAG, by its highest parents."""
        return self._spell(self.index(node))

    def parents(self, node: Any) -> tuple[Node, ...]:
        """The nodes directly above a node."""
        return self._at(_row(self._parents, self.index(node)))

    def children(self, node: Any = None) -> tuple[Node, ...]:
        """The nodes directly below a node; by default, the top level."""
        return self._at(self._below(-1 if node is None else self.index(node)))

    def ancestors(self, node: Any) -> tuple[Node, ...]:
        """All nodes above a node, from the top, without the node itself."""
        return self._at(_row(self._lineage, self.index(node))[:-1])

    def encode(self, Y: Any) -> sparse.csr_array:
        """Turn any form of Y into a sparse indicator of its labels and their ancestors."""
        return self._encode(parse_y(Y, self._sep)).astype(np.int64)

    def decode(self, indicator: Any) -> Array:
        """Turn an indicator into its most specific nodes.

        The result has one node a row or, if some row has several or none, one set a row.
        """
        tips = self._tips(self._encode(parse_y(sparse.csr_array(indicator), self._sep)))
        nodes = object_array(self._nodes)[tips.indices]
        if (np.diff(tips.indptr) == 1).all():
            return nodes
        return object_array([set(row) for row in np.split(nodes, tips.indptr[1:-1])])

    def truncate(self, depth: int) -> "Hierarchy":
        """The hierarchy without the levels below `depth`."""
        integer(1).check("depth", depth)
        return Hierarchy(self._outline(self._levels <= depth))

    def subtree(self, node: Any) -> "Hierarchy":
        """A node and all nodes below it. They keep their ids, and the node becomes the top."""
        return Hierarchy(self._outline(self._lineage[:, [self.index(node)]].toarray().ravel()))

    def to_edges(self) -> list[tuple[Node | None, Node]]:
        """(parent, child) pairs. A top-level node without children has the parent None."""
        return [
            (parent, self._nodes[position])
            for position, parent in self._links()
            if parent is not None or self._is_leaf[position]
        ]

    def to_frame(self) -> pd.DataFrame:
        """A table of id, parent, name and level, with a row for each parent of each node."""
        rows = [
            (self._nodes[n], parent, self._names[n], self._levels[n]) for n, parent in self._links()
        ]
        frame = pd.DataFrame(rows, columns=["id", "parent", "name", "level"], dtype=object)
        return frame.astype({"level": int})

    def to_networkx(self) -> Any:
        """A ``networkx.DiGraph`` with edges from parents to children, and ``name`` attributes."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from((n, {"name": s}) for n, s in zip(self.nodes, self.names, strict=True))
        graph.add_edges_from(edge for edge in self.to_edges() if edge[0] is not None)
        return graph

    def to_text(self, max_depth: int | None = None) -> str:
        """Draw the hierarchy. A node with several parents is opened under the first."""
        (NONE | integer(1)).check("max_depth", max_depth)
        return "\n".join(
            lines + self._names[node] + " (also above)" * is_repeat
            for node, lines, is_repeat in walk_depth_first(self._below, max_depth)
        )

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"Hierarchy({len(self)} nodes, {self._is_leaf.sum()} leaves, depth {self.depth})"

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __contains__(self, node: Any) -> bool:
        try:
            return len(self._lookup.matches(_outline.split_path(node, self._sep))) == 1 or (
                len(self._lookup.matches(str(_outline.clean(node)))) == 1
            )
        except ValueError:
            return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hierarchy) and self._outline() == other._outline()

    def __hash__(self) -> int:
        return hash(self._nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Hierarchy, (self._outline(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Hierarchy":
        return self

    # The rest of the package works with node positions, through the members below.

    @cached_property
    def _children(self) -> sparse.csr_array:
        return self._parents.T.tocsr()

    @cached_property
    def _is_leaf(self) -> Array:
        return np.diff(self._children.indptr) == 0

    @cached_property
    def _first_parent(self) -> Array:
        """Each node's highest parent; -1 is the root."""
        padded = np.append(self._parents.indices, -1)
        return np.where(self._levels > 1, padded[self._parents.indptr[:-1]], -1)

    def _links(self) -> Iterator[tuple[int, Node | None]]:
        """Each node's position with each of its parents, or with None."""
        for position in range(len(self)):
            for parent in self._at(_row(self._parents, position)) or (None,):
                yield position, parent

    def _at(self, positions: Iterable[int]) -> tuple[Node, ...]:
        return tuple(self._nodes[position] for position in positions)

    def _below(self, position: int) -> list[int]:
        below = _row(self._children, position) if position >= 0 else np.where(self._levels == 1)[0]
        return below.tolist()

    def _trail(self, position: int, parent_of: Array | None = None) -> list[int]:
        """The positions from the top down to a node."""
        parent_of = self._first_parent if parent_of is None else parent_of
        trail = []
        while position >= 0:
            trail.append(position)
            position = int(parent_of[position])
        return trail[::-1]

    def _spell(self, position: int) -> str:
        return self._sep.join(self._names[step] for step in self._trail(position))

    def _encode(self, y: ParsedY, positions: Array | None = None) -> sparse.csr_array:
        positions = self._lookup.find_all(y) if positions is None else positions
        entries = np.ones(len(y.codes), dtype=bool), positions[y.codes], y.indptr
        return self._close(sparse.csr_array(entries, shape=(y.n_rows, len(self))))

    def _close(self, marked: sparse.csr_array) -> sparse.csr_array:
        """Add the ancestors of the marked nodes."""
        if (np.diff(marked.indptr) == 1).all():
            return self._lineage[marked.indices]
        closed = marked.astype(bool) @ self._lineage
        closed.sort_indices()
        return closed

    def _tips(self, closed: sparse.csr_array) -> sparse.csr_array:
        """Keep the marked nodes that have no marked child."""
        tips = closed > closed @ self._parents
        tips.sort_indices()
        return tips

    def _outline(self, keep: Array | None = None) -> Outline:
        kept = [True] * len(self) if keep is None else keep.tolist()
        outline = Outline(sep=self._sep)
        indptr, parents = self._parents.indptr.tolist(), self._parents.indices.tolist()
        for position, node in enumerate(self._nodes):
            if kept[position]:
                above = parents[indptr[position] : indptr[position + 1]]
                outline.parents[node] = [self._nodes[p] for p in above if kept[p]]
                outline.names[node] = self._names[position]
        return outline

    def _describe_case_twins(self) -> str | None:
        seen: dict[str, Node] = {}
        for node in self._nodes:
            if (twin := seen.setdefault(str(node).casefold(), node)) != node:
                return f"The labels {twin!r} and {node!r} differ only by letter case."
        return None


def _row(matrix: sparse.csr_array, row: int) -> Array:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
