"""Scores of predicted labels."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import UndefinedMetricWarning

from .. import _validation as check
from .._reading import read_together
from .._rows import Array
from ..hierarchy import Hierarchy

_AVERAGE = check.one_of("micro", "macro", "weighted", "samples", "levels", None)
_ZERO_DIVISION = check.Rule(
    "'warn', 0, 1 or nan", lambda value: value in ("warn", 0, 1) or value != value
)


class Comparison(NamedTuple):
    """True and predicted labels, as closed indicators over one hierarchy."""

    hierarchy: Hierarchy
    true: sparse.csr_array
    predicted: sparse.csr_array
    weights: Array

    @classmethod
    def of(
        cls, y_true: Any, y_pred: Any, hierarchy: Hierarchy | None, sample_weight: Any
    ) -> "Comparison":
        hierarchy, (true, predicted) = read_together([y_true, y_pred], hierarchy)
        check.check_same_length(y_true=true.shape[0], y_pred=predicted.shape[0])
        return cls(hierarchy, true, predicted, check.check_weights(sample_weight, true.shape[0]))

    def counts(self, axis: str) -> Array:
        """The right, predicted and true nodes, counted by "samples", "nodes" or "levels"."""
        matrices = self.true.multiply(self.predicted), self.predicted, self.true
        if axis == "samples":
            return np.array([np.diff(matrix.indptr) for matrix in matrices])
        by_node = np.array([self.weights @ matrix for matrix in matrices])
        if axis == "nodes":
            return by_node
        return np.array([np.bincount(self.hierarchy._levels - 1, row) for row in by_node])


def hierarchical_precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    beta: float = 1.0,
    average: str | None = None,
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Hierarchical precision, recall, F-beta and support, in one pass.

    See :func:`hierarchical_f1_score` for the parameters. The support is the weighted number of
    true nodes: for each node or level, or in total.
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    names = "precision", "recall", "F-score"
    scores = [score_comparison(comparison, name, beta, average, zero_division) for name in names]
    support = comparison.counts("levels" if average == "levels" else "nodes")[2]
    return (
        scores[0],
        scores[1],
        scores[2],
        support if average in (None, "levels") else support.sum(),
    )


def score_comparison(
    comparison: Comparison, name: str, beta: float, average: str | None, zero_division: str | float
) -> Any:
    _AVERAGE.check("average", average)
    _ZERO_DIVISION.check("zero_division", zero_division)
    check.number(0).check("beta", beta)
    counts = comparison.counts(average if average in ("samples", "levels") else "nodes")
    right, predicted, true = counts.sum(axis=1, keepdims=True) if average == "micro" else counts
    recall_share = {"precision": 0.0, "recall": 1.0}.get(name, beta**2 / (1 + beta**2))
    totals = recall_share * true + (1 - recall_share) * predicted
    if zero_division == "warn" and not totals.all():
        warnings.warn(
            f"Hierarchical {name} is undefined where nothing is true or predicted, and is set to "
            "0 there. Use zero_division to choose the value.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    undefined = np.full(len(totals), 0.0 if zero_division == "warn" else float(zero_division))
    scores = np.divide(right, totals, out=undefined, where=totals > 0)
    if average in (None, "levels"):
        return scores
    weights = {"weighted": true, "samples": comparison.weights}.get(
        str(average), np.ones(len(scores))
    )
    weights = weights * ~np.isnan(scores)
    return float(np.nansum(scores * weights) / weights.sum() if weights.any() else scores.mean())


def hierarchical_f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of hierarchical precision and recall.

    Each label counts together with its ancestors, so a near miss earns part of the credit.

    Parameters
    ----------
    y_true, y_pred : labels, in any of the five forms
    hierarchy : Hierarchy, optional
        By default it is inferred from the paths in both.
    average : {"micro", "macro", "weighted", "samples", "levels"} or None, default="micro"
        "micro" pools all nodes of all documents. "macro" is the mean over the hierarchy's nodes,
        "weighted" that mean weighted by support, and "samples" the mean over the documents.
        "levels" gives one score for each level, and None one for each node.
    sample_weight : array-like of shape (n_samples,), optional
    zero_division : {"warn", 0, 1, nan}, default="warn"
        The score where its denominator is zero. With nan, means leave such cases out.

    Returns
    -------
    float, or ndarray for "levels" and None

    Examples
    --------
    >>> from skhtc.metrics import hierarchical_f1_score
    >>> hierarchical_f1_score(["Home > Lamps"], ["Home > Rugs"])
    0.5
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    return score_comparison(comparison, "F1", 1.0, average, zero_division)


def hierarchical_fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    hierarchy: Hierarchy | None = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """Like :func:`hierarchical_f1_score`, with recall `beta` times as important as precision."""
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    return score_comparison(comparison, "F-beta", beta, average, zero_division)


def hierarchical_precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of predicted nodes that are true. See :func:`hierarchical_f1_score`."""
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    return score_comparison(comparison, "precision", 1.0, average, zero_division)


def hierarchical_recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of true nodes that are predicted. See :func:`hierarchical_f1_score`."""
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    return score_comparison(comparison, "recall", 1.0, average, zero_division)


def hierarchical_accuracy_score(
    y_true: Any, y_pred: Any, *, hierarchy: Hierarchy | None = None, sample_weight: Any = None
) -> float:
    """The share of documents whose paths are all exactly right."""
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    right, predicted, true = comparison.counts("samples")
    return float(np.average((right == predicted) & (right == true), weights=comparison.weights))


def tree_distance(
    y_true: Any, y_pred: Any, *, hierarchy: Hierarchy | None = None, sample_weight: Any = None
) -> float:
    """The mean number of edges between the true and the predicted label.

    That is the number of nodes on only one of the two paths, which is also how it is counted for
    several labels and in a DAG. No label stands at the root.

    Examples
    --------
    >>> from skhtc.metrics import tree_distance
    >>> tree_distance(["Home > Lamps"], ["Toys"])
    3.0
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    right, predicted, true = comparison.counts("samples")
    return float(np.average(predicted + true - 2 * right, weights=comparison.weights))
