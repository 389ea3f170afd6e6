"""A revised taxonomy may give an old code to another category."""

import numpy as np
import pytest
from helpers import shop

from skhtc import Hierarchy

HOME = {"01": "Home", "011": "Lamps", "012": "Rugs"}


def carried(old, new, labels):
    old, new = Hierarchy.from_codes(old), Hierarchy.from_codes(new)
    changes = old.diff(new)
    by_diff, by_mapping = (new.relabel(labels, given) for given in (changes, changes.mapping))
    assert by_diff.tolist() == by_mapping.tolist()
    return [new.path(label) for label in by_diff]


@pytest.mark.parametrize(
    "new",
    [
        {"01": "Home", "011": "Beds", "012": "Lamps", "013": "Rugs"},
        {"01": "Home", "011": "Rugs", "012": "Lamps"},
        {"01": "Garden", "011": "Hoses", "02": "Home", "021": "Lamps", "022": "Rugs"},
        {"01": "HOME", "011": "BEDS", "012": "LAMPS", "013": "RUGS"},
    ],
)
def test_labels_follow_their_names(new):
    paths = carried(HOME, new, ["011", "012"])
    assert [path.title() for path in paths] == ["Home > Lamps", "Home > Rugs"]


def test_a_catch_all_follows_its_parent_and_not_its_code():
    old = {"1": "Home", "19": "Other", "2": "Toys", "29": "Other"}
    new = {"1": "Art", "19": "Other", "2": "Home", "29": "Other", "3": "Toys", "39": "Other"}
    assert carried(old, new, ["19", "29"]) == ["Home > Other", "Toys > Other"]


def test_a_plain_renaming_keeps_its_code():
    assert carried(HOME, HOME | {"011": "Lights"}, ["011"]) == ["Home > Lights"]


@pytest.mark.parametrize(
    "new",
    [
        {"01": "Home", "011": "Rugs"},
        {"01": "Home", "011": "Beds", "012": "Lights", "013": "Rugs"},
        {"01": "Garden", "011": "Hoses", "02": "Home", "022": "Rugs"},
    ],
)
def test_a_label_whose_code_has_gone_to_another_has_no_place(new):
    old, new = Hierarchy.from_codes(HOME), Hierarchy.from_codes(new)
    changes = old.diff(new)
    assert "011" in changes.removed
    for mapping in changes, changes.mapping:
        with pytest.raises(ValueError, match=r"no place.*'011'"):
            new.relabel(["011", "012"], mapping)
    assert new.relabel(["011"], changes.mapping | {"011": "Rugs"}) == [new.nodes[new.index("Rugs")]]


@pytest.mark.parametrize("name", ["Other", "Miscellaneous", "Accessories"])
def test_a_name_that_depends_on_its_parent_does_not_move(name):
    old = Hierarchy.from_paths(["Home > Lamps", f"Home > {name}", "Toys > Kites"])
    new = Hierarchy.from_paths(["Home > Lamps", f"Toys > {name}", "Toys > Kites"])
    with pytest.raises(ValueError, match="no place"):
        new.relabel([f"Home > {name}"], old.diff(new))


def test_a_warm_start_matches_nodes_as_diff_does(peer):
    def coded(texts, labels, codes):
        rows = [n for n, label in enumerate(labels) if label in codes]
        return [texts[n] for n in rows], [codes[labels[n]] for n in rows]

    new = Hierarchy.from_codes({"01": "Home", "011": "Beds", "012": "Lamps", "013": "Rugs"})
    clf = peer(hierarchy=Hierarchy.from_codes(HOME), warm_start=True)
    clf.fit(*coded(*shop(), {"Home > Lamps": "011", "Books": "012"}))
    clf.set_params(hierarchy=new).fit(*coded(*shop(seed=1), {"Home > Other": "011"}))
    texts, true = coded(*shop(seed=2), {"Home > Lamps": "012", "Books": "013"})
    assert np.mean(clf.predict(texts) == true) > 0.9
