"""Partial labels for a model that can answer only the labels that it has documents of."""

import numpy as np

from skhtc._labels.training_set import TrainingSet


def with_stand_ins(data: TrainingSet) -> TrainingSet:
    """Deal out the rows of a partial label among the labels under it, if none has a document.

    The model then learns the levels that these rows know, and spreads its doubt below them.
    """
    graph, partial = data.graph, data.partial.tocoo()
    is_bare = data.space.n_candidates_under[partial.col] == 0
    if not is_bare.any():
        return data
    rows, nodes = partial.row[is_bare], partial.col[is_bare]
    finals, order = np.flatnonzero(graph.is_final), np.argsort(data.fingerprints[rows])
    under = graph.lineage[finals].T.tocsr()
    turns = np.empty(len(rows), dtype=int)
    turns[order[np.argsort(nodes[order], kind="stable")]] = np.arange(len(rows))
    labels = finals[under.indices[under.indptr[nodes] + turns % np.diff(under.indptr)[nodes]]]
    return data.with_guesses(rows, labels)
