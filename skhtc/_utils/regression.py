"""The two small regressions behind calibration and blending."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from skhtc._utils.ragged import Array

# The loss and its gradient at some coefficients.
Objective = Callable[[Array], tuple[float, Array]]

_LEAST_POSITIVE = 0.01


def _minimise(
    objective: Objective, curvatures: Array, prior: Array, pull: Array | float, n_positive: int
) -> Array:
    """Minimise with a pull towards `prior`, which is all that counts on tiny data."""
    # In these units every coefficient matters about equally, which saves most of the steps.
    units = 1 / np.sqrt(curvatures + pull)

    def penalised(scaled: Array) -> tuple[float, Array]:
        shift = scaled * units
        loss, gradient = objective(prior + shift)
        return loss + np.sum(pull * shift**2) / 2, (gradient + pull * shift) * units

    lowest = np.where(np.arange(len(prior)) < n_positive, _LEAST_POSITIVE, -np.inf)
    bounds = Bounds((lowest - prior) / units, np.inf)
    options = {"gtol": 0.02, "ftol": 1e-6}
    start = np.zeros(len(prior))
    result = minimize(penalised, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return prior + result.x * units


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
    pull: Array | float = 2.0,
) -> Array:
    """Coefficients c, for which ``softmax(c @ features + offsets)`` best picks the true options.

    `features` is features x rows x options. A row without a true option is left out. The first
    `n_positive` coefficients stay above zero.
    """
    targets = is_true / np.maximum(is_true.sum(axis=1, keepdims=True), 1) * weights[:, None]
    row_weights = targets.sum(axis=1, keepdims=True)
    flat = features.reshape(len(features), -1)
    true_entries = np.flatnonzero(targets)
    true_weights = targets.ravel()[true_entries]
    true_features = flat[:, true_entries] @ true_weights

    def probabilities_at(coefficients: Array) -> Array:
        return softmax((coefficients @ flat).reshape(is_true.shape) + offsets)

    def objective(coefficients: Array) -> tuple[float, Array]:
        probabilities = probabilities_at(coefficients)
        loss = -true_weights @ np.log(probabilities.ravel()[true_entries])
        return loss, flat @ (probabilities * row_weights).ravel() - true_features

    weighted = features * probabilities_at(prior)
    variances = (weighted * features).sum(axis=2) - weighted.sum(axis=2) ** 2
    curvatures = np.maximum(variances @ row_weights[:, 0], 0)
    return _minimise(objective, curvatures, prior, pull, n_positive)


def fit_logistic(
    features: Array,
    is_true: Array,
    weights: Array,
    prior: Array,
    *,
    n_positive: int,
    pull: Array | float = 2.0,
) -> Array:
    """Coefficients c of ``sigmoid(c @ features)``; the first `n_positive` stay above zero."""

    def objective(coefficients: Array) -> tuple[float, Array]:
        probabilities = expit(np.clip(coefficients @ features, -30, 30))
        likelihoods = np.where(is_true, probabilities, 1 - probabilities)
        return -weights @ np.log(likelihoods), features @ (weights * (probabilities - is_true))

    at_prior = expit(prior @ features)
    curvatures = features**2 @ (weights * at_prior * (1 - at_prior))
    return _minimise(objective, curvatures, prior, pull, n_positive)


def log_odds(log_probabilities: Array) -> Array:
    clipped = np.clip(log_probabilities, -30, -1e-7)
    return clipped - np.log(-np.expm1(clipped))
