"""Putting users' matrices in the one layout for which the kernels are compiled."""

from typing import Any

import numpy as np
from scipy import sparse

from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array


def as_solver_matrix(X: Any) -> sparse.csr_array:
    """Float32 rows with 32-bit indices, without a copy where possible."""
    X = X if sparse.issparse(X) else _compress(X)
    index_type = np.int32 if X.nnz < 2**31 else np.int64
    kinds = (X.data, np.float32), (X.indices, index_type), (X.indptr, index_type)
    parts = tuple(np.require(part, kind, ["C", "W"]) for part, kind in kinds)
    if parts[0] is not X.data and not np.isfinite(parts[0]).all():
        raise ValueError("X holds values too large for float32. Scale the features.")
    is_unchanged = all(part is old for part, (old, _) in zip(parts, kinds, strict=True))
    return X if is_unchanged else sparse.csr_array(parts, shape=X.shape)


def _compress(X: Array) -> sparse.csr_array:
    if X.size >= 2**31 or not X.all():
        return sparse.csr_array(X)
    # Without zeros to look for, this is many times faster than SciPy.
    n_rows, width = X.shape
    columns = np.tile(np.arange(width, dtype=np.int32), n_rows)
    starts = np.arange(n_rows + 1, dtype=np.int32) * width
    return sparse.csr_array((X.ravel(), columns, starts), X.shape)


def check_indices(X: Any, name: str) -> None:
    """SciPy does not check a compressed matrix's indices, and compiled code would trust them."""
    if X.format not in ("csr", "csc") or X.ndim != 2:
        return
    n_major, n_minor = X.shape if X.format == "csr" else X.shape[::-1]
    starts, indices = X.indptr, X.indices
    is_ordered = len(starts) == n_major + 1 and starts[0] == 0 and (starts[1:] >= starts[:-1]).all()
    if not is_ordered or starts[-1] > min(len(indices), len(X.data)):
        raise ValueError(f"{name} is a damaged sparse matrix: its indptr does not fit its entries.")
    # As unsigned numbers the negative ones are the largest, so one pass finds both faults.
    if len(indices) and indices.view(f"u{indices.itemsize}").max() >= n_minor:
        raise ValueError(
            f"{name} is a damaged sparse matrix: it has an index outside its shape, {X.shape}."
        )


def without_repeats(X: sparse.csr_array) -> sparse.csr_array:
    """Add up entries that a row repeats, which would make the solver's steps too long."""
    # SciPy would also sort the rows, which takes about as long as fitting.
    if _has_repeats(X.indptr, X.indices, X.shape[1]):
        X = X.copy()
        X.sum_duplicates()
    return X


@kernel
def _has_repeats(indptr: Array, columns: Array, n_columns: int) -> bool:
    seen_in = np.zeros(n_columns, np.int64)
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            if seen_in[columns[k]] == row + 1:
                return True
            seen_in[columns[k]] = row + 1
    return False


class NewRows:
    """Rows of a feature matrix as they would be, had the vocabulary been learned without them.

    A new text loses its unknown terms, and the rest grow to unit length. Held-out texts must do so
    too, or they would seem to be right at lower scores than new ones are.
    """

    def __init__(self, X: sparse.csr_array) -> None:
        self.X, self.frequencies = X, count_columns(X.indices, X.shape[1])

    def take(self, rows: Array) -> sparse.csr_array:
        taken = self.X[rows]
        is_known = self.frequencies > count_columns(taken.indices, self.X.shape[1])
        size = _keep_known(taken.indptr, taken.indices, taken.data, is_known)
        return sparse.csr_array(
            (taken.data[:size], taken.indices[:size], taken.indptr), taken.shape
        )


@kernel
def count_columns(columns: Array, n_columns: int) -> Array:
    """Unlike np.bincount, this does not copy the columns to 64 bits."""
    counts = np.zeros(n_columns, np.int64)
    for column in columns:
        counts[column] += 1
    return counts


@kernel
def _keep_known(indptr: Array, columns: Array, values: Array, is_known: Array) -> int:
    size, start = 0, indptr[0]
    for row in range(len(indptr) - 1):
        first, squares = size, 1e-30
        for k in range(start, indptr[row + 1]):
            if is_known[columns[k]]:
                columns[size], values[size] = columns[k], values[k]
                squares += values[size] ** 2
                size += 1
        for k in range(first, size):
            values[k] /= np.sqrt(squares)
        start, indptr[row + 1] = indptr[row + 1], size
    return size
