import numpy as np
import pytest

from skhtc import Hierarchy
from skhtc._decisions.sigmoid import Sigmoid
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import SparseRows


def test_a_held_out_row_does_not_count_towards_its_own_labels():
    """Each row's label has no other document, and scores as a label with none does."""
    graph = Hierarchy.from_paths([f"label {n}" for n in range(400)]).graph
    marks = SparseRows.one_each(np.arange(200)).to_csr(400).astype(bool)
    labels = TrainingSet(None, marks, marks, np.ones(200), graph, True, also_answers=graph.is_leaf)
    pairs = np.column_stack([np.arange(200), np.arange(200, 400)])
    scores = SparseRows.from_table(pairs, np.full(pairs.shape, np.log(0.5)))
    fitted, held_out = Sigmoid(labels.space).fit(scores, labels, are_counted=True)
    assert held_out.values == pytest.approx(0.5, abs=0.01)
    assert fitted(scores).values == pytest.approx(0.5, abs=0.02)
    leaky, _ = Sigmoid(labels.space).fit(scores, labels, are_counted=False)
    assert leaky(scores).values[1::2].max() < 0.3
