"""Dual coordinate descent for L2-regularised linear classifiers, eight siblings at a time.

Each classifier minimises liblinear's objective, ``(|w|^2 + b^2) / 2 + sum_i C_i loss(y_i f(x_i))``,
with the squared hinge loss (Hsieh et al., 2008) or the logistic loss (Yu, Huang and Lin, 2011).
Siblings share their rows, so one pass over a row serves all eight.
"""

import numpy as np

from .._compile import grow, helper, kernel
from .._rows import Array
from ._lanes import WIDTH, Lanes, any_positive, fill, if_positive, load, prefetch, store

_LARGEST_LOGIT = 20.0
# A row this far beyond every margin is skipped until the final check.
_SLACK = 0.1
_AHEAD = 4


@helper
def _sigmoid(logit: Lanes) -> Lanes:
    x = logit * (-1 / 64)
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    for _ in range(6):
        power = power * power
    return 1 / (1 + power)


@helper
def _logistic_step(logit: Lanes, alpha: Lanes, margin: Lanes, norm: float, cost: Lanes) -> Lanes:
    """Solve ``t + margin + norm * (cost * sigmoid(t) - alpha) = 0`` for t, starting at `logit`.

    Newton's method cannot overshoot for long on the root's own side of the inflection at zero.
    """
    offset, scale = margin - norm * alpha, norm * cost
    side = if_positive(offset + scale * 0.5, -1.0, 1.0)
    step = fill(1.0)
    for _ in range(30):
        size = logit * side
        logit = side * if_positive(size - _LARGEST_LOGIT, _LARGEST_LOGIT, if_positive(size, size, 0.0))
        if not any_positive(if_positive(size - _LARGEST_LOGIT, 0.0, step * step - 0.04)):
            break
        share = _sigmoid(logit)
        step = (logit + offset + scale * share) / (1 + scale * share * (1 - share))
        logit = logit - step
    return logit


