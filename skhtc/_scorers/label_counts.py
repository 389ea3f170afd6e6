"""How common each label is."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._utils.ragged import Array


@dataclass
class LabelCounts(Scorer):
    kind = "label_counts"
    priors: ClassVar = {"documents": Prior(0, 0.1), "undocumented": Prior(0, 0.4)}

    counts: Array = stored("documents", "n_labels")

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        return cls(corpus.labels.sum(axis=0).astype(np.float64))

    def score(self, documents: Documents, signals: Signals) -> None:
        signals.of_labels["documents"] = np.log1p(self.counts)
        signals.of_labels["undocumented"] = self.counts == 0
