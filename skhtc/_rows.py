"""A few (node, value) pairs for each document."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]


class Rows(NamedTuple):
    """Compressed rows of node values.

    Unlike a SciPy matrix, this keeps a stored zero apart from a missing entry, which log-scores
    need, and costs nothing to build, which a one-document prediction needs.
    """

    indptr: Array
    nodes: Array
    values: Array

    @classmethod
    def from_dense(cls, values: Array, nodes: Array, keep: Array) -> "Rows":
        """Take the entries of `values` where `keep` is true; `nodes` labels the columns."""
        nodes = nodes[np.nonzero(keep)[1]].astype(np.int32)
        return cls(offsets(keep.sum(axis=1)), nodes, values[keep].astype(np.float64))

    @classmethod
    def from_csr(cls, matrix: sparse.csr_array) -> "Rows":
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32),
            matrix.data.astype(np.float64),
        )

    @classmethod
    def one_each(cls, nodes: Array) -> "Rows":
        return cls(np.arange(len(nodes) + 1), nodes.astype(np.int32), np.ones(len(nodes)))

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        return cls(
            offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.nodes for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def row_ids(self) -> Array:
        """The row of each entry."""
        return self.repeat(np.arange(self.n_rows))

    def repeat(self, per_row: Array) -> Array:
        """Give each entry its row's item of `per_row`."""
        return np.repeat(per_row, self.lengths)

    def with_values(self, values: Array) -> "Rows":
        return Rows(self.indptr, self.nodes, values)

    def select(self, keep: Array) -> "Rows":
        return Rows(offsets(keep)[self.indptr], self.nodes[keep], self.values[keep])

    def without_empty_rows(self) -> "Rows":
        return Rows(np.unique(self.indptr), self.nodes, self.values)

    def ranked(self) -> "Rows":
        """Order each row by falling value; the earlier node wins a tie."""
        order = np.lexsort((self.nodes, -self.values, self.row_ids))
        return Rows(self.indptr, self.nodes[order], self.values[order])

    def row_max(self) -> Array:
        """Like `row_sum` and `best`, this needs an entry in every row."""
        return np.maximum.reduceat(self.values, self.indptr[:-1])

    def row_sum(self) -> Array:
        return np.add.reduceat(self.values, self.indptr[:-1])

    def best(self, rank: Array) -> Array:
        """The `rank` of each row's best node; the lower rank wins a tie."""
        if len(self.nodes) == self.n_rows:
            return rank[self.nodes]
        is_best = self.values == self.repeat(self.row_max())
        return np.minimum.reduceat(np.where(is_best, rank[self.nodes], len(rank)), self.indptr[:-1])

    def found_in(self, indicator: sparse.csr_array) -> Array:
        """Whether `indicator` marks each entry."""
        if len(self.nodes) == 0:
            return np.zeros(0, dtype=bool)
        if (np.diff(indicator.indptr) == 1).all():
            return self.nodes == self.repeat(indicator.indices)
        return indicator[self.row_ids, self.nodes] != 0

    def to_dense(self, n_nodes: int) -> Array:
        dense = np.zeros((self.n_rows, n_nodes))
        dense[self.row_ids, self.nodes] = self.values
        return dense

    def to_csr(self, n_nodes: int) -> sparse.csr_array:
        return sparse.csr_array(
            (self.values, self.nodes, self.indptr), shape=(self.n_rows, n_nodes), copy=True
        )


def offsets(lengths: Any) -> Array:
    """Where each of some consecutive runs starts, then where the last one ends."""
    result = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def object_array(items: Sequence[Any]) -> Array:
    """A 1-D array of the items, even if they are lists of one length."""
    return np.fromiter(items, dtype=object, count=len(items))
