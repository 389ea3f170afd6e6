"""Setting up each block of sibling classifiers, and collecting its weights."""

import numpy as np

from skhtc._solver.descent import descend
from skhtc._utils.kernels import grow, helper, kernel
from skhtc._utils.ragged import Array
from skhtc._utils.simd import WIDTH, any_positive, fill, if_positive, load, prefetch, sqrt, store

# Columns of the table of feature statistics.
_PEAK, _DOCUMENTS, _SQUARES = range(3)
_POSITIVE, _NEGATIVE, _IN_USE = range(3)
_SMOOTHING, _LEAST_SCALE = 2.0, 0.8


@helper
def _renumber_columns(
    x_columns: Array,
    x_values: Array,
    spans: Array,
    row_costs: Array,
    local_of: Array,
    feature_of: Array,
    statistics: Array,
    columns: Array,
) -> int:
    """Number the features that a job uses from 0, which keeps its weights in the cache."""
    n_columns = 0
    for row in range(len(spans)):
        prefetch(x_columns, spans[min(row + 4, len(spans) - 1), 1])
        prefetch(x_values, spans[min(row + 4, len(spans) - 1), 1])
        at, value_at, cost = np.uint64(spans[row, 0]), np.uint64(spans[row, 1]), row_costs[row]
        for k in range(np.uint64(spans[row, 2])):
            feature, value = np.uint64(x_columns[value_at + k]), x_values[value_at + k]
            is_new = local_of[feature] == 0
            feature_of[np.uint64(n_columns)] = feature
            n_columns += is_new
            local_of[feature] += is_new * n_columns
            column = np.uint64(local_of[feature] - 1)
            columns[at + k] = column
            statistics[column, _PEAK] = max(statistics[column, _PEAK], abs(value))
            statistics[column, _DOCUMENTS] += cost
            statistics[column, _SQUARES] += cost * value * value
    for local in range(n_columns):
        local_of[feature_of[local]] = 0
    return n_columns


@helper
def _ease_penalties(
    columns: Array,
    spans: Array,
    row_costs: Array,
    signs: Array,
    statistics: Array,
    shares: Array,
    penalty_divisors: Array,
) -> None:
    """Penalise a weight less, the more its feature's presence tells positives from negatives.

    This equals scaling the features by their naive Bayes log-count ratios (Wang and Manning,
    2012). The scaled rows keep their mean squared length, so that C keeps its meaning.
    """
    for row in range(len(spans)):
        cost = if_positive(load(signs, row), row_costs[row], 0.0)
        if any_positive(cost):
            for k in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 0] + spans[row, 2])):
                store(penalty_divisors, columns[k], load(penalty_divisors, columns[k]) + cost)
    per_positive, per_negative = 1 / load(shares, _POSITIVE), 1 / load(shares, _NEGATIVE)
    before, after = fill(1e-20), fill(1e-20)
    for column in range(len(penalty_divisors)):
        positives = load(penalty_divisors, column)
        negatives = statistics[column, _DOCUMENTS] - positives
        negatives = if_positive(negatives, negatives, 0.0)
        ratio = (positives * per_positive + _SMOOTHING) / (negatives * per_negative + _SMOOTHING)
        root = sqrt(sqrt(sqrt(ratio)))
        log_ratio = 4 * (root - 1 / root)  # close enough, and far faster than a logarithm
        scale = _LEAST_SCALE + if_positive(log_ratio, log_ratio, 0 - log_ratio)
        store(penalty_divisors, column, scale * scale)
        before = before + statistics[column, _SQUARES]
        after = after + scale * scale * statistics[column, _SQUARES]
    for column in range(len(penalty_divisors)):
        store(penalty_divisors, column, load(penalty_divisors, column) * (before / after))


@helper
def _measure_rows(
    columns: Array, values: Array, spans: Array, penalty_divisors: Array, norms: Array
) -> None:
    for row in range(len(spans)):
        at, value_at, norm = np.uint64(spans[row, 0]), np.uint64(spans[row, 1]), fill(1.0)
        for k in range(np.uint64(spans[row, 2])):
            divisor = (
                load(penalty_divisors, columns[at + k]) if len(penalty_divisors) else fill(1.0)
            )
            norm = norm + divisor * (values[value_at + k] * values[value_at + k])
        store(norms, row, norm)


