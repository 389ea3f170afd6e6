"""Names and descriptions as training documents, for the labels that have few of their own."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from skhtc._labels.training_set import TrainingSet
from skhtc.semantic._glossary import Wording

_ENOUGH_DOCUMENTS = 8
_MOST_DESCRIPTIONS = 8


def with_named_rows(data: TrainingSet) -> TrainingSet:
    space, wording = data.space, Wording.of(data.space)
    texts, labels, n_documents = [], [], data.most_specific[data.trainable].sum(axis=0)
    words = zip(space.candidates.tolist(), wording.phrasings, wording.contexts, strict=True)
    for label, phrasings, context in words:
        if n_documents[label] < _ENOUGH_DOCUMENTS:
            described = wording.descriptions[label][:_MOST_DESCRIPTIONS]
            own = list(filter(None, dict.fromkeys([phrasings[0], context, *described])))
            texts += own
            labels += [label] * len(own)
    return with_rows_in_front(data, texts, labels)


def with_rows_in_front(data: TrainingSet, texts: list[str], labels: list[int]) -> TrainingSet:
    """The label space goes on counting only the user's documents."""
    if not texts:
        return data
    each_node = sparse.eye_array(len(data.graph), dtype=bool, format="csr")
    extended = replace(
        data,
        X=data.X.imitate(texts).append(data.X),
        indicator=sparse.vstack([data.graph.lineage[labels], data.indicator], "csr"),
        most_specific=sparse.vstack([each_node[labels], data.most_specific], "csr"),
        weights=np.append(np.full(len(texts), data.weights[data.trainable].mean()), data.weights),
        groups=None,
        held_out=None if data.held_out is None else data.held_out + len(texts),
        source_rows=None,
    )
    extended.space = data.space
    return extended
