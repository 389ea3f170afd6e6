"""Moving each label's embedding towards the unlabelled texts that it attracts.

This is soft k-means from the names, with Sinkhorn steps that even out the clusters.
"""

from dataclasses import replace

import numpy as np

from skhtc._scorers.name_terms import NameTerms
from skhtc._scorers.names import Names
from skhtc._stacking.scorer import Corpus, Documents
from skhtc._stacking.stack import signals_of
from skhtc._utils.ragged import Array
from skhtc._utils.regression import softmax
from skhtc._utils.vectors import unit

N_ROUNDS, N_SINKHORN_STEPS = 3, 3
TERMS_WEIGHT = 0.13  # of the match in TF-IDF, beside that of the vectors
SHARPNESS = 2.25
BALANCE = 0.25  # how far a label that attracts many texts is held back
HALFWAY_SIZE = 30  # the texts with which a label moves half as far as it can
MAX_STEP = 4.0
HALFWAY_LABELLED = 50  # rows, with which it is half as long: self-training then takes over
# The mean best match at which names count as telling nothing about the texts, and as telling.
NAME_SIMILARITIES = (2.1, 2.5)


def with_adapted_names(corpus: Corpus, pool: Documents) -> Corpus:
    names = corpus.label_documents.vectors
    texts = pool.vectors32 - pool.vectors32.mean(axis=0)
    matches = _match(corpus, pool)
    # Names that are little more than codes would only be moved towards noise.
    step = np.interp(matches.max(axis=1).mean(), NAME_SIMILARITIES, [0, MAX_STEP])
    step /= 1 + corpus.data.can_judge.sum() / HALFWAY_LABELLED
    for number in range(N_ROUNDS):
        shares = softmax(SHARPNESS * (_match(corpus, pool) if number else matches))
        for _ in range(N_SINKHORN_STEPS):
            shares /= (shares.sum(axis=0) + 1e-6) ** BALANCE
            shares /= shares.sum(axis=1, keepdims=True)
        shares **= 2  # a text that is torn between labels says little about either
        sizes = shares.sum(axis=0)[:, None]
        means = shares.T @ texts / (sizes + 1e-9)
        adapted = unit(names + step * sizes / (sizes + HALFWAY_SIZE) * means)
        label_documents = replace(corpus.label_documents, vectors=adapted.astype(np.float32))
        corpus = replace(corpus, label_documents=label_documents)
    return corpus


def _match(corpus: Corpus, pool: Documents) -> Array:
    signals = signals_of([Names.fit(corpus), *NameTerms.fit_folds(corpus, [])], pool).of_labels
    return signals["name"] + np.float32(TERMS_WEIGHT) * signals["name_terms"]
