"""The two small regressions behind calibration and blending, by Newton's method."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import expit

from ._rows import Array, Rows

# The loss, its gradient and its Hessian at some coefficients.
Objective = Callable[[Array], tuple[float, Array, Array]]


def _minimise(objective: Objective, prior: Array, strength: float, lowest: Array) -> Array:
    """Minimise with a pull towards `prior`, which is all that counts on tiny data."""
    accepted, least, step = prior, np.inf, np.zeros_like(prior)
    for _ in range(50):
        trial = np.maximum(accepted + step, lowest)
        loss, gradient, hessian = objective(trial)
        loss += strength * np.sum((trial - prior) ** 2) / 2
        if loss > least:
            step = step / 2
        else:
            accepted, least = trial, loss
            gradient = gradient + strength * (trial - prior)
            free = np.flatnonzero((trial > lowest) | (gradient < 0))
            curvature = hessian[np.ix_(free, free)] + strength * np.eye(len(free))
            step = np.zeros_like(prior)
            step[free] = -np.linalg.solve(curvature, gradient[free])
        if np.abs(step).max() < 5e-3:
            break
    return accepted


def softmax(scores: Rows) -> Array:
    exponentials = np.exp(np.maximum(scores.values - scores.repeat(scores.row_max()), -200))
    return exponentials / scores.repeat(scores.with_values(exponentials).row_sum())


def fit_softmax(
    candidates: Rows, features: Array, tips: sparse.csr_array, weights: Array, prior: Array
) -> Array:
    """Positive coefficients c, for which ``softmax(c @ features)`` best picks each row's label."""
    is_true = candidates.found_in(tips)
    weights = weights * (candidates.with_values(is_true.astype(float)).row_sum() > 0)
    per_entry = candidates.repeat(weights)
    true_features = features[:, is_true] @ per_entry[is_true]

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        probabilities = softmax(candidates.with_values(coefficients @ features))
        weighted = features * probabilities
        means = np.add.reduceat(weighted, candidates.indptr[:-1], axis=1)
        loss = -per_entry[is_true] @ np.log(probabilities[is_true] + 1e-300)
        hessian = (weighted * per_entry) @ features.T - (means * weights) @ means.T
        return float(loss), means @ weights - true_features, hessian

    return _minimise(objective, prior, 2.0, np.full(len(prior), 0.01))


def fit_logistic(
    features: Array, is_true: Array, weights: Array, prior: Array, n_positive: int
) -> Array:
    """Coefficients c of ``sigmoid(c @ features)``; the first `n_positive` stay above zero."""

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        logits = coefficients @ features
        probabilities = expit(logits)
        likelihoods = np.where(is_true, probabilities, 1 - probabilities)
        hessian = (features * (weights * probabilities * (1 - probabilities))) @ features.T
        loss = -weights @ np.log(likelihoods + 1e-300)
        return loss, features @ (weights * (probabilities - is_true)), hessian

    lowest = np.where(np.arange(len(prior)) < n_positive, 0.01, -np.inf)
    return _minimise(objective, prior, 2.0, lowest)


def log_odds(log_probabilities: Array) -> Array:
    clipped = np.clip(log_probabilities, -30, -1e-7)
    return clipped - np.log(-np.expm1(clipped))
