"""Scores of predicted labels."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skhtc._graph.outline import SEP
from skhtc._utils import checks as check
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._docs import documented

_AVERAGE = check.one_of("micro", "macro", "weighted", "samples", "levels", None)
_ZERO_DIVISION = check.Rule(
    "'warn', 0, 1 or nan", lambda value: value in ("warn", 0, 1) or value != value
)


@documented
def hierarchical_precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    beta: float = 1.0,
    average: str | None = None,
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Hierarchical precision, recall, F-beta and support, in one pass.

    Parameters
    ----------
    {labels}
    {shared}
    {average}
    {beta}

    Returns
    -------
    precision, recall, fbeta : float or ndarray
        One number each or, for ``average="levels"`` and None, one for each level or node.
    support : float or ndarray
        The weighted number of true nodes, in the same shape.
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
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


@documented
def hierarchical_f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of hierarchical precision and recall.

    Each label counts together with its ancestors, so a near miss earns part of the credit.

    Parameters
    ----------
    {labels}
    {shared}
    {average}

    Returns
    -------
    {averaged}

    Examples
    --------
    >>> from skhtc.metrics import hierarchical_f1_score
    >>> hierarchical_f1_score(["Home > Lamps"], ["Home > Rugs"])
    0.5
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    return score_comparison(comparison, "F1", 1.0, average, zero_division)


@documented
def hierarchical_fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """A weighted harmonic mean of hierarchical precision and recall.

    Parameters
    ----------
    {labels}
    {shared}
    {average}
    {beta}

    Returns
    -------
    {averaged}
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    return score_comparison(comparison, "F-beta", beta, average, zero_division)


@documented
def hierarchical_precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of predicted nodes that are true, ancestors included.

    Parameters
    ----------
    {labels}
    {shared}
    {average}

    Returns
    -------
    {averaged}
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    return score_comparison(comparison, "precision", 1.0, average, zero_division)


@documented
def hierarchical_recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of true nodes that are predicted, ancestors included.

    Parameters
    ----------
    {labels}
    {shared}
    {average}

    Returns
    -------
    {averaged}
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    return score_comparison(comparison, "recall", 1.0, average, zero_division)


@documented
def hierarchical_accuracy_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The share of documents whose paths are all exactly right.

    Parameters
    ----------
    {labels}
    {shared}

    Returns
    -------
    score : float
        The share, between 0 and 1.
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    right, predicted, true = comparison.counts("samples")
    return float(np.average((right == predicted) & (right == true), weights=comparison.weights))


@documented
def tree_distance(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The mean number of edges between the true and the predicted label.

    That is the number of nodes on only one of the two paths, which is also how it is counted for
    several labels and in a DAG. No label stands at the root.

    Parameters
    ----------
    {labels}
    {shared}

    Returns
    -------
    distance : float
        The mean over the documents.

    Examples
    --------
    >>> from skhtc.metrics import tree_distance
    >>> tree_distance(["Home > Lamps"], ["Toys"])
    3.0
    """
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    right, predicted, true = comparison.counts("samples")
    return float(np.average(predicted + true - 2 * right, weights=comparison.weights))
