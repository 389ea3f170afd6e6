"""Which documents a model has been given, so that a later fit can tell what is new."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array


@dataclass
class TrainingRecord(Stored):
    """It holds hashes, and none of the texts."""

    fingerprints: Array = stored("fingerprints", "n_documents")
    labels: sparse.csr_array = stored("labels", "n_documents", "n_nodes")  # the most specific
    is_held_out: Array = stored("is_held_out", "n_documents")
    # Some documents of each label, and their vectors, which can stand in for absent texts.
    exemplars: Array = stored("exemplars", "n_exemplars")
    directions: Array = stored("directions")

    @classmethod
    def empty(cls, n_nodes: int) -> "TrainingRecord":
        labels, nothing = sparse.csr_array((0, n_nodes), dtype=bool), np.zeros(0, dtype=int)
        return cls(nothing.astype(np.uint64), labels, nothing > 0, nothing, np.zeros((0, 0)))

    def followed_by(self, other: "TrainingRecord") -> "TrainingRecord":
        return TrainingRecord(
            np.append(self.fingerprints, other.fingerprints),
            sparse.vstack([self.labels, other.labels], "csr"),
            np.append(self.is_held_out, other.is_held_out),
            np.append(self.exemplars, other.exemplars + len(self.fingerprints)),
            np.array([*self.directions, *other.directions], dtype=np.float16),
        )
