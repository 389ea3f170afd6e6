from collections import Counter

import numpy as np
import pytest
from helpers import FORMS, data_in, shop

from skhtc.model_selection import HierarchicalKFold


def folds(splitter, X, y):
    return [test.tolist() for _, test in splitter.split(X, y)]


@pytest.mark.parametrize("form", FORMS)
def test_folds_are_even_repeatable_and_seeded(form):
    X, y, _ = data_in(form)
    tests = folds(HierarchicalKFold(3), X, y)
    assert sorted(np.concatenate(tests)) == list(range(len(X)))
    assert set(map(len, tests)) == {len(X) // 3}
    assert (
        tests
        == folds(HierarchicalKFold(3), X, y)
        != folds(HierarchicalKFold(3, random_state=1), X, y)
    )


def test_labels_and_the_parents_of_rare_labels_are_balanced():
    y = shop()[1] + [f"{parent} > only {n}" for n in range(6) for parent in ("A", "B")]
    for test in folds(HierarchicalKFold(3), y, y):
        counts = Counter(y[row].split(" > only")[0] for row in test)
        assert counts == dict.fromkeys(shop()[1], 4) | {"A": 2, "B": 2}


def test_a_group_stays_in_one_fold_and_the_labels_stay_balanced():
    X, y = shop(30)
    groups = np.random.default_rng(0).permutation(len(y) // 3).repeat(3)
    tests = [test for _, test in HierarchicalKFold(5).split(X, y, groups)]
    assert sum(len(set(groups[test])) for test in tests) == len(set(groups))
    for test in tests:
        assert set(Counter(y[row] for row in test).values()) == {6}


def test_too_many_folds_are_refused():
    with pytest.raises(ValueError, match="more than the 2 groups"):
        next(HierarchicalKFold().split(*shop(), groups=[0, 1] * 36))
    with pytest.raises(ValueError, match="n_splits=7"):
        next(HierarchicalKFold(7).split(*shop(1)))
