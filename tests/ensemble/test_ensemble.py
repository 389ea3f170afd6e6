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


def test_the_ensemble_has_nested_parameters():
    ensemble = HierarchicalEnsemble([("a", LocalPerNodeLinear()), ("b", LocalPerNodeLinear())])
    ensemble.set_params(a__C=2.0, b=LocalPerNodeLinear("lr"), b__C=3.0, weights=[3, 1])
    assert [(m.estimator, m.C) for _, m in ensemble.estimators] == [("svm", 2.0), ("lr", 3.0)]
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert ensemble.fit(X, X[:, 0] > 0).weights_.tolist() == [0.75, 0.25]
    assert ensemble.score(X, X[:, 0] > 0) > 0.9
