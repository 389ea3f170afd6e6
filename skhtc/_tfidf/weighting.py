"""Turning term counts into one TF-IDF matrix."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy import sparse

from skhtc._inputs.matrix import count_columns
from skhtc._utils.kernels import kernel, map_in_threads
from skhtc._utils.ragged import Array, SparseRows, offsets

_AS_THEY_ARE = np.zeros(0, dtype=np.int32)


class Stack:
    """Batches of rows in one pair of arrays, which grow in place so that they never exist twice."""

    def __init__(self, batches: Iterable[SparseRows]) -> None:
        self.columns, self.values = np.empty(0, dtype=np.int32), np.empty(0, dtype=np.float32)
        self.indptrs = []
        for batch in batches:
            start = len(self.columns)
            self._resize(start + len(batch.nodes))
            self.columns[start:], self.values[start:] = batch.nodes, batch.values
            self.indptrs.append(batch.indptr)

    def _resize(self, size: int) -> None:
        self.columns.resize(size, refcheck=False)
        self.values.resize(size, refcheck=False)

    def document_frequencies(self, n_terms: int) -> Array:
        return count_columns(self.columns, n_terms)

    def weigh(
        self, idf: Array, hashes: Array, shares: Array, renumbered: Array, n_jobs: int | None
    ) -> None:
        bounds = pairwise(offsets([indptr[-1] for indptr in self.indptrs]))
        batches = [
            SparseRows(indptr, self.columns[start:end], self.values[start:end])
            for indptr, (start, end) in zip(self.indptrs, bounds, strict=True)
        ]
        size = 0
        for batch in map_in_threads(
            lambda b: weighted(b, idf, hashes, shares, renumbered), batches, n_jobs
        ):
            start, size = size, size + len(batch.nodes)
            self.columns[start:size], self.values[start:size] = batch.nodes, batch.values
        self._resize(size)

    def to_csr(self, n_features: int) -> sparse.csr_array:
        indptr = offsets(np.concatenate([part[1:] - part[:-1] for part in self.indptrs]))
        indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
        return sparse.csr_array((self.values, self.columns, indptr), (len(indptr) - 1, n_features))


def weighted(
    counts: SparseRows, idf: Array, hashes: Array, shares: Array, renumbered: Array = _AS_THEY_ARE
) -> SparseRows:
    size = _weigh(*counts, renumbered, idf, hashes, shares)
    return SparseRows(counts.indptr, counts.nodes[:size], counts.values[:size])


@kernel
def _weigh(
    indptr: Array,
    columns: Array,
    values: Array,
    renumbered: Array,
    idf: Array,
    hashes: Array,
    shares: Array,
) -> int:
    """Turn counts into TF-IDF in place, without the terms renumbered -1. Returns the new size."""
    scales = np.empty(3, np.float64)
    log_counts = np.empty(32, np.float32)
    for count in range(1, 32):
        log_counts[count] = 1 + np.log(count)
    size, start = np.uint64(0), indptr[0]
    for row in range(len(indptr) - 1):
        first = size
        scales[0] = scales[1] = scales[2] = 0.0
        for k in range(np.uint64(start), np.uint64(indptr[row + 1])):
            column = renumbered[np.uint64(columns[k])] if len(renumbered) else columns[k]
            if column >= 0:
                count = values[k]
                frequency = log_counts[np.uint64(count)] if count < 32 else 1 + np.log(count)
                value = frequency * idf[np.uint64(column)]
                columns[size], values[size] = column, value
                scales[hashes[np.uint64(column)] & np.uint64(3)] += value * value
                size += np.uint64(1)
        total = 0.0
        for kind in range(3):
            total += shares[kind] ** 2 * (scales[kind] > 0)
        for kind in range(3):
            scales[kind] = shares[kind] / np.sqrt(scales[kind] * total)
        for k in range(first, size):
            values[k] *= scales[hashes[np.uint64(columns[k])] & np.uint64(3)]
        start, indptr[row + 1] = indptr[row + 1], size
    return int(size)