@helper
def _descend(
    columns: Array,
    values: Array,
    spans: Array,
    row_numbers: Array,
    signs: Array,
    class_costs: Array,
    weights: Array,
    is_logistic: bool,
    tol: float,
    max_iter: int,
    seed: int,
) -> int:
    """Fit one block. The last row of `weights` is the intercept. Returns the passes made."""
    n_rows, intercept_row = len(spans), len(weights) - 1
    alphas = np.zeros((n_rows, WIDTH), np.float32)
    logits = np.zeros((n_rows if is_logistic else 0, WIDTH), np.float32)
    order = np.empty(n_rows, np.int64)
    for row in range(n_rows):
        order[row] = row
    positive_cost, negative_cost, in_use = load(class_costs, 0), load(class_costs, 1), load(class_costs, 2)
    intercept, total = fill(0.0), fill(0.0)
    n_active, state = n_rows, np.uint64(seed)
    for n_passes in range(1, max_iter + 1):
        for i in range(n_active - 1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = i + np.int64(((state >> np.uint64(32)) * np.uint64(n_active - i)) >> np.uint64(32))
            order[i], order[j] = order[j], order[i]
        gap, n_kept = fill(0.0), 0
        for i in range(n_active):
            if i + 2 * _AHEAD < n_active:
                far, near = order[i + 2 * _AHEAD], order[i + _AHEAD]
                prefetch(spans, 6 * far)
                prefetch(row_numbers, 2 * far)
                prefetch(signs, WIDTH * far)
                prefetch(alphas, WIDTH * far)
                for k in range(0, min(spans[near, 2], 64), 16):
                    prefetch(columns, spans[near, 0] + k)
                    prefetch(values, spans[near, 1] + k)
            row = order[i]
            at, value_at, length = np.uint64(spans[row, 0]), np.uint64(spans[row, 1]), np.uint64(spans[row, 2])
            # Two sums, so that one need not wait for the other's last addition.
            even, odd, k, one = intercept, fill(0.0), np.uint64(0), np.uint64(1)
            while k + one < length:
                even = even + load(weights, columns[at + k]) * values[value_at + k]
                odd = odd + load(weights, columns[at + k + one]) * values[value_at + k + one]
                k += one + one
            if k < length:
                even = even + load(weights, columns[at + k]) * values[value_at + k]
            sign, alpha, norm = load(signs, row), load(alphas, row), row_numbers[row, 0]
            margin = (even + odd) * sign
            cost = if_positive(sign, positive_cost, negative_cost) * row_numbers[row, 1]
            stays = True
            if is_logistic:
                before = load(logits, row)
                logit = _logistic_step(before, alpha, margin, norm, cost)
                store(logits, row, logit)
                share = _sigmoid(logit)
                change = (cost * share - alpha) * in_use
                slope = before + margin
                gap = gap + (0.5 * cost) * share * (1 - share) * slope * slope * in_use
            else:
                slope = margin - 1 + alpha / (2 * cost)
                change = slope / (-0.5 / cost - norm) * in_use
                change = if_positive(alpha + change, change, 0 - alpha)
                gap = gap + if_positive(alpha + change * change, cost * slope * slope, 0.0)
                stays = any_positive(if_positive(alpha, 1.0, _SLACK - slope) * in_use)
            if stays:
                order[i], order[n_kept] = order[n_kept], row
                n_kept += 1
            if any_positive(change * change):
                store(alphas, row, alpha + change)
                total = total + change
                change = change * sign
                intercept = intercept + change
                for j in range(np.int64(length)):
                    column = columns[at + np.uint64(j)]
                    store(weights, column, load(weights, column) + change * values[value_at + np.uint64(j)])
        # `gap` estimates the duality gap, and half of `total` the objective.
        has_converged = not any_positive(gap - (0.5 * tol) * total) and n_passes > 1
        if has_converged and n_active == n_rows:
            store(weights, intercept_row, intercept)
            return n_passes
        n_active = n_rows if has_converged else n_kept
    store(weights, intercept_row, intercept)
    return max_iter + 1


@kernel
def fit_jobs(
    x_indptr: Array,
    x_columns: Array,
    x_values: Array,
    n_features: int,
    x_rows: Array,
    costs: Array,
    member_indptr: Array,
    members: Array,
    branch_indptr: Array,
    positive_indptr: Array,
    positives: Array,
    seeds: Array,
    is_logistic: bool,
    is_balanced: bool,
    tol: float,
    max_iter: int,
    prune: float,
) -> tuple[Array, Array, Array, Array, int]:
    """Fit several jobs, each some siblings and the examples that they share.

    Example i is row ``x_rows[i]`` of X. Returns compressed weight columns, one for each branch,
    the intercepts, and the most passes that any block needed.
    """
    n_branches = len(positive_indptr) - 1
    out_indptr, intercepts = np.zeros(n_branches + 1, np.int64), np.zeros(n_branches, np.float32)
    out_features, out_values = np.empty(1024, np.int32), np.empty(1024, np.float32)
    local_of, place_of = np.zeros(n_features, np.int32), np.empty(len(x_rows), np.int64)
    feature_of, peaks = np.empty(n_features + 1, np.int32), np.empty(n_features, np.float32)
    class_costs = np.empty((3, WIDTH), np.float32)
    size, most_passes = np.int64(0), 1
    for job in range(len(member_indptr) - 1):
        examples = members[member_indptr[job] : member_indptr[job + 1]]
        n_rows, n_entries, total_cost = len(examples), 0, 0.0
        # Where each row starts in `columns` and in `x_values`, and its length.
        spans = np.empty((n_rows, 3), np.int64)
        row_numbers = np.empty((n_rows, 2), np.float32)  # squared norm and cost
        for i in range(n_rows):
            row = x_rows[examples[i]]
            spans[i, 0], spans[i, 1] = n_entries, x_indptr[row]
            spans[i, 2] = x_indptr[row + 1] - x_indptr[row]
            n_entries += spans[i, 2]
            place_of[examples[i]] = i
            row_numbers[i, 1] = costs[examples[i]]
            total_cost += costs[examples[i]]
        # Renumber the columns in use, which keeps a small job's weights in the cache.
        columns, n_columns = np.empty(n_entries, np.int32), 0
        for i in range(n_rows):
            if i + _AHEAD < n_rows:
                prefetch(x_columns, spans[i + _AHEAD, 1])
                prefetch(x_values, spans[i + _AHEAD, 1])
            norm = 1.0
            for k in range(spans[i, 2]):
                feature = np.uint64(x_columns[np.uint64(spans[i, 1] + k)])
                value = x_values[np.uint64(spans[i, 1] + k)]
                is_new = local_of[feature] == 0
                feature_of[np.uint64(n_columns)] = feature
                n_columns += is_new
                local = n_columns if is_new else local_of[feature]
                local_of[feature] = local
                columns[np.uint64(spans[i, 0] + k)] = local - 1
                peak = np.float32(0.0) if is_new else peaks[np.uint64(local - 1)]
                peaks[np.uint64(local - 1)] = max(peak, abs(value))
                norm += value * value
            row_numbers[i, 0] = norm
        for column in range(n_columns):
            local_of[feature_of[column]] = 0
        signs = np.empty((n_rows, WIDTH), np.float32)
        for first in range(branch_indptr[job], branch_indptr[job + 1], WIDTH):
            n_lanes = min(WIDTH, branch_indptr[job + 1] - first)
            for i in range(n_rows):
                store(signs, i, fill(-1.0))
            for kind in range(3):
                store(class_costs, kind, fill(1.0 if kind < 2 else 0.0))
            for lane in range(n_lanes):
                positive_cost = 0.0
                for k in range(positive_indptr[first + lane], positive_indptr[first + lane + 1]):
                    signs[place_of[positives[k]], lane] = 1.0
                    positive_cost += costs[positives[k]]
                if is_balanced and positive_cost < total_cost:
                    class_costs[0, lane] = total_cost / (2 * positive_cost)
                    class_costs[1, lane] = total_cost / (2 * (total_cost - positive_cost))
                class_costs[2, lane] = 1.0
            weights = np.zeros((n_columns + 1, WIDTH), np.float32)
            n_passes = _descend(
                columns, x_values, spans, row_numbers, signs, class_costs, weights,
                is_logistic, tol, max_iter, seeds[first],
            )  # fmt: skip
            most_passes = max(most_passes, n_passes)
            for lane in range(n_lanes):
                if size + n_columns >= len(out_values):
                    out_features = grow(out_features[:size], size + n_columns + 1)
                    out_values = grow(out_values[:size], size + n_columns + 1)
                for column in range(n_columns):
                    out_features[size], out_values[size] = feature_of[column], weights[column, lane]
                    size += abs(weights[column, lane]) * peaks[column] > prune
                out_indptr[first + lane + 1] = size
                intercepts[first + lane] = weights[n_columns, lane]
    return out_indptr, out_features[:size], out_values[:size], intercepts, most_passes
