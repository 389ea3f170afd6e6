"""Noticing labelled rows that are no fair sample of the texts to come.

Weights that are fitted on such rows suit them alone. The rows of a review queue are those on which
the names mislead, so they teach the blend to distrust names. One department's rows teach it that
labels without documents never occur. Each test gives 1 for a fair sample, and falls to 0.
"""

import numpy as np
from scipy.special import ndtri

from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array

# Each pair is where a test gives 0 and where it gives 1.
_LEAD_OF_BEST_NAME = (0.5, 0.75)
_SHARE_OF_LABELS_COVERED = (0.5, 0.7)
_SHIFT_FROM_POOL = (0.004, 0.0)  # as a share of the vectors' variance
_DOCUMENTS_TO_OUTWEIGH = (500, 3000)  # a suspicion that no pool bears out

_N_RIVALS = 10
_CHANCE_MARGIN = 1.5
_FEWEST_UNDOCUMENTED = 0.1


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1))


def has_clear_rows(name_scores: Array, n_documents: int) -> float:
    """0 if the rows were chosen for being close calls. `name_scores` is rows x labels.

    The gaps between a row's best scores are measured against those of normal noise. Names that
    mean something widen the first gap, so only selection can make it much narrower than the rest.
    """
    best, n_labels = np.sort(name_scores, axis=1)[:, : -_N_RIVALS - 1 : -1], name_scores.shape[1]
    ranks = n_labels - np.arange(best.shape[1])
    of_noise = ndtri((ranks - 0.375) / (n_labels + 0.25))  # Blom's order statistics
    gaps = np.diff(best, axis=1).mean(axis=0) / np.diff(of_noise)
    if not gaps[1:].any():
        return 1.0
    lead = gaps[0] / gaps[1:].mean()
    return max(_ramp(lead, _LEAD_OF_BEST_NAME), _ramp(n_documents, _DOCUMENTS_TO_OUTWEIGH))


def covers_the_hierarchy(space: LabelSpace) -> float:
    """0 if most labels lie under top nodes that have no documents."""
    is_covered_top = (space.graph.levels == 1) & (space.counts > 0)
    share = np.mean(space.graph.lineage[space.candidates] @ is_covered_top)
    return max(
        _ramp(float(share), _SHARE_OF_LABELS_COVERED),
        _ramp(space.n_documents, _DOCUMENTS_TO_OUTWEIGH),
    )


def resembles_the_pool(labelled: Array, pool: Array, space: LabelSpace) -> float:
    """0 if the mean vectors differ by more than chance, and the pool may hold other labels."""
    if np.mean(space.label_counts[space.candidates] == 0) < _FEWEST_UNDOCUMENTED:
        return 1.0
    means = [vectors.mean(axis=0, dtype=np.float64) for vectors in (labelled, pool)]
    variance = max(1 - means[1] @ means[1], 1e-9)  # the vectors have unit length
    shift = np.sum((means[0] - means[1]) ** 2) / variance
    by_chance = 1 / len(labelled) + 1 / len(pool)
    return _ramp(shift - _CHANCE_MARGIN * by_chance, _SHIFT_FROM_POOL)
