import numpy as np
import pandas as pd
import pytest
from helpers import SHOP, bundles, make_estimator, shop
from sklearn.pipeline import make_pipeline

from skhtc import LocalPerNodeLinear, TextFeatures, rows_to_label
from skhtc.review import _choosing

POOL, TRUE = shop(30, seed=2)


@pytest.mark.parametrize("seed", range(3))
def test_the_lazy_cover_equals_the_plain_greedy_one(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(65, 6)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pool, known, weights = vectors[:60], vectors[60:], rng.random(60)

    def coverage(rows):
        centres = np.vstack([known, pool[rows]])
        return weights @ np.maximum(centres @ pool.T, 0).max(axis=0) ** 2

    expected = []
    for _ in range(8):
        expected.append(max(range(60), key=lambda row: coverage([*expected, row])))
    assert _choosing.cover(pool, known, weights, 8).tolist() == expected


@pytest.mark.parametrize("data", [shop, bundles])
def test_any_estimator_chooses_distinct_new_rows(make, data):
    clf, pool = make().fit(*data()), ["", None, *POOL, *map(str.upper, POOL)]
    rows = rows_to_label(clf, pool, 40, labelled=range(2, 22))
    texts = {pool[row].lower() for row in rows}
    assert len(texts) == 40 and not texts & {"", *POOL[:20]}
    assert rows.tolist() == rows_to_label(clf, pool, 40, labelled=range(2, 22)).tolist()


def test_the_first_picks_cover_the_topics_that_have_no_labels():
    done = np.flatnonzero(np.isin(TRUE, ["Books", "Home > Lamps"]))
    clf = LocalPerNodeLinear().fit(*(np.array(column)[done] for column in (POOL, TRUE)))
    rows = rows_to_label(clf, POOL, 4, labelled=done)
    assert {TRUE[row] for row in rows} == set(TRUE) - {"Books", "Home > Lamps"}


def test_it_starts_with_no_labels_and_reads_tables(encoder):
    table = pd.DataFrame({"title": POOL, "shop": "a"}, index=np.arange(len(POOL))[::-1])
    clf = make_estimator("semantic", encoder, hierarchy=SHOP).fit(X_unlabeled=table)
    rows = rows_to_label(clf, table, 30)
    doubts = 1 - clf.predict_proba(table).max(axis=1)
    assert len({TRUE[row] for row in rows}) >= 5 and doubts[rows].mean() > doubts.mean()


def test_a_large_pool_is_judged_in_samples(monkeypatch):
    monkeypatch.setattr(_choosing, "SAMPLE_SIZE", 20)
    monkeypatch.setattr(_choosing, "BATCH_SIZE", 7)
    model = make_pipeline(TextFeatures(), LocalPerNodeLinear()).fit(*shop())
    assert len({POOL[row] for row in rows_to_label(model, POOL, 50)}) == 50
    assert len(rows_to_label(model, ["lamp", "lamp", "kite"], 50)) == 2


@pytest.mark.parametrize("labelled", [[True, False], [-1], [len(POOL)], ["a"]])
def test_labelled_must_be_positions(labelled):
    with pytest.raises(ValueError, match="positions"):
        rows_to_label(LocalPerNodeLinear().fit(*shop()), POOL, 3, labelled=labelled)
