"""Guessing the vector of a text's label from the texts around it, by kernel ridge regression.

The other signals judge each label by its own documents. Here a document also speaks for labels
that resemble its own, which matters where labels are many and their documents few.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from skhtc._storage.parts import Part, expect_shape
from skhtc._utils.ragged import Array
from skhtc.semantic._cosines import products
from skhtc.text._encoder import unit

MOST_LANDMARKS = 3500  # the time to fit grows with their cube
_MOST_NAMES = 1200
_SHARPNESS = 1.5
_RIDGE = 0.1
_HEAVIEST = 10.0  # heavier copies of a text would make the system singular in float32


def _kernel(cosines: Array, sharpness: float) -> Array:
    return np.exp(np.float32(sharpness) * (cosines - 1))


@dataclass
class Interpolation:
    landmarks: Array  # rows x width
    coefficients: Array  # width x rows
    targets: Array  # labels x width
    sharpness: float  # of the kernel

    @classmethod
    def fit(
        cls, documents: Array, labels: sparse.csr_array, names: Array, targets: Array, seed: int
    ) -> "Interpolation":
        """`labels` holds each document's weight for each label. A name is one more document."""
        named = np.random.default_rng(seed).permutation(np.flatnonzero(names.any(axis=1)))
        named = named[:_MOST_NAMES]
        rows = np.vstack([documents, names[named]], dtype=np.float32)
        labels = sparse.vstack([labels, sparse.eye_array(len(names), format="csr")[named]], "csr")
        system = _kernel(rows @ rows.T, _SHARPNESS)
        weights = np.minimum(labels.max(axis=1).toarray(), _HEAVIEST)
        system[np.diag_indices_from(system)] += _RIDGE / weights
        factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve(factor, unit(labels @ targets), check_finite=False)
        coefficients = np.ascontiguousarray(coefficients.T, dtype=np.float32)
        return cls(rows, coefficients, targets, _SHARPNESS)

    def match(self, vectors: Array) -> Array:
        """The cosine between the guess for each vector and each label's own."""
        similarities = _kernel(products(vectors, self.landmarks), self.sharpness)
        guesses = products(similarities, self.coefficients)
        return products(unit(guesses), self.targets)

    def times(self, strength: float) -> "Interpolation":
        """One whose matches are that much larger."""
        return replace(self, targets=np.float32(strength) * self.targets)

    def to_part(self) -> Part:
        return {
            "landmarks": self.landmarks,
            "coefficients": self.coefficients,
            "targets": self.targets,
            "sharpness": self.sharpness,
        }

    @classmethod
    def from_part(cls, part: Part, n_labels: int, width: int) -> "Interpolation":
        n_rows = len(part["landmarks"])
        return cls(
            expect_shape("landmarks", part["landmarks"], n_rows, width),
            expect_shape("landmarks' coefficients", part["coefficients"], width, n_rows),
            expect_shape("label vectors", part["targets"], n_labels, width),
            part["sharpness"],
        )
