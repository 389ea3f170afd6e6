"""Products of vectors. Unlike BLAS, these add up each one in the same order in any batch."""

from typing import Any

import numpy as np

from skhtc._utils.kernels import summing_kernel
from skhtc._utils.ragged import Array

COSINE_SCALE = 10.0  # makes a signal of a cosine, whose weight is then near 1
_ROWS_IN_CACHE = 16


@summing_kernel
def products(rows: Array, others: Array) -> Array:
    """``rows @ others.T``, of C-contiguous float32 arrays. `others` may be 8-bit codes."""
    result = np.empty((len(rows), len(others)), np.float32)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        for other in range(len(others)):
            for row in range(start, min(start + _ROWS_IN_CACHE, len(rows))):
                total = np.float32(0)
                for k in range(rows.shape[1]):
                    total += rows[row, k] * np.float32(others[other, k])
                result[row, other] = total
    return result


@summing_kernel
def listed_products(rows: Array, others: Array, listed: Array) -> Array:
    """Each row's products with the others that it lists."""
    result = np.empty(listed.shape, np.float32)
    for row in range(len(rows)):
        for place in range(listed.shape[1]):
            total, other = np.float32(0), listed[row, place]
            for k in range(rows.shape[1]):
                total += rows[row, k] * others[other, k]
            result[row, place] = total
    return result


@summing_kernel
def nearest_products(
    rows: Array, shortlists: Array, starts: Array, codes: Array, scales: Array
) -> tuple[Array, Array]:
    """The highest product with each listed label's exemplars, and each row's three highest.

    Exemplar i is ``codes[i] * scales[i]``, and label j's are those from ``starts[j]`` on.
    """
    nearest = np.full(shortlists.shape, -1.0, np.float32)
    highest = np.zeros((len(rows), 3), np.float32)
    for row in range(len(rows)):
        for place in range(shortlists.shape[1]):
            label = shortlists[row, place]
            for exemplar in range(starts[label], starts[label + 1]):
                total = np.float32(0)
                for k in range(rows.shape[1]):
                    total += rows[row, k] * np.float32(codes[exemplar, k])
                total *= scales[exemplar]
                nearest[row, place] = max(nearest[row, place], total)
                for rank in range(3):
                    if total > highest[row, rank]:
                        highest[row, rank], total = total, highest[row, rank]
    return nearest, highest


def listed_sparse_products(rows: Any, others: Any, listed: Array) -> Array:
    """As `listed_products`, of CSR matrices."""
    pairs = ((m.indptr, m.indices, m.data) for m in (rows, others))
    return _listed_sparse_products(*pairs, listed, np.zeros(rows.shape[1], np.float32))


@summing_kernel
def _listed_sparse_products(
    rows: tuple[Array, ...], others: tuple[Array, ...], listed: Array, spread_out: Array
) -> Array:
    (indptr, columns, values), (starts, other_columns, other_values) = rows, others
    result = np.zeros(listed.shape, np.float32)
    for row in range(len(listed)):
        for k in range(indptr[row], indptr[row + 1]):
            spread_out[columns[k]] = values[k]
        for place in range(listed.shape[1]):
            for k in range(starts[listed[row, place]], starts[listed[row, place] + 1]):
                result[row, place] += spread_out[other_columns[k]] * other_values[k]
        for k in range(indptr[row], indptr[row + 1]):
            spread_out[columns[k]] = 0
    return result
