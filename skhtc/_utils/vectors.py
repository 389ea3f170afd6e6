"""Vectors, one to a row."""

import numpy as np

from skhtc._utils.ragged import Array

# The mean of a few vectors is mostly those vectors themselves, so zeros are counted in with them.
ZEROS_IN_A_MEAN = 3


def lengths_of(vectors: Array) -> Array:
    """As a column. Unlike ``np.linalg.norm``, it makes no copy."""
    return np.sqrt(np.einsum("...k,...k->...", vectors, vectors))[..., None]


def unit(vectors: Array, out: Array | None = None) -> Array:
    """Each row at length 1, unless it is 0."""
    return np.divide(vectors, np.maximum(lengths_of(vectors), 1e-9), out=out)


def shrunk_mean(vectors: Array) -> Array:
    """Of the rows that are not 0."""
    n_rows = int(vectors.any(axis=1).sum())
    return vectors.sum(axis=0, dtype=np.float32) / (n_rows + ZEROS_IN_A_MEAN)


def centred(vectors: Array, share: float = 1.0) -> Array:
    """Unit vectors without a share of their mean. Zeros stay zeros."""
    is_filled = vectors.any(axis=1, keepdims=True)
    moved = vectors - share * shrunk_mean(vectors)
    moved *= is_filled
    return unit(moved, out=moved)


def in_eight_bits(vectors: Array, largest: int = 127) -> tuple[Array, Array]:
    """Codes up to `largest`, and the scale of each row."""
    peaks = np.maximum(vectors.max(axis=1, initial=1e-9), -vectors.min(axis=1, initial=0))
    scales = peaks.astype(np.float32) / np.float32(largest)
    codes = vectors / scales[:, None]
    return np.rint(codes, out=codes).astype(np.int8), scales
