"""Calibration, backing off, thresholds, suggestions and explanations."""

import copy

import numpy as np
import pytest
from helpers import SHOP, WORDS, bundles, shop
from hypothesis import given
from hypothesis import strategies as st
from strategies import graphs

from skhtc import LocalPerNodeLinear
from skhtc._decisions.backing_off import BackOffSteps
from skhtc._decisions.coherence import spread_up
from skhtc._utils.ragged import SparseRows
from skhtc.datasets import load_api_docs
from skhtc.metrics import hierarchical_f1_score, hierarchical_scorer

TEXTS, TRUE = shop(200, seed=1, noise=0.3)


@pytest.fixture(scope="module")
def noisy(make):
    X_val, y_val = shop(100, seed=2, noise=0.3)
    return make().fit(*shop(30, noise=0.3), X_val=X_val, y_val=y_val)


@pytest.fixture(scope="module")
def api_docs():
    texts, labels = map(np.array, load_api_docs(return_X_y=True))
    is_test = np.arange(len(texts)) % 3 == 0
    return (texts[~is_test], labels[~is_test]), (texts[is_test], labels[is_test])


def test_confidence_matches_accuracy(noisy):
    confidence = noisy.predict_proba(TEXTS).max(axis=1).mean()
    assert confidence == pytest.approx(np.mean(noisy.predict(TEXTS) == TRUE), abs=0.06)


def test_calibration_improves_probabilities_and_keeps_predictions(api_docs):
    train, test = api_docs
    raw, calibrated = (LocalPerNodeLinear(calibrate=c).fit(*train) for c in (False, True))
    assert list(raw.predict(test[0])) == list(calibrated.predict(test[0]))
    assert (raw.coef_ != calibrated.coef_).nnz == 0
    for scorer in map(hierarchical_scorer, ["log_loss", "calibration_error"]):
        assert scorer(calibrated, *test) > scorer(raw, *test)


def test_min_confidence_gives_the_deepest_node_that_is_sure_enough(noisy):
    answers = copy.copy(noisy).set_params(min_confidence=0.75).predict(TEXTS)
    for answer, row in zip(answers, noisy.predict_node_proba(TEXTS), strict=True):
        sure = [node for node, probability in zip(SHOP, row, strict=True) if probability >= 0.75]
        assert answer == (max(sure, key=len) if sure else None)
    assert None in answers and len(set(answers)) > 2


def test_target_precision_is_met_on_new_texts(api_docs):
    train, (texts, true) = api_docs
    clf = LocalPerNodeLinear().fit(*train)
    assert np.mean(clf.predict(texts) == true) < 0.93  # so that it has to back off
    answers = clf.set_params(target_precision=0.95).predict(texts)
    right = [f"{t} > ".startswith(f"{a} > ") for a, t in zip(answers, true, strict=True) if a]
    assert 0.95 <= np.mean(right) < 0.99  # a lower bound aims above the target
    assert len(right) > 0.9 * len(texts)


def test_target_precision_with_several_labels():
    clf = LocalPerNodeLinear(target_precision=0.8).fit(*bundles(200, noise=0.3))
    texts, true = bundles(200, seed=1, noise=0.3)
    right = SHOP.encode(true).toarray()
    hits = [
        right[n, SHOP.index(label)] for n, row in enumerate(clf.predict(texts)) for label in row
    ]
    assert np.mean(hits) == pytest.approx(0.8, abs=0.05)


def test_target_precision_says_when_it_cannot_work(make):
    with pytest.raises(ValueError, match="held-out"):
        make(target_precision=0.9).fit(*shop(2))
    with pytest.raises(ValueError, match="not both"):
        make(target_precision=0.9, min_confidence=0.5).fit(*shop())


