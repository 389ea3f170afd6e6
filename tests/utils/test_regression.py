import numpy as np
from scipy.special import softmax

from skhtc._utils.regression import fit_logistic, fit_softmax


def test_the_regressions_recover_known_coefficients():
    rng, truth, n = np.random.default_rng(0), np.array([2.0, 0.5]), 8000
    features = rng.normal(size=(2, n, 4))
    probabilities = softmax(np.tensordot(truth, features, 1), axis=1)
    labels = (probabilities.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    is_label = labels[:, None] == np.arange(4)
    fitted = fit_softmax(features, is_label, np.ones(n), np.ones(2), n_positive=2)
    np.testing.assert_allclose(fitted, truth, atol=0.08)
    is_true = rng.logistic(size=n) < truth @ features[..., 0]
    fitted = fit_logistic(features[..., 0], is_true, np.ones(n), np.ones(2), n_positive=1)
    np.testing.assert_allclose(fitted, truth, atol=0.12)
