import numpy as np
import pandas as pd
import pytest
from helpers import levels, shop

import skhtc
from skhtc import LocalPerNodeLinear

X, Y = shop(noise=0.3)


@pytest.mark.parametrize("trained", [[True, False], ["TRUE", "FALSE"]])
@pytest.mark.parametrize("asked", [[1, 0], [1.0, 0.0], ["TRUE", "false"], [True, False]])
def test_truth_values_are_read_as_in_training(trained, asked, tmp_path):
    table = pd.DataFrame({"title": "lamp", "used": trained * 10})
    LocalPerNodeLinear().fit(table, ["Used", "New"] * 10).save(tmp_path)
    clf = skhtc.load(tmp_path)
    assert clf.predict(pd.DataFrame({"title": "lamp", "used": asked})).tolist() == ["Used", "New"]
    with pytest.raises(ValueError, match=r"Row 0 of the column 'used'.*'maybe'"):
        clf.predict(pd.DataFrame({"title": ["lamp"], "used": "maybe"}))


def test_another_single_column_is_refused_and_names_keep_their_order(make):
    table = pd.DataFrame({"title": X, "seller": "a"})
    clf = make().fit(table[["title"]], Y)
    assert clf.predict(table).tolist() == clf.predict(X).tolist()
    with pytest.raises(ValueError, match=r"lacks the columns \['title'\]"):
        clf.predict(table[["seller"]])
    assert clf.fit(table, Y).feature_names_in_.tolist() == ["title", "seller"]


def test_views_of_a_dict_and_numpys_own_strings():
    expected = LocalPerNodeLinear().fit(X, Y).predict_proba(X)
    texts, labels = dict(enumerate(X)).values(), dict(enumerate(Y)).values()
    strings = np.dtypes.StringDType()
    for data in (texts, labels), (np.array(X, strings), np.array(levels(Y, ""), strings)):
        np.testing.assert_array_equal(
            LocalPerNodeLinear().fit(*data).predict_proba(data[0]), expected
        )
