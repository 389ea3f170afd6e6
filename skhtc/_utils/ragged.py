"""A few (node, value) pairs for each document."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]


class SparseRows(NamedTuple):
    """Compressed rows of node values.

    Unlike a SciPy matrix, this keeps a stored zero apart from a missing entry, which log-scores
    need, and costs nothing to build, which a one-document prediction needs.
    """

    indptr: Array
    nodes: Array
    values: Array

    @classmethod
    def from_dense(cls, values: Array, nodes: Array, keep: Array) -> "SparseRows":
        """Take the entries of `values` where `keep` is true; `nodes` is as for `from_table`."""
        nodes = np.broadcast_to(nodes, keep.shape)[keep].astype(np.int32)
        return cls(offsets(keep.sum(axis=1)), nodes, values[keep].astype(np.float64))

    @classmethod
    def from_csr(cls, matrix: sparse.csr_array) -> "SparseRows":
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32),
            matrix.data.astype(np.float64),
        )

    @classmethod
    def from_table(cls, nodes: Array, values: Array) -> "SparseRows":
        """Rows of one length. `nodes` names the columns of `values`, or each of its entries."""
        n_rows, width = values.shape
        nodes = np.broadcast_to(nodes, values.shape).astype(np.int32)
        return cls(np.arange(n_rows + 1) * width, nodes.ravel(), values.ravel().astype(np.float64))

    @classmethod
    def one_each(cls, nodes: Array) -> "SparseRows":
        return cls(np.arange(len(nodes) + 1), nodes.astype(np.int32), np.ones(len(nodes)))

    @classmethod
    def stack(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        if len(parts) == 1:
            return parts[0]
        return cls(
            offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.nodes for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @classmethod
    def in_order(cls, parts: Sequence["SparseRows"], rows: Sequence[Array]) -> "SparseRows":
        """Stack parts that were computed out of order. `rows` numbers each part's rows."""
        return cls.stack(parts).take(restoring_order(rows))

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

    def with_values(self, values: Array) -> "SparseRows":
        return SparseRows(self.indptr, self.nodes, values)

    def select(self, keep: Array) -> "SparseRows":
        return SparseRows(offsets(keep)[self.indptr], self.nodes[keep], self.values[keep])

    def take(self, rows: Array) -> "SparseRows":
        lengths = self.lengths[rows]
        entries = ranges(self.indptr[rows], lengths)
        return SparseRows(offsets(lengths), self.nodes[entries], self.values[entries])

    def replace(self, rows: Array, others: "SparseRows") -> "SparseRows":
        """A copy that has `others` in place of some rows."""
        sources = np.arange(self.n_rows)
        sources[rows] = self.n_rows + np.arange(len(rows))
        return SparseRows.stack([self, others]).take(sources)

    def updated(self, others: "SparseRows") -> "SparseRows":
        """With the entries of `others`, in place of its own for the same row and node."""
        if len(others.nodes) == 0:
            return self
        keys, new = (part.row_ids << 32 | part.nodes for part in (self, others))
        new = np.sort(new)
        kept = self.select(new[np.minimum(np.searchsorted(new, keys), len(new) - 1)] != keys)
        return kept.joined(others)

    def joined(self, others: "SparseRows") -> "SparseRows":
        """With the entries of `others` after each row's own."""
        ends = others.repeat(self.indptr[1:])
        return SparseRows(
            self.indptr + others.indptr,
            np.insert(self.nodes, ends, others.nodes),
            np.insert(self.values, ends, others.values),
        )

    def has_any(self, is_marked: Array) -> Array:
        """Which rows have a marked entry."""
        return np.diff(offsets(is_marked)[self.indptr]) > 0

    def without_empty_rows(self) -> "SparseRows":
        return SparseRows(np.unique(self.indptr), self.nodes, self.values)

    def ranked(self) -> "SparseRows":
        """Order each row by falling value; the earlier node wins a tie."""
        order = np.lexsort((self.nodes, -self.values, self.row_ids))
        return SparseRows(self.indptr, self.nodes[order], self.values[order])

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
        if (np.diff(indicator.indptr) == 1).all():
            return self.nodes == self.repeat(indicator.indices)
        return self.values_in(indicator) != 0

    def values_in(self, table: sparse.csr_array) -> Array:
        """What `table` holds in the place of each entry."""
        return table[self.row_ids, self.nodes] if len(self.nodes) else np.zeros(0, table.dtype)

    def to_dense(self, n_nodes: int, missing: float = 0.0) -> Array:
        dense = np.full((self.n_rows, n_nodes), missing)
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


def ranges(starts: Array, lengths: Array) -> Array:
    """The positions in several runs, one run after another."""
    bounds = offsets(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)


def restoring_order(groups: Sequence[Array]) -> Array:
    """The index that sorts results by row, if they were computed for these groups of rows."""
    return np.argsort(np.concatenate(groups), kind="stable")


def object_array(items: Sequence[Any]) -> Array:
    """A 1-D array of the items, even if they are lists of one length."""
    return np.fromiter(items, dtype=object, count=len(items))
