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
from skhtc._labels.encoding import SEP_RULE, encode
from skhtc._labels.parsing import parse_y
from skhtc._utils.checks import BOOLEAN, NONE, check_same_length, integer, one_of
from skhtc._utils.ragged import Array, object_array
from skhtc.hierarchy import _relabelling
from skhtc.hierarchy._codes import outline_codes
from skhtc.hierarchy._diff import HierarchyDiff, compare
from skhtc.hierarchy._docs import documented
from skhtc.hierarchy.readers._files import outline_frame, read_outline
from skhtc.hierarchy.readers._paths import refuse_other_separator
from skhtc.hierarchy.readers._records import Options


class Hierarchy:
    """An immutable tree or directed acyclic graph of labels.

    Build one with :meth:`from_paths`, :meth:`from_edges`, :meth:`from_dict`, :meth:`from_frame`,
    :meth:`from_codes`, :meth:`from_networkx` or :meth:`read`. A node is its whole path where the
    hierarchy comes from paths, and its id where it comes from edges. The root is implicit and never
    counted.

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
    @documented
    def from_paths(cls, paths: Iterable[Any], sep: str | None = SEP) -> "Hierarchy":
        """Build a tree from paths.

        Parameters
        ----------
        paths : iterable
            Strings joined by `sep`, or sequences of names.
        {sep}

        Returns
        -------
        {built}
        """
        SEP_RULE.check("sep", sep)
        if isinstance(paths, str):
            raise ValueError("paths is one bare string. Pass a list of paths.")
        rows = np.asarray(paths).tolist() if hasattr(paths, "columns") else paths
        hierarchy = cls._checked(outlines.outline_paths(rows, sep))
        if sep is not None and hierarchy.depth == 1:
            refuse_other_separator(list(hierarchy.names))
        return hierarchy

    @classmethod
    @documented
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
            The readable names by id.
        {root}

        Returns
        -------
        {built}
        """
        pairs = parent_child_pairs
        pairs = np.asarray(pairs).tolist() if hasattr(pairs, "columns") else pairs
        return cls._checked(outlines.outline_edges(pairs).rename(names).drop_root(root))

    @classmethod
    @documented
    def from_dict(cls, mapping: Mapping[Any, Any], *, root: Node | None = None) -> "Hierarchy":
        """Build from a dict.

        Parameters
        ----------
        mapping : dict
            ``{parent: [children]}`` is read as edges, and nested dicts are read as paths.
        {root}

        Returns
        -------
        {built}
        """
        if not isinstance(mapping, Mapping):
            raise TypeError(f"mapping must be a dict, not a {type(mapping).__name__}.")
        if outlines.is_flat(mapping):
            return cls._checked(outlines.outline_adjacency(mapping).drop_root(root))
        return cls._checked(outlines.outline_nested(mapping).drop_root(root))

    @classmethod
    @documented
    def from_frame(
        cls,
        frame: Any,
        *,
        levels: Sequence[Any] | None = None,
        path: Any = None,
        id: Any = None,
        parent: Any = None,
        name: Any = None,
        description: Any = None,
        language: str | None = None,
        sep: str | None = SEP,
        root: Node | None = None,
    ) -> "Hierarchy":
        """Build from a table in any layout that :meth:`read` knows.

        Parameters
        ----------
        frame : DataFrame
            A frame without any usual header has one column a level.
        {columns}
        {sep}
        {root}

        Returns
        -------
        {built}
        """
        SEP_RULE.check("sep", sep)
        options = Options(None, levels, path, id, parent, name, description, language, sep)
        return cls._checked(outline_frame(frame, options).drop_root(root))

    @classmethod
    @documented
    def from_codes(
        cls, codes: Iterable[Any], names: Any = None, widths: Sequence[int] | None = None
    ) -> "Hierarchy":
        """Build the tree of codes that extend their parents', such as 111 or 01.1.

        Parameters
        ----------
        codes : iterable of str
            The codes, which become the ids, as text.
        names : dict or sequence, optional
            The readable names, by code or in the order of `codes`.
        widths : sequence of int, optional
            The length of the codes at each level. Ancestors that `codes` lacks are then added, as
            they always are for dotted codes.

        Returns
        -------
        {built}
        """
        if isinstance(codes, str):
            raise ValueError("codes is one bare string. Pass a list of codes.")
        if names is None and isinstance(codes, Mapping):
            names = codes
        cleaned = [clean(code) for code in codes]
        if None in cleaned or not cleaned:
            raise ValueError("codes must hold at least one code, and no missing ones.")
        for width in () if widths is None else widths:
            integer(1).check("A width", width)
        texts = list(map(str, cleaned))
        if names is not None and not isinstance(names, Mapping):
            check_same_length(codes=len(texts), names=len(names))
            names = dict(zip(texts, names, strict=True))
        named = {str(clean(code)): name for code, name in (names or {}).items()}
        return cls._checked(outline_codes(list(dict.fromkeys(texts)), widths).rename(named))

    @classmethod
    @documented
    def from_networkx(cls, graph: Any, *, root: Node | None = None) -> "Hierarchy":
        """Build from a graph.

        Parameters
        ----------
        graph : networkx.DiGraph
            Its edges lead from parents to children, and a node's ``name`` attribute is its name.
        {root}

        Returns
        -------
        {built}
        """
        if not graph.is_directed():
            raise ValueError("graph must be directed, with edges from parents to children.")
        edges = [*((None, node) for node in graph), *graph.edges()]
        return cls.from_edges(edges, names=dict(graph.nodes(data="name")), root=root)

    @classmethod
    @documented
    def read(
        cls,
        file: str | os.PathLike[str],
        /,
        *,
        layout: str | None = None,
        header: bool | None = None,
        levels: Sequence[Any] | None = None,
        path: Any = None,
        id: Any = None,
        parent: Any = None,
        name: Any = None,
        description: Any = None,
        language: str | None = None,
        sep: str | None = SEP,
        delimiter: str | None = None,
        root: Node | None = None,
        sheet: str | None = None,
        encoding: str = "utf-8",
    ) -> "Hierarchy":
        """Read a taxonomy from a text, CSV, TSV, xlsx, JSON, YAML, SKOS or OBO file.

        The file alone is enough where its layout is unambiguous; otherwise the error names the
        arguments that settle it. Ids are read as text, so codes keep their leading zeros.

        Parameters
        ----------
        file : str or path
            The file.
        layout : {"paths", "edges", "flat"}, optional
            For a file without a header: whether a line is a path, or a parent and its children.
            For any table, "flat" makes every row a top node.
        header : bool, optional
            Whether a table has one. It is needed only where columns are given by position, and
            the header's words are unusual or the first row looks like one.
        {columns}
        {sep}
        delimiter : str, optional
            What separates columns. By default it is a tab, comma, semicolon or bar.
        {root}
        sheet : str, optional
            The worksheet, if a workbook has several.
        encoding : str, default="utf-8"
            The encoding of a text file.

        Returns
        -------
        {built}
        """
        SEP_RULE.check("sep", sep)
        one_of("paths", "edges", "flat", None).check("layout", layout)
        (NONE | BOOLEAN).check("header", header)
        columns = levels, path, id, parent, name, description
        options = Options(layout, *columns, language, sep, header)
        outline = read_outline(file, options, delimiter=delimiter, sheet=sheet, encoding=encoding)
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
    def assignable(self) -> tuple[Node, ...] | None:
        """The nodes that can be a final label, or None if :meth:`with_assignable` has not said."""
        is_assignable = self.graph.is_assignable
        return None if is_assignable is None else self.graph.at(np.flatnonzero(is_assignable))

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
        return self.graph.is_tree

    @documented
    def index(self, node: Any) -> int:
        """Find a node.

        Parameters
        ----------
        {node}

        Returns
        -------
        position : int
            Its position in :attr:`nodes`.
        """
        return self.graph.position(node)

    @documented
    def name(self, node: Any) -> str:
        """Name a node.

        Parameters
        ----------
        {node}

        Returns
        -------
        name : str
            Its readable name.
        """
        return self.graph.names[self.index(node)]

    @documented
    def path(self, node: Any) -> str:
        """Spell out the way to a node. In a DAG it leads through the highest parents.

        Parameters
        ----------
        {node}

        Returns
        -------
        path : str
            The names from the top down, joined.
        """
        return self.graph.spell(self.index(node))

    @documented
    def parents(self, node: Any) -> tuple[Node, ...]:
        """List the nodes directly above a node.

        Parameters
        ----------
        {node}

        Returns
        -------
        {nodes}
        """
        return self.graph.at(self.graph.above(self.index(node)))

    @documented
    def children(self, node: Any = None) -> tuple[Node, ...]:
        """List the nodes directly below a node or, by default, the top level.

        Parameters
        ----------
        {node}

        Returns
        -------
        {nodes}
        """
        return self.graph.at(self.graph.below(ROOT if node is None else self.index(node)))

    @documented
    def ancestors(self, node: Any) -> tuple[Node, ...]:
        """List all nodes above a node.

        Parameters
        ----------
        {node}

        Returns
        -------
        {nodes}
        """
        return self.graph.at(self.graph.ancestors(self.index(node)))

    @documented
    def descriptions(self, node: Any) -> tuple[str, ...]:
        """List a node's definitions and synonyms.

        Parameters
        ----------
        {node}

        Returns
        -------
        texts : tuple of str
            They may be none.
        """
        return self.graph.descriptions[self.index(node)]

    @documented
    def with_descriptions(self, mapping: Mapping[Any, Any]) -> "Hierarchy":
        """Add definitions and synonyms, from which a model can know a node without documents.

        Parameters
        ----------
        mapping : dict
            A text, or a list of texts, for each of some nodes.

        Returns
        -------
        {built}
        """
        outline = self.graph.outline()
        for node, given in mapping.items():
            texts = list(given) if isinstance(given, list | tuple) else [given]
            texts = [text for text in texts if pd.isna(text) is not True]
            if not all(isinstance(text, str) for text in texts):
                raise ValueError(f"The description of {node!r} must be a string or a list of them.")
            outline.describe(self.nodes[self.index(node)], texts)
        return Hierarchy(Graph(outline))

    @documented
    def with_assignable(self, nodes: str | Iterable[Any]) -> "Hierarchy":
        """Say which nodes can be a final label.

        A label at any other node is partial: it means "somewhere below". See :doc:`/inner_nodes`.

        Parameters
        ----------
        nodes : "leaves", "all" or collection of nodes
            A model that reads names can answer each of them, with documents or without.

        Returns
        -------
        {built}
        """
        if isinstance(nodes, str) or not isinstance(nodes, Iterable):
            one_of("leaves", "all").check("nodes, unless it is a collection,", nodes)
            nodes = self.leaves if nodes == "leaves" else self.nodes
        outline = self.graph.outline()
        outline.assignable = set(self.graph.at(map(self.index, nodes)))
        if not outline.assignable:
            raise ValueError("nodes is empty, but at least one node must be assignable.")
        return Hierarchy(Graph(outline))

    def diff(self, other: "Hierarchy") -> HierarchyDiff:
        """Find the nodes that a later version adds, removes, renames and moves.

        Nodes are matched by their names and places, then by id, then by their children. So a
        revision may reuse codes. A renamed leaf counts as removed and added if it has no id of its
        own, or if codes beside it were reused.

        Parameters
        ----------
        other : Hierarchy
            The later version.

        Returns
        -------
        changes : HierarchyDiff
            The changes, which :meth:`relabel` takes as its mapping.
        """
        return compare(self.graph, other.graph)

    @documented
    def relabel(self, Y: Any, mapping: Mapping[Any, Any] | HierarchyDiff) -> Any:
        """Carry labels from an earlier version into this hierarchy.

        Labels that are left without a place raise an error that names them.

        Parameters
        ----------
        {Y}
        mapping : dict or HierarchyDiff
            The new node of each old one that was renamed, moved or merged, or None to drop it. The
            entry of an inner node carries the paths below it too.

        Returns
        -------
        Y : labels of n_samples rows
            The new labels, in the same form.
        """
        return _relabelling.relabel(self.graph, Y, mapping)

    @documented
    def roll_up(self, Y: Any, depth: int) -> Any:
        """Replace the labels that lie below a level by their ancestors.

        Parameters
        ----------
        {Y}
        depth : int
            The deepest level to keep.

        Returns
        -------
        Y : labels of n_samples rows
            The shorter labels, in the same form.
        """
        integer(1).check("depth", depth)
        return _relabelling.roll_up(self.graph, Y, depth)

    @documented
    def encode(self, Y: Any) -> sparse.csr_array:
        """Turn labels into an indicator of them and their ancestors.

        Parameters
        ----------
        {Y}

        Returns
        -------
        indicator : sparse array of shape (n_samples, n_nodes)
            Its columns follow :attr:`nodes`.
        """
        return encode(parse_y(Y, self.sep), self.graph).astype(np.int64)

    def decode(self, indicator: Any) -> Array:
        """Turn an indicator into its most specific nodes.

        Parameters
        ----------
        indicator : array-like or sparse array of shape (n_samples, n_nodes)
            Its columns follow :attr:`nodes`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            One node a row or, if some row has several or none, one set a row.
        """
        specific = self.graph.most_specific(
            encode(parse_y(sparse.csr_array(indicator), self.sep), self.graph)
        )
        nodes = object_array(self.graph.nodes)[specific.indices]
        if (np.diff(specific.indptr) == 1).all():
            return nodes
        return object_array([set(row) for row in np.split(nodes, specific.indptr[1:-1])])

    @documented
    def truncate(self, depth: int) -> "Hierarchy":
        """Leave out the lower levels. A node becomes assignable if it loses one that was.

        Parameters
        ----------
        depth : int
            The deepest level to keep.

        Returns
        -------
        {built}
        """
        integer(1).check("depth", depth)
        graph, is_kept = self.graph, self.graph.levels <= depth
        outline = graph.outline(is_kept)
        if outline.assignable is not None:
            above = graph.lineage[graph.is_final & ~is_kept].multiply(is_kept).tocsr()
            outline.assignable |= set(graph.at(graph.most_specific(above).indices))
        return Hierarchy(Graph(outline))

    @documented
    def subtree(self, node: Any) -> "Hierarchy":
        """Keep a node and all nodes below it. They keep their ids, and the node becomes the top.

        Parameters
        ----------
        {node}

        Returns
        -------
        {built}
        """
        return Hierarchy(Graph(self.graph.outline(self.graph.is_under([self.index(node)]))))

    def to_edges(self) -> list[tuple[Node | None, Node]]:
        """List the edges.

        Returns
        -------
        edges : list of (parent, child)
            A top-level node without children has the parent None.
        """
        return [
            (parent, self.graph.nodes[position])
            for position, parent in self._links()
            if parent is not None or self.graph.is_leaf[position]
        ]

    def to_frame(self) -> pd.DataFrame:
        """Make a table with a row for each parent of each node.

        Returns
        -------
        frame : DataFrame
            Its columns are ``id``, ``parent``, ``name``, ``level`` and any ``descriptions``.
        """
        rows = [
            (self.graph.nodes[n], parent, self.graph.names[n], self.graph.levels[n])
            for n, parent in self._links()
        ]
        frame = pd.DataFrame(rows, columns=["id", "parent", "name", "level"], dtype=object)
        if any(self.graph.descriptions):
            frame["descriptions"] = [self.graph.descriptions[n] for n, _ in self._links()]
        return frame.astype({"level": int})

    def to_networkx(self) -> Any:
        """Make a graph.

        Returns
        -------
        graph : networkx.DiGraph
            Its edges lead from parents to children, and its nodes have ``name`` attributes.
        """
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from((n, {"name": s}) for n, s in zip(self.nodes, self.names, strict=True))
        graph.add_edges_from(edge for edge in self.to_edges() if edge[0] is not None)
        return graph

    def to_text(self, max_depth: int | None = None) -> str:
        """Draw the hierarchy. A node with several parents is opened under the first.

        Parameters
        ----------
        max_depth : int, optional
            The deepest level to draw.

        Returns
        -------
        text : str
            One line for each node.
        """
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
