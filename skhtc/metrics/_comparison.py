"""True labels beside predicted ones, or beside probabilities."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._labels.assignment import partial_labels, without_unknown
from skhtc._labels.encoding import choose_separator, encode, locate, parse_together
from skhtc._labels.form import ParsedY
from skhtc._labels.parsing import parse_y
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array
from skhtc.hierarchy import Hierarchy

_HIERARCHY = check.NONE | check.instance_of("a Hierarchy", Hierarchy)


def graph_of(hierarchy: Hierarchy | None) -> Graph | None:
    _HIERARCHY.check("hierarchy", hierarchy)
    return None if hierarchy is None else hierarchy.graph


def _warn_if_flat(graph: Graph, y: Any, sep: str) -> None:
    """Codes and names say nothing of their ancestors. Columns of levels do."""
    if graph.depth == 1 < len(graph) and parse_y(y, sep).form.layout in ("labels", "collections"):
        warnings.warn(
            f"Every label, such as {graph.nodes[0]!r:.60}, is a top node, so this score is flat. "
            "Pass hierarchy= to count their ancestors, or sep=None if they have none.",
            stacklevel=4,
        )


class Comparison(NamedTuple):
    """True and predicted labels, as closed indicators over one hierarchy."""

    graph: Graph
    true: sparse.csr_array
    predicted: sparse.csr_array
    weights: Array

    @classmethod
    def of(
        cls, y_true: Any, y_pred: Any, hierarchy: Any, sep: str | None, sample_weight: Any
    ) -> "Comparison":
        graph, parsed = parse_together([y_true, y_pred], graph_of(hierarchy), sep)
        true, predicted = (encode(y, graph) for y in parsed)
        check.check_same_length(y_true=true.shape[0], y_pred=predicted.shape[0])
        predicted = without_unknown(predicted, true, graph)
        if hierarchy is None and sep is not None and not isinstance(y_true, ParsedY):
            _warn_if_flat(graph, y_true, sep)
        return cls(graph, true, predicted, check.check_weights(sample_weight, true.shape[0]))

    def counts(self, axis: str) -> Array:
        """The right, predicted and true nodes, counted by "samples", "nodes" or "levels"."""
        matrices = self.true.multiply(self.predicted), self.predicted, self.true
        if axis == "samples":
            return np.array([np.diff(matrix.indptr) for matrix in matrices])
        by_node = np.array([self.weights @ matrix for matrix in matrices])
        if axis == "nodes":
            return by_node
        return np.array([np.bincount(self.graph.levels - 1, row) for row in by_node])

    def cut(self, keep: Array | None = None) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The most specific true and predicted labels, among the nodes that `keep` marks."""
        true, predicted = self.true, self.predicted
        if keep is not None:
            kept = sparse.diags_array(keep, dtype=bool)
            true, predicted = true @ kept, predicted @ kept
        return self.graph.most_specific(true), self.graph.most_specific(predicted)

    def first_misses(self) -> Array:
        """For each node, the documents whose prediction leaves their true path there."""
        missed = self.true > self.predicted
        return self.weights @ (missed > missed @ self.graph.children)

    def confusions(self, keep: Array | None = None) -> tuple[sparse.csr_array, Array]:
        """Documents by missed and wrong label, and those with each label right, after `cut`."""
        true, predicted = self.cut(keep)
        pairs = (true > predicted).T @ sparse.diags_array(self.weights) @ (predicted > true)
        return sparse.csr_array(pairs), self.weights @ true.multiply(predicted)


