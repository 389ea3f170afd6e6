"""What every estimator promises, for every form of Y."""

import copy
import pickle
import re

import numpy as np
import pytest
from helpers import FORMS, ONE_PATH_FORMS, data_in, shop
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skhtc
from skhtc.metrics import hierarchical_f1_score, hierarchical_scorer
from skhtc.model_selection import HierarchicalKFold


@pytest.fixture(scope="module", params=FORMS)
def case(request, make):
    X, y, hierarchy = data_in(request.param)
    return make(hierarchy=hierarchy).fit(X, y), X, y, request.param


def test_learns_and_answers_in_the_form_it_got(case):
    clf, X, y, _ = case
    predicted = clf.predict(X)
    assert hierarchical_f1_score(y, predicted, hierarchy=clf.hierarchy) == clf.score(X, y) > 0.85
    if hasattr(y, "shape"):
        assert predicted.shape == y.shape
        assert sparse.issparse(predicted) == sparse.issparse(y)
    else:
        assert predicted.shape == (len(X),)
        assert type(predicted[0]) is type(y[0])
        assert np.mean([a == b for a, b in zip(predicted, y, strict=True)]) > 0.5


def test_probabilities_agree_with_the_hierarchy(case):
    clf, X, _, form = case
    hierarchy, by_node, by_class = clf.hierarchy_, clf.predict_node_proba(X), clf.predict_proba(X)
    assert by_node.shape == (len(X), len(hierarchy))
    assert by_node.min() >= 0 and by_node.max() <= 1
    for parent, child in hierarchy.to_edges():
        if parent is not None:
            assert (by_node[:, hierarchy.index(child)] <= by_node[:, hierarchy.index(parent)]).all()
    if form in ONE_PATH_FORMS:
        assert list(clf.classes_) == sorted(set(shop()[1]))
        np.testing.assert_allclose(by_class.sum(axis=1), 1)
        best = clf.classes_[by_class.argmax(axis=1)]
        assert hierarchical_f1_score(best, clf.predict(X), hierarchy=hierarchy) == 1
    else:
        assert tuple(clf.classes_) == hierarchy.nodes
        np.testing.assert_array_equal(by_class, by_node)


def test_copies_predict_the_same(case, tmp_path):
    clf, X, y, _ = case
    copies = [pickle.loads(pickle.dumps(clf)), copy.deepcopy(clf)]
    if isinstance(clf, skhtc.LocalClassifier):
        with pytest.raises(ValueError, match=r"joblib\.dump"):
            clf.save(tmp_path)
    else:
        clf.save(tmp_path)
        copies.append(skhtc.load(tmp_path))
    for other in copies:
        np.testing.assert_array_equal(other.predict_node_proba(X), clf.predict_node_proba(X))
        assert repr(other.predict(X)) == repr(clf.predict(X))
        assert other.score(X, y) == clf.score(X, y)
        assert repr(other) == repr(clf)


def test_decisions_change_without_refitting(case):
    clf, X, y, _ = case
    changed = copy.copy(clf)
    assert changed.set_params(decoder="top_down").score(X, y) > 0.8
    assert changed.set_params(min_confidence=1.0).score(X, y) < clf.score(X, y)


def test_cross_validation_of_a_pipeline(case):
    clf, X, y, _ = case
    pipeline = make_pipeline(FunctionTransformer(list), clone(clf))
    folds = list(HierarchicalKFold(2).split(X, y))
    options = {"cv": folds, "scoring": hierarchical_scorer("f1")}
    if sparse.issparse(y):  # cross_val_score itself refuses it
        scores = [
            options["scoring"](pipeline.fit([X[i] for i in a], y[a]), [X[i] for i in b], y[b])
            for a, b in folds
        ]
    else:
        scores = cross_val_score(pipeline, X, y, **options)
    predicted = cross_val_predict(pipeline, X, y, cv=HierarchicalKFold(2))
    pooled = hierarchical_f1_score(y, predicted, hierarchy=clf.hierarchy)
    assert 0.6 < min(scores) - 1e-9 <= pooled <= max(scores) + 1e-9


@pytest.mark.full_size
def test_grid_search_in_worker_processes(case):
    clf, X, y, _ = case
    grid = {"min_confidence": [1.0, None]}
    search = GridSearchCV(clf, grid, cv=HierarchicalKFold(2), n_jobs=2, error_score="raise").fit(
        X, y
    )
    assert search.best_params_ == {"min_confidence": None}
    assert search.score(X, y) == clf.score(X, y)


def test_an_unfitted_clone_says_so(make, tmp_path):
    clf = clone(make().fit(*shop()))
    assert is_classifier(clf)
    for method in (
        clf.predict,
        clf.predict_proba,
        clf.predict_node_proba,
        clf.predict_top_k,
        clf.explain,
    ):
        with pytest.raises(NotFittedError):
            method(["lamp"])
    with pytest.raises(NotFittedError):
        clf.save(tmp_path)


@pytest.mark.parametrize("form", ["strings", "dense"])
def test_cross_validated_probabilities(make, form):
    X, y, hierarchy = data_in(form)
    cv = HierarchicalKFold(2)
    probabilities = cross_val_predict(
        make(hierarchy=hierarchy), X, y, cv=cv, method="predict_proba"
    )
    truth = y if form == "dense" else np.unique(y) == np.array(y)[:, None]
    assert probabilities[truth > 0].mean() > 2 * probabilities[truth == 0].mean()


def test_every_parameter_is_documented_and_checked(make):
    for name in make().get_params(deep=False):
        assert re.search(rf"(?m)^ *{name} : ", type(make()).__doc__)
        with pytest.raises(ValueError, match=f"The '{name}' parameter"):
            make().set_params(**{name: object()}).fit(*shop())


def test_no_documents_get_no_answers(case):
    clf, _, y, _ = case
    assert clf.predict([]).shape == (0, *getattr(y, "shape", [0])[1:])
    assert clf.predict_proba(iter([])).shape == (0, len(clf.classes_))
    assert [part.shape for part in clf.predict_top_k([], 2)] == [(0, 2), (0, 2)]
