"""The highest values of each row."""

import numpy as np

from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array, SparseRows

_MOST_BY_INSERTION = 128


def top_entries(rows: SparseRows, k: int) -> Array:
    """The positions of each row's `k` highest entries, in falling order, then -1 if it has fewer.

    The earlier node wins a tie.
    """
    if k <= _MOST_BY_INSERTION:
        return _top_by_insertion(rows.indptr, rows.nodes, rows.values, k)
    order = np.append(np.lexsort((rows.nodes, -rows.values, rows.row_ids)), -1)
    ranks = np.arange(k)
    return order[np.where(ranks < rows.lengths[:, None], rows.indptr[:-1, None] + ranks, -1)]


def top(rows: SparseRows, k: int) -> tuple[Array, Array]:
    """Tables of each row's `k` best nodes and their values, padded with -1 and minus infinity."""
    entries = top_entries(rows, k)
    return np.append(rows.nodes, -1)[entries], np.append(rows.values, -np.inf)[entries]


def top_columns(table: Array, k: int) -> Array:
    """Each row's `k` highest columns, in falling order."""
    k = min(k, table.shape[1])
    columns = np.argpartition(table, -k, axis=1)[:, -k:]
    order = np.argsort(-np.take_along_axis(table, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


@kernel
def _top_by_insertion(indptr: Array, nodes: Array, values: Array, k: int) -> Array:
    best = np.full((len(indptr) - 1, k), -1, np.int64)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            place = min(entry - indptr[row], k)
            while place > 0:
                other = best[row, place - 1]
                if values[other] > values[entry]:
                    break
                if values[other] == values[entry] and nodes[other] < nodes[entry]:
                    break
                if place < k:
                    best[row, place] = other
                place -= 1
            if place < k:
                best[row, place] = entry
    return best
