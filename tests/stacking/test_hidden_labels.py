"""The labels that a fold leaves out, to learn how far a name alone can be trusted."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from skhtc import Hierarchy
from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.fitting import NO_ROWS, _with_hidden_labels


@pytest.mark.parametrize("seed", range(5))
def test_folds_hide_whole_labels_but_never_a_common_one(seed):
    graph = Hierarchy.from_paths([f"label {n:02}" for n in range(25)]).graph
    labels = np.repeat(np.arange(20), [60] + [5] * 19)  # the last five have no documents
    marks = sparse.csr_array(labels[:, None] == np.arange(25))
    data = TrainingSet(
        None, marks, marks, np.ones(len(labels)), graph, False, also_answers=graph.is_leaf
    )
    corpus = SimpleNamespace(data=data, space=data.space, seed=seed)
    hidden = [labels[_with_hidden_labels(corpus, NO_ROWS, number)] for number in range(10)]
    assert len(set(hidden[0])) == 2
    assert sorted(np.concatenate(hidden)) == labels[60:].tolist()