@helper
def _clear(table: Array) -> None:
    for row in range(len(table)):
        store(table, row, fill(0.0))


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
    class_costs: Array,
    shares: Array,
    seeds: Array,
    is_logistic: bool,
    is_bayesian: bool,
    tol: float,
    max_iter: int,
    prune: float,
    is_prune_relative: bool,
) -> tuple[Array, Array, Array, Array, int]:
    """Fit several jobs, each some siblings and the examples that they share.

    Example i is row ``x_rows[i]`` of X. For each branch, `class_costs` and `shares` give the cost
    and the share of its positives and of its negatives. Returns compressed weight columns, one
    for each branch, the intercepts, and the most passes that any block needed.
    """
    n_branches = len(positive_indptr) - 1
    out_indptr, intercepts = np.zeros(n_branches + 1, np.int64), np.empty(n_branches, np.float32)
    out_features, out_values = np.empty(1024, np.int32), np.empty(1024, np.float32)
    local_of, feature_of = np.zeros(n_features, np.int32), np.empty(n_features + 1, np.int32)
    statistics, place_of = np.zeros((n_features, 4), np.float32), np.empty(len(x_rows), np.int64)
    lane_costs, lane_shares = np.empty((3, WIDTH), np.float32), np.empty((2, WIDTH), np.float32)
    # Fresh memory for each block would cost nearly as much as solving it.
    all_weights = np.empty((n_features + 1, WIDTH), np.float32)
    all_divisors = np.empty((n_features if is_bayesian else 0, WIDTH), np.float32)
    columns, size, most_passes = np.empty(0, np.int32), np.int64(0), 1
    for job in range(len(member_indptr) - 1):
        n_rows, n_entries = member_indptr[job + 1] - member_indptr[job], 0
        spans, row_costs = np.empty((n_rows, 3), np.int64), np.empty(n_rows, np.float32)
        for i in range(n_rows):
            example = members[member_indptr[job] + i]
            start, end = x_indptr[x_rows[example]], x_indptr[x_rows[example] + 1]
            spans[i, 0], spans[i, 1], spans[i, 2] = n_entries, start, end - start
            n_entries += end - start
            place_of[example], row_costs[i] = i, costs[example]
        if n_entries > len(columns):
            columns = np.empty(n_entries, np.int32)
        n_columns = _renumber_columns(
            x_columns, x_values, spans, row_costs, local_of, feature_of, statistics, columns
        )
        signs, norms = np.empty((n_rows, WIDTH), np.float32), np.empty((n_rows, WIDTH), np.float32)
        for first in range(branch_indptr[job], branch_indptr[job + 1], WIDTH):
            n_lanes = min(WIDTH, branch_indptr[job + 1] - first)
            for i in range(n_rows):
                store(signs, i, fill(-1.0))
            for lane in range(WIDTH):
                branch = first + min(lane, n_lanes - 1)  # spare lanes repeat the last, unused
                for k in range(positive_indptr[branch], positive_indptr[branch + 1]):
                    signs[place_of[positives[k]], lane] = 1.0
                for side in range(2):
                    lane_costs[side, lane] = class_costs[side, branch]
                    lane_shares[side, lane] = shares[side, branch]
                lane_costs[_IN_USE, lane] = lane < n_lanes
            weights, penalty_divisors = all_weights[: n_columns + 1], all_divisors[:n_columns]
            _clear(weights)
            _clear(penalty_divisors)
            if is_bayesian:
                _ease_penalties(
                    columns, spans, row_costs, signs, statistics, lane_shares, penalty_divisors
                )
            if is_bayesian or first == branch_indptr[job]:
                _measure_rows(columns, x_values, spans, penalty_divisors, norms)
            n_passes = descend(
                columns=columns,
                values=x_values,
                spans=spans,
                row_costs=row_costs,
                norms=norms,
                signs=signs,
                class_costs=lane_costs,
                penalty_divisors=penalty_divisors,
                weights=weights,
                is_logistic=is_logistic,
                tol=tol,
                max_iter=max_iter,
                seed=seeds[first],
            )
            most_passes = max(most_passes, n_passes)
            for lane in range(n_lanes):
                if size + n_columns >= len(out_values):
                    out_features = grow(out_features[:size], size + n_columns + 1)
                    out_values = grow(out_values[:size], size + n_columns + 1)
                # A firm penalty makes all the weights small.
                largest = 0.0 if is_prune_relative else 1.0
                for column in range(n_columns):
                    if largest >= 1:
                        break
                    largest = max(largest, abs(weights[column, lane]) * statistics[column, _PEAK])
                least = prune * min(largest, 1.0)
                for column in range(n_columns):
                    weight = weights[column, lane]
                    out_features[np.uint64(size)], out_values[np.uint64(size)] = (
                        feature_of[column],
                        weight,
                    )
                    size += abs(weight) * statistics[column, _PEAK] > least
                out_indptr[first + lane + 1] = size
                intercepts[first + lane] = weights[n_columns, lane]
        for column in range(n_columns):
            for statistic in range(3):
                statistics[column, statistic] = 0.0
    return out_indptr, out_features[:size], out_values[:size], intercepts, most_passes
