"""A document's products with the weights of one run of branches."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skhtc._utils.kernels import helper, inlined
from skhtc._utils.ragged import Array
from skhtc._utils.simd import WIDTH, fill, load, load_at, store

# A feature's weights get a dense row if at least one in this many is not zero.
_SPARSEST_DENSE_ROW = 10
_ROWS_AT_ONCE = 8  # dense ones: as many as the processor can fetch ahead in


class LinearWeights(NamedTuple):
    """Compressed rows of features x branches, and common features' rows once more, dense."""

    indptr: Array
    branches: Array
    values: Array
    dense_rows: Array  # of each feature, or -1
    dense: Array
    intercepts: Array

    @classmethod
    def of(cls, weights: sparse.csr_array, intercepts: Array) -> "LinearWeights":
        n_features, n_branches = weights.shape
        common = np.flatnonzero(np.diff(weights.indptr) * _SPARSEST_DENSE_ROW >= n_branches)
        dense_rows = np.full(n_features, -1, dtype=np.int32)
        dense_rows[common] = np.arange(len(common))
        # Reads may run past the end of a row.
        dense = np.zeros(len(common) * n_branches + WIDTH, dtype=np.float32)
        weights[common].toarray(out=dense[:-WIDTH].reshape(len(common), n_branches))
        return cls(weights.indptr, weights.indices, weights.data, dense_rows, dense, intercepts)


_NO_INDICES = np.zeros(1, dtype=np.int32)
_NO_VALUES = np.zeros(1, dtype=np.float32)
NO_ROWS = _NO_INDICES, _NO_INDICES, _NO_VALUES
NO_WEIGHTS = LinearWeights(*NO_ROWS, _NO_INDICES, _NO_VALUES, _NO_VALUES)


@helper
def sort_entries(
    x_columns: Array,
    x_values: Array,
    weights: tuple[Array, ...],
    n_branches: int,
    spans: Array,
    amounts: Array,
) -> int:
    """List a document's features that have dense rows first, then the others. Count the first."""
    indptr, dense_rows = weights[0], weights[3]
    n_dense, n_sparse, last = 0, 0, len(x_columns) - 1
    for k in range(len(x_columns)):
        column = np.uint64(x_columns[k])
        is_dense = dense_rows[column] >= 0
        place = np.uint64(n_dense if is_dense else last - n_sparse)
        spans[place, 0] = np.int64(dense_rows[column]) * n_branches if is_dense else column
        amounts[place] = x_values[k]
        n_dense, n_sparse = n_dense + is_dense, n_sparse + 1 - is_dense
    n_kept = n_dense
    for k in range(n_dense, last + 1):
        column = np.uint64(spans[k, 0])
        spans[n_kept, 0], spans[n_kept, 1] = indptr[column], indptr[column + np.uint64(1)]
        amounts[n_kept] = amounts[k]
        n_kept += spans[n_kept, 1] > spans[n_kept, 0]
    spans[n_kept, 0] = -1
    return n_dense


@helper
def write_products(
    spans: Array,
    amounts: Array,
    n_dense: int,
    weights: tuple[Array, ...],
    first: int,
    end: int,
    out: Array,
) -> None:
    """Write a document's products with the weights of the branches from `first` to `end`."""
    branches, values, dense = weights[1], weights[2], weights[4]
    n_blocks = (end - first + WIDTH - 1) // WIDTH
    for block in range(n_blocks):
        store(out, block, fill(0.0))
    for group in range(0, n_dense, _ROWS_AT_ONCE):
        for block in range(n_blocks):
            start, total = first + block * WIDTH, fill(0.0)
            for k in range(np.uint64(group), np.uint64(min(group + _ROWS_AT_ONCE, n_dense))):
                total = total + load_at(dense, spans[k, 0] + start) * amounts[k]
            store(out, block, load(out, block) + total)
    entry = n_dense
    while spans[entry, 0] >= 0:
        position, stop = spans[entry, 0], spans[entry, 1]
        span: Any = min(stop - position, first)
        while span > 0:  # bisect, in a form that compiles without branches
            half = (span + 1) >> 1
            position += half * (branches[np.uint64(position + half - 1)] < first)
            span >>= 1
        while position < stop and branches[np.uint64(position)] < end:
            out[np.uint64(branches[np.uint64(position)] - first)] += (
                amounts[entry] * values[np.uint64(position)]
            )
            position += 1
        entry += 1


@inlined
def log_sigmoid(logit: float) -> float:
    """To about 1e-8, by arithmetic alone, so that a loop over it vectorises."""
    x = min(abs(logit), 40.0) * (-1 / 256)
    small = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    for _ in range(8):
        small *= small
    # log(1 + small) is twice the inverse hyperbolic tangent of this ratio.
    ratio = small / (2 + small)
    y = ratio * ratio
    series = 1 + y * (1 / 3 + y * (1 / 5 + y * (1 / 7 + y * (1 / 9 + y * (1 / 11 + y * (1 / 13))))))
    return min(logit, 0.0) - 2 * ratio * series
