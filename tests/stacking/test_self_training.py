import numpy as np
import pytest
from helpers import SHOP, bundles, make_estimator, shop

from skhtc._labels.training_set import NO_ROW
from skhtc._stacking.self_training import _surest

POOL = shop(60, seed=3)[0]


def test_the_surer_half_of_each_label_is_kept():
    labels, probabilities = np.array([0, 1, 0, 1, 0, 0]), np.array([0.9, 0.2, 0.8, 0.3, 0.7, 0.95])
    assert _surest(labels, probabilities).tolist() == [0, 3, 5]


def test_the_pool_teaches_words_that_no_labelled_text_has(encoder):
    texts, labels = ["lamp", "kite"] * 3, ["a > b", "c > d"] * 3
    pool = [f"{text} {n}" for n in range(40) for text in ("lamp sofa", "kite novel")]
    clf = make_estimator("semantic", encoder)
    without = clf.fit(texts, labels).predict_proba(["sofa", "novel"]).diagonal()
    with_pool = clf.fit(texts, labels, X_unlabeled=pool).predict_proba(["sofa", "novel"]).diagonal()
    assert with_pool.min() > 0.8 and with_pool.mean() > without.mean() + 0.1
    assert {row for row, _ in clf.explain("lamp sofa").neighbours} <= set(range(6))


@pytest.mark.parametrize("data", [shop, bundles])
def test_guesses_never_reach_the_precision_curve(encoder, data):
    texts, labels = data(8, noise=0.3)
    clf = make_estimator("semantic", encoder).fit(texts, labels, X_unlabeled=POOL)
    decisions = clf.predictor_.decisions
    assert decisions.precision.n_documents <= len(texts) == decisions.space.n_documents


def test_guesses_do_not_give_away_the_held_out_labels(encoder):
    """The labels are random, and the pool has near copies of the labelled texts."""
    rng = np.random.default_rng(0)
    texts = [" ".join(map("".join, rng.choice(list("abcdefghij"), (3, 6)))) for _ in range(400)]
    pool = [f"{text} {word}" for text in texts for word in ("red", "blue", "new")]
    clf = make_estimator("semantic", encoder)
    clf.fit(texts, rng.choice(["p", "q", "r"], 400), X_unlabeled=pool)
    assert clf.predictor_.decisions.precision.bounds[0, 0] < 0.4  # that of answering all


def test_with_no_labels_the_pool_sets_the_threshold_of_rejection(encoder):
    clf = make_estimator("semantic", encoder, hierarchy=SHOP, reject_share=0.25)
    answers = clf.fit(X_unlabeled=shop(200, seed=3)[0]).predict(shop(100, seed=4)[0])
    assert 0.17 < np.mean([answer is None for answer in answers]) < 0.33
    with pytest.raises(ValueError, match="reject_share"):
        clf.fit()


def test_a_guess_may_have_several_labels(encoder):
    pairs = [text for text, own in zip(*bundles(60, seed=3), strict=True) if len(own) == 2]
    clf = make_estimator("semantic", encoder).fit(*bundles(20), X_unlabeled=pairs)
    prototypes = clf.predictor_.model.stack.scorers[-1]
    n_kept = len(pairs) / 2
    assert np.sum(prototypes.rows == NO_ROW) > 1.5 * n_kept
