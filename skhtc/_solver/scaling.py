"""Bringing a user's own matrix to the scale that `C="auto"` is made for: rows of unit length."""

import numpy as np
from scipy import sparse

from skhtc._utils.kernels import summing_kernel
from skhtc._utils.ragged import Array

_SAMPLE = 2000  # rows
_UNIT_WITHIN = 0.02
# A column is out of scale if its values are so many times the usual ones. Together such columns
# get the share of a row's squared length that a table's column of numbers has beside a text.
_OUT_OF_SCALE, _MOST_SHARE = 4.0, 0.25
_LONGEST_ROW = 5.0  # times the median


def to_unit_scale(X: sparse.csr_array, rows: Array) -> tuple[sparse.csr_array, Array | None]:
    """X as the solver should see it, and the factor of each column unless they are all 1.

    `rows` are the shuffled training rows. Outliers among the rows are shortened, so that no one
    column and no one row drowns the others.
    """
    sample, factors = rows[:_SAMPLE], np.ones(X.shape[1], dtype=np.float32)
    lengths = _row_lengths(X.indptr, X.indices, X.data, factors)
    if not lengths[sample].any():
        return X, None
    if np.abs(lengths[lengths > 0] - 1).max() < _UNIT_WITHIN:
        return X, None
    factors = _column_factors(X[sample])
    lengths = _row_lengths(X.indptr, X.indices, X.data, factors)
    typical = np.median(lengths[sample][lengths[sample] > 0])
    factors = (factors / typical).astype(np.float32)
    shortening = _LONGEST_ROW / np.maximum(lengths / typical, _LONGEST_ROW)
    values = X.data * factors[X.indices]
    values *= np.repeat(shortening.astype(np.float32), np.diff(X.indptr))
    return sparse.csr_array((values, X.indices, X.indptr), X.shape), factors


def _column_factors(X: sparse.csr_array) -> Array:
    """1, except for the columns that are far out of scale with the rest."""
    X.eliminate_zeros()
    counts = np.bincount(X.indices, minlength=X.shape[1])
    # The geometric mean, which a few huge values hardly move.
    log_sums = np.bincount(X.indices, np.log(np.abs(X.data)), X.shape[1])
    sizes = np.exp(log_sums / np.maximum(counts, 1))
    squares = sizes**2 * counts / X.shape[0]  # each column's part of a row's squared length
    usual = np.quantile(sizes[counts > 0], 0.5, method="lower")
    is_large = (sizes > _OUT_OF_SCALE * usual) & (counts > 0)
    most = _MOST_SHARE * squares[~is_large].sum()
    factors = np.ones(X.shape[1], dtype=np.float32)
    is_too_large = is_large & (squares > most)
    factors[is_too_large] = np.sqrt(most / (is_too_large.sum() * squares[is_too_large]))
    return factors


@summing_kernel
def _row_lengths(indptr: Array, columns: Array, values: Array, factors: Array) -> Array:
    lengths = np.empty(len(indptr) - 1)
    for row in range(len(lengths)):
        squares = 0.0
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            squares += (np.float64(values[k]) * factors[np.uint64(columns[k])]) ** 2
        lengths[row] = np.sqrt(squares)
    return lengths
