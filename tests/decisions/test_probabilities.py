"""Probabilities are whole, and the search agrees with them exactly."""

import numpy as np
import pytest
import sklearn
from helpers import bundles, catalogue, shop
from sklearn.model_selection import cross_validate

from skhtc import LocalPerNodeLinear, TextFeatures, metrics
from skhtc.datasets import load_api_docs
from skhtc.model_selection import HierarchicalKFold

TEXTS, TRUE = catalogue(1, seed=1)


@pytest.fixture(scope="module")
def large():
    return LocalPerNodeLinear().fit(*catalogue(6))


@pytest.fixture(scope="module")
def api_docs():
    texts, labels = map(np.array, load_api_docs(return_X_y=True))
    return (texts[::2], labels[::2]), (texts[1::2], labels[1::2])


def test_every_label_has_a_probability(make):
    options = {"epochs": 1} if "epochs" in make().get_params() else {}
    probabilities = make(**options).fit(*catalogue(2)).predict_proba(TEXTS[:20])
    assert probabilities.shape == (20, 384) and probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("k", [1, 5, 24, 100])
def test_the_search_finds_the_top_of_the_whole(large, k):
    whole, (labels, probabilities) = large.predict_proba(TEXTS), large.predict_top_k(TEXTS, k)
    np.testing.assert_allclose(probabilities, -np.sort(-whole)[:, :k], rtol=1e-9)
    columns = np.searchsorted(large.classes_, labels)
    np.testing.assert_allclose(np.take_along_axis(whole, columns, 1), probabilities, rtol=1e-9)
    assert labels[:, 0].tolist() == large.predict(TEXTS).tolist()


def test_calibration_keeps_the_order_of_all_labels(large):
    raw = LocalPerNodeLinear(calibrate=False).fit(*catalogue(6)).predict_proba(TEXTS)
    in_raw_order = np.take_along_axis(large.predict_proba(TEXTS), np.argsort(-raw), 1)
    assert (np.diff(in_raw_order) <= 1e-12).all()


@pytest.mark.parametrize("confidence", [0.05, 0.3, 0.6, 0.9])
def test_backing_off_by_search_equals_backing_off_from_the_whole(large, confidence):
    clf = sklearn.clone(large).set_params(min_confidence=confidence).fit(*catalogue(6))
    hierarchy, best = clf.hierarchy_, clf.predict_proba(TEXTS).max(axis=1)
    for answer, row, top in zip(
        clf.predict(TEXTS), clf.predict_node_proba(TEXTS), best, strict=True
    ):
        levels = hierarchy.levels[row >= max(confidence, top)]
        assert (answer.count(" > ") + 1 if answer else 0) == levels.max(initial=0)


def test_several_labels_are_ranked_by_their_most_specific_nodes():
    texts, labels = shop(40, noise=0.1)
    rng = np.random.default_rng(0)
    others = rng.permutation(len(texts))
    X = [
        f"{text} {texts[other]}" if other % 2 else text
        for text, other in zip(texts, others, strict=True)
    ]
    y = [
        {label, labels[other]} if other % 2 else {label}
        for label, other in zip(labels, others, strict=True)
    ]
    clf = LocalPerNodeLinear().fit(X, y)
    suggestions = clf.predict_top_k(
        ["lamp bulb shade", "house indoor living", "doll cloth novel author"], 2
    )[0]
    assert suggestions[:2, 0].tolist() == ["Home > Lamps", "Home"]
    assert set(suggestions[2]) == {"Books", "Toys > Dolls > Rag"}


def test_the_search_for_several_labels_finds_the_top_of_the_whole():
    texts, labels = catalogue(4)
    clf = LocalPerNodeLinear().fit(
        [f"{a} {b}" for a, b in zip(texts, texts[::-1], strict=True)],
        [{a, b} for a, b in zip(labels, labels[::-1], strict=True)],
    )
    leaves = clf.predict_proba(TEXTS)[:, clf.hierarchy_.levels == 3]
    np.testing.assert_allclose(clf.predict_top_k(TEXTS, 30)[1], -np.sort(-leaves)[:, :30])


@pytest.mark.parametrize("decimals", [3, 4])
def test_rounded_probabilities_score_nearly_the_same(api_docs, decimals):
    train, (texts, true) = api_docs
    clf = LocalPerNodeLinear().fit(*train)
    exact = clf.predict_proba(texts)
    for score in metrics.hierarchical_log_loss, metrics.hierarchical_average_precision_score:
        expected = score(true, exact, labels=clf.classes_)
        for rough in exact.round(decimals), exact.astype(np.float16):
            assert score(true, rough, labels=clf.classes_) == pytest.approx(expected, abs=0.02)


def test_an_empty_text_gets_the_labels_shares(make):
    texts, labels = shop()
    clf = make().fit([*texts, *texts[12:24], "zebra"], [*labels, *labels[12:24], "Rare"])
    shares = [12, 12, 12, 24, 1, 12, 12] / np.float64(85)
    np.testing.assert_allclose(clf.predict_proba(["", " \n"]), [shares] * 2, atol=0.005)
    assert clf.predict([""])[0] == clf.predict_top_k([""])[0][0, 0] == "Home > Other"


def test_a_text_of_unknown_words_gets_the_shares_too():
    clf = LocalPerNodeLinear().fit(*bundles())
    np.testing.assert_array_equal(clf.predict_proba(["灯"]), clf.predict_proba([""]))


def test_the_scale_of_weights_and_features_does_not_matter(api_docs):
    (texts, labels), (others, true) = api_docs
    features = TextFeatures().fit(texts)
    X, X_test = features.transform(texts), features.transform(others)
    expected = LocalPerNodeLinear().fit(X, labels).score(X_test, true)
    for scale, weight in (0.1, 1), (30, 1), (1, 1 / len(texts)), (1, 1000):
        clf = LocalPerNodeLinear().fit(X * scale, labels, np.full(len(texts), weight))
        assert clf.score(X_test * scale, true) == pytest.approx(expected, abs=0.005)


def test_a_scorer_gets_routed_weights():
    texts, labels = shop(noise=0.4)
    weights = np.random.default_rng(0).uniform(0, 5, len(texts))
    train, test = np.arange(0, 72, 2), np.arange(1, 72, 2)
    with sklearn.config_context(enable_metadata_routing=True):
        clf = LocalPerNodeLinear().set_fit_request(sample_weight=False)
        scorers = {
            "weighted": metrics.hierarchical_scorer(),
            "plain": metrics.hierarchical_scorer().set_score_request(sample_weight=False),
        }
        scores = cross_validate(
            clf,
            texts,
            labels,
            cv=[(train, test)],
            scoring=scorers,
            params={"sample_weight": weights},
        )
        groups = {"groups": np.arange(72) // 2}
        cross_validate(
            clf.set_fit_request(groups=True), texts, labels, cv=HierarchicalKFold(2), params=groups
        )
    clf.fit(texts[::2], labels[::2])
    assert scores["test_weighted"] == clf.score(texts[1::2], labels[1::2], weights[1::2])
    assert scores["test_plain"] == clf.score(texts[1::2], labels[1::2]) != scores["test_weighted"]
