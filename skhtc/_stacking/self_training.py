"""Self-training: a draft guesses the labels that rows lack, and the guesses are learned too."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._decisions.query import Query
from skhtc._labels.assignment import lies_within
from skhtc._labels.training_set import NO_ROW, TrainingSet
from skhtc._stacking.scorer import Corpus, Documents
from skhtc._stacking.stack import Stack, chunks, signals_of
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import softmax

GUESS_WEIGHT = 0.3  # beside a labelled row's
SUREST_SHARE = 0.5  # of each label's guesses in the pool, that are kept


def has_rows_to_guess(corpus: Corpus) -> bool:
    return len(corpus.data) > 0 and (corpus.pool is not None or bool(corpus.data.is_vague.any()))


def with_guesses(corpus: Corpus, draft: Stack) -> Corpus:
    """With the likeliest label within each partial one, and with the surer rows of the pool."""
    if corpus.data.is_vague.any():
        corpus = replace(corpus, data=_completed(corpus.data, corpus.documents, draft))
    return corpus if corpus.pool is None else _with_pool(corpus, corpus.pool, draft)


def _completed(data: TrainingSet, documents: Documents, draft: Stack) -> TrainingSet:
    rows = np.flatnonzero(data.is_vague)
    nodes, probabilities = _guess(draft, documents.take(rows), data.partial[rows])
    is_found = probabilities > 0  # a shortlist may hold nothing within the label
    completed = data.with_guesses(rows[is_found], nodes[is_found])
    completed.weights = np.where(data.is_vague, GUESS_WEIGHT, 1) * data.weights
    completed.space = data.space
    return completed


def _with_pool(corpus: Corpus, pool: Documents, draft: Stack) -> Corpus:
    data, n_rows = corpus.data, len(corpus.data)
    nodes, probabilities = _guess(draft, pool, None)
    rows = _surest(nodes, probabilities)
    documents = pool.take(rows)
    labels = SparseRows.one_each(nodes[rows]).to_csr(len(data.graph)).astype(bool)
    if data.multilabel:  # or the guesses would teach that a text has no second label
        labels += _likely_labels(draft, documents)
    longer = data.with_examples(documents.inputs, labels)
    longer.weights[n_rows:] *= GUESS_WEIGHT
    longer.is_guess = np.append(~data.can_judge, np.ones(len(rows), dtype=bool))
    own = np.arange(n_rows) if data.source_rows is None else data.source_rows
    longer.source_rows = np.append(own, np.full(len(rows), NO_ROW))
    return replace(corpus, data=longer, documents=corpus.documents.append(documents))


def _guess(draft: Stack, documents: Documents, partial: Any) -> tuple[Array, Array]:
    """Each row's likeliest label within its partial ones, and its probability."""
    space, nodes, probabilities = draft.stacker.space, [], []
    for rows in chunks(len(documents), space.graph, is_listed=draft.n_listed is not None):
        signals = signals_of(draft.scorers, documents.take(rows), draft.n_listed)
        table = softmax(draft.stacker.logits(signals))
        entries = SparseRows.from_table(signals.pick(space.candidates), table)
        if partial is not None:
            table *= lies_within(entries, partial[rows], space.graph).reshape(table.shape)
        best = entries.indptr[:-1] + table.argmax(axis=1)
        nodes.append(entries.nodes[best])
        probabilities.append(table.ravel()[best])
    return np.concatenate(nodes), np.concatenate(probabilities)


def _likely_labels(draft: Stack, documents: Documents) -> sparse.csr_array:
    space, query = draft.stacker.space, Query(n_best=1, floor=np.log(0.5))
    scores = draft.scores(documents, query).nodes
    is_label = space.is_candidate if space.by_assignment else space.is_full_label
    likely = scores.select((scores.values > query.floor) & is_label[scores.nodes])
    return likely.with_values(np.ones(len(likely.nodes))).to_csr(len(space.graph)).astype(bool)


def _surest(labels: Array, probabilities: Array) -> Array:
    """Chosen label by label, or the easy labels would get all the rows."""
    order = np.lexsort((-probabilities, labels))
    places = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[places < SUREST_SHARE * np.bincount(labels)[labels[order]]])
