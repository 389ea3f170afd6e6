"""The two small regressions behind calibration and stacking, by Newton's method.

SciPy's L-BFGS-B finds the same coefficients, but its calls into LAPACK's threads made it half of a
linear fit's time on a busy machine.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from skhtc._utils.ragged import Array

# The loss, its gradient and its Hessian at some coefficients.
Objective = Callable[[Array], tuple[float, Array, Array]]

_LEAST_POSITIVE = 0.01
_SMALL_STEP = 0.01


def _minimise(objective: Objective, prior: Array, penalty: Array | float, n_positive: int) -> Array:
    """Minimise under a Gaussian prior, whose precision is `penalty`: a number or a matrix."""
    penalty = np.dot(penalty, np.eye(len(prior)))
    lowest = np.where(np.arange(len(prior)) < n_positive, _LEAST_POSITIVE, -np.inf)
    accepted, least, step = prior, np.inf, np.zeros(len(prior))
    for _ in range(50):
        trial = np.maximum(accepted + step, lowest)
        loss, gradient, hessian = objective(trial)
        loss += (trial - prior) @ penalty @ (trial - prior) / 2
        if loss > least:
            step = step / 2
        else:
            accepted, least = trial, loss
            gradient = gradient + penalty @ (trial - prior)
            hessian = hessian + penalty
            free = np.flatnonzero((trial > lowest) | (gradient < 0))
            step = np.zeros(len(prior))
            step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if np.abs(step).max() < _SMALL_STEP:
            break
    return accepted


def softmax(logits: Array) -> Array:
    """Along the last axis. Unlike SciPy's, it never rounds a probability to 0."""
    exponentials = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -200))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def fit_softmax(
    features: Array,
    is_true: Array,
    weights: Array,
    prior: Array,
    *,
    n_positive: int,
    offsets: Array | float = 0.0,
    penalty: Array | float = 2.0,
) -> Array:
    """Coefficients c, for which ``softmax(c @ features + offsets)`` best picks the true options.

    `features` is features x rows x options. A row without a true option is left out. The first
    `n_positive` coefficients stay above zero.
    """
    targets = is_true / np.maximum(is_true.sum(axis=1, keepdims=True), 1) * weights[:, None]
    row_weights = targets.sum(axis=1)
    flat = features.reshape(len(features), -1)
    true_entries = np.flatnonzero(targets)
    true_weights = targets.ravel()[true_entries]
    true_features = flat[:, true_entries] @ true_weights

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        probabilities = softmax((coefficients @ flat).reshape(is_true.shape) + offsets)
        loss = -true_weights @ np.log(probabilities.ravel()[true_entries])
        means = np.einsum("fro,ro->fr", features, probabilities)
        squares = (flat * (probabilities * row_weights[:, None]).ravel()) @ flat.T
        return loss, means @ row_weights - true_features, squares - (means * row_weights) @ means.T

    return _minimise(objective, prior, penalty, n_positive)


def fit_logistic(
    features: Array,
    is_true: Array,
    weights: Array,
    prior: Array,
    *,
    n_positive: int,
    penalty: Array | float = 2.0,
) -> Array:
    """Coefficients c of ``sigmoid(c @ features)``; the first `n_positive` stay above zero."""

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        probabilities = expit(np.clip(coefficients @ features, -30, 30))
        likelihoods = np.where(is_true, probabilities, 1 - probabilities)
        loss = -np.sum(weights * np.log(likelihoods))
        hessian = (features * (weights * probabilities * (1 - probabilities))) @ features.T
        return loss, features @ (weights * (probabilities - is_true)), hessian

    return _minimise(objective, prior, penalty, n_positive)


def log_odds(log_probabilities: Array) -> Array:
    clipped = np.clip(log_probabilities, -30, -1e-7)
    return clipped - np.log(-np.expm1(clipped))
