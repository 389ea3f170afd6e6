"""A frame of several columns as X."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import shop
from sklearn.model_selection import cross_val_score

import skhtc
from skhtc._inputs.schema import InputSchema
from skhtc.model_selection import HierarchicalKFold

TITLES, Y = shop(20)
FRAME = pd.DataFrame(
    {
        "notes": [None if n % 3 else "new cheap great small large " * 3 for n in range(len(Y))],
        "title": TITLES,
        "shop": pd.Categorical(["red", "blue", None, "sale"] * 30),
        "price": [np.nan if n % 7 == 0 else n % 5 for n in range(len(Y))],
    },
    index=np.arange(len(Y))[::-1],
)


@pytest.fixture(scope="module")
def fitted(make):
    return make().fit(FRAME, Y)


def test_a_table_fits_saves_and_is_matched_by_name(fitted, tmp_path):
    assert fitted.score(FRAME, Y) > 0.85
    expected = fitted.predict_proba(FRAME)
    shuffled = FRAME.iloc[:, ::-1].assign(extra=1)
    as_polars = pl.DataFrame({c: [None if pd.isna(v) else v for v in FRAME[c]] for c in FRAME})
    for frame in shuffled, as_polars:
        np.testing.assert_array_equal(fitted.predict_proba(frame), expected)
    np.testing.assert_allclose(fitted.predict_proba(FRAME[:1]), expected[:1], atol=1e-5)
    if not isinstance(fitted, skhtc.LocalClassifier):
        fitted.save(tmp_path)
        np.testing.assert_array_equal(skhtc.load(tmp_path).predict_proba(shuffled), expected)


def test_explain_names_the_column(fitted):
    row = {"title": "lamp bulb", "notes": None, "shop": "red", "price": 2}
    explanation = fitted.explain(row)
    assert "title: lamp bulb" in explanation.text
    assert any(phrase.startswith("title: ") for phrase, _ in explanation.steps[-1].words)
    assert len(fitted.explain(FRAME[:2])) == 2


def test_other_inputs_name_their_fault(fitted):
    with pytest.raises(ValueError, match=r"lacks the columns \['price'\]"):
        fitted.predict(FRAME.drop(columns="price"))
    with pytest.raises(ValueError, match="must be a DataFrame"):
        fitted.predict(TITLES)
    with pytest.raises(ValueError, match="Row 0 of the column 'price'"):
        fitted.predict(FRAME.assign(price="dear"))


def test_each_kind_of_column_can_decide_alone():
    rng = np.random.default_rng(0)
    is_first = rng.random(400) < 0.5
    y, noise = np.where(is_first, "a", "b"), rng.choice(["some words", "more text"], 400)
    deciders = [
        {"one": np.where(is_first, "lamp", "kite"), "two": np.where(is_first, "kite", "lamp")},
        {"price": np.where(is_first, 1e6, 3e6) + rng.normal(0, 1e5, 400)},
        {"kind": pd.Categorical(np.where(is_first, 7, 8))},
        {"flag": is_first},
        {"grade": np.where(is_first, "A", "B")},
    ]
    for columns in deciders:
        frame = pd.DataFrame({"noise": noise} | columns)
        for X in frame, pl.DataFrame({c: frame[c].tolist() for c in frame}):
            assert (
                cross_val_score(skhtc.LocalPerNodeLinear(), X, y, cv=HierarchicalKFold(2)).min()
                > 0.95
            )


def test_a_long_column_cannot_crowd_out_a_short_one():
    frame = pd.DataFrame({"long": ["word " * 999], "longer": ["text " * 9999], "title": ["lamp"]})
    (joined,) = InputSchema.of(frame, "", takes_matrix=False)[1].texts(max_tokens=40)
    assert joined.startswith("lamp. word") and len(joined) < 130
    assert joined.count("word") == joined.count("text") > 10


def test_dates_are_refused_by_name():
    with pytest.raises(ValueError, match="column 'day' holds datetime"):
        skhtc.LocalPerNodeLinear().fit(FRAME.assign(day=pd.Timestamp(2020, 1, 1)), Y)
