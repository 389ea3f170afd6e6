"""A large hierarchy, in which only a shortlist is scored for each document."""

import numpy as np
import pytest
from helpers import catalogue, make_estimator

import skhtc
from skhtc._stacking.stack import _in_turns, signals_of

TEXTS, LABELS = catalogue(3)
NEW, TRUE = catalogue(1, seed=1)


@pytest.fixture(scope="module", params=[False, True], ids=["one label", "several"])
def pair(request, encoder):
    """A model that has a shortlist, and one that scores every label."""
    models = [make_estimator("semantic", encoder, multilabel=request.param) for _ in range(2)]
    models[1].fit(TEXTS, LABELS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skhtc._labels.space.MANY_LABELS", 100)
        models[0].fit(TEXTS, LABELS)
    assert [clf.predictor_.model.stack.n_listed for clf in models] == [80, None]
    return models


def test_scorers_take_turns_and_repeat_nothing():
    proposals = [np.array([[5, 7, 9], [4, -1, -1]]), np.array([[7, 8], [4, -1]])]
    assert _in_turns(proposals, 4).tolist() == [[5, 7, 8, 9], [4, 0, 1, 2]]


def test_a_shortlist_costs_little(pair):
    listed, whole = (clf.score(NEW, TRUE) for clf in pair)
    assert listed > whole - 0.02


def test_every_label_keeps_a_probability_that_agrees_with_the_answers(pair, tmp_path):
    pair[0].save(tmp_path)
    clf, texts = skhtc.load(tmp_path), NEW[::8]
    is_label = np.isin(clf.classes_, LABELS)
    whole, classes = clf.predict_proba(texts)[:, is_label], clf.classes_[is_label]
    np.testing.assert_allclose(whole, pair[0].predict_proba(texts)[:, is_label])
    assert (whole > 0).all()
    np.testing.assert_allclose(clf.predict_top_k(texts, 5)[1], -np.sort(-whole)[:, :5], atol=1e-5)
    assert clf.explain(texts[0]).steps
    if not clf.multilabel:
        np.testing.assert_allclose(whole.sum(axis=1), 1, atol=1e-5)
        assert (clf.predict(texts) == classes[whole.argmax(axis=1)]).all()


def test_a_restriction_is_exact_beyond_the_shortlist(pair):
    clf, texts, group = pair[0], NEW[:64:4], "t5 > g5.7"
    is_inside = [label.startswith(f"{group} > ") for label in clf.classes_]
    expected = clf.classes_[(clf.predict_proba(texts) * is_inside).argmax(axis=1)]
    assert (clf.predict_top_k(texts, 1, within=group)[0][:, 0] == expected).all()
    if not clf.multilabel:
        assert (clf.predict(texts, within=group) == expected).all()


@pytest.mark.parametrize("kind", ["semantic", "peer"])
@pytest.mark.parametrize("has_several", [False, True])
def test_partial_labels_and_a_pool_work_with_a_shortlist(kind, has_several, encoder, monkeypatch):
    monkeypatch.setattr("skhtc._labels.space.MANY_LABELS", 100)
    hierarchy = skhtc.Hierarchy.from_paths(LABELS).with_assignable("leaves")
    labels = [label if n % 3 else label.split(" > ")[0] for n, label in enumerate(LABELS)]
    options = {"epochs": 1, "validation_fraction": 0.2, "batch_size": 64} if kind == "peer" else {}
    clf = make_estimator(kind, encoder, hierarchy=hierarchy, multilabel=has_several, **options)
    assert clf.fit(TEXTS, labels, X_unlabeled=NEW).score(NEW, TRUE) > 0.6


def test_a_label_that_shares_rare_words_with_a_text_is_listed(encoder, monkeypatch):
    """Neither as a phrase nor by its vector: the encoder reads only the text's start."""
    monkeypatch.setattr("skhtc._labels.space.MANY_LABELS", 100)
    names = [" ".join(text.split()[::3]) for text in catalogue(1, noise=0)[0]]
    clf = make_estimator("semantic", encoder, hierarchy=skhtc.Hierarchy.from_paths(names)).fit()
    model, words = clf.predictor_.model, [name.split() for name in clf.classes_[::20]]
    texts = [f"{'red ' * 60} {second} red {first}" for first, second in words]
    documents = model.prepare(clf.input_schema_.check(texts, "X", "the test"))
    listed = signals_of(model.stack.scorers, documents, 80).listed
    assert (listed == np.arange(len(names))[::20, None]).any(axis=1).all()
