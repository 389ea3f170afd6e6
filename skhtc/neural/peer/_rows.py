"""The rows that a network trains on: documents, absent exemplars, and the labels' own texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skhtc._labels.exemplars import choose_exemplars
from skhtc._labels.training_set import NO_ROW, TrainingSet
from skhtc._scorers.label_texts import LabelTexts
from skhtc._utils.ragged import Array
from skhtc.neural._settings import Run
from skhtc.neural.peer import _settings as auto
from skhtc.neural.peer._record import TrainingRecord
from skhtc.neural.peer._settings import PeerSettings
from skhtc.neural.peer._warm_start import WarmStartState


@dataclass
class TrainingRows:
    settings: PeerSettings
    run: Run
    earlier: WarmStartState | None

    @cached_property
    def absent(self) -> TrainingRecord:
        """The documents that an earlier model had, and that are not given again."""
        empty = TrainingRecord.empty(len(self.run.data.graph))
        return empty if self.earlier is None else self.earlier.absent

    @cached_property
    def with_absent(self) -> TrainingSet:
        """The documents, and then blank ones for the absent exemplars."""
        data, labels = self.run.data, self.absent.labels[self.absent.exemplars]
        if (n_absent := labels.shape[0]) == 0:
            return data
        extended = data.with_examples(data.X.imitate([""] * n_absent), labels)
        own = np.arange(len(data)) if data.source_rows is None else data.source_rows
        extended.source_rows = np.append(own, np.full(n_absent, NO_ROW))
        return extended

    @cached_property
    def with_names(self) -> TrainingSet:
        """Those, and then the names and descriptions of the labels that have few documents."""
        data, space = self.with_absent, self.run.data.space
        if self.settings.head != "tied":
            return data
        label_texts, texts, columns = LabelTexts.of(space), [], []
        counts = data.assigned.sum(axis=0)[space.candidates]
        for column in np.flatnonzero(counts < auto.ENOUGH_DOCUMENTS):
            name, context = label_texts.phrasings[column][0], label_texts.contexts[column]
            described = label_texts.descriptions[column][: auto.MAX_DESCRIPTIONS]
            own = list(filter(None, dict.fromkeys([name, context, *described])))
            texts += own
            columns += [column] * len(own)
        if not texts:
            return data
        return data.with_examples(data.X.imitate(texts), space.own_labels[columns])

    @cached_property
    def to_train_on(self) -> Array:
        """Of `with_names`."""
        n_documents = len(self.run.data)
        rows = np.append(self.run.rows, np.arange(n_documents, len(self.with_names)))
        if self.earlier is None:
            return rows
        return self.earlier.rows_to_study(self.with_names, rows, n_documents, self.run.seed)

    def record(self, vectors: Array | None) -> TrainingRecord:
        """`vectors` are the documents' final ones, if the model reads those."""
        data, run = self.run.data, self.run
        exemplars, directions = np.zeros(0, dtype=int), np.zeros((0, 0))
        if vectors is not None:
            exemplars = choose_exemplars(data.strata, self.settings.n_exemplars, run.seed)
            directions = vectors[exemplars]
        is_held_out = ~np.isin(np.arange(len(data)), run.rows)
        documents = data.fingerprints, data.assigned, is_held_out
        return self.absent.followed_by(TrainingRecord(*documents, exemplars, directions))
