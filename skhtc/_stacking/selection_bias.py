"""Noticing labelled rows that are no fair sample of the texts to come.

Weights that are fitted on such rows suit them alone. The rows of a review queue are those on which
the names mislead, so they teach the stack to distrust names. One department's rows teach it that
labels without documents never occur. Each test gives 1 for a fair sample, and falls to 0.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skhtc._labels.space import LabelSpace
from skhtc._stacking.scorer import Corpus, Documents, Scorer, Weights
from skhtc._stacking.stack import N_LISTED, signals_of
from skhtc._stacking.stacker import Stacker
from skhtc._utils.ragged import Array

# Each pair is where a test gives 0 and where it gives 1.
LEAD_OF_BEST_NAME = (0.5, 0.75)
SHARE_OF_LABELS_COVERED = (0.5, 0.7)
SHIFT_FROM_POOL = (0.004, 0.0)  # as a share of the vectors' variance
SHARE_OF_POOL_FURTHER = (0.5, 0.6)  # than the median labelled row
DOCUMENTS_TO_OUTWEIGH = (500, 3000)  # a suspicion that no pool bears out

N_RIVALS = 10  # whose gaps are measured
MAX_ROWS_TO_JUDGE, MIN_POOL = 500, 100
CHANCE_MARGIN = 1.5  # times the shift from the pool that a fair sample would show
MIN_UNDOCUMENTED_SHARE = 0.1  # of the labels, for a pool to hold other topics
MIN_TRUST = 1 / 3  # how far the weights move towards fitted ones on an unfair sample
NAMES_FOR_OTHER_TOPICS = 0.6  # how far they then move towards those of names alone


class SampleCheck(NamedTuple):
    """Both run from 0 to 1."""

    trust: float  # in weights that are fitted on the labelled rows
    other_topics: float  # the sign that many texts will belong to labels without documents
    zero_shot: Weights

    @classmethod
    def of(cls, corpus: Corpus, scorers: list[Scorer]) -> "SampleCheck":
        space, documents, pool = corpus.space, corpus.documents, corpus.pool
        zero_shot = {n: p.without_documents for s in scorers for n, p in s.priors.items()}
        if "name" not in zero_shot:  # there is nothing else to lean on
            return cls(1.0, 0.0, zero_shot)
        readers = [scorer for scorer in scorers if not scorer.needs_documents]
        weights = {name: zero_shot[name] for scorer in readers for name in scorer.priors}
        sample = documents.take(slice(None, None, 1 + len(documents) // MAX_ROWS_TO_JUDGE))
        signals = signals_of(readers, sample, N_LISTED if space.is_large else None)
        clarity = _has_clear_rows(Stacker(space, weights, {}).logits(signals), space)
        if pool is None or len(pool) < MIN_POOL:
            return cls(min(clarity, _covers_the_hierarchy(space)), 0.0, zero_shot)
        resemblance = _resembles_the_pool(documents.vectors, pool.vectors, space)
        # Rows that were chosen differ from their pool too, though they come from all its topics.
        other_topics = clarity * (1 - resemblance) * _leaves_the_pool_out(documents, pool)
        return cls(min(clarity, resemblance), other_topics, zero_shot)

    def hedge(self, fitted: Weights, prior: Weights) -> Weights:
        """Move from the prior to fitted weights, as far as their rows seem a fair sample."""
        weights, of_names = {}, NAMES_FOR_OTHER_TOPICS * self.other_topics
        for name, weight in fitted.items():
            cautious = (1 - of_names) * prior[name] + of_names * self.zero_shot.get(name, 0)
            hedged = MIN_TRUST * weight + (1 - MIN_TRUST) * cautious
            hedged = max(hedged, cautious) if name == "name" else hedged
            weights[name] = self.trust * weight + (1 - self.trust) * hedged
        return weights


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1))


def _has_clear_rows(name_scores: Array, space: LabelSpace) -> float:
    """0 if the rows were chosen for being close calls. `name_scores` is rows x labels.

    The gaps between a row's best scores are measured against those of normal noise. Names that
    mean something widen the first gap, so only selection can make it much narrower than the rest.
    """
    best, n_labels = np.sort(name_scores, axis=1)[:, : -N_RIVALS - 1 : -1], len(space.candidates)
    ranks = n_labels - np.arange(best.shape[1])
    of_noise = ndtri((ranks - 0.375) / (n_labels + 0.25))  # Blom's order statistics
    gaps = np.diff(best, axis=1).mean(axis=0) / np.diff(of_noise)
    if not gaps[1:].any():
        return 1.0
    lead = gaps[0] / gaps[1:].mean()
    return max(_ramp(lead, LEAD_OF_BEST_NAME), _ramp(space.n_documents, DOCUMENTS_TO_OUTWEIGH))


def _covers_the_hierarchy(space: LabelSpace) -> float:
    """0 if most labels lie under top nodes that have no documents."""
    is_covered_top = (space.graph.levels == 1) & (space.counts > 0)
    share = np.mean(space.graph.lineage[space.candidates] @ is_covered_top)
    return max(
        _ramp(float(share), SHARE_OF_LABELS_COVERED),
        _ramp(space.n_documents, DOCUMENTS_TO_OUTWEIGH),
    )


def _resembles_the_pool(labelled: Array, pool: Array, space: LabelSpace) -> float:
    """0 if the mean vectors differ by more than chance, and the pool may hold other labels."""
    if np.mean(space.label_counts[space.candidates] == 0) < MIN_UNDOCUMENTED_SHARE:
        return 1.0
    means = [vectors.mean(axis=0, dtype=np.float64) for vectors in (labelled, pool)]
    variance = max(1 - means[1] @ means[1], 1e-9)  # the vectors have unit length
    shift = np.sum((means[0] - means[1]) ** 2) / variance
    by_chance = 1 / len(labelled) + 1 / len(pool)
    return _ramp(shift - CHANCE_MARGIN * by_chance, SHIFT_FROM_POOL)


def _leaves_the_pool_out(labelled: Documents, pool: Documents) -> float:
    """1 if the pool's texts lie further from the labelled ones than those do from one another."""
    own, others = (
        d.take(slice(None, None, 1 + len(d) // MAX_ROWS_TO_JUDGE)) for d in (labelled, pool)
    )
    among = own.vectors32 @ own.vectors32.T
    np.fill_diagonal(among, -1)
    nearest = (others.vectors32 @ own.vectors32.T).max(axis=1)
    return _ramp(np.mean(nearest < np.median(among.max(axis=1))), SHARE_OF_POOL_FURTHER)