def test_tuned_thresholds_beat_a_fixed_one_and_macro_predicts_more(api_docs):
    rng = np.random.default_rng(0)

    def paired(texts, labels):
        pairs = rng.integers(len(texts), size=(len(texts), 2))
        return [" ".join(texts[pair]) for pair in pairs], [set(labels[pair]) for pair in pairs]

    train, (texts, true) = (paired(*part) for part in api_docs)
    clf = LocalPerNodeLinear().fit(*train)
    sizes, macro = {}, {}
    for goal in "micro", "macro", 0.9:
        predicted = clf.set_params(threshold=goal).predict(texts)
        sizes[goal] = sum(map(len, predicted))
        macro[goal] = hierarchical_f1_score(true, predicted, average="macro", zero_division=0)
    assert sizes["macro"] > sizes["micro"] > sizes[0.9]
    # These data have too few rare nodes for the two tuned goals to differ by more than noise.
    assert min(macro["macro"], macro["micro"]) > macro[0.9] + 0.02


def test_top_k_lists_the_likeliest_labels(noisy):
    labels, probabilities = noisy.predict_top_k(TEXTS[::50], 3)
    np.testing.assert_array_equal(probabilities, -np.sort(-noisy.predict_proba(TEXTS[::50]))[:, :3])
    assert list(labels[:, 0]) == list(noisy.predict(TEXTS[::50]))
    assert noisy.predict_top_k(["lamp"], 99)[0].shape == (1, len(WORDS))


def test_explain_shows_the_path_and_the_words(make):
    clf = make().fit(*shop())
    explanation = clf.explain("<b>cheap</b> lamp bulb $5 & $6")
    assert [step.node for step in explanation.steps] == ["Home", "Home > Lamps"]
    probabilities = clf.predict_node_proba([explanation.text])[0]
    assert explanation.steps[1].probability == probabilities[SHOP.index("Lamps")]
    phrases = [phrase for phrase, _ in clf.explain("cheap lamp bulb").steps[1].words]
    assert any("lamp" in phrase or "bulb" in phrase for phrase in phrases[:3])
    assert "<b>" not in explanation._repr_html_() and "&lt;b&gt;" in explanation._repr_html_()
    assert "  Lamps" in str(explanation)
    assert len(clf.explain(["", "zzz"])) == 2


@given(graphs(), st.integers(0, 99), st.floats(0.05, 1))
def test_any_probabilities_become_coherent_and_back_off_to_a_sure_node(hierarchy, seed, confidence):
    ends = np.random.default_rng(seed).dirichlet(np.full(len(hierarchy), 0.3), size=4)
    rows = SparseRows.from_dense(ends, np.arange(len(hierarchy)), ends > 0)
    is_under = np.array(
        [[a == b or a in hierarchy.ancestors(b) for a in hierarchy] for b in hierarchy]
    )
    for exclusive, expected in (
        (False, (ends[..., None] * is_under).max(1)),
        (True, ends @ is_under),
    ):
        under = spread_up(rows, hierarchy.graph, exclusive=exclusive).to_dense(len(hierarchy))
        np.testing.assert_allclose(under, expected)
    answers = BackOffSteps.of(rows, hierarchy.graph, multilabel=False).at(confidence)
    is_sure = under >= np.maximum(confidence, ends.max(axis=1))[:, None]
    assert answers.lengths.tolist() == is_sure.any(axis=1).tolist()
    for row, node in zip(answers.row_ids, answers.nodes, strict=True):
        assert is_sure[row, node] and hierarchy.levels[node] == hierarchy.levels[is_sure[row]].max()


@given(graphs(), st.data(), st.sampled_from([1, 3]), st.sampled_from(["best_path", "top_down"]))
def test_on_any_graph_predictions_are_labels_seen_in_training(hierarchy, data, most, decoder):
    rows = st.sets(st.sampled_from(hierarchy.nodes), min_size=1, max_size=most)
    y = hierarchy.decode(hierarchy.encode(data.draw(st.lists(rows, min_size=8, max_size=30))))
    X = np.random.default_rng(0).normal(size=(2, len(y), 5)) / 2
    clf = LocalPerNodeLinear(hierarchy=hierarchy, decoder=decoder, n_jobs=1).fit(X[0], y)

    def as_sets(labels):
        return [row if isinstance(row, set) else {row} for row in labels]

    seen = set().union(*as_sets(y))
    assert all(row and row <= seen for row in as_sets(clf.predict(X[1])))
    if most == 1 and decoder == "best_path":
        assert list(clf.predict(X[1])) == list(clf.classes_[clf.predict_proba(X[1]).argmax(axis=1)])
