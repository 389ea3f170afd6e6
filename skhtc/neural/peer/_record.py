"""Which documents a model has been given, so that a later fit can tell what is new."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._storage.parts import Part, expect_shape
from skhtc._utils.ragged import Array

NO_DOCUMENT = -1


class Record(NamedTuple):
    """It holds hashes, and none of the texts."""

    fingerprints: Array
    labels: sparse.csr_array  # the most specific ones
    is_held_out: Array
    exemplars: Array  # the document behind each of the model's, or `NO_DOCUMENT` for a name

    def followed_by(self, other: "Record") -> "Record":
        return Record(
            np.append(self.fingerprints, other.fingerprints),
            sparse.vstack([self.labels, other.labels], "csr"),
            np.append(self.is_held_out, other.is_held_out),
            np.append(self.exemplars, other.exemplars + len(self.fingerprints)),
        )

    def to_part(self) -> Part:
        return self._asdict()

    @classmethod
    def from_part(cls, part: Part, n_nodes: int) -> "Record":
        n_documents = len(part["fingerprints"])
        return cls(
            part["fingerprints"],
            expect_shape("documents' labels", part["labels"], n_documents, n_nodes),
            expect_shape("held-out marks", part["is_held_out"], n_documents),
            np.asarray(part["exemplars"]),
        )
