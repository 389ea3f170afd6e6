"""Files that are written for a person or a pipeline lose nothing, and always open."""

import datetime
import io
import stat

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest
from helpers import bundles, shop

from skhtc import LocalPerNodeLinear, prediction_table, write_table

IDS = [1234567890123456789, 1234567890123456788]


def written(table, file):
    write_table(table, file)
    return [list(row) for row in openpyxl.load_workbook(file).active.values]


def test_long_ids_become_text_and_short_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"id": IDS, "n": [7, 10**14], "p": [0.25, np.nan]}, index=IDS[::-1])
    rows = written(table, tmp_path / "a.xlsx")
    assert rows[1:] == [[*map(str, IDS[::-1]), 7, 0.25], [*map(str, IDS), 10**14, None]]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (pd.DataFrame({"a": ["x\uffffy"]}), [["index", "a"], [0, "x y"]]),
        (pd.DataFrame({"a": ["x\ud83dy"]}, dtype=object), [["index", "a"], [0, "x y"]]),
        (pd.DataFrame({"=a\x07b": [True]}), [["index", "=a b"], [0, True]]),
        (
            pd.DataFrame({"a": [pd.Timestamp("2026-01-02 03:04", tz="Europe/Paris")]}),
            [["index", "a"], [0, "2026-01-02 03:04:00+01:00"]],
        ),
        (
            pd.DataFrame({"a": [pd.Timestamp("2026-01-02")], "b": [np.inf], "c": [pd.NaT]}),
            [["index", "a", "b", "c"], [0, datetime.datetime(2026, 1, 2), "inf", None]],
        ),
        (pl.DataFrame({"a": [["x", "y"]], "b": IDS[:1]}), [["a", "b"], ["x; y", str(IDS[0])]]),
        (pd.DataFrame({("a", "x"): [1], ("a", "y"): [2]}), [["index", "a x", "a y"], [0, 1, 2]]),
    ],
)
def test_an_awkward_table_is_written(tmp_path, table, expected):
    assert written(table, tmp_path / "a.xlsx") == expected
    write_table(table, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").shape == (1, len(expected[0]))


@pytest.mark.parametrize("column", [["x" * 40_000], ["😀" * 20_000], np.zeros(1_100_000, bool)])
def test_past_the_limits_of_xlsx_the_earlier_file_stays(tmp_path, column):
    (file := tmp_path / "a.xlsx").write_text("earlier")
    with pytest.raises(ValueError, match=r"xlsx's limit is (32,767|1,048,576).*CSV"):
        write_table(pd.DataFrame({"a": column}), file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def numbered(labels):
    return np.unique(labels, return_inverse=True)[1] + 11


def test_integer_labels_beside_a_withheld_answer(tmp_path):
    X, y = shop()
    clf = LocalPerNodeLinear(min_confidence=0.6).fit(X, numbered(y))
    write_table(prediction_table(clf, ["novel author chapter", ""]), tmp_path / "a.csv")
    labels = pd.read_csv(tmp_path / "a.csv", dtype=str, keep_default_na=False)["label"]
    assert labels.tolist() == ["11", ""]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path, name):
    (target := tmp_path / f"real-{name}").touch(0o600)
    (link := tmp_path / name).symlink_to(target)
    write_table(pd.DataFrame({"a": [1]}), link)
    assert link.is_symlink() and target.stat().st_size > 0
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_private_model_stays_private(tmp_path):
    clf = LocalPerNodeLinear().fit(*shop())
    clf.save(tmp_path)
    for file in tmp_path.iterdir():
        file.chmod(0o600)
    clf.save(tmp_path)
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}


def test_the_manuals_recipe_is_right_for_a_repeated_index():
    new = pd.DataFrame({"title": ["lamp bulb", "novel author", "kite ball"]}, index=[5, 5, 0])
    clf = LocalPerNodeLinear().fit(*shop())
    table = pd.concat([new, prediction_table(clf, new)], axis=1)
    assert table["label"].tolist() == clf.predict(new).tolist() and len(table) == 3


@pytest.mark.parametrize("data", [shop(), (shop()[0], numbered(shop()[1])), bundles()])
def test_every_chunk_has_the_same_types(data):
    clf, kinds = LocalPerNodeLinear(min_confidence=0.7).fit(*data), []
    for chunk in ["doll cloth stitched"], ["novel author chapter", ""], [""]:
        table, file = prediction_table(clf, chunk), io.BytesIO()
        table.to_parquet(file)
        kinds.append((table.dtypes.tolist(), pyarrow.parquet.read_schema(file).types))
        assert pd.read_parquet(file)["accepted"].tolist() == list(map(bool, chunk))
    assert kinds[0] == kinds[1] == kinds[2]
