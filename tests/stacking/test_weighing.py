import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from skhtc._stacking.weighing import L2_PENALTY, SCALE_PENALTY, Rivals, fit_weights
from skhtc._utils.ragged import SparseRows


@pytest.mark.parametrize("exclusive", [True, False])
def test_the_weights_minimise_the_penalised_log_loss(exclusive):
    rng = np.random.default_rng(0)
    tables, offsets, weights = rng.normal(size=(3, 80, 6)), rng.normal(size=6), rng.random(80)
    is_true = np.eye(6, dtype=bool)[
        (2 * tables[0] - tables[1] + rng.gumbel(size=(80, 6))).argmax(1)
    ]
    offsets, prior = offsets * exclusive, np.array([1.0, 0.5, 0.0])

    def loss(parameters):
        scale, changes = parameters[0], parameters[1:]
        logits = np.tensordot(scale * prior + changes, tables, 1) + offsets
        if exclusive:
            of_rows = log_softmax(logits, axis=1)[is_true]
        else:
            of_rows = log_expit(np.where(is_true, logits, -logits)).sum(axis=1)
        penalty = SCALE_PENALTY * (scale - 1) ** 2 + L2_PENALTY * changes @ changes
        return penalty / 2 - of_rows @ weights / weights.mean()

    scale, *changes = minimize(loss, [1, 0, 0, 0]).x
    rivals = Rivals.among(list(tables), offsets, tables[0], is_true, weights)
    found = fit_weights(rivals, prior, exclusive=exclusive)
    np.testing.assert_allclose(found, scale * prior + changes, atol=0.01)


def test_updating_sparse_rows_equals_updating_a_table():
    rng = np.random.default_rng(0)
    tables, marks = rng.random((2, 9, 7)), rng.random((2, 9, 7)) < 0.3
    old, new = (
        SparseRows.from_dense(t, np.arange(7), m) for t, m in zip(tables, marks, strict=True)
    )
    updated = old.updated(new)
    assert len(updated.nodes) == marks.any(axis=0).sum()
    expected = np.where(marks[1], tables[1], tables[0] * marks[0])
    np.testing.assert_array_equal(updated.to_dense(7), expected)
