import numpy as np
import pandas as pd
import pytest
from helpers import make_estimator

import skhtc
from skhtc import Hierarchy
from skhtc._scorers.mentions import Mentions

LETTERS = "bcdfghjklmnp"
# Neither word of a name says anything alone, and most pairs of them are in no training text.
PAIRS = [(f"{a}orvan", f"{b}ilmet") for a in LETTERS for b in LETTERS[:5]]
LABELS = [f"Group {n % 4} > {a} {b}" for n, (a, b) in enumerate(PAIRS)]
TAXONOMY = Hierarchy.from_paths(LABELS)


def reports(n_each, seed, names_label=True):
    """Long texts, which end with their label's name in a form that no two of them share."""
    rng, texts = np.random.default_rng(seed), []
    for a, b in np.repeat(PAIRS, n_each, axis=0):
        if not names_label:
            a, b = PAIRS[rng.integers(len(PAIRS))]
        filler = " ".join(rng.choice(["new", "cheap", "great", "small", "red"], 80))
        ending = "".join(rng.choice(list("aeiouy"), 3))
        texts.append(f"{filler} {a}{ending} {b}{ending[::-1]}")
    return texts, np.repeat(LABELS, n_each).tolist()


@pytest.mark.parametrize("has_several", [False, True])
@pytest.mark.parametrize("kind", ["svm", "semantic", "peer"])
def test_a_name_beyond_what_the_encoder_reads_decides(kind, has_several, encoder, tmp_path):
    options = {"svm": {}, "semantic": {}, "peer": {"epochs": 1, "validation_fraction": 0.3}}[kind]
    clf = make_estimator(kind, encoder, hierarchy=TAXONOMY, multilabel=has_several, **options)
    texts, labels = reports(1, seed=1)
    without = clf.set_params(mentions=False).fit(*reports(3, seed=0)).score(texts, labels)
    clf.set_params(mentions=True).fit(*reports(3, seed=0)).save(tmp_path)
    clf = skhtc.load(tmp_path)
    assert clf.score(texts, labels) > 0.95 and without < 0.6
    explanation, name = clf.explain(texts[7]), " ".join(PAIRS[7])
    assert explanation.mentions == (name,) and explanation.steps[-1].words[0][0] == name
    assert f'Mentions: "{name}"' in str(explanation)


def test_synonyms_count_without_labels_and_in_any_column(encoder):
    described = TAXONOMY.with_descriptions({LABELS[3]: ["quiet zebra"]})
    table = pd.DataFrame({"title": ["new"] * 2, "body": [f"{'red ' * 200} quiet zebras", "red"]})
    clf = make_estimator("semantic", encoder, hierarchy=described)
    on, off = (clf.set_params(mentions=m).fit(table).predict_proba(table) for m in (True, False))
    gains = (on / off)[:, clf.classes_ == LABELS[3]].ravel()
    assert gains[0] > 10 and gains[1] == pytest.approx(1)


def test_held_out_rows_turn_down_mentions_that_mislead(encoder):
    data = reports(3, seed=0, names_label=False)
    assert make_estimator("svm", encoder).fit(*data).predictor_.model.reranker is None
    texts, named = reports(1, seed=1)

    def probability_of_the_named(*training, **options):
        clf = make_estimator("semantic", encoder, hierarchy=TAXONOMY, **options).fit(*training)
        return clf.predict_proba(texts)[clf.classes_ == np.array(named)[:, None]].mean()

    assert probability_of_the_named() > 4 * probability_of_the_named(mentions=False)
    assert probability_of_the_named(*data) < 2 * probability_of_the_named(*data, mentions=False)


def test_a_phrases_precision_is_counted_without_the_held_out_rows(encoder, monkeypatch):
    seen, fit_folds = [], Mentions.fit_folds

    def watched(corpus, folds):
        seen.extend(zip([*folds, []], fit_folds(corpus, folds), strict=True))
        return (scorer for _, scorer in seen)

    monkeypatch.setattr(Mentions, "fit_folds", watched)
    rng = np.random.default_rng(0)
    texts = [f"{rng.choice(['tea', 'jam', 'tea tea jam'])} {n}" for n in range(60)]
    labels = rng.choice(["tea", "jam"], 60).tolist()
    make_estimator("svm", encoder).fit(texts, labels)
    assert len(seen) == 6
    for fold, scorer in seen:
        for phrase, precision in zip(scorer.matcher.phrases, scorer.precisions, strict=True):
            hits = [labels[n] == phrase for n in range(60) if phrase in texts[n] and n not in fold]
            assert precision == pytest.approx((sum(hits) + 2 * 0.3) / (len(hits) + 2))


@pytest.mark.parametrize("has_several", [False, True])
def test_a_reranked_search_agrees_with_scoring_every_label(has_several):
    texts, labels = reports(4, seed=0)
    texts[::3] = reports(4, seed=2, names_label=False)[0][::3]
    clf = skhtc.LocalPerNodeLinear(multilabel=has_several).fit(texts, labels)
    assert clf.predictor_.model.reranker is not None
    new = [f"{a} {b}" for a, b in zip(reports(1, 3)[0], reports(1, 4, False)[0], strict=True)]
    is_label = np.isin(clf.classes_, LABELS)
    whole, classes = clf.predict_proba(new)[:, is_label], clf.classes_[is_label]
    np.testing.assert_allclose(clf.predict_top_k(new, 5)[1], -np.sort(-whole)[:, :5], atol=1e-6)
    if not has_several:
        assert clf.predict(new).tolist() == classes[whole.argmax(axis=1)].tolist()
        inside = whole * [label.startswith("Group 1") for label in classes]
        assert (clf.predict(new, within="Group 1") == classes[inside.argmax(axis=1)]).all()


def test_the_papers_models_have_none():
    assert not skhtc.LocalPerNodeLinear.from_paper().mentions
    assert not skhtc.PeerHTCClassifier.from_paper().mentions
