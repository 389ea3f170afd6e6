"""Scores of predicted probabilities."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics import average_precision_score

from .. import _validation as check
from .._reading import read_together
from .._rows import Array
from ..hierarchy import Hierarchy

_SMALLEST_PROBABILITY = 1e-15


class Forecast(NamedTuple):
    """True labels beside probabilities, both with a column for each node of a hierarchy."""

    hierarchy: Hierarchy
    true: sparse.csr_array
    given: Array
    is_exclusive: bool  # the values are for ending at a node, not for being under it
    weights: Array

    @classmethod
    def of(
        cls, y_true: Any, y_proba: Any, labels: Any, hierarchy: Hierarchy | None, sample_weight: Any
    ) -> "Forecast":
        if labels is None and hierarchy is None:
            raise ValueError(
                "Say what the columns of y_proba are: labels=clf.classes_ for predict_proba, or "
                "hierarchy=clf.hierarchy_ for predict_node_proba."
            )
        names = list(hierarchy or ()) if labels is None else np.asarray(labels).tolist()
        hierarchy, (true,) = read_together([y_true], hierarchy, also=names)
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
        given = np.zeros(true.shape)
        given[:, [hierarchy.index(name) for name in names]] = values
        is_exclusive = labels is not None and np.allclose(values.sum(axis=1), 1, atol=1e-5)
        weights = check.check_weights(sample_weight, true.shape[0])
        return cls(hierarchy, true, given, is_exclusive, weights)

    @property
    def under(self) -> Array:
        return self.given @ self.hierarchy._lineage if self.is_exclusive else self.given

    def top_label(self) -> tuple[Array, Array]:
        """The probability of each document's likeliest label, and whether that label is right."""
        rows = np.arange(len(self.given))
        best = np.argmax(self.given * (self.is_exclusive | self.hierarchy._is_leaf), axis=1)
        truth = self.hierarchy._tips(self.true) if self.is_exclusive else self.true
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


def hierarchical_average_precision_score(
    y_true: Any,
    y_proba: Any,
    *,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sample_weight: Any = None,
) -> float:
    """The area under the hierarchical precision-recall curve.

    The curve is micro-averaged precision against recall as one threshold on the nodes'
    probabilities falls. The area is summed in steps, as average precision.

    Parameters
    ----------
    y_true : labels, in any of the five forms
    y_proba : array-like of shape (n_samples, n_columns)
        The result of ``predict_proba`` or of ``predict_node_proba``.
    labels : array-like of shape (n_columns,), optional
        ``classes_``, if `y_proba` comes from ``predict_proba``. Otherwise the columns are the
        hierarchy's nodes.
    hierarchy : Hierarchy, optional
        By default it is inferred from the paths in `y_true` and `labels`.
    sample_weight : array-like of shape (n_samples,), optional
    """
    forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sample_weight)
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


def hierarchical_log_loss(
    y_true: Any,
    y_proba: Any,
    *,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean negative log-probability of the truth.

    For probabilities of `labels` that sum to 1 this is the usual multiclass loss. Otherwise it is
    the binary loss summed over the nodes. See :func:`hierarchical_average_precision_score`.
    """
    forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sample_weight)
    if forecast.is_exclusive:
        likelihoods = forecast.hierarchy._tips(forecast.true).multiply(forecast.given).sum(axis=1)
        likelihoods = likelihoods[:, None]
    else:
        likelihoods = np.where(forecast.true.toarray(), forecast.given, 1 - forecast.given)
    losses = -np.log(np.maximum(likelihoods, _SMALLEST_PROBABILITY)).sum(axis=1)
    return float(np.average(losses, weights=forecast.weights))


def hierarchical_calibration_error(
    y_true: Any,
    y_proba: Any,
    *,
    labels: Any = None,
    hierarchy: Hierarchy | None = None,
    n_bins: int = 15,
    sample_weight: Any = None,
) -> float:
    """The expected calibration error of each document's likeliest label.

    That is the mean gap between confidence and accuracy over `n_bins` bins of equal width. With
    node probabilities the likeliest leaf is judged. See
    :func:`hierarchical_average_precision_score`.
    """
    forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sample_weight)
    confidence, accuracy, sizes = forecast.reliability(n_bins)
    return float(np.average(np.abs(confidence - accuracy), weights=sizes))
