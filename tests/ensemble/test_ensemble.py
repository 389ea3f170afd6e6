import numpy as np
import pytest
from helpers import bundles, shop

from skhtc import HierarchicalEnsemble, LocalPerNodeLinear


@pytest.mark.parametrize("data", [shop, bundles])
def test_the_ensemble_learns_to_ignore_a_useless_member(data):
    members = [
        ("good", LocalPerNodeLinear()),
        ("useless", LocalPerNodeLinear(C=1e-7, calibrate=False)),
    ]
    texts, labels = data(100, noise=0.2)
    ensemble = HierarchicalEnsemble(members, validation_fraction=0.3).fit(texts, labels)
    alone = LocalPerNodeLinear().fit(texts, labels)
    assert ensemble.weights_[0] > 0.6
    assert ensemble.score(*data(100, 1, 0.2)) > alone.score(*data(100, 1, 0.2)) - 0.02
    assert (ensemble.named_estimators_.good.coef_ != alone.coef_).nnz == 0  # trained on every row


def test_the_shares_have_the_least_squared_error_on_the_validation_rows():
    members = [(name, LocalPerNodeLinear(C=C)) for name, C in [("a", 0.01), ("b", 1), ("c", 100)]]
    texts, labels = shop(400, 1, 0.7)
    ensemble = HierarchicalEnsemble(members).fit(*shop(noise=0.7), X_val=texts, y_val=labels)
    tables = np.array([member.predict_proba(texts) for member in ensemble.estimators_])
    truth = np.array(labels)[:, None] == ensemble.classes_

    def error(shares):
        return ((np.tensordot(shares, tables, 1) - truth) ** 2).sum() + np.dot(shares, shares)

    grid = [(a, b, 1 - a - b) for a in np.arange(21) / 20 for b in np.arange(21) / 20 if a + b <= 1]
    assert np.abs(ensemble.weights_ - 1 / 3).max() > 0.1
    np.testing.assert_allclose(ensemble.weights_, min(grid, key=error), atol=0.05)


def test_the_ensemble_has_nested_parameters():
    ensemble = HierarchicalEnsemble([("a", LocalPerNodeLinear()), ("b", LocalPerNodeLinear())])
    ensemble.set_params(a__C=2.0, b=LocalPerNodeLinear("lr"), b__C=3.0, weights=[3, 1])
    assert [(m.estimator, m.C) for _, m in ensemble.estimators] == [("svm", 2.0), ("lr", 3.0)]
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert ensemble.fit(X, X[:, 0] > 0).weights_.tolist() == [0.75, 0.25]
    assert ensemble.score(X, X[:, 0] > 0) > 0.9
