import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SHOP, levels, shop
from hypothesis import given
from sklearn.model_selection import cross_val_predict
from strategies import path_lists

from skhtc import Hierarchy, LocalPerNodeLinear
from skhtc._labels.codec import read_training_labels
from skhtc._utils.ragged import SparseRows
from skhtc.model_selection import HierarchicalKFold

CODED = Hierarchy.from_edges(
    [("1", "10"), ("1", "11"), ("2", "20")],
    names={"1": "Home", "10": "Lamps", "11": "Other", "2": "Toys", "20": "Other"},
)


def round_trip(y, hierarchy=None):
    codec, labels = read_training_labels(y, hierarchy and hierarchy.graph)
    return codec.write(SparseRows.from_csr(codec.graph.most_specific(labels.indicator)))


@given(path_lists)
def test_labels_come_back_as_they_went_in(paths):
    paths = [(f"top {first}", *rest) for first, *rest in paths]  # or lists could be tags
    joined = [" > ".join(path) for path in paths]
    padded = [[*path, *[None] * (4 - len(path))] for path in paths]
    for y in (
        joined,
        paths,
        list(map(list, paths)),
        padded,
        [{p} for p in joined],
        [[p] for p in paths],
    ):
        assert round_trip(y).tolist() == y
    assert round_trip(np.array(padded)).tolist() == padded


@pytest.mark.parametrize("pad", ["", None, np.nan, pd.NA])
def test_padding_is_kept(pad):
    y = np.array(levels(shop(1)[1], pad), dtype=object)
    assert repr(round_trip(y).tolist()) == repr(y.tolist())
    assert (SHOP.encode(y) != SHOP.encode(shop(1)[1])).nnz == 0


@pytest.mark.parametrize(
    "y",
    [
        np.array([[1, 10], [2, 10]]),
        np.array([[1, 10], [2, np.nan]]),
        np.array([3, 7], np.int16),
        np.array([True, False]),
    ],
)
def test_numbers_keep_their_type(y):
    np.testing.assert_array_equal(round_trip(y), y, strict=True)


@pytest.mark.parametrize(
    ("y", "parent"),
    [
        ([10, 20], 1),
        (["10", "20"], "1"),
        (["Lamps", "Toys"], "Home"),
        (["Home > Lamps", "Toys > Other"], "Home"),
        ([["Home", "Lamps"], ["Toys", "Other"]], ["Home"]),
        ([[1, 10], [2, 20]], [1]),
    ],
)
def test_ids_or_names_and_ancestors_spelt_alike(y, parent):
    assert round_trip(y, CODED).tolist() == y
    assert read_training_labels(y, CODED.graph)[0].write(
        SparseRows.one_each(np.array([0]))
    ).tolist() == [parent]


def test_lists_of_path_strings_and_polars_lists():
    y = [["Books", "Home > Lamps"], ["Toys > Other"], []]
    assert round_trip(y).tolist() == y
    assert round_trip(pl.Series([["Home", "Lamps"], ["Books"]])).tolist() == [
        ["Home", "Lamps"],
        ["Books"],
    ]


@pytest.mark.parametrize(
    ("y", "hierarchy", "remedy"),
    [
        (np.array([[0, 1], [1, 0]]), None, "Pass hierarchy="),
        (np.array([[0, 1], [1, 0]]), SHOP, "8 nodes"),
        ([["10", "20"], ["11"]], CODED, "as a set"),
        (["Other"], CODED, r"Use one of \['11', '20'\]"),
        (["a", ["a", "b"]], None, "mixes lists and single labels"),
        (["Home>Lamps", "Home>Rugs"], None, "sep='>'"),
        ([["Age", "x > 60"]], None, "one path or several labels"),
        ([11], Hierarchy.from_edges([("01", "011")]), "leading zeros"),
        ([0.5, 1.5], None, "continuous"),
    ],
)
def test_an_ambiguous_form_names_its_remedy(y, hierarchy, remedy):
    with pytest.raises(ValueError, match=remedy):
        read_training_labels(y, hierarchy and hierarchy.graph)


def test_renumbered_labels_are_never_taken_for_ids():
    texts, paths = shop()
    y = np.unique(paths, return_inverse=True)[1] + 2
    clf = LocalPerNodeLinear(hierarchy=Hierarchy.from_dict({0: [2, 3, 4], 1: [5, 6, 7]}))
    assert clf.fit(texts, y).score(texts, y) == 1
    with pytest.raises(ValueError, match="class numbers"):
        cross_val_predict(clf, texts, y, cv=HierarchicalKFold(2), method="predict_proba")
