"""Vectors, one to a row."""

import numpy as np

from skhtc._utils.ragged import Array

# The mean of a few vectors is mostly those vectors themselves, so zeros are counted in with them.
ZEROS_IN_A_MEAN = 3


def unit(vectors: Array) -> Array:
    """Each row at length 1, unless it is 0."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def shrunk_mean(vectors: Array) -> Array:
    """Of the rows that are not 0."""
    n_rows = int(vectors.any(axis=1).sum())
    return vectors.sum(axis=0, dtype=np.float32) / (n_rows + ZEROS_IN_A_MEAN)


def centred(vectors: Array, share: float = 1.0) -> Array:
    """Unit vectors without a share of their mean. Zeros stay zeros."""
    is_filled = vectors.any(axis=1, keepdims=True)
    return unit(vectors - share * shrunk_mean(vectors)) * is_filled


def in_eight_bits(vectors: Array) -> tuple[Array, Array]:
    """Codes, and the scale of each row."""
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9).astype(np.float32) / np.float32(127)
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales
