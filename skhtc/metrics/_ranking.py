"""Scores of ranked suggestions."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skhtc._graph.outline import SEP
from skhtc._labels.assignment import lies_within, partial_labels
from skhtc._labels.encoding import choose_separator, locate, parse_together, read_labels
from skhtc._labels.form import ParsedY
from skhtc._labels.parsing import parse_y
from skhtc._utils import checks as check
from skhtc._utils.docstrings import fill_docstring
from skhtc._utils.ragged import Array, SparseRows, object_array
from skhtc._utils.selection import top
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import graph_of
from skhtc.metrics._docs import documented

_ranked = fill_docstring(
    suggestions="""\
y_true : labels of n_samples rows
    The true labels, in any of the forms of :doc:`/labels`. Their ancestors do not count.
y_ranked : array-like of shape (n_samples, n_columns)
    The labels from ``predict_top_k``, best first; or scores, such as ``predict_proba``'s.
k : int, optional
    How many suggestions count. By default, all that `y_ranked` lists. Scores need it.
labels : array-like of shape (n_columns,), optional
    The label of each column, if `y_ranked` holds scores.""",
    mean="score : float\n    The mean over the documents that have a label.",
)


class _Hits(NamedTuple):
    """For the documents that have a label: which suggestions are right, of how many labels."""

    is_right: Array
    n_suggested: Array
    n_true: Array
    weights: Array

    @classmethod
    def of(
        cls,
        y_true: Any,
        y_ranked: Any,
        k: int | None,
        labels: Any,
        hierarchy: Hierarchy | None,
        sep: str | None,
        sample_weight: Any,
    ) -> "_Hits":
        (check.NONE | check.integer(1)).check("k", k)
        graph = graph_of(hierarchy)
        table = _as_label_table(y_ranked, k, labels)
        cells = object_array(table.ravel().tolist())
        suggested = parse_y(cells, choose_separator(sep, graph))
        if isinstance(y_true, ParsedY):
            suggested = replace(suggested, sep=y_true.sep)
        graph, (parsed, _) = parse_together([y_true, suggested], graph, sep)
        indicator, true = read_labels(parsed, graph)
        check.check_same_length(y_true=true.shape[0], y_ranked=len(table))
        flat = np.full(table.size, -1)
        flat[np.diff(suggested.indptr) > 0] = locate(suggested, graph)[suggested.codes]
        nodes: Array = flat.reshape(len(table), -1)
        ordered = np.sort(nodes, axis=1)
        if (repeats := ((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)).any(axis=1)).any():
            raise ValueError(f"Row {repeats.argmax()} of y_ranked suggests a label twice.")
        entries = SparseRows.from_table(np.maximum(nodes, 0), nodes)
        partial = partial_labels(indicator, graph)
        found = entries.found_in(true).reshape(nodes.shape)
        # A partial label is found once, by the first suggestion that lies within it.
        is_within = lies_within(entries, partial, graph).reshape(nodes.shape) & (nodes >= 0)
        found |= is_within & (is_within.cumsum(axis=1) <= np.diff(partial.indptr)[:, None])
        is_right = np.zeros((len(nodes), k or nodes.shape[1]), dtype=bool)
        is_right[:, : nodes.shape[1]] = found & (nodes >= 0)
        weights = check.check_weights(sample_weight, len(nodes))
        n_true = np.diff((true + partial).indptr)
        if not weights[n_true > 0].any():
            raise ValueError("y_true holds no label at all.")
        fields = is_right, (nodes >= 0).sum(axis=1), n_true, weights
        return cls(*(field[n_true > 0] for field in fields))

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))


def _as_label_table(y_ranked: Any, k: int | None, labels: Any) -> Array:
    if isinstance(y_ranked, tuple) and len(y_ranked) == 2 and np.ndim(y_ranked[0]) == 2:
        y_ranked = y_ranked[0]  # all that `predict_top_k` returned
    table = np.asarray(y_ranked)
    if table.ndim != 2:
        raise ValueError(
            f"y_ranked must have a row for each document, but has shape {table.shape}."
        )
    if labels is None:
        if table.dtype.kind == "f" and (table % 1 > 0).any():
            raise ValueError("y_ranked holds scores. Name their columns with labels=clf.classes_.")
        return table[:, :k]
    if k is None or len(labels) != table.shape[1]:
        raise ValueError("With labels=, pass k, and a column of scores for each of the labels.")
    scores = SparseRows.from_table(np.arange(len(labels)), table)
    return np.asarray(labels)[top(scores, min(k, len(labels)))[0]]


@documented
@_ranked
def precision_at_k(
    y_true: Any,
    y_ranked: Any,
    *,
    k: int | None = None,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The share of the first `k` suggestions that are labels of the document.

    Parameters
    ----------
    {suggestions}
    {shared}

    Returns
    -------
    {mean}

    Examples
    --------
    >>> from skhtc.metrics import precision_at_k
    >>> precision_at_k(["Home > Rugs"], [["Home > Lamps", "Home > Rugs"]], k=2)
    0.5
    """
    hits = _Hits.of(y_true, y_ranked, k, labels, hierarchy, sep, sample_weight)
    return hits.mean(hits.is_right.mean(axis=1))


@documented
@_ranked
def recall_at_k(
    y_true: Any,
    y_ranked: Any,
    *,
    k: int | None = None,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The share of a document's labels that are among the first `k` suggestions.

    Parameters
    ----------
    {suggestions}
    {shared}

    Returns
    -------
    {mean}
    """
    hits = _Hits.of(y_true, y_ranked, k, labels, hierarchy, sep, sample_weight)
    return hits.mean(hits.is_right.sum(axis=1) / hits.n_true)


@documented
@_ranked
def f1_at_k(
    y_true: Any,
    y_ranked: Any,
    *,
    k: int | None = None,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The F1 of each document's first `k` suggestions against its labels: Annif's F1@k.

    As there, a document with fewer than `k` suggestions is judged on those that it has.

    Parameters
    ----------
    {suggestions}
    {shared}

    Returns
    -------
    {mean}

    Examples
    --------
    >>> from skhtc.metrics import f1_at_k
    >>> f1_at_k([{"Home > Rugs"}], [["Home > Lamps", "Home > Rugs", "Toys"]], k=3)
    0.5
    """
    hits = _Hits.of(y_true, y_ranked, k, labels, hierarchy, sep, sample_weight)
    return hits.mean(2 * hits.is_right.sum(axis=1) / (hits.n_suggested + hits.n_true))


@documented
@_ranked
def ndcg_at_k(
    y_true: Any,
    y_ranked: Any,
    *,
    k: int | None = None,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """Normalised discounted cumulative gain: a right suggestion at rank r earns 1 / log2(r + 1).

    Parameters
    ----------
    {suggestions}
    {shared}

    Returns
    -------
    {mean}
    """
    hits = _Hits.of(y_true, y_ranked, k, labels, hierarchy, sep, sample_weight)
    gains = 1 / np.log2(np.arange(hits.is_right.shape[1]) + 2)
    ideal = np.cumsum(gains)[np.minimum(hits.n_true, len(gains)) - 1]
    return hits.mean(hits.is_right @ gains / ideal)
