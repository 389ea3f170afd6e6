"""Dual coordinate descent for L2-regularised linear classifiers, eight siblings at a time.

Each classifier minimises liblinear's objective, ``(|w|^2 + b^2) / 2 + sum_i C_i loss(y_i f(x_i))``,
with the squared hinge loss (Hsieh et al., 2008) or the logistic loss (Yu, Huang and Lin, 2011).
Siblings share their rows, so one pass over a row serves all eight.
"""

import numpy as np

from skhtc._utils.kernels import helper
from skhtc._utils.ragged import Array
from skhtc._utils.simd import WIDTH, Lanes, any_positive, fill, if_positive, load, prefetch, store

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
def _logistic_step(logit: Lanes, alpha: Lanes, margin: Lanes, norm: Lanes, cost: Lanes) -> Lanes:
    """Solve ``t + margin + norm * (cost * sigmoid(t) - alpha) = 0`` for t, starting at `logit`.

    Newton's method cannot overshoot for long on the root's own side of the inflection at zero.
    """
    offset, scale = margin - norm * alpha, norm * cost
    side = if_positive(offset + scale * 0.5, -1.0, 1.0)
    step = fill(1.0)
    for _ in range(30):
        size = logit * side
        logit = side * if_positive(
            size - _LARGEST_LOGIT, _LARGEST_LOGIT, if_positive(size, size, 0.0)
        )
        if not any_positive(if_positive(size - _LARGEST_LOGIT, 0.0, step * step - 0.04)):
            break
        share = _sigmoid(logit)
        step = (logit + offset + scale * share) / (1 + scale * share * (1 - share))
        logit = logit - step
    return logit


@helper
def descend(
    columns: Array,
    values: Array,
    spans: Array,
    row_costs: Array,
    norms: Array,
    signs: Array,
    class_costs: Array,
    penalty_divisors: Array,
    weights: Array,
    is_logistic: bool,
    tol: float,
    max_iter: int,
    seed: int,
) -> int:
    """Fit one block into `weights`, whose last row is the intercept. Returns the passes needed.

    A row of `spans` says where an example starts in `columns` and in `values`, and its length.
    `class_costs` holds the costs of positives and of negatives, and which lanes are in use.
    `penalty_divisors`, unless empty, divide each weight's penalty.
    """
    n_rows, intercept_row = len(spans), len(weights) - 1
    alphas = np.zeros((n_rows, WIDTH), np.float32)
    logits = np.zeros((n_rows if is_logistic else 0, WIDTH), np.float32)
    order = np.empty(n_rows, np.int64)
    for row in range(n_rows):
        order[row] = row
    positive_cost, negative_cost, in_use = (
        load(class_costs, 0),
        load(class_costs, 1),
        load(class_costs, 2),
    )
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
                prefetch(norms, WIDTH * far)
                prefetch(signs, WIDTH * far)
                prefetch(alphas, WIDTH * far)
                for line in range(0, min(spans[near, 2], 64), 16):
                    prefetch(columns, spans[near, 0] + line)
                    prefetch(values, spans[near, 1] + line)
            row = order[i]
            at, value_at, length = (
                np.uint64(spans[row, 0]),
                np.uint64(spans[row, 1]),
                np.uint64(spans[row, 2]),
            )
            # Two sums, so that one need not wait for the other's last addition.
            even, odd, k, one = intercept, fill(0.0), np.uint64(0), np.uint64(1)
            while k + one < length:
                even = even + load(weights, columns[at + k]) * values[value_at + k]
                odd = odd + load(weights, columns[at + k + one]) * values[value_at + k + one]
                k += one + one
            if k < length:
                even = even + load(weights, columns[at + k]) * values[value_at + k]
            sign, alpha, norm = load(signs, row), load(alphas, row), load(norms, row)
            margin = (even + odd) * sign
            cost = if_positive(sign, positive_cost, negative_cost) * row_costs[row]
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
                for entry in range(length):
                    column = columns[at + entry]
                    step = change * values[value_at + entry]
                    if len(penalty_divisors):
                        step = step * load(penalty_divisors, column)
                    store(weights, column, load(weights, column) + step)
        # `gap` estimates the duality gap, and half of `total` the objective.
        has_converged = not any_positive(gap - (0.5 * tol) * total) and n_passes > 1
        if has_converged and n_active == n_rows:
            store(weights, intercept_row, intercept)
            return n_passes
        n_active = n_rows if has_converged else n_kept
    store(weights, intercept_row, intercept)
    return max_iter + 1
