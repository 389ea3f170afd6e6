"""Best-first search for a document's likeliest paths.

A path's log-score is the sum of its branches' log-probabilities, so it can only fall as the path
grows. Opening the best unfinished path first therefore finds the best whole path exactly, while
most of a large hierarchy is never scored.
"""

import math
from typing import Any

import numpy as np

from ._compile import grow, helper, kernel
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
def _add_products(
    columns: Array,
    values: Array,
    weights: tuple[Array, Array, Array],
    first: int,
    end: int,
    out: Array,
) -> None:
    """Add one document's products with the weights of the branches from `first` to `end`."""
    w_indptr, w_branches, w_values = weights
    for k in range(len(columns)):
        column = np.uint64(columns[k])
        position, stop = np.int64(w_indptr[column]), np.int64(w_indptr[column + np.uint64(1)])
        span: Any = min(stop - position, first)
        while span > 0:  # bisect, in a form that compiles without branches
            half = (span + 1) >> 1
            position += half * (w_branches[np.uint64(position + half - 1)] < first)
            span >>= 1
        while position < stop:
            branch = w_branches[np.uint64(position)]
            if branch >= end:
                break
            out[np.uint64(branch)] += values[k] * w_values[np.uint64(position)]
            position += 1


@kernel
def search(
    n_rows: int,
    x_indptr: Array,
    x_columns: Array,
    x_values: Array,
    w_indptr: Array,
    w_branches: Array,
    w_values: Array,
    intercepts: Array,
    given: Array,
    starts: Array,
    children: Array,
    is_certain: Array,
    slope: float,
    shift: float,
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
    scores = np.empty(n_branches, np.float32)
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
        while n_waiting > 0:
            so_far, parent = keys[0], items[0]
            if so_far < min(best_end, floor) and n_opened >= n_parents:
                break
            n_waiting -= 1
            _pop(keys, items, n_waiting)
            if parent >= 0 and so_far < best[parent]:
                continue  # in a DAG, it was reached again by a better path
            first, end = starts[parent + 1], starts[parent + 2]
            for branch in range(first, end):
                scores[branch] = given[row, branch] if len(given) else intercepts[branch]
            if end - first > 1 or not is_certain[first]:
                n_opened += 1
                if len(given) == 0:
                    a, b = x_indptr[row], x_indptr[row + 1]
                    weights = w_indptr, w_branches, w_values
                    _add_products(x_columns[a:b], x_values[a:b], weights, first, end, scores)
            if n_parents < 0:
                for branch in range(first + 1, end):
                    if not is_certain[first] and (
                        is_certain[branch] or scores[branch] > scores[first]
                    ):
                        first = branch
                end = first + 1
            for branch in range(first, end):
                total = so_far
                if not is_certain[branch]:
                    logit = slope * min(max(scores[branch], -1e6), 1e6) + shift
                    total += min(logit, 0.0)
                    if n_parents == 0 and total < min(best_end, floor):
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
                    _push(keys, items, n_waiting, total, np.int64(slot))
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
