import numpy as np
import pytest
from helpers import COPIES

from skhtc._inputs.inputs import Texts
from skhtc._labels.codec import read_training_labels
from skhtc._labels.validation import ValidationPlan
from skhtc.base._problem import training_set
from skhtc.datasets import load_api_docs

TEXTS, LABELS = (np.array(part, dtype=object) for part in load_api_docs(return_X_y=True))


def data_of(texts, labels, groups=None):
    codec, indicator = read_training_labels(labels, None)
    return training_set(Texts(list(texts)), indicator, codec, "auto", None, groups)


@pytest.mark.parametrize("kind", list(COPIES)[1:])
def test_copies_and_groups_stay_on_one_side(kind):
    n_rows = len(TEXTS)
    groups = np.append(np.arange(n_rows) // 3, np.full(n_rows, np.nan))
    data = data_of([*TEXTS, *map(COPIES[kind], TEXTS)], [*LABELS, *LABELS], groups)
    for rows in (
        ValidationPlan.hold_out(data, 0.2, 0).rows,
        *ValidationPlan.cross_validation(data, 0, enough=10**6).parts,
    ):
        is_held_out = np.isin(np.arange(2 * n_rows), rows)
        assert is_held_out.mean() == pytest.approx(0.2, abs=0.02)
        assert np.mean(is_held_out[:n_rows] == is_held_out[n_rows:]) > 0.97
        assert set(groups[:n_rows][is_held_out[:n_rows]]).isdisjoint(
            groups[:n_rows][~is_held_out[:n_rows]]
        )


@pytest.mark.parametrize(
    ("n_rows", "for_stacking", "size", "scheme"),
    [
        (10, False, 0, "folds"),
        (90, True, 30, "folds"),
        (400, False, 50, "hold_out"),
        (4000, False, 200, "hold_out"),
        (4000, True, 600, "hold_out"),
        (20_000, True, 1500, "hold_out"),
    ],
)
def test_how_many_rows_auto_holds_out(n_rows, for_stacking, size, scheme):
    data = data_of([str(number) for number in range(n_rows)], ["a", "b"] * (n_rows // 2))
    plan = ValidationPlan.hold_out(data, "auto", 0, for_stacking=for_stacking)
    assert len(plan) == pytest.approx(size, rel=0.05) and plan.scheme == scheme
