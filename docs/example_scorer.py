"""How far a text's length lies from that of each label's documents."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._utils.ragged import Array


@dataclass
class Lengths(Scorer):
    kind = "lengths"
    priors: ClassVar = {"length": Prior(without_documents=0, with_documents=0)}

    means: Array = stored("mean_log_lengths", "n_labels")

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        lengths, labels = _log_lengths(corpus.documents), corpus.labels
        return cls((lengths @ labels + lengths.mean()) / (labels.sum(axis=0) + 1))

    def score(self, documents: Documents, signals: Signals) -> None:
        signals.of_labels["length"] = -np.abs(_log_lengths(documents)[:, None] - self.means)


def _log_lengths(documents: Documents) -> Array:
    return np.log1p(list(map(len, documents.inputs.texts(max_tokens=10**6))))
