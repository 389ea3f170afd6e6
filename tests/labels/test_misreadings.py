"""A label is read as it was meant or refused, by fit and by the metrics alike."""

import numpy as np
import pandas as pd
import pytest
from helpers import bundles, shop
from sklearn.model_selection import cross_val_score

import skhtc
from skhtc import Hierarchy, LocalPerNodeLinear
from skhtc.metrics import hierarchical_f1_score
from skhtc.model_selection import HierarchicalKFold, cross_val_proba

X, Y = shop()
PATHS = ["Home > Lamps", "Home > Rugs", "Toys > Kites"]
REFUSED = [
    *(
        ([path.replace(" > ", sep) for path in PATHS], "sep=.* sep=None")
        for sep in ("/", "|", "::", ">", " / ", "\\", ".", " -> ")
    ),
    (["A>B", "A>C"], "sep='>'"),
    ([*PATHS, "Home>Lamps"], "row 3 .* another separator"),
    ([*PATHS, "Garden>Tools"], "row 3 .* another separator"),
    ([*PATHS, "Home/Lamps"], "row 3 .* another separator"),
    ([["a", "b"], ["b", "a"], ["b"]], "as a set"),
    ([["a", "b"], ["b", "c"], ["c"]], "as a set"),
    (np.array([["Home", "Lamps"], ["Home", np.nan]]), "row 1 .* missing value"),
    (np.array([["Home", "Lamps"], ["Home", None], ["Toys", None]]).astype(str), "missing value"),
    ([*PATHS, "Home > nan"], "row 3 .* missing value"),
    ([*PATHS, "Home > Lamps; Toys > Kites"], "row 3 .* as a set"),
    ([*PATHS, "Home > Lamps, Toys > Kites"], "row 3 .* as a set"),
    (["news", "sport", "news|sport"], "as a set|sep="),
    (["['a', 'b']", "['a']"], "as a set"),
    (["Home", "home"], "letter case"),
]


@pytest.mark.parametrize(("y", "message"), REFUSED)
def test_what_would_be_misread_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        LocalPerNodeLinear().fit(X[: len(y)], y)
    with pytest.raises(ValueError, match=message):
        hierarchical_f1_score(y, y[::-1])


@pytest.mark.parametrize(
    "y",
    [
        ["AC/DC", "Queen", "Abba", "Yes"],
        ["Audio/Video", "Pet Care/Food", "Toys/Games"],
        ["Age > x>60", "Age > x<=60", "Food, Drink > Tea; Coffee", "None"],
    ],
)
def test_odd_names_stay_names(y):
    texts = [f"word{n} thing{n}" for n in range(len(y))]
    assert LocalPerNodeLinear().fit(texts, y).predict(texts).tolist() == y
    assert hierarchical_f1_score(y, y) == 1


def test_another_separator_splits_or_stays_whole(make):
    slashed = [label.replace(" > ", "/") for label in Y]
    split, whole = (make(sep=sep).fit(X, slashed) for sep in ("/", None))
    assert (split.hierarchy_.depth, whole.hierarchy_.depth) == (3, 1)
    assert set(split.predict(X)) == set(whole.predict(X)) == set(slashed)
    assert split.score(["lamp bulb"], ["Home/Other"]) == 0.5
    assert whole.score(["lamp bulb"], ["Home/Other"]) == 0
    given = make(sep="/", hierarchy=Hierarchy.from_paths(Y)).fit(X, slashed)
    assert set(given.predict(X)) == set(slashed)
    assert cross_val_score(split, X, slashed, cv=HierarchicalKFold(2)).min() > 0.6


def test_the_metrics_take_the_separator():
    assert hierarchical_f1_score(["A>B", "A>C"], ["A>C", "A>B"], sep=">") == 0.5
    assert hierarchical_f1_score(["A > B"], ["A > C"], sep=None) == 0


def test_a_scorer_judges_new_labels_beside_the_fitted_ones():
    clf = LocalPerNodeLinear().fit(X, Y)
    with pytest.raises(ValueError, match="another separator"):
        clf.score(["lamp"], ["Home>Lamps"])
    bands = LocalPerNodeLinear().fit(X[:6], ["AC/DC", "AC/Milan", "Abba", "Yes", "Queen", "Rush"])
    assert bands.score(X[:2], ["AC/DC", "AC/Milan"]) >= 0


def test_a_matrix_in_id_order_is_refused():
    hierarchy = Hierarchy.from_dict({0: [1, 2], 3: [4]})
    by_id = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1]])
    for y in by_id, by_id * [0, 1, 1, 0, 1]:
        with pytest.raises(ValueError, match="sorted by id"):
            LocalPerNodeLinear(hierarchy=hierarchy).fit(X[:3], y)
        with pytest.raises(ValueError, match="sorted by id"):
            hierarchical_f1_score(y, y, hierarchy=hierarchy)
    named = pd.DataFrame(by_id, columns=list("01234"))
    assert hierarchy.decode(hierarchy.encode(named)).tolist() == [1, 2, 4]


def test_numbers_and_strings_in_one_y_are_refused():
    with pytest.raises(ValueError, match="mixes strings and numbers"):
        LocalPerNodeLinear().fit(X[:2], [1, "rugs"])


def test_multilabel_settles_what_the_data_would_not(make):
    sets = [{label} for label in Y]
    assert tuple(make(multilabel=True).fit(X, sets).classes_) == Hierarchy.from_paths(Y).nodes
    assert isinstance(make(multilabel=True).fit(X, Y).predict(["lamp"])[0], str)
    with pytest.raises(ValueError, match=r"multilabel=False, but row \d+ of y has 2"):
        make(multilabel=False).fit(*bundles())
    tags = make(multilabel=True).fit(X[:3], [["a", "b"], ["b", "a"], ["b"]])
    assert tags.hierarchy_.nodes == ("a", "b")


def test_cross_validation_settles_multilabel_once():
    sets = [{label} for label in Y]
    sets[0] = {"Home > Lamps", "Books"}
    probabilities, labels = cross_val_proba(LocalPerNodeLinear(), X, sets)
    hierarchy = skhtc.Hierarchy.from_paths(Y)
    assert tuple(labels) == hierarchy.nodes
    assert probabilities[:12, hierarchy.index("Home")].min() > 0.5
