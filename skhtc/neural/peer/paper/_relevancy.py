"""Which labels are peers (eq. 3 and 4), and the adjacency matrix that follows."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from skhtc._utils.ragged import Array

_ENTRIES_AT_ONCE = 2**22


def rank_profiles(probabilities: Array) -> Array:
    """A row for each label, whose cosines are Spearman's correlations. A constant label's is 0."""
    profiles = np.empty(probabilities.T.shape, dtype=np.float32)
    step = max(1, _ENTRIES_AT_ONCE // len(probabilities))
    for start in range(0, len(profiles), step):
        ranks = rankdata(probabilities.T[start : start + step], axis=1)
        profiles[start : start + step] = ranks - ranks.mean(axis=1, keepdims=True)
    return profiles


def adjacency_of(profiles: Array, bounds: Array, n_peers: int | None) -> sparse.csr_array:
    """The identity, plus absolute cosines between labels of one group, each row scaled to sum to 1.

    Only each label's `n_peers` strongest are kept, so no labels x labels array ever exists.
    """
    units = profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-12)
    groups = []
    for first, end in pairwise(bounds):
        group, size, blocks = units[first:end], end - first, []
        step = max(1, _ENTRIES_AT_ONCE // size)
        for start in range(0, size, step):
            similarity = np.abs(group[start : start + step] @ group.T)
            np.fill_diagonal(similarity[:, start:], 0)
            if n_peers is not None and n_peers < size:
                weaker = np.argpartition(similarity, size - n_peers, axis=1)[:, : size - n_peers]
                np.put_along_axis(similarity, weaker, 0, axis=1)
            totals = np.maximum(similarity.sum(axis=1, keepdims=True), 1e-12)
            blocks.append(sparse.csr_array(similarity / totals))
        groups.append(sparse.vstack(blocks))
    return sparse.csr_array(
        sparse.block_diag(groups) + sparse.eye_array(len(units)), dtype=np.float32
    )


def random_adjacency(bounds: Array, n_peers: int | None, seed: int) -> sparse.csr_array:
    """The warm-up's graph."""
    profiles = np.random.default_rng(seed).standard_normal((bounds[-1], 16), dtype=np.float32)
    return adjacency_of(profiles, bounds, n_peers)
