"""What a model is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._rows import Array, Rows
from ._splitting import hold_out
from ._validation import take_rows
from .hierarchy import Hierarchy


@dataclass
class LabelSpace:
    """What the training labels show: which nodes occur, and where labels end."""

    hierarchy: Hierarchy
    several: bool  # whether a document may have other than one path
    n_documents: int
    n_unlabelled: int
    counts: Array  # documents under each node
    end_counts: Array  # documents for which each node is a most specific label

    @cached_property
    def ends(self) -> Array:
        return np.flatnonzero(self.is_end).astype(np.int32)

    @cached_property
    def is_end(self) -> Array:
        return self.end_counts > 0

    @cached_property
    def prior_logits(self) -> Array:
        return np.log((self.counts + 0.5) / (self.n_documents - self.counts + 0.5))


@dataclass
class TrainingSet:
    """Inputs with their closed label indicator and its most specific nodes.

    `held_out` names the rows to validate on, if the caller has chosen them. The last
    `n_validation` rows are the user's own validation data, on which nothing may train.
    """

    X: Any
    indicator: sparse.csr_array
    tips: sparse.csr_array
    weights: Array
    hierarchy: Hierarchy
    several: bool
    held_out: Array | None = None
    n_validation: int = 0

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def trainable(self) -> Array:
        return np.arange(len(self) - self.n_validation)

    def labels_of(self, rows: Array) -> "TrainingSet":
        """The labels and weights of some rows, without X."""
        parts = self.indicator[rows], self.tips[rows], self.weights[rows]
        return TrainingSet(None, *parts, self.hierarchy, self.several)

    def take(self, rows: Array) -> "TrainingSet":
        return replace(self.labels_of(rows), X=take_rows(self.X, rows))

    def with_held_out(self, n_rows: int, seed: int) -> "TrainingSet":
        """Choose about `n_rows` rows to validate on, unless some are chosen already."""
        if self.held_out is not None:
            return self
        return replace(self, held_out=hold_out(self.indicator, self.hierarchy, n_rows, seed))

    @cached_property
    def space(self) -> LabelSpace:
        n_rows = len(self) - self.n_validation

        def count(matrix: sparse.csr_array) -> Array:
            nodes = matrix.indices[: matrix.indptr[n_rows]]
            return np.bincount(nodes, minlength=len(self.hierarchy))

        n_unlabelled = int((np.diff(self.indicator.indptr[: n_rows + 1]) == 0).sum())
        counts = count(self.indicator), count(self.tips)
        return LabelSpace(self.hierarchy, self.several, n_rows, n_unlabelled, *counts)


class HeldOut(NamedTuple):
    """Scores that a model gave to rows it did not train on, with those rows' labels."""

    scores: Rows
    labels: TrainingSet
