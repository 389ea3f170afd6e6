"""The label graph."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skhtc._graph import outline as outlines
from skhtc._graph.graph import ROOT, Graph
from skhtc._graph.outline import SEP, Node, Outline, clean, split_path
from skhtc._graph.walking import walk_depth_first
from skhtc._labels.encoding import encode
from skhtc._labels.parsing import parse_y
from skhtc._utils.ragged import Array, object_array
from skhtc._utils.validation import NONE, SEPARATOR, integer
from skhtc.hierarchy.readers._files import read_outline
from skhtc.hierarchy.readers._tables import Columns, outline_frame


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

    def __init__(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise TypeError("Use Hierarchy.from_paths, another from_* method or Hierarchy.read.")
        self.graph = graph  # the interface for the rest of the package

    @classmethod
    def _checked(cls, outline: Outline) -> "Hierarchy":
        graph = Graph(outline)
        if message := graph.describe_case_twins():
            warnings.warn(f"{message} They are kept as two nodes.", stacklevel=3)
        return cls(graph)

    @classmethod
    def from_paths(cls, paths: Iterable[Any], sep: str = SEP) -> "Hierarchy":
        """Build a tree from paths: strings joined by `sep`, or sequences of names."""
        SEPARATOR.check("sep", sep)
        if isinstance(paths, str):
            raise ValueError("paths is one bare string. Pass a list of paths.")
        rows = np.asarray(paths).tolist() if hasattr(paths, "columns") else paths
        return cls._checked(outlines.outline_paths(rows, sep))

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
        return cls._checked(outlines.outline_edges(pairs).rename(names).drop_root(root))

    @classmethod
    def from_dict(cls, mapping: Mapping[Any, Any], *, root: Node | None = None) -> "Hierarchy":
        """Build from ``{parent: [children]}``, read as edges, or nested dicts, read as paths."""
        if not isinstance(mapping, Mapping):
            raise TypeError(f"mapping must be a dict, not a {type(mapping).__name__}.")
        if outlines.is_flat(mapping):
            return cls._checked(outlines.outline_adjacency(mapping).drop_root(root))
        return cls._checked(outlines.outline_nested(mapping).drop_root(root))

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
        SEPARATOR.check("sep", sep)
        columns = Columns(levels, path, id, parent, name)
        outline = read_outline(file, layout, columns, sep, delimiter, sheet, encoding)
        return cls._checked(outline.drop_root(root))

    @property
    def nodes(self) -> tuple[Node, ...]:
        """All nodes, level by level. This is the order of an indicator's columns."""
        return self.graph.nodes

    @property
    def names(self) -> tuple[str, ...]:
        """The readable name of each of :attr:`nodes`."""
        return self.graph.names

    @property
    def levels(self) -> Array:
        """The level of each of :attr:`nodes`, from 1. In a DAG the longest path counts."""
        return self.graph.levels.copy()

    @property
    def leaves(self) -> tuple[Node, ...]:
        """The nodes without children."""
        return self.graph.at(np.flatnonzero(self.graph.is_leaf))

    @property
    def depth(self) -> int:
        """The number of levels."""
        return self.graph.depth

    @property
    def sep(self) -> str:
        """What joins the parts of a path."""
        return self.graph.sep

    @property
    def is_tree(self) -> bool:
        """Whether no node has several parents."""
        return bool(np.diff(self.graph.parents.indptr).max() <= 1)

    def index(self, node: Any) -> int:
        """The position of a node in :attr:`nodes`."""
        return self.graph.position(node)

    def name(self, node: Any) -> str:
        """The readable name of a node."""
        return self.graph.names[self.index(node)]

    def path(self, node: Any) -> str:
        """The names from the top down to a node, joined. In a DAG, by its highest parents."""
        return self.graph.spell(self.index(node))

    def parents(self, node: Any) -> tuple[Node, ...]:
        """The nodes directly above a node."""
        return self.graph.at(self.graph.above(self.index(node)))

    def children(self, node: Any = None) -> tuple[Node, ...]:
        """The nodes directly below a node; by default, the top level."""
        return self.graph.at(self.graph.below(ROOT if node is None else self.index(node)))

    def ancestors(self, node: Any) -> tuple[Node, ...]:
        """All nodes above a node, from the top, without the node itself."""
        return self.graph.at(self.graph.ancestors(self.index(node)))

    def encode(self, Y: Any) -> sparse.csr_array:
        """Turn any form of Y into a sparse indicator of its labels and their ancestors."""
        return encode(parse_y(Y, self.sep), self.graph).astype(np.int64)

    def decode(self, indicator: Any) -> Array:
        """Turn an indicator into its most specific nodes.

        The result has one node a row or, if some row has several or none, one set a row.
        """
        specific = self.graph.most_specific(
            encode(parse_y(sparse.csr_array(indicator), self.sep), self.graph)
        )
        nodes = object_array(self.graph.nodes)[specific.indices]
        if (np.diff(specific.indptr) == 1).all():
            return nodes
        return object_array([set(row) for row in np.split(nodes, specific.indptr[1:-1])])

    def truncate(self, depth: int) -> "Hierarchy":
        """The hierarchy without the levels below `depth`."""
        integer(1).check("depth", depth)
        return Hierarchy(Graph(self.graph.outline(self.graph.levels <= depth)))

    def subtree(self, node: Any) -> "Hierarchy":
        """A node and all nodes below it. They keep their ids, and the node becomes the top."""
        return Hierarchy(Graph(self.graph.outline(self.graph.is_under([self.index(node)]))))

    def to_edges(self) -> list[tuple[Node | None, Node]]:
        """(parent, child) pairs. A top-level node without children has the parent None."""
        return [
            (parent, self.graph.nodes[position])
            for position, parent in self._links()
            if parent is not None or self.graph.is_leaf[position]
        ]

    def to_frame(self) -> pd.DataFrame:
        """A table of id, parent, name and level, with a row for each parent of each node."""
        rows = [
            (self.graph.nodes[n], parent, self.graph.names[n], self.graph.levels[n])
            for n, parent in self._links()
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
            lines + self.graph.names[node] + (" (also above)" if is_repeat else "")
            for node, lines, is_repeat in walk_depth_first(self.graph.below, max_depth)
        )

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return (
            f"Hierarchy({len(self)} nodes, {self.graph.is_leaf.sum()} leaves, depth {self.depth})"
        )

    def __len__(self) -> int:
        return len(self.graph.nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.graph.nodes)

    def __contains__(self, node: Any) -> bool:
        try:
            return len(self.graph.lookup.matches(split_path(node, self.graph.sep))) == 1 or (
                len(self.graph.lookup.matches(str(clean(node)))) == 1
            )
        except ValueError:
            return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hierarchy) and self.graph.outline() == other.graph.outline()

    def __hash__(self) -> int:
        return hash(self.graph.nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Hierarchy, (self.graph,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Hierarchy":
        return self

    def _links(self) -> Iterator[tuple[int, Node | None]]:
        """Each node's position with each of its parents, or with None."""
        for position in range(len(self)):
            for parent in self.graph.at(self.graph.above(position)) or (None,):
                yield position, parent
