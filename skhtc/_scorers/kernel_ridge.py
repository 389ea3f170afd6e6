"""Kernel ridge regression from a text's vector to its label's centroid.

The other signals judge each label by its own documents. Here a document also speaks for labels
that resemble its own, which matters where labels are many and their documents few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from skhtc._storage.fields import Stored, stored
from skhtc._utils.cosines import products
from skhtc._utils.ragged import Array
from skhtc._utils.vectors import unit

MAX_LANDMARKS, MAX_NAMES = 3500, 1200  # the time to fit grows with the cube of their sum
SHARPNESS = 1.5  # twice the RBF kernel's gamma
RIDGE = 0.1
MAX_WEIGHT = 10.0  # heavier copies of a text would make the system singular in float32


def _kernel(cosines: Array, sharpness: float) -> Array:
    return np.exp(np.float32(sharpness) * (cosines - 1))


@dataclass
class KernelRidge(Stored):
    landmarks: Array = stored("landmarks", "n_landmarks", "width")
    coefficients: Array = stored("coefficients", "width", "n_landmarks")
    targets: Array = stored("targets", "n_labels", "width")
    sharpness: float = stored("sharpness")

    @classmethod
    def fit(
        cls, documents: Array, labels: sparse.csr_array, names: Array, targets: Array, seed: int
    ) -> "KernelRidge":
        """`labels` holds each document's weight for each label. A name is one more document."""
        named = np.random.default_rng(seed).permutation(np.flatnonzero(names.any(axis=1)))
        named = named[:MAX_NAMES]
        rows = np.vstack([documents, names[named]], dtype=np.float32)
        labels = sparse.vstack([labels, sparse.eye_array(len(names), format="csr")[named]], "csr")
        system = _kernel(rows @ rows.T, SHARPNESS)
        weights = np.minimum(labels.max(axis=1).toarray(), MAX_WEIGHT)
        system[np.diag_indices_from(system)] += RIDGE / weights
        factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve(factor, unit(labels @ targets), check_finite=False)
        coefficients = np.ascontiguousarray(coefficients.T, dtype=np.float32)
        return cls(rows, coefficients, targets, SHARPNESS)

    def predict(self, vectors: Array) -> Array:
        """Each text's centroid, at unit length."""
        similarities = _kernel(products(vectors, self.landmarks), self.sharpness)
        return unit(products(similarities, self.coefficients))
