"""The review queue, out-of-fold probabilities, wrong labels and ranking scores."""

import math

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import FORMS, bundles, catalogue, data_in, shop
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skhtc
from skhtc import Hierarchy, LocalPerNodeLinear, TextFeatures, metrics
from skhtc.model_selection import HierarchicalKFold, cross_val_proba

X, Y = shop(30, noise=0.3)
NEW = pd.Series(shop(4, seed=1, noise=0.3)[0], index=[f"row {n}" for n in range(24)])


def test_the_queue_agrees_with_the_predicting_methods(make):
    clf = make(min_confidence=0.75).fit(X, Y)
    table, answers = skhtc.prediction_table(clf, NEW, k=2), clf.predict(NEW)
    assert table.index.equals(NEW.index) and table["label"].dropna().tolist() == list(
        filter(None, answers)
    )
    assert table["accepted"].tolist() == [answer is not None for answer in answers]
    labels, probabilities = clf.predict_top_k(NEW, 2)
    assert table[["suggestion_1", "suggestion_2"]].to_numpy().tolist() == labels.tolist()
    np.testing.assert_allclose(table[["probability_1", "probability_2"]], probabilities)
    for row, under in zip(table.itertuples(), clf.predict_node_proba(NEW), strict=True):
        if row.accepted:
            assert row.confidence == pytest.approx(under[clf.hierarchy_.index(row.label)])
            levels = list(filter(pd.notna, (row.level_1, row.level_2, row.level_3)))
            assert " > ".join(levels) == row.label and row.name == levels[-1]
        else:
            assert row.confidence == row.probability_1 and row.name is pd.NA


def test_the_queue_of_a_search_over_a_pipeline():
    pipeline = make_pipeline(TextFeatures(), LocalPerNodeLinear())
    search = GridSearchCV(pipeline, {"localpernodelinear__C": [1]}, cv=HierarchicalKFold(2)).fit(
        X, Y
    )
    assert skhtc.prediction_table(search, NEW)["label"].tolist() == search.predict(NEW).tolist()
    assert metrics.hierarchical_scorer("recall_at_k", k=6)(search, X, Y) == 1
    assert skhtc.prediction_table(search, NEW[:0]).empty


def test_the_queue_with_several_labels():
    clf = LocalPerNodeLinear().fit(*bundles())
    (row,) = skhtc.prediction_table(clf, ["lamp bulb novel author"]).itertuples()
    assert set(row.label) == {"Books", "Home > Lamps"} == {row.suggestion_1, row.suggestion_2}
    assert set(row.name.split("; ")) == {"Books", "Lamps"} and row.level_2 == "Lamps"


def test_a_written_queue_keeps_codes_and_formulas_as_text(tmp_path):
    hierarchy = Hierarchy.from_codes(["01", "011", "012"], ["Top", "=A1", "@x\x07"])
    clf = LocalPerNodeLinear(hierarchy=hierarchy).fit(["lamp", "kite"], ["011", "012"])
    table = skhtc.prediction_table(clf, ["lamp", "kite"])
    for name in "queue.xlsx", "queue.csv":
        skhtc.write_table(table, tmp_path / name)
    sheet = openpyxl.load_workbook(tmp_path / "queue.xlsx").active
    assert [(c.value, c.data_type) for c in sheet[2][1:3]] == [("011", "s"), ("=A1", "s")]
    cells = pd.read_csv(tmp_path / "queue.csv", dtype=str)
    assert cells[["label", "name"]].iloc[0].tolist() == ["011", "'=A1"]


@pytest.mark.parametrize("form", FORMS)
def test_out_of_fold_probabilities_equal_a_loop(form):
    texts, y, hierarchy = data_in(form)
    clf, folds = LocalPerNodeLinear(hierarchy=hierarchy), list(HierarchicalKFold(3).split(texts, y))
    probabilities, labels = cross_val_proba(clf, texts, y, cv=folds)
    for train, test in folds:
        own = [y[row] for row in train] if isinstance(y, list) else getattr(y, "iloc", y)[train]
        clf.fit([texts[row] for row in train], own)
        assert labels.tolist() == clf.classes_.tolist()
        np.testing.assert_allclose(probabilities[test], clf.predict_proba([texts[r] for r in test]))
    assert len(skhtc.find_label_issues(clf, texts, y, cv=2)) == len(texts)


def test_a_label_that_a_fold_lacks_keeps_its_column():
    model = make_pipeline(TextFeatures(), LocalPerNodeLinear())
    probabilities, labels = cross_val_proba(model, [*X, "zebra"], [*Y, "Zoo"], groups=range(181))
    assert labels[-1] == "Zoo" and probabilities[-1, -1] == 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_planted_mistakes_come_first_and_far_ones_before_near_ones():
    texts, true = catalogue(8, noise=0.1)
    labels, far, near = list(true), np.arange(20) * 150, np.arange(20) * 144 + 24
    for row in far:
        labels[row] = true[(row + 1536) % 3072]
    for row in near:
        labels[row] = next(y for y in true if y != true[row] and y[:9] == true[row][:9])
    issues = skhtc.find_label_issues(LocalPerNodeLinear(), pd.Series(texts, range(1, 3073)), labels)
    assert len(set(issues.index[:20] - 1) & set(far)) >= 18
    assert len(set(issues.index[:60] - 1) & set(near)) >= 14
    assert np.mean(issues.loc[far + 1, "suggestion"] == np.array(true)[far]) > 0.8


def test_a_wrong_label_among_several():
    texts, labels = bundles(30)
    labels[0] = labels[0] | {"Books"}
    first = skhtc.find_label_issues(LocalPerNodeLinear(), texts, labels).iloc[0]
    assert (first.name, first["label"]) == (0, "Books")


@pytest.mark.parametrize("k", [1, 2, 4])
def test_ranking_scores_equal_their_definitions(k):
    clf = LocalPerNodeLinear().fit(*bundles(noise=0.4))
    texts, true = bundles(seed=1, noise=0.4)
    ranked = clf.predict_top_k(texts, 5)[0]
    hits = np.array(
        [[label in labels for label in row] for row, labels in zip(ranked, true, strict=True)]
    )
    expected = {
        "precision_at_k": hits[:, :k].mean(),
        "recall_at_k": np.mean(hits[:, :k].sum(axis=1) / list(map(len, true))),
        "ndcg_at_k": ndcg_score(hits, np.tile(-np.arange(5), (len(hits), 1)), k=k),
    }
    leaves = list(clf.hierarchy_.leaves)
    scores = clf.predict_proba(texts)[:, [clf.hierarchy_.index(leaf) for leaf in leaves]]
    for name, value in expected.items():
        assert math.isclose(getattr(metrics, name)(true, ranked, k=k), value)
        assert math.isclose(getattr(metrics, name)(true, scores, k=k, labels=leaves), value)
        assert math.isclose(metrics.hierarchical_scorer(name, k=k)(clf, texts, true), value)