class Forecast(NamedTuple):
    """True labels beside probabilities, both with a column for each node of a hierarchy."""

    graph: Graph
    true: sparse.csr_array
    given: Array
    is_exclusive: bool  # the values are for ending at a node, not for being under it
    weights: Array
    resolution: float  # what the values were rounded to, or 0

    @classmethod
    def of(
        cls,
        y_true: Any,
        y_proba: Any,
        labels: Any,
        hierarchy: Any,
        sep: str | None,
        sample_weight: Any,
    ) -> "Forecast":
        graph = graph_of(hierarchy)
        if labels is None and graph is None:
            raise ValueError(
                "Say what the columns of y_proba are: labels=clf.classes_ for predict_proba, or "
                "hierarchy=clf.hierarchy_ for predict_node_proba."
            )
        names = list(hierarchy) if labels is None else np.asarray(labels).tolist()
        graph, (parsed,) = parse_together([y_true], graph, sep, also=names)
        true = encode(parsed, graph)
        values = np.asarray(y_proba, dtype=np.float64)
        if values.ndim == 1 and len(names) == 2:
            values = np.column_stack([1 - values, values])
        if values.shape != (true.shape[0], len(names)):
            raise ValueError(
                f"y_proba has shape {values.shape}, but there are {true.shape[0]} documents and "
                f"{len(names)} labels."
            )
        if not ((values >= 0) & (values <= 1 + 1e-6)).all():
            raise ValueError("y_proba must hold probabilities, between 0 and 1.")
        columns = parse_y(names, choose_separator(sep, graph))
        given = np.zeros(true.shape)
        given[:, locate(columns, graph)[columns.codes]] = values
        resolution = _resolution(values)
        is_exclusive = labels is not None and _sum_to_one(values, resolution)
        weights = check.check_weights(sample_weight, true.shape[0])
        if (partial := partial_labels(true, graph)).nnz:  # nothing is known below those
            is_unknown = ((partial @ graph.lineage.T) > true).toarray()
            moved = (given * is_unknown).sum(axis=1, keepdims=True) * is_exclusive
            given = given * ~is_unknown + partial.multiply(moved).toarray()
        return cls(graph, true, given, is_exclusive, weights, resolution)

    @property
    def under(self) -> Array:
        return self.given @ self.graph.lineage if self.is_exclusive else self.given

    def top_label(self) -> tuple[Array, Array]:
        """The probability of each document's likeliest label, and whether that label is right."""
        rows = np.arange(len(self.given))
        if self.is_exclusive:
            best, truth = self.given.argmax(axis=1), self.graph.most_specific(self.true)
        else:
            best, truth = (self.given * self.graph.is_leaf).argmax(axis=1), self.true
        return self.given[rows, best], truth[rows, best] != 0

    def reliability(self, n_bins: int) -> tuple[Array, Array, Array]:
        """The mean confidence, the accuracy and the weight of each bin that holds documents."""
        check.integer(1).check("n_bins", n_bins)
        confidences, is_right = self.top_label()
        bins = np.minimum((confidences * n_bins).astype(int), n_bins - 1)
        sizes, confidence, accuracy = (
            np.bincount(bins, self.weights * values) for values in (1, confidences, is_right)
        )
        filled = sizes > 0
        return confidence[filled] / sizes[filled], accuracy[filled] / sizes[filled], sizes[filled]


def _resolution(values: Array) -> float:
    """The step to which many values were rounded. A few round ones were simply written so."""
    sample = values[:: 1 + values.size // 100_000]
    if ((sample > 0) & (sample < 1)).sum() < 20:
        return 0.0
    for decimals in range(2, 7):
        steps = sample * 10**decimals
        if np.abs(steps - steps.round()).max() < 1e-7 * 10**decimals:
            return 10.0**-decimals
    return 0.0


def _sum_to_one(values: Array, resolution: float) -> bool:
    """Up to rounding, which can lose half a step a column, but add only to the filled ones."""
    excess = values.sum(axis=1) - 1
    slack = 2e-3  # for half precision
    most_gained = slack + np.count_nonzero(values, axis=1) * resolution / 2
    most_lost = slack + values.shape[1] * resolution / 2
    return bool(((-most_lost <= excess) & (excess <= most_gained)).all())
