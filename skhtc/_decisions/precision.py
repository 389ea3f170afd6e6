"""Choosing the confidence at which a target precision holds on new documents."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from skhtc._decisions.backing_off import CONFIDENCES, BackOffSteps, sum_over_spans
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows

# Standard errors between the held-out precision and its bound: a one-sided risk of about 2%.
STANDARD_ERRORS = 2.05
_RISK = 0.02
_N_BATCHES = 48


def lower_bound(share: Array | float, n_trials: Array | float) -> Array:
    """Wilson's lower confidence bound of a share."""
    spread = STANDARD_ERRORS**2 / np.maximum(n_trials, 1e-9)
    margin = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return (share + spread / 2 - margin) / (1 + spread)


def answers_needed(precision: float) -> int:
    """How many answers, all of them right, it takes to show a precision."""
    return math.ceil(STANDARD_ERRORS**2 * precision / (1 - precision))


def check_enough_rows(precision: float, n_documents: int) -> None:
    if precision == 1:
        raise ValueError("No amount of held-out data can show target_precision=1. Lower it.")
    if n_documents < (needed := answers_needed(precision)):
        raise ValueError(
            f"target_precision={precision} needs at least {needed} distinct held-out rows, and "
            f"there are {n_documents}. Fit on more documents, raise validation_fraction, pass "
            "more as X_val or to recalibrate, or use min_confidence."
        )


@dataclass
class PrecisionCurve(Stored):
    """Lower bounds on the share of answers that are right, at each of `confidences`.

    Row i of `bounds` counts only the answers that ``min_depth=i + 1`` lets through, and the last
    row only leaves. `n_documents` is the number of distinct held-out ones, if it is known.
    """

    kind = "precision_by_confidence"
    confidences: Array = stored("confidences", "n_confidences")
    bounds: Array = stored("bounds_by_depth", "depth", "n_confidences")
    n_documents: int | None = stored("documents")
    exact_bounds: Array | None = stored("exact_bounds", "n_confidences")  # for ``"exact"``

    @classmethod
    def fit(
        cls, probabilities: SparseRows, labels: TrainingSet, clusters: Array, space: LabelSpace
    ) -> "PrecisionCurve":
        """`clusters` numbers the rows that are not independent, such as a customer's."""
        if space.multilabel:  # unlikely nodes are no answers, and are most of the work
            probabilities = probabilities.select(probabilities.values >= CONFIDENCES[0])
        n_batches = min(_N_BATCHES, int(clusters.max()) + 1)

        def bounds(steps: BackOffSteps, truth: Any, min_depths: Any) -> Array:
            answers, spans, found = steps.answers, steps.spans(), []
            batches = answers.repeat(clusters % n_batches)
            is_right, weights = answers.found_in(truth), answers.repeat(labels.weights)
            for min_depth in min_depths:
                counted = weights * space.is_deep_enough(min_depth)[answers.nodes]
                given = sum_over_spans(spans, counted, batches, n_batches)
                right = sum_over_spans(spans, counted * is_right, batches, n_batches)
                found.append(_bound(given, right, sum_over_spans(spans, counted**2)[0]))
            return np.array(found, dtype=np.float32)

        depths = range(1, space.graph.depth + 1)
        by_depth = bounds(BackOffSteps.in_space(probabilities, space), labels.indicator, depths)
        (exact,) = bounds(BackOffSteps.exact(probabilities, space), labels.assigned, ["exact"])
        return cls(CONFIDENCES, by_depth, len(labels), exact)

    def confidence_for(self, precision: float, min_depth: int | str | None) -> float:
        """The lowest confidence that shows the precision, and so answers most."""
        depth = len(self.bounds) if isinstance(min_depth, str) else min_depth or 1
        by_depth = self.bounds[min(depth, len(self.bounds)) - 1]
        bounds = self.exact_bounds if min_depth == "exact" else by_depth
        if bounds is None or (self.n_documents is None and min_depth is not None):
            raise ValueError(
                "This model has no precision curve for min_depth. Call recalibrate, or refit."
            )
        if self.n_documents is not None:
            check_enough_rows(precision, self.n_documents)
        reaching = np.flatnonzero(bounds >= precision - 1e-9)
        if len(reaching) == 0:
            warnings.warn(
                f"No confidence shows target_precision={precision} on the held-out data, where the "
                f"highest that can be promised is {bounds.max():.3f}, so new texts get no label. "
                "Lower the target, or hold out more documents with X_val or recalibrate.",
                stacklevel=2,
            )
            return np.inf
        return float(self.confidences[reaching[0]])


def _bound(given: Array, right: Array, squared_weights: Array) -> Array:
    """Wilson's bound at the number of independent answers that would vary as the batches do.

    That is Korn and Graubard's method for clustered samples. It covers groups, near copies and the
    several answers of one document alike.
    """
    totals = np.maximum(given.sum(axis=0), 1e-12)
    precision = np.clip(right.sum(axis=0) / totals, 0, 1)
    n_answers = np.where(totals > 1e-9, totals**2 / np.maximum(squared_weights, 1e-18), 0)
    freedom = np.maximum((given > 1e-9).sum(axis=0) - 1, 1)
    residuals = right - precision * given
    variance = (residuals**2).sum(axis=0) / totals**2 * (freedom + 1) / freedom
    widening = (stdtrit(np.arange(1, _N_BATCHES), 1 - _RISK) / STANDARD_ERRORS) ** 2
    as_if = (precision * (1 - precision) + 1e-12) / (variance * widening[freedom - 1] + 1e-24)
    return lower_bound(precision, np.minimum(n_answers, as_if))
