"""Merging repeated training rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._inputs.sketch import fingerprint_rows
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import Array


class Examples(NamedTuple):
    """Training rows, sorted by a fingerprint of their content.

    That shuffles them, and makes the model independent of the order in which they came and, when
    they are merged, of whether a row is repeated or weighted.
    """

    data: TrainingSet
    rows: Array
    weights: Array
    example_of: Array  # each row

    @classmethod
    def of(cls, X: sparse.csr_array, data: TrainingSet, seed: int, *, merge: bool) -> "Examples":
        indptr, nodes = (
            data.indicator.indptr.astype(np.int32),
            data.indicator.indices.astype(np.int32),
        )
        of_labels = fingerprint_rows(indptr, nodes, np.ones(len(nodes), dtype=np.int32), seed)
        of_inputs = fingerprint_rows(X.indptr, X.indices, X.data.view(np.int32), seed)
        keys = of_inputs ^ (of_labels >> 32)
        order = np.argsort(keys)
        is_first = np.ones(len(order), dtype=bool)
        if merge:
            is_first[1:] = np.diff(keys[order]) != 0
        example_of = np.empty(len(order), dtype=np.int64)
        example_of[order] = np.cumsum(is_first) - 1
        weights = np.add.reduceat(data.weights[order], np.flatnonzero(is_first))
        return cls(data, order[is_first], weights, example_of)

    def without(self, held_out: Array) -> Array:
        """Which examples may be trained on, while some rows are held out."""
        keep = np.ones(len(self.rows), dtype=bool)
        keep[self.example_of[held_out]] = False
        return keep

    def labels(self, keep: Array) -> TrainingSet:
        return replace(self.data.labels_of(self.rows[keep]), weights=self.weights[keep])
