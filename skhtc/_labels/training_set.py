"""What a model is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._labels.assignment import in_columns, partial_labels
from skhtc._labels.copies import Sketch, group_copies, join_groups
from skhtc._labels.space import LabelSpace
from skhtc._labels.splitting import stratify
from skhtc._utils.ragged import Array

NO_ROW = -1  # among `source_rows`


@dataclass
class TrainingSet:
    """Inputs with their closed label indicator and the labels that were assigned."""

    X: Any  # `Inputs`, or None where only the labels matter
    indicator: sparse.csr_array
    assigned: sparse.csr_array
    weights: Array
    graph: Graph
    multilabel: bool
    groups: Array | None = None  # the user's, numbered
    also_answers: Array | None = None  # marks candidates that need no documents
    source_rows: Array | None = None  # of the user's X, if some of those were dropped
    earlier_labels: sparse.csr_array | None = None  # of documents that a model has learned already
    by_assignment: bool = False  # see `LabelSpace`
    is_guess: Array | None = None  # marks the rows whose labels are not the user's

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def usual_weight(self) -> float:
        """The mean of the user's rows."""
        weights = self.weights if self.is_guess is None else self.weights[~self.is_guess]
        return float(weights.mean()) if len(weights) else 1.0

    @property
    def relative_weights(self) -> Array:
        return self.weights / self.usual_weight

    def labels_of(self, rows: Array) -> "TrainingSet":
        """The labels and weights of some rows, without X."""
        return TrainingSet(
            None,
            self.indicator[rows],
            self.assigned[rows],
            self.weights[rows],
            self.graph,
            self.multilabel,
            also_answers=self.also_answers,
            earlier_labels=self.earlier_labels,
            by_assignment=self.by_assignment,
            is_guess=None if self.is_guess is None else self.is_guess[rows],
        )

    def take(self, rows: Array) -> "TrainingSet":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self.labels_of(rows), X=self.X.take(rows), groups=groups, source_rows=rows)

    def with_examples(self, X: Any, labels: sparse.csr_array) -> "TrainingSet":
        """With further rows of the mean weight, such as the labels' names, after its own.

        Its label space goes on counting only the documents.
        """
        is_guess, n_new = self.is_guess, labels.shape[0]
        extended = replace(
            self,
            X=None if X is None else self.X.append(X),
            indicator=sparse.vstack([self.indicator, self.graph.close(labels)], "csr"),
            assigned=sparse.vstack([self.assigned, labels], "csr"),
            weights=np.append(self.weights, np.full(n_new, self.usual_weight)),
            groups=None,
            source_rows=None,
            earlier_labels=None,
            is_guess=None if is_guess is None else np.append(is_guess, np.zeros(n_new, bool)),
        )
        extended.space = self.space
        return extended

    def with_guesses(self, rows: Array, nodes: Array) -> "TrainingSet":
        """In which these rows also have these labels."""
        marks = np.ones(len(rows), dtype=bool)
        guesses = sparse.csr_array((marks, (rows, nodes)), self.assigned.shape)
        return replace(
            self,
            indicator=self.indicator + self.graph.close(guesses),
            assigned=self.assigned + guesses,
            is_guess=np.diff(guesses.indptr) > 0,
        )

    @cached_property
    def space(self) -> LabelSpace:
        counts = np.bincount(self.indicator.indices, minlength=len(self.graph))
        label_counts = np.bincount(self.assigned.indices, minlength=len(self.graph))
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
            by_assignment=self.by_assignment,
            partial_counts=np.bincount(self.partial.indices, minlength=len(self.graph)),
        )

    @cached_property
    def partial(self) -> sparse.csr_array:
        return partial_labels(self.indicator, self.graph)

    @cached_property
    def is_vague(self) -> Array:
        """Marks the rows that have only partial labels."""
        return (np.diff(self.partial.indptr) > 0) & (np.diff(self.assigned.indptr) == 0)

    @cached_property
    def can_judge(self) -> Array:
        """Marks the rows against which a model's answer can be checked."""
        return ~self.is_vague if self.is_guess is None else ~(self.is_vague | self.is_guess)

    def targets(self, space: LabelSpace) -> sparse.csr_array:
        """The nodes whose scores should be high, with several labels a document."""
        if not space.by_assignment:
            return self.indicator
        return self.assigned + in_columns(self.indicator, ~space.is_candidate)

    @cached_property
    def sketch(self) -> Sketch:
        return self.X.sketch()

    @property
    def fingerprints(self) -> Array:
        """Those of `sketch`, without the cost of its pieces if they are not there yet."""
        return (self.__dict__.get("sketch") or self.X.sketch(with_pieces=False)).fingerprints

    @cached_property
    def strata(self) -> Array:
        return stratify(self.indicator, self.assigned + self.partial, self.graph)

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
