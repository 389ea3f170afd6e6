import sys

import numpy as np
import pandas as pd
import pytest
from helpers import bundles, make_estimator, shop

import skhtc

X, Y = shop(noise=0.3)


OF_THE_FORMAT = {"_SHORTEST_STEM", "_LONGEST_ENDING", "_GOES_ON", "_DROPPED_BITS"}


PACKAGES_WITH_CONSTANTS = (
    "_scorers",
    "_stacking",
    "_decisions",
    "_solver",
    "neural.peer",
    "ensemble",
)


@pytest.mark.parametrize(
    ("kind", "options"), [("semantic", {}), ("peer", {"freeze_encoder": True}), ("svm", {})]
)
@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
def test_a_saved_model_does_not_follow_the_constants_in_the_code(
    kind, options, data, encoder, tmp_path, monkeypatch
):
    table = pd.DataFrame({"title": data[0], "more": [text * 9 for text in data[0]]})
    clf = make_estimator(kind, encoder, **options).fit(table, data[1])
    expected = clf.predict_proba(table)
    clf.save(tmp_path)
    prefixes = *(f"skhtc.{name}" for name in PACKAGES_WITH_CONSTANTS), "skhtc._inputs.table"
    for module in [module for name, module in sys.modules.items() if name.startswith(prefixes)]:
        for key, value in list(vars(module).items()):
            if (
                key.isupper()
                and key not in OF_THE_FORMAT
                and type(value) in (int, float)
                and np.isfinite(value)
            ):
                monkeypatch.setattr(module, key, type(value)(value / 3) or 1)
    np.testing.assert_allclose(skhtc.load(tmp_path).predict_proba(table), expected, atol=1e-5)
