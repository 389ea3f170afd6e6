"""Grouping texts of similar length, so that little time goes on padding."""

import numpy as np

from skhtc._utils.ragged import Array

# Sorting only within a pool of this many batches keeps the batches' labels well mixed.
_BATCHES_PER_POOL = 32
_MOST_TEXTS = 256


def training_batches(
    rows: Array, lengths: Array, size: int, rng: np.random.Generator
) -> list[Array]:
    shuffled = rng.permutation(rows)
    n_batches = -(-len(rows) // size)
    pool_size = size * max(1, min(_BATCHES_PER_POOL, n_batches // 3))
    shuffled = shuffled[np.lexsort((lengths[shuffled], np.arange(len(rows)) // pool_size))]
    return [shuffled[batch * size : (batch + 1) * size] for batch in rng.permutation(n_batches)]


def split_by_size(rows: Array, lengths: Array, most_tokens: int) -> list[Array]:
    """Cut rows, longest first, into groups that pad to no more than `most_tokens`."""
    rows, groups = rows[np.argsort(-lengths[rows], kind="stable")], []
    while len(rows):
        size = min(_MOST_TEXTS, max(1, most_tokens // lengths[rows[0]]))
        groups.append(rows[:size])
        rows = rows[size:]
    return groups


def equally_long(lengths: Array, most_tokens: int) -> list[Array]:
    """Groups of rows that need no padding, longest first. A row with more tokens is alone."""
    rows = np.argsort(-lengths, kind="stable")
    falling = lengths[rows]
    places = np.arange(len(rows)) - np.searchsorted(-falling, -falling)  # among those as long
    sizes = np.maximum(most_tokens // np.maximum(falling, 1), 1)
    return np.split(rows, np.flatnonzero(places % sizes == 0))[1:]
