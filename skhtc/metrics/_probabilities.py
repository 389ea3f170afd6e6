"""Scores of predicted probabilities."""

from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from skhtc._graph.outline import SEP
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Forecast
from skhtc.metrics._docs import documented

_SMALLEST_PROBABILITY = 1e-15


@documented
def hierarchical_average_precision_score(
    y_true: Any,
    y_proba: Any,
    *,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The area under the hierarchical precision-recall curve.

    The curve is micro-averaged precision against recall as one threshold on the nodes'
    probabilities falls. The area is summed in steps, as average precision.

    Parameters
    ----------
    {probabilities}
    {shared}

    Returns
    -------
    score : float
        The area, between 0 and 1.
    """
    forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sep, sample_weight)
    true, under = forecast.true.toarray(), forecast.under
    weights = np.broadcast_to(forecast.weights[:, None], true.shape)
    # The false nodes with no probability tie, so one weighted entry can stand for them all.
    matters = true | (under > 0)
    return float(
        average_precision_score(
            np.append(true[matters], False),
            np.append(under[matters], 0.0),
            sample_weight=np.append(weights[matters], weights[~matters].sum()),
        )
    )


@documented
def hierarchical_log_loss(
    y_true: Any,
    y_proba: Any,
    *,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> float:
    """The mean negative log-probability of the truth.

    For probabilities of `labels` that sum to 1, up to rounding, this is the usual multiclass loss.
    Otherwise it is the binary loss summed over the nodes.

    Parameters
    ----------
    {probabilities}
    {shared}

    Returns
    -------
    loss : float
        The mean over the documents.
    """
    forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sep, sample_weight)
    if forecast.is_exclusive:
        likelihoods = (
            forecast.graph.most_specific(forecast.true).multiply(forecast.given).sum(axis=1)
        )
        likelihoods = likelihoods[:, None]
    else:
        likelihoods = np.where(forecast.true.toarray(), forecast.given, 1 - forecast.given)
    # A probability that was rounded to 0 lay somewhere below half a step.
    smallest = max(_SMALLEST_PROBABILITY, forecast.resolution / 4)
    losses = -np.log(np.maximum(likelihoods, smallest)).sum(axis=1)
    return float(np.average(losses, weights=forecast.weights))


@documented
def hierarchical_calibration_error(
    y_true: Any,
    y_proba: Any,
    *,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    n_bins: int = 15,
    sample_weight: Any = None,
) -> float:
    """The expected calibration error of each document's likeliest label.

    With node probabilities the likeliest leaf is judged.

    Parameters
    ----------
    {probabilities}
    {shared}
    n_bins : int, default=15
        The number of bins of confidence, which have equal widths.

    Returns
    -------
    error : float
        The mean gap between a bin's confidence and its accuracy.
    """
    forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sep, sample_weight)
    confidence, accuracy, sizes = forecast.reliability(n_bins)
    return float(np.average(np.abs(confidence - accuracy), weights=sizes))
