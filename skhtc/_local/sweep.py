"""Scoring every branch in one pass, which beats a search when many labels are wanted."""

import math

import numpy as np

from skhtc._local.products import log_sigmoid, sort_entries, write_products
from skhtc._local.search import STOP, keep_among_best
from skhtc._utils.kernels import grow, kernel
from skhtc._utils.ragged import Array
from skhtc._utils.simd import WIDTH


@kernel
def sweep(
    n_rows: int,
    rows: tuple[Array, Array, Array],
    weights: tuple[Array, ...],
    given: Array,
    order: Array,
    parents: Array,
    children: Array,
    is_certain: Array,
    wanted: Array,
    n_nodes: int,
    slope: float,
    n_best: int,
    floor: float,
) -> tuple[Array, Array, Array]:
    """The same log-scores as `search` gives, of the `wanted` slots or of their `n_best`.

    Those that reach `floor` count among the best.

    `order` lists the branches from the top down. Slot i is node i, and slot n_nodes + i is
    stopping at node i.
    """
    x_indptr, x_columns, x_values = rows
    n_branches, intercepts, longest = len(children), weights[5], 0
    for row in range(len(x_indptr) - 1):
        longest = max(longest, x_indptr[row + 1] - x_indptr[row])
    spans, amounts = np.empty((longest + 1, 2), np.int64), np.empty(longest + 1, np.float32)
    scores, steps = np.zeros(n_branches + WIDTH, np.float32), np.empty(n_branches, np.float64)
    best, best_ends = np.empty(2 * n_nodes + 1, np.float64), np.empty(n_best, np.float64)
    indptr, size = np.zeros(n_rows + 1, np.int64), np.int64(0)
    room = (n_rows * n_best if n_best else (n_rows - 1) * len(wanted)) + len(wanted)
    nodes, values = np.empty(room, np.int32), np.empty(room, np.float64)
    for row in range(n_rows):
        if len(given):
            for branch in range(n_branches):
                scores[branch] = given[row, branch]
        else:
            a, b = x_indptr[row], x_indptr[row + 1]
            n_dense = sort_entries(
                x_columns[a:b], x_values[a:b], weights, n_branches, spans, amounts
            )
            write_products(spans, amounts, n_dense, weights, 0, n_branches, scores)
            for branch in range(n_branches):
                scores[branch] += intercepts[branch]
        for branch in range(n_branches):
            step = log_sigmoid(slope * min(max(scores[branch], -1e6), 1e6))
            steps[branch] = 0.0 if is_certain[branch] else step
        for slot in range(len(best)):
            best[slot] = -math.inf
        best[-1] = 0.0  # the root's
        for branch in order:
            parent = parents[branch]
            slot = children[branch] if children[branch] != STOP else n_nodes + parent
            best[slot] = max(best[slot], best[parent] + steps[branch])
        to_beat = -math.inf
        if n_best:
            for place in range(n_best):
                best_ends[place] = -math.inf
            for slot in wanted:
                if best[slot] > to_beat:
                    keep_among_best(best_ends, best[slot])
                    to_beat = best_ends[n_best - 1]
            to_beat = min(to_beat, floor)
        if size + len(wanted) > len(nodes):  # after many ties
            nodes, values = grow(nodes, size + len(wanted)), grow(values, size + len(wanted))
        for slot in wanted:
            nodes[size], values[size] = slot - n_nodes if slot >= n_nodes else slot, best[slot]
            size += best[slot] >= to_beat
        indptr[row + 1] = size
    return indptr, nodes[:size], values[:size]
