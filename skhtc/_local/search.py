"""Best-first search for a document's likeliest paths.

A path's log-score is the sum of its branches' log-probabilities, so it can only fall as the path
grows. Opening the best unfinished path first therefore finds the best whole path exactly, while
most of a large hierarchy is never scored.
"""

import math

import numpy as np

from skhtc._local.products import log_sigmoid, sort_entries, write_products
from skhtc._utils.kernels import grow, helper, kernel
from skhtc._utils.ragged import Array
from skhtc._utils.simd import WIDTH

STOP = -1
MAY_PASS, MAY_END = 1, 2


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
        if child + 1 < last and keys[child + 1] > keys[child]:
            child += 1
        if keys[child] <= keys[last]:
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole = child
    keys[hole], items[hole] = keys[last], items[last]


@helper
def keep_among_best(best: Array, score: float) -> None:
    """Put a score into a falling list, from which the lowest drops out."""
    place = len(best) - 1
    if place < 0 or score <= best[place]:
        return
    while place > 0 and best[place - 1] < score:
        best[place] = best[place - 1]
        place -= 1
    best[place] = score


@kernel
def search(
    n_rows: int,
    rows: tuple[Array, Array, Array],
    weights: tuple[Array, ...],
    given: Array,
    starts: Array,
    children: Array,
    is_certain: Array,
    permissions: Array,
    slope: float,
    n_best: int,
    floor: float,
    is_greedy: bool,
    every_node: bool,
    first_bundle: int,
) -> tuple[Array, Array, Array]:
    """Log-scores of the nodes at which paths end or, with `every_node`, of all nodes reached.

    Branch scores are `given`, or else computed from the compressed `rows` and the weights. A node
    is opened while it beats `floor` or the last of the `n_best` finished paths; with 0, all are.
    `permissions`, unless empty, say for each row and node whether a path may pass it or end there.
    A greedy search follows only the best child, which it looks for across a parent's bundles.
    """
    x_indptr, x_columns, x_values = rows
    n_nodes, n_branches, intercepts = len(starts) - 2, len(children), weights[5]
    scores, longest = np.zeros(n_branches + WIDTH, np.float32), 0
    for row in range(len(x_indptr) - 1):
        longest = max(longest, x_indptr[row + 1] - x_indptr[row])
    spans, amounts = np.empty((longest + 1, 2), np.int64), np.empty(longest + 1, np.float32)
    keys, items = np.empty(n_branches + 1, np.float64), np.empty(n_branches + 1, np.int64)
    # Slot i is node i, and slot n_nodes + i is stopping at node i.
    best, seen_by = np.empty(2 * n_nodes, np.float64), np.zeros(2 * n_nodes, np.int64)
    reached, best_ends = np.empty(2 * n_nodes, np.int64), np.empty(n_best, np.float64)
    indptr = np.zeros(n_rows + 1, np.int64)
    nodes, values = np.empty(n_rows, np.int32), np.empty(n_rows, np.float64)
    size, visit = np.int64(0), 0
    for row in range(n_rows):
        keys[0], items[0] = 0.0, -1
        n_waiting, n_reached, n_dense, to_beat = np.int64(1), 0, 0, -math.inf
        visit += 1
        for place in range(n_best):
            best_ends[place] = -math.inf
        if len(given) == 0:
            a, b = x_indptr[row], x_indptr[row + 1]
            n_dense = sort_entries(
                x_columns[a:b], x_values[a:b], weights, n_branches, spans, amounts
            )
        while n_waiting > 0 and keys[0] >= to_beat:
            key, parent = keys[0], items[0]
            n_waiting -= 1
            _pop(keys, items, n_waiting)
            so_far = best[parent] if parent >= 0 else 0.0
            if key < so_far:
                continue  # in a DAG, it was reached again by a better path
            if is_greedy and parent < first_bundle:  # it has won, so its rivals are dropped
                n_waiting, n_reached, to_beat = np.int64(0), 0, -math.inf
                best_ends[0], visit = -math.inf, visit + 1
            first, end = starts[parent + 1], starts[parent + 2]
            takes_only_top = is_greedy and children[first] < first_bundle
            if len(given) == 0 and (end - first > 1 or not is_certain[first]):
                write_products(spans, amounts, n_dense, weights, first, end, scores)
            top = 0
            for k in range(end - first):
                branch = first + k
                score = given[row, branch] if len(given) else scores[k] + intercepts[branch]
                scores[k] = math.inf if is_certain[branch] else min(max(score, -1e6), 1e6)
                if len(permissions):
                    if children[branch] == STOP:
                        is_open = permissions[row, parent] == MAY_END
                    else:
                        is_open = permissions[row, children[branch]] >= MAY_PASS
                    scores[k] = scores[k] if is_open else -math.inf
                top = k if scores[k] > scores[top] else top
            for k in range(end - first):
                branch, logit = first + k, slope * scores[k]
                total = so_far + min(logit, 0.0)
                if k != top and (takes_only_top or total < to_beat or total == -math.inf):
                    continue
                total = so_far if is_certain[branch] else so_far + log_sigmoid(logit)
                slot = children[branch] if children[branch] != STOP else n_nodes + parent
                is_end = slot >= n_nodes or starts[slot + 1] == starts[slot + 2]
                if seen_by[slot] != visit:
                    seen_by[slot], reached[n_reached] = visit, slot
                    n_reached += 1
                    if is_end and n_best > 0:  # once only, so that no label counts as two
                        keep_among_best(best_ends, total)
                        to_beat = min(best_ends[n_best - 1], floor)
                elif total <= best[slot]:
                    continue
                best[slot] = total
                if not is_end:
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
            if every_node or (is_end and best[slot] >= to_beat):
                nodes[size], values[size] = slot % n_nodes, best[slot]
                size += 1
        indptr[row + 1] = size
    return indptr, nodes[:size], values[:size]
