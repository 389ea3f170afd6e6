"""Codes, descriptions, and carrying labels from one version of a hierarchy to the next."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FORMS, ONE_PATH_FORMS, SEVERAL_FORMS, SHOP, data_in

from skhtc import Hierarchy, LocalPerNodeLinear, load
from skhtc.metrics import hierarchical_report

REVISED = Hierarchy.from_paths(
    ["House > Lamps", "House > Other", "Toys > Other", "House > Dolls > Rag", "Media"]
)
MAPPING = {"Home": "House", "Toys > Dolls": "House > Dolls", "Books": "Media"}


def parents(hierarchy):
    return {node: next(iter(hierarchy.parents(node)), None) for node in hierarchy}


@pytest.mark.parametrize(
    ("codes", "widths", "expected"),
    [
        (["01", "011", "0111", "02"], None, {"011": "01", "0111": "011"}),
        (["31-33", "311", "332", "11", "111"], None, {"311": "31-33", "332": "31-33", "111": "11"}),
        (["01.1.2", "01.2"], None, {"01.1.2": "01.1", "01.1": "01", "01.2": "01"}),
        (
            ["A", "01", "01.1", "01.11", "B", "05"],
            None,
            {"01": "A", "01.1": "01", "01.11": "01.1", "05": "B"},
        ),
        (["1", *(f"1.{n}" for n in range(1, 13))], None, {f"1.{n}": "1" for n in range(1, 13)}),
        (
            ["11-0000", "11-1000", "11-1010", "13-0000"],
            None,
            {"11-1000": "11-0000", "11-1010": "11-1000"},
        ),
        (["1000", "1010", "1100", "1110"], None, {"1010": "1000", "1110": "1100"}),
        (["011110"], [2, 4, 6], {"011110": "0111", "0111": "01"}),
        (["011110"], [2, 2, 2], {"011110": "0111", "0111": "01"}),
    ],
)
def test_codes(codes, widths, expected):
    found = parents(Hierarchy.from_codes(codes, widths=widths))
    assert {code: parent for code, parent in found.items() if parent} == expected
    assert set(found) == {*codes, *expected, *expected.values()}


def test_codes_with_names_and_faults():
    assert (
        Hierarchy.from_codes(["01", "011"], ["Farming", "Crops"]).path("011") == "Farming > Crops"
    )
    with pytest.raises(ValueError, match="widths="):
        Hierarchy.from_codes(["111110", "111120"])
    with pytest.raises(ValueError, match="leading zeros"):
        Hierarchy.from_codes([111, 1112], widths=[2, 4])


def test_descriptions_are_kept_wherever_the_hierarchy_goes(tmp_path):
    described = SHOP.with_descriptions({"Lamps": "They give light.", "Books": ["novels", "tomes"]})
    assert described != SHOP and SHOP.descriptions("Lamps") == ()
    LocalPerNodeLinear(hierarchy=described).fit(["lamp", "kite"], ["Lamps", "Toys"]).save(tmp_path)
    copies = pickle.loads(pickle.dumps(described)), load(tmp_path).hierarchy_, described.truncate(2)
    for copy in *copies, Hierarchy.from_frame(described.to_frame()):
        assert copy.descriptions("Books") == ("novels", "tomes")
    report = hierarchical_report(["Lamps"], ["Books"], hierarchy=described)
    assert report.by_node.loc["Home > Lamps", "description"] == "They give light."


def test_the_diff_of_ids():
    old = Hierarchy.from_edges([(1, 11), (1, 12), (2, 21)], names={11: "Lamps", 12: "Rugs"})
    new = Hierarchy.from_edges([(1, 11), (2, 12), (2, 22)], names={11: "Lights", 12: "Rugs"})
    changes = old.diff(new)
    assert (changes.added, changes.removed) == ((22,), (21,))
    assert changes.renamed == {11: ("Lamps", "Lights")} and changes.moved == {12: ((1,), (2,))}
    assert changes.to_frame()["change"].tolist() == ["added", "removed", "renamed", "moved"]
    assert not old.diff(old)
    assert new.relabel([[1, 12], [1, 11]], changes).tolist() == [[2, 12], [1, 11]]
    relabelled = new.relabel(np.array([21, 11]), {21: 22})
    np.testing.assert_array_equal(relabelled, [22, 11], strict=True)


def test_the_diff_of_paths_follows_a_renamed_parent_and_a_moved_subtree():
    new = Hierarchy.from_paths(
        ["House > Lamps", "House > Other", "Toys > Other", "Media > Dolls > Rag"]
    )
    old = Hierarchy.from_paths([*SHOP, "Home > Rugs"])
    changes = old.diff(Hierarchy.from_paths([*new, "House > Rugs"]))
    assert changes.renamed == {"Home": ("Home", "House")}
    assert changes.moved == {"Toys > Dolls": (("Toys",), ("Media",))}
    assert (changes.added, changes.removed) == (("Media",), ("Books",))
    assert changes.mapping["Home > Other"] == "House > Other"


@pytest.mark.parametrize(
    "form", [form for form in FORMS if form not in ("one-path indicator", "dense", "sparse")]
)
def test_relabel_keeps_the_form(form):
    y = data_in(form)[1]
    revised = REVISED.relabel(y, MAPPING)
    rows = [row if isinstance(row, set) else {row} for row in SHOP.decode(SHOP.encode(y))]
    for before, after in MAPPING.items():
        rows = [{label.replace(before, after) for label in row} for row in rows]
    assert (REVISED.encode(revised) != REVISED.encode(rows)).nnz == 0
    assert type(revised[0] if isinstance(y, list) else revised) is type(
        y[0] if isinstance(y, list) else y
    )


def test_relabel_a_bare_indicator_by_a_diff():
    new = Hierarchy.from_paths(
        ["Home > Lamps", "Home > Other", "Toys > Other", "Books > Dolls > Rag"]
    )
    y = SHOP.encode(["Toys > Dolls > Rag", "Toys > Other"]).toarray()
    assert new.decode(new.relabel(y, SHOP.diff(new))).tolist() == [
        "Books > Dolls > Rag",
        "Toys > Other",
    ]
    with pytest.raises(ValueError, match="bare indicator"):
        new.relabel(y, {})


def test_relabel_merges_drops_and_names_what_has_no_place():
    merged = {"Home > Lamps": "House", "Home > Other": "House", "Books": None}
    y = pd.Series(["Home > Lamps", "Home > Other", "Books"], index=list("xyz"), name="label")
    assert REVISED.relabel(y, merged).to_dict() == {"x": "House", "y": "House", "z": None}
    with pytest.raises(ValueError, match=r"2 labels have no place.*'Home > Rugs', 'Books'"):
        REVISED.relabel(["Home > Lamps", "Home > Rugs", "Books"], {"Home": "House"})


@pytest.mark.parametrize("form", [*ONE_PATH_FORMS, *SEVERAL_FORMS])
@pytest.mark.parametrize("depth", [1, 2])
def test_roll_up_cuts_every_form(form, depth):
    y = data_in(form)[1]
    expected = SHOP.encode(y).toarray() * (SHOP.levels <= depth)
    np.testing.assert_array_equal(SHOP.encode(SHOP.roll_up(y, depth)).toarray(), expected)
