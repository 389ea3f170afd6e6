"""`target_precision` is a promise; and the held-out rows on which it rests."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import COPIES, NETWORK_ALONE, catalogue, precision_of, shop
from scipy.stats import binomtest, norm

from skhtc import LocalPerNodeLinear
from skhtc._decisions.precision import STANDARD_ERRORS, lower_bound
from skhtc.datasets import load_api_docs

TEXTS, LABELS = (np.array(part, dtype=object) for part in load_api_docs(return_X_y=True))


@pytest.mark.parametrize(("right", "n"), [(95, 100), (40, 40), (3, 9), (1900, 2000)])
def test_the_bound_is_wilsons(right, n):
    interval = binomtest(right, n).proportion_ci(2 * norm.cdf(STANDARD_ERRORS) - 1, "wilson")
    assert lower_bound(right / n, n) == pytest.approx(interval.low)


@pytest.mark.parametrize("kind", COPIES)
def test_the_target_holds_in_nearly_every_fit(kind):
    reached = []
    for seed in range(10):
        train, test = np.split(np.random.default_rng(seed).permutation(len(TEXTS)), [900])
        texts, labels = list(TEXTS[train]), list(LABELS[train])
        if copy := COPIES[kind]:
            texts, labels = texts + list(map(copy, texts)), labels * 2
        answers = LocalPerNodeLinear(target_precision=0.9).fit(texts, labels).predict(TEXTS[test])
        assert np.mean(pd.notna(answers)) > 0.9
        reached.append(precision_of(answers, LABELS[test]) >= 0.9)
    assert sum(reached) >= 9


def test_repeated_texts_do_not_fool_any_estimator(make):
    rng = np.random.default_rng(0)

    def with_a_word_of_their_own(texts, labels):
        return [f"{t} {''.join(rng.choice(list('abcdefgh'), 6))}" for t in texts], labels

    texts, labels = with_a_word_of_their_own(*shop(100, noise=0.3))
    options = {"validation_fraction": 0.4} if "validation_fraction" in make().get_params() else {}
    clf = make(**options).fit(texts * 2, labels * 2)
    others, true = with_a_word_of_their_own(*shop(100, seed=1, noise=0.3))
    confidence = clf.predict_proba(others).max(axis=1).mean()
    assert confidence < np.mean(clf.predict(others) == true) + 0.07


def test_groups_keep_a_customers_own_words_from_inflating_the_confidence():
    def tickets(seed):
        rng, (texts, labels) = np.random.default_rng(seed), shop(250, seed, noise=0.5)
        names = ["".join(rng.choice(list("abcdefghij"), 5)) for _ in range(150)]
        groups = np.arange(len(texts)) // 10
        return [f"{names[g]} {text}" for g, text in zip(groups, texts, strict=True)], labels, groups

    (texts, labels, groups), (others, true, _) = tickets(0), tickets(1)
    clf = LocalPerNodeLinear(target_precision=0.8)
    assert precision_of(clf.fit(texts, labels).predict(others), true) < 0.5
    with pytest.warns(UserWarning, match="No confidence shows"):
        assert not clf.fit(texts, labels, groups=groups).predict(others).any()


def test_recurring_texts_get_the_confidence_that_they_deserve():
    texts, labels = catalogue(4, noise=0.6)
    rng = np.random.default_rng(0)
    again = np.flatnonzero(rng.random(len(texts)) < 0.5)
    noisy = [labels[row] if rng.random() > 0.015 else labels[row - 9] for row in again]
    clf = LocalPerNodeLinear().fit(texts + [texts[row] for row in again], labels + noisy)
    assert np.median(clf.predict_proba(texts).max(axis=1)) == pytest.approx(0.98, abs=0.015)
    others, true = catalogue(2, seed=1, noise=0.6)
    confidence = clf.predict_proba(others).max(axis=1).mean()
    assert confidence == pytest.approx(np.mean(clf.predict(others) == true), abs=0.08)
    answers = clf.set_params(target_precision=0.95, min_depth="leaf").predict(texts)
    assert np.mean(answers == labels) > 0.9


def test_duplicated_rows_do_not_vouch_for_a_word_that_was_seen_once():
    texts, labels = catalogue(4, noise=0.6)
    X, y = [*texts, *texts[::2], "nurse"], [*labels, *labels[::2], labels[0]]
    clf = LocalPerNodeLinear(target_precision=0.95, min_depth="leaf").fit(X, y)
    with pytest.warns(UserWarning, match="No confidence shows"):
        assert clf.predict([texts[1], "nurse"]).tolist() == [labels[1], None]


def test_too_few_rows_say_how_many_are_needed(make):
    texts, labels = shop(seed=1)
    with pytest.raises(ValueError, match=r"at least 417 distinct held-out rows, and there are 5"):
        make(target_precision=0.99).fit(*shop(), X_val=texts[::15], y_val=labels[::15])


def test_recalibrating_follows_a_drift_without_changing_the_model(make):
    clf = make().fit(*shop(30))
    texts, true = shop(150, seed=1, noise=0.3)
    before = clf.predict(texts)
    assert clf.recalibrate(*shop(150, seed=2, noise=0.3)).calibrated_
    assert clf.predict(texts).tolist() == before.tolist()
    confidence = clf.predict_proba(texts).max(axis=1).mean()
    assert confidence == pytest.approx(np.mean(before == true), abs=0.05)
    assert precision_of(clf.set_params(target_precision=0.7).predict(texts), true) >= 0.7


def test_a_small_training_set_is_calibrated_and_used_whole(neural):
    texts, labels = shop(30, noise=0.3)
    if "mentions" in neural().get_params():  # held-out rows would also weigh PeerHTC's scorers
        neural = partial(neural, **NETWORK_ALONE)
    clf = neural(validation_fraction="auto").fit(texts, labels)
    raw = neural(validation_fraction=0).fit(texts, labels)
    others, true = shop(100, seed=1, noise=0.3)
    assert clf.calibrated_ and not raw.calibrated_
    assert clf.predict(others).tolist() == raw.predict(others).tolist()
    confidence = clf.predict_proba(others).max(axis=1).mean()
    assert confidence == pytest.approx(np.mean(clf.predict(others) == true), abs=0.1)


def test_min_depth_makes_the_promise_about_full_labels():
    clf = LocalPerNodeLinear(target_precision=0.9).fit(*catalogue(8, noise=0.4))
    texts, true = catalogue(4, seed=1, noise=0.4)
    depths = {}
    for min_depth in None, 2, "leaf":
        answers = clf.set_params(min_depth=min_depth).predict(texts)
        assert precision_of(answers, true) >= 0.9
        depths[min_depth] = {answer.count(" > ") + 1 for answer in answers if answer}
    assert depths == {None: {1, 2, 3}, 2: {2, 3}, "leaf": {3}}


def test_reject_share_turns_away_that_share_and_strangers():
    is_scipy = np.array([label.startswith("scipy") for label in LABELS])
    texts, labels = TEXTS[is_scipy], LABELS[is_scipy]
    clf = LocalPerNodeLinear(reject_share=0.2).fit(
        texts[::3], labels[::3], X_val=texts[2::3], y_val=labels[2::3]
    )
    for decoder in "best_path", "top_down":
        clf.set_params(decoder=decoder)
        assert np.mean(pd.isna(clf.predict(texts[1::3]))) == pytest.approx(0.2, abs=0.08)
        assert np.mean(pd.isna(clf.predict(shop()[0]))) > 0.8
    with pytest.raises(ValueError, match="reject_share needs held-out"):
        LocalPerNodeLinear(reject_share=0.1).fit(*shop(2))
