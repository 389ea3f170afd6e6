"""Held-out documents, with the signals of scorers that have not seen them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.scorer import Documents, Scorer
from skhtc._stacking.signals import Signals
from skhtc._stacking.stack import chunks, signals_of, with_signals_of

_MOST_ENTRIES_KEPT = 1_000_000  # of each signal of a fold


@dataclass
class Fold:
    scorers: list[Scorer]
    documents: Documents
    labels: TrainingSet
    n_listed: int | None = None
    kept: list[Signals] | None = None  # of each chunk, from scorers that have since been dropped

    def settled(self) -> "Fold":
        """With the signals in place of the scorers, unless they would take much memory."""
        if len(self.labels) * (self.n_listed or len(self.labels.graph)) > _MOST_ENTRIES_KEPT:
            return self
        return replace(self, scorers=[], kept=[signals for signals, _ in self])

    def __iter__(self) -> Iterator[tuple[Signals, TrainingSet]]:
        """A few rows at a time."""
        rows, is_listed = np.arange(len(self.labels)), self.n_listed is not None
        for number, chunk in enumerate(chunks(len(rows), self.labels.graph, is_listed=is_listed)):
            documents = self.documents.take(chunk)
            if self.kept is None:
                signals = signals_of(self.scorers, documents, self.n_listed)
            else:
                signals = with_signals_of(self.scorers, documents, self.kept[number].copy())
            yield signals, self.labels.labels_of(rows[chunk])
