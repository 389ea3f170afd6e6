"""What a model is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._labels.copies import Sketch, group_copies, join_groups
from skhtc._labels.space import LabelSpace
from skhtc._labels.splitting import stratify
from skhtc._utils.ragged import Array


@dataclass
class TrainingSet:
    """Inputs with their closed label indicator and its most specific nodes."""

    X: Any  # `Inputs`, or None where only the labels matter
    indicator: sparse.csr_array
    most_specific: sparse.csr_array
    weights: Array
    graph: Graph
    multilabel: bool
    groups: Array | None = None  # the user's, numbered
    also_answers: Array | None = None  # marks candidates that need no documents
    source_rows: Array | None = None  # of the user's X, if some of those were dropped
    earlier_labels: sparse.csr_array | None = None  # of documents that a model has learned already

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def relative_weights(self) -> Array:
        """With a mean of 1."""
        return self.weights / self.weights.mean() if len(self) else self.weights

    def labels_of(self, rows: Array) -> "TrainingSet":
        """The labels and weights of some rows, without X."""
        return TrainingSet(
            None,
            self.indicator[rows],
            self.most_specific[rows],
            self.weights[rows],
            self.graph,
            self.multilabel,
            also_answers=self.also_answers,
            earlier_labels=self.earlier_labels,
        )

    def take(self, rows: Array) -> "TrainingSet":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self.labels_of(rows), X=self.X.take(rows), groups=groups, source_rows=rows)

    def with_examples(self, X: Any, labels: sparse.csr_array) -> "TrainingSet":
        """With further rows of the mean weight, such as the labels' names, after its own.

        Its label space goes on counting only the documents.
        """
        weight = self.weights.mean() if len(self) else 1.0
        extended = replace(
            self,
            X=None if X is None else self.X.append(X),
            indicator=sparse.vstack([self.indicator, self.graph.close(labels)], "csr"),
            most_specific=sparse.vstack([self.most_specific, labels], "csr"),
            weights=np.append(self.weights, np.full(labels.shape[0], weight)),
            groups=None,
            source_rows=None,
            earlier_labels=None,
        )
        extended.space = self.space
        return extended

    @cached_property
    def space(self) -> LabelSpace:
        counts = np.bincount(self.indicator.indices, minlength=len(self.graph))
        label_counts = np.bincount(self.most_specific.indices, minlength=len(self.graph))
        n_earlier = 0
        if (earlier := self.earlier_labels) is not None:
            counts += self.graph.close(earlier).sum(axis=0)
            label_counts += earlier.sum(axis=0)
            n_earlier = earlier.shape[0]
        is_candidate = label_counts > 0
        if self.also_answers is not None:
            is_candidate |= self.also_answers
        return LabelSpace(
            self.graph,
            self.multilabel,
            n_documents=len(self) + n_earlier,
            n_unlabelled=int((np.diff(self.indicator.indptr) == 0).sum()),
            counts=counts,
            label_counts=label_counts,
            is_candidate=is_candidate,
        )

    @cached_property
    def sketch(self) -> Sketch:
        return self.X.sketch()

    @property
    def fingerprints(self) -> Array:
        """Those of `sketch`, without the cost of its pieces if they are not there yet."""
        return (self.__dict__.get("sketch") or self.X.sketch(with_pieces=False)).fingerprints

    @cached_property
    def strata(self) -> Array:
        return stratify(self.indicator, self.most_specific, self.graph)

    @cached_property
    def clusters(self) -> Array:
        """For each row, one that stands for all that must stay with it: its copies and group."""
        copies = group_copies(self.sketch, self.strata)
        if self.groups is None:
            return copies
        return join_groups(copies, self.groups)

    @cached_property
    def is_original(self) -> Array:
        """Marks one of each set of exact copies."""
        is_original = np.zeros(len(self), dtype=bool)
        is_original[np.unique(self.sketch.fingerprints, return_index=True)[1]] = True
        return is_original
