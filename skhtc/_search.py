"""Best-first search for a document's likeliest paths.

A path's log-score is the sum of its branches' log-probabilities, so it can only fall as the path
grows. Opening the best unfinished path first therefore finds the best whole path exactly, while
most of a large hierarchy is never scored.
"""

import math
from typing import Any

import numpy as np

from ._compile import grow, helper, kernel
from ._lanes import WIDTH, fill, load_at, store
from ._rows import Array

STOP = -1


@helper
def _push(keys: Array, items: Array, size: int, key: float, item: int) -> None:
    while size > 0 and keys[(size - 1) >> 1] < key:
        parent = (size - 1) >> 1
        keys[size], items[size] = keys[parent], items[parent]
        size = parent
    keys[size], items[size] = key, item


@helper
def _pop(keys: Array, items: Array, last: int) -> None:
    hole = 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        child += child + 1 < last and keys[child + 1] > keys[child]
        if keys[child] <= keys[last]:
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole = child
    keys[hole], items[hole] = keys[last], items[last]


@helper
def _sort_entries(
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
def _add_products(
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
    for block in range((end - first + WIDTH - 1) // WIDTH):
        start, even, odd = first + block * WIDTH, fill(0.0), fill(0.0)
        for k in range(np.uint64(n_dense)):
            even, odd = odd, even + load_at(dense, spans[k, 0] + start) * amounts[k]
        store(out, block, even + odd)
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


@kernel
def search(
    n_rows: int,
    x_indptr: Array,
    x_columns: Array,
    x_values: Array,
    weights: tuple[Array, ...],
    intercepts: Array,
    given: Array,
    starts: Array,
    children: Array,
    is_certain: Array,
    slope: float,
    floor: float,
    n_parents: int,
    every_node: bool,
) -> tuple[Array, Array, Array]:
    """Log-scores of the nodes at which paths end or, with `every_node`, of all nodes reached.

    Branch scores are `given`, or else computed from X and the weights. A node is opened while it
    beats the best finished path or `floor`, and until `n_parents` choices have been scored. A
    negative `n_parents` follows only the best branch of each node.
    """
    n_nodes, n_branches = len(starts) - 2, len(children)
    scores, longest = np.zeros(n_branches + WIDTH, np.float32), 0
    for row in range(len(x_indptr) - 1):
        longest = max(longest, x_indptr[row + 1] - x_indptr[row])
    spans, amounts = np.empty((longest + 1, 2), np.int64), np.empty(longest + 1, np.float32)
    keys, items = np.empty(n_branches + 1, np.float64), np.empty(n_branches + 1, np.int64)
    # Slot i is node i, and slot n_nodes + i is stopping at node i.
    best, seen_by = np.empty(2 * n_nodes, np.float64), np.zeros(2 * n_nodes, np.int64)
    reached = np.empty(2 * n_nodes, np.int64)
    indptr = np.zeros(n_rows + 1, np.int64)
    nodes, values = np.empty(n_rows, np.int32), np.empty(n_rows, np.float64)
    size = np.int64(0)
    for row in range(n_rows):
        keys[0], items[0] = 0.0, -1
        n_waiting, n_reached, n_opened, best_end = np.int64(1), 0, 0, -math.inf
        n_dense = 0
        if len(given) == 0:
            a, b = x_indptr[row], x_indptr[row + 1]
            n_dense = _sort_entries(
                x_columns[a:b], x_values[a:b], weights, n_branches, spans, amounts
            )
        while n_waiting > 0:
            key, parent = keys[0], items[0]
            if key < min(best_end, floor) and n_opened >= n_parents:
                break
            n_waiting -= 1
            _pop(keys, items, n_waiting)
            so_far = best[parent] if parent >= 0 else 0.0
            if key < so_far:
                continue  # in a DAG, it was reached again by a better path
            first, end = starts[parent + 1], starts[parent + 2]
            if end - first > 1 or not is_certain[first]:
                n_opened += 1
                if len(given) == 0:
                    _add_products(spans, amounts, n_dense, weights, first, end, scores)
            top = 0
            for k in range(end - first):
                score = given[row, first + k] if len(given) else scores[k] + intercepts[first + k]
                scores[k] = math.inf if is_certain[first + k] else min(max(score, -1e6), 1e6)
                top = k if scores[k] > scores[top] else top
            for k in range(end - first):
                branch, logit = first + k, slope * scores[k]
                total = so_far + min(logit, 0.0)
                is_hopeless = n_parents == 0 and total < min(best_end, floor)
                if k != top and (n_parents < 0 or is_hopeless):
                    continue
                total -= math.log1p(math.exp(-abs(logit)))
                slot = children[branch] if children[branch] != STOP else n_nodes + parent
                if seen_by[slot] != row + 1:
                    seen_by[slot], reached[n_reached] = row + 1, slot
                    n_reached += 1
                elif total <= best[slot]:
                    continue
                best[slot] = total
                if slot >= n_nodes or starts[slot + 1] == starts[slot + 2]:
                    best_end = max(best_end, total)
                else:
                    # A node that may be predicted needs one whole path below it.
                    is_needed = every_node and k == top and key >= floor
                    priority = max(total, floor) if is_needed else total
                    if n_waiting == len(keys):  # only a DAG queues a node more than once
                        keys, items = grow(keys, n_waiting), grow(items, n_waiting)
                    _push(keys, items, n_waiting, priority, np.int64(slot))
                    n_waiting += 1
        if size + n_reached > len(nodes):
            nodes, values = grow(nodes, size + n_reached), grow(values, size + n_reached)
        for k in range(n_reached):
            slot = reached[k]
            is_end = slot >= n_nodes or starts[slot + 1] == starts[slot + 2]
            if every_node or (is_end and (n_parents > 0 or best[slot] == best_end)):
                nodes[size], values[size] = slot % n_nodes, best[slot]
                size += 1
        indptr[row + 1] = size
    return indptr, nodes[:size], values[:size]
