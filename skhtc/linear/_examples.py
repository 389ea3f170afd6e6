"""Merging repeated training rows, and choosing rows to calibrate on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._compile import kernel
from .._rows import Array
from .._training_set import TrainingSet

_FOLDS = 5
_ENOUGH_HELD_OUT = 1500
_MOST_HELD_OUT = 5000
_FEWEST_EXAMPLES = 20


class Examples(NamedTuple):
    """Training rows, sorted by a fingerprint of their content.

    That shuffles them, and makes the model independent of the order in which they came and, when
    they are merged, of whether a row is repeated or weighted.
    """

    data: TrainingSet
    rows: Array
    weights: Array
    inputs: Array  # equal for rows with equal features

    @classmethod
    def of(cls, X: sparse.csr_array, data: TrainingSet, seed: int, *, merge: bool) -> "Examples":
        labels = (part.astype(np.int32) for part in (data.indicator.indptr, data.indicator.indices))
        of_labels = _fingerprint(*labels, np.ones(data.indicator.nnz, dtype=np.int32), seed)
        of_inputs = _fingerprint(X.indptr, X.indices, X.data.view(np.int32), seed)
        # The input sets the high bits, so that equal inputs with other labels are neighbours.
        keys = (of_inputs ^ (of_labels >> 32))[data.trainable]
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]) | (not merge)))
        weights = np.add.reduceat(data.weights[order], starts)
        return cls(data, order[starts], weights, keys[starts] >> 32)

    def labels(self, keep: Array) -> TrainingSet:
        return replace(self.data.labels_of(self.rows[keep]), weights=self.weights[keep])

    def calibration_folds(self) -> list[Array]:
        """Masks of examples to hold out, one for each extra fit. Equal inputs stay together."""
        n_examples = len(self.rows)
        if n_examples < _FEWEST_EXAMPLES:
            return []
        size = min(-(-n_examples // _FOLDS), _MOST_HELD_OUT)
        folds = np.searchsorted(self.inputs, self.inputs) // size
        masks = [folds == fold for fold in range(min(_FOLDS, -(-_ENOUGH_HELD_OUT // size)))]
        is_labelled = np.diff(self.data.indicator.indptr)[self.rows] > 0
        return [mask for mask in masks if mask.any() and is_labelled[~mask].any()]


@kernel
def _fingerprint(indptr: Array, indices: Array, bits: Array, seed: int) -> Array:
    fingerprints = np.empty(len(indptr) - 1, np.uint64)
    for row in range(len(indptr) - 1):
        total = np.uint64(0)
        # A sum, because the order of a row's entries means nothing.
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            mixed = (np.uint64(indices[k]) << np.uint64(32)) + np.uint64(bits[k]) + np.uint64(seed)
            mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            total += mixed ^ (mixed >> np.uint64(31))
        fingerprints[row] = total
    return fingerprints
