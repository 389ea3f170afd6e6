"""Error bars."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from skhtc._graph.outline import SEP
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._docs import documented

TAIL = 0.025  # on each side
N_RESAMPLES = 2000
MAX_UNITS = 1000  # more documents or groups are resampled in so many random blocks


class ScoreInterval(NamedTuple):
    """A score with the ends of its 95% confidence interval."""

    score: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.score:.3f} ({self.low:.3f} to {self.high:.3f})"


@documented
def score_interval(
    y_true: Any,
    y_pred: Any,
    *,
    baseline: Any = None,
    groups: Any = None,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
) -> ScoreInterval:
    """Hierarchical F1 with a 95% interval, by the bias-corrected and accelerated bootstrap.

    It says how far the score may lie from that on all documents of the same source, so the rows
    must be a fair sample of those.

    Parameters
    ----------
    {labels}
    baseline : labels of n_samples rows, optional
        Another model's predictions. The result is then the paired difference from its score.
    groups : array-like of shape (n_samples,), optional
        The customer, product or thread of each document. Whole groups are resampled.
    {shared}

    Returns
    -------
    interval : ScoreInterval
        A tuple of ``score``, ``low`` and ``high``.

    Examples
    --------
    >>> from skhtc.metrics import score_interval
    >>> true, predicted = ["Home > Lamps"] * 100, ["Home > Lamps"] * 60 + ["Home > Rugs"] * 40
    >>> print(score_interval(true, predicted))
    0.800 (0.7... to 0.8...)
    """
    compared = [y_pred] if baseline is None else [y_pred, baseline]
    comparisons = [Comparison.of(y_true, y, hierarchy, sep, sample_weight) for y in compared]
    weights = comparisons[0].weights
    units = np.arange(len(weights)) if groups is None else check.check_groups(groups, len(weights))
    if len(np.unique(units[weights > 0])) < 2:
        raise ValueError("An interval needs at least two documents, or two groups.")
    return f1_interval([comparison.counts("samples") for comparison in comparisons], weights, units)


def f1_interval(counts: list[Array], weights: Array, units: Array) -> ScoreInterval:
    """From the right, predicted and true nodes of each document, for a model and any baseline."""
    from scipy import stats  # slow to import

    rng, units = np.random.default_rng(0), np.unique(units[weights > 0], return_inverse=True)[1]
    blocks = (rng.permutation(units.max() + 1) % MAX_UNITS)[units]
    terms = [term for right, predicted, true in counts for term in (2 * right, predicted + true)]
    sums = np.array([np.bincount(blocks, (weights * term)[weights > 0]) for term in terms])

    def f1(chosen: Array, axis: int = -1) -> Array:
        totals = sums[:, chosen].sum(axis=-1)
        scores = totals[::2] / np.maximum(totals[1::2], 1e-300)
        return scores[0] - scores[1:].sum(axis=0)

    every = np.arange(sums.shape[1])
    score = float(f1(every))
    if np.ptp(f1(every[:, None])[sums[1] > 0].round(12) if sums[1].any() else 0) == 0:
        # All are alike, which a bootstrap takes for certainty. This share may yet be different.
        unseen, lowest = 1 - TAIL ** (1 / (units.max() + 1)), 1 - len(counts)
        return ScoreInterval(score, score - unseen * (score - lowest), score + unseen * (1 - score))
    found = stats.bootstrap((every,), f1, n_resamples=N_RESAMPLES, batch=200, random_state=rng)
    return ScoreInterval(score, *map(float, found.confidence_interval))


def node_intervals(counts: Array, weights: Array) -> tuple[Array, Array]:
    """Of each node's F1: Jeffreys' interval of its Jaccard index J, as F1 is 2J / (1 + J)."""
    right, predicted, true = counts * weights.sum() / np.square(weights).sum()
    wrong = np.maximum(predicted + true - 2 * right, 0)
    low, high = (betaincinv(right + 0.5, wrong + 0.5, share) for share in (TAIL, 1 - TAIL))
    low, high = np.where(right > 0, low, 0), np.where(wrong > 1e-9, high, 1)
    return 2 * low / (1 + low), 2 * high / (1 + high)
