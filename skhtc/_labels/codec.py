"""Reading and writing labels as the training labels were written."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._graph.outline import SEP
from skhtc._labels import misreadings
from skhtc._labels.assignment import Labels
from skhtc._labels.encoding import choose_separator, infer_graph, locate, read_labels
from skhtc._labels.form import Form, ParsedY
from skhtc._labels.parsing import parse_y
from skhtc._labels.spelling import spell_nodes
from skhtc._storage.parts import Part, expect_kind
from skhtc._utils.ragged import Array, SparseRows, object_array
from skhtc._utils.selection import top

NO_LABEL = -1
_PADDINGS = {"": "", "None": None, "NaN": np.nan, "NA": pd.NA}


def read_training_labels(
    y: Any, graph: Graph | None, sep: str | None = SEP, *, lists_are_tags: bool = False
) -> tuple["LabelCodec", Labels]:
    """How to answer in the form of Y, and its labels."""
    sep = choose_separator(sep, graph)
    parsed = parse_y(y, sep)
    if lists_are_tags and parsed.form.layout == "paths" and not _are_known(parsed, graph):
        parsed = parse_y(y, sep, "collections")
    layout = parsed.form.layout
    if layout not in ("collections", "indicator") and len(parsed.codes) < parsed.n_rows:
        raise ValueError(
            f"Row {np.argmin(np.diff(parsed.indptr))} of y has no label (it is None, NaN or "
            "empty). Drop the row or, if no label is a valid answer, pass y as sets of labels."
        )
    if layout == "labels":
        misreadings.check_one_type(parsed)
    is_given = graph is not None
    if graph is None:
        misreadings.check_columns_are_named(parsed)
        graph = infer_graph([parsed])
    elif layout == "labels":
        misreadings.check_not_class_numbers(parsed, graph)
    positions = locate(parsed, graph)
    labels = read_labels(parsed, graph, positions)
    if labels.indicator.nnz == 0:
        raise ValueError("y holds no label at all.")
    return LabelCodec.like(parsed, positions, graph, is_given), labels


def _are_known(y: ParsedY, graph: Graph | None) -> bool:
    return graph is not None and all(graph.lookup.matches(label, y.sep) for label in y.labels)


@dataclass
class LabelCodec:
    """How the training labels were written. `labels` spells each node of the hierarchy."""

    graph: Graph
    is_given: bool  # the user gave the hierarchy, so it is not just what the labels showed
    form: Form
    labels: list[Any]
    sep: str | None

    @classmethod
    def like(cls, y: ParsedY, positions: Array, graph: Graph, is_given: bool) -> "LabelCodec":
        if y.form.layout == "indicator":
            form = replace(y.form, columns=tuple(positions.tolist()))
            return cls(graph, is_given, form, list(graph.nodes), y.sep)
        return cls(graph, is_given, y.form, spell_nodes(y, positions, graph), y.sep)

    @classmethod
    def of_ids(cls, graph: Graph) -> "LabelCodec":
        """Where there are no training labels to imitate."""
        return cls(graph, True, Form("labels"), list(graph.nodes), graph.sep)

    def flat_labels(self, nodes: Array) -> Array:
        """One string or number for each node, all of one type, and None for `NO_LABEL`."""
        table = self._flat_labels
        if table.dtype != object and (nodes != NO_LABEL).all():
            return table[nodes]
        labels = table[nodes].astype(object)
        labels[nodes == NO_LABEL] = None
        # Some ids are not integers, but those asked for may all be.
        if self._are_numbers and all(isinstance(label, int) for label in labels):
            return labels.astype(self.form.dtype)
        return labels

    def classes(self, candidates: Array | None) -> tuple[Array, Array]:
        """The nodes and labels of ``classes_``: the candidates sorted or, with None, all nodes."""
        nodes = np.arange(len(self.graph)) if candidates is None else candidates
        labels = self.flat_labels(nodes)
        if labels.dtype == object:
            labels = object_array([str(label) for label in labels])
        order = slice(None) if candidates is None else np.argsort(labels)
        return nodes[order], labels[order]

    @property
    def _are_numbers(self) -> bool:
        return self.form.layout == "labels" and self.form.dtype != "object"

    @cached_property
    def _flat_labels(self) -> Array:
        labels = self.graph.nodes if isinstance(self.labels[0], list) else self.labels
        if all(isinstance(label, int) for label in labels):
            exact = np.array(labels)
            as_given = exact.astype(self.form.dtype) if self._are_numbers else exact
            return as_given if (as_given == exact).all() else exact
        return object_array([label if self._are_numbers else str(label) for label in labels])

    def write(self, answers: SparseRows) -> Any:
        """Package each document's most specific nodes as the training labels were packaged."""
        if self.form.layout == "indicator":
            return self._write_indicator(answers)
        if self.form.layout == "collections":
            return self._write_collections(answers)
        # These forms have room for one label, so of several the likeliest stays.
        nodes = answers.nodes if (answers.lengths == 1).all() else top(answers, 1)[0][:, 0]
        if self.form.layout == "labels":
            flat = self.flat_labels(nodes)
            return flat[:, None] if self.form.is_column else flat
        if self.form.layout == "paths":
            return object_array([self._copy(node, self.form.row_type) for node in nodes.tolist()])
        distinct, codes = np.unique(nodes, return_inverse=True)
        return self._write_levels(distinct.tolist())[codes]

    def _write_collections(self, answers: SparseRows) -> Array:
        nodes, collect = answers.nodes, set if self.form.row_type == "set" else list
        if collect is list:
            nodes = nodes[np.lexsort((nodes, answers.row_ids))]
        labels = [self._copy(node, self.form.path_type) for node in nodes.tolist()]
        bounds = pairwise(answers.indptr.tolist())
        return object_array([collect(labels[start:end]) for start, end in bounds])

    def _copy(self, node: int, path_type: str) -> Any:
        label = [] if node == NO_LABEL else self.labels[node]
        if not isinstance(label, list):
            return label
        if self.form.width is not None:
            label = self._pad(label, self.form.width)
        return tuple(label) if path_type == "tuple" else label.copy()

    def _pad(self, path: list[Any], width: int) -> list[Any]:
        padding = self.form.padding
        if padding is None:
            padding = "" if isinstance(self.labels[0][0], str) else "None"
        return path + [_PADDINGS[padding]] * (width - len(path))

    def _write_levels(self, nodes: list[int]) -> Array:
        paths: list[Any] = [[] if node == NO_LABEL else self.labels[node] for node in nodes]
        width = max([self.form.width or 0, *map(len, paths)])
        table = np.array([self._pad(path, width) for path in paths], dtype=object)
        table = table.reshape(len(paths), width)
        is_full = all(len(path) == width for path in paths)
        dtype = self.form.dtype
        return table.astype(dtype) if is_full or dtype.startswith("float") else table

    def _write_indicator(self, answers: SparseRows) -> Any:
        closed = self.graph.close(answers.to_csr(len(self.graph)))
        matrix = closed[:, list(self.form.columns)].astype(self.form.dtype)
        if self.form.sparse_type is None:
            return matrix.toarray()
        return sparse.csr_matrix(matrix) if self.form.sparse_type == "matrix" else matrix

    def read(self, y: Any) -> ParsedY:
        """Read more labels that are written like the training labels."""
        parsed = parse_y(y, self.sep, self.form.layout)
        is_bare = parsed.form.layout == "indicator" and not parsed.labels
        if is_bare and parsed.form.width == len(self.form.columns):
            parsed.labels = list(self.graph.at(self.form.columns))
        if not self.is_given and not _are_known(parsed, self.graph):
            # A few new labels cannot be judged alone.
            infer_graph([parsed, parse_y(self.graph.nodes, self.sep)])
        parsed.is_checked = True
        return parsed

    def encode_known(self, y: Any) -> tuple[Labels, Array]:
        """The known part of each label, and which rows are known in full."""
        parsed, lookup = self.read(y), self.graph.lookup
        if not parsed.labels:
            return read_labels(parsed, self.graph), np.ones(parsed.n_rows, dtype=bool)
        matches = [lookup.matches(label, self.sep) for label in parsed.labels]
        is_known = np.array([len(found) == 1 for found in matches])
        trails = [
            found if len(found) == 1 else lookup.walk(parsed.path(label))
            for label, found in zip(parsed.labels, matches, strict=True)
        ]
        deepest = np.array([trail[-1] if trail else NO_LABEL for trail in trails])[parsed.codes]
        marked = SparseRows(parsed.indptr, deepest, np.ones(len(deepest)))
        is_whole = ~marked.has_any(~is_known[parsed.codes])
        known = marked.select(deepest != NO_LABEL).to_csr(len(self.graph)).astype(bool)
        return Labels.of(known, self.graph, may_nest=parsed.form.layout == "collections"), is_whole

    def to_part(self) -> Part:
        is_plain = self.labels == list(self.graph.nodes)
        return self.form.to_part() | {
            "hierarchy_was_given": self.is_given,
            "separator": self.sep,
            "spellings": None if is_plain else self.labels,
        }

    @classmethod
    def from_part(cls, part: Part, graph: Graph) -> "LabelCodec":
        expect_kind(part, "labels", "levels", "paths", "collections", "indicator")
        form = Form.from_part(part)
        labels = part["spellings"] or list(graph.nodes)
        return cls(graph, part["hierarchy_was_given"], form, labels, part["separator"])
