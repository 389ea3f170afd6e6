"""The signals that speak for a label. No weight of their blend belongs to any one label."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._decisions.query import EVERY_LABEL
from skhtc._labels.space import LabelSpace
from skhtc._storage.parts import Part, expect_shape
from skhtc._utils.ragged import Array
from skhtc._utils.regression import softmax
from skhtc.linear._model import LinearClassifiers
from skhtc.semantic._glossary import Glossary, path_shares
from skhtc.semantic._prototypes import Prototypes
from skhtc.text._encoder import unit
from skhtc.text._matrix import as_solver_matrix

# Saved models hold a weight for each of these names, so their meanings and scales are fixed.
SIGNALS = (
    "name",  # 10 x the cosine to the label's name, descriptions and path
    "name_terms",  # the same in TF-IDF
    "centroid",  # 10 x the cosine to the sum of its documents and its name
    "nearest",  # 10 x the cosine to the nearest of those
    "interpolated",  # 10 x the cosine to the label vector that a regression guesses
    "relatives",  # how much the centroid and the nearest speak for the nodes of its path
    "linear_terms",  # half its log-score in a linear model of TF-IDF, with names as documents
    "linear_vectors",  # the same, of the vectors
    "documents",  # log(1 + its documents)
    "undocumented",  # whether it has none
    "choices",  # the choices on its path, each of which lowers a linear score; 0 with documents
)
_ENTRIES_AT_ONCE = 200_000


class Scales(NamedTuple):
    """The constants of the signals, which are saved with their weights."""

    cosine: float = 10.0
    linear: float = 0.5
    linear_floor: float = -30.0  # how far a log-score may lie behind the best
    shortlist: float = 0.05  # of the cheaper signals, beside the centroid's cosine
    relatives_sharpness: float = 7.5
    relatives: float = 1 / 1.5


class Documents(NamedTuple):
    vectors: Array  # float32
    terms: sparse.csr_array

    def take(self, rows: Array | slice) -> "Documents":
        return Documents(self.vectors[rows].astype(np.float32, copy=False), self.terms[rows])


class Signals(NamedTuple):
    table: Array  # signals x documents x labels; without documents, only the first two signals
    of_nodes: Array | None  # the two linear models' log-scores, 2 x documents x nodes
    neighbourhood: Array | None


@dataclass
class Names:
    """All that is known without documents."""

    glossary: Glossary
    terms: sparse.csr_array  # features x labels
    scales: Scales = field(default_factory=Scales)

    def signals(self, documents: Documents) -> Array:
        by_terms = (documents.terms @ self.terms).toarray()
        return self.scales.cosine * np.stack([self.glossary.match(documents.vectors), by_terms])


@dataclass
class Lessons:
    """All that is learned from some labelled documents."""

    space: LabelSpace
    prototypes: Prototypes
    on_terms: LinearClassifiers
    on_vectors: LinearClassifiers
    counts: Array  # of each label's documents

    @cached_property
    def _paths(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        shares = path_shares(self.space)
        return (shares > 0).astype(np.float32).T.tocsr(), shares

    @cached_property
    def _of_labels(self) -> dict[str, Array]:
        graph, branches = self.space.graph, self.on_terms.branches
        is_choice = np.zeros(branches.n_nodes + 1)  # the last takes the branches that stop
        is_choice[branches.children[~branches.is_certain]] = 1
        choices = (graph.lineage @ is_choice[: len(graph)])[self.space.candidates]
        is_empty = self.counts == 0
        return {
            "documents": np.log1p(self.counts),
            "undocumented": is_empty,
            "choices": is_empty * (choices - choices.mean()),
        }

    def signals(self, documents: Documents, of_names: Array, scales: Scales) -> Signals:
        labels, n_nodes = self.space.candidates, len(self.space.graph)
        vectors = as_solver_matrix(unit(documents.vectors - self.prototypes.mean))
        pairs = (self.on_terms, documents.terms), (self.on_vectors, vectors)
        of_nodes = np.stack([m.scores(X, EVERY_LABEL, None).to_dense(n_nodes) for m, X in pairs])
        linear = of_nodes[:, :, labels]
        behind_the_best = linear - linear.max(axis=2, keepdims=True)
        linear = scales.linear * np.maximum(behind_the_best, scales.linear_floor)
        promise = scales.shortlist * (linear.sum(axis=0) + of_names[0])
        closeness = self.prototypes.measure(documents.vectors, promise)
        under, shares = self._paths
        nearness = closeness.centroid + closeness.nearest
        masses = under @ softmax(scales.relatives_sharpness * nearness).T
        by_name = {
            "name": of_names[0],
            "name_terms": of_names[1],
            "centroid": scales.cosine * closeness.centroid,
            "nearest": scales.cosine * closeness.nearest,
            "interpolated": scales.cosine * closeness.interpolated,
            "relatives": scales.relatives * (shares @ np.log(masses + 1e-9)).T,
            "linear_terms": linear[0],
            "linear_vectors": linear[1],
        } | self._of_labels
        table = np.empty((len(SIGNALS), *of_names.shape[1:]), dtype=np.float32)
        for row, name in zip(table, SIGNALS, strict=True):
            row[:] = by_name[name]
        return Signals(table, of_nodes, closeness.neighbourhood)

    def to_part(self) -> Part:
        return {
            "prototypes": self.prototypes.to_part(),
            "linear_terms": self.on_terms.to_part(),
            "linear_vectors": self.on_vectors.to_part(),
            "documents": self.counts,
        }

    @classmethod
    def from_part(cls, part: Part, space: LabelSpace, n_features: int, width: int) -> "Lessons":
        n_labels = len(space.candidates)
        return cls(
            space,
            Prototypes.from_part(part["prototypes"], n_labels, width),
            LinearClassifiers.from_part(part["linear_terms"], space, n_features),
            LinearClassifiers.from_part(part["linear_vectors"], space, width),
            expect_shape("counts", part["documents"], n_labels),
        )


def gather(names: Names, lessons: Lessons | None, documents: Documents) -> Signals:
    of_names = names.signals(documents)
    if lessons is None:
        return Signals(of_names, None, None)
    return lessons.signals(documents, of_names, names.scales)


def chunks(n_rows: int, space: LabelSpace) -> list[slice]:
    """So few rows at a time that their signals stay in the processor's cache."""
    step = min(max(1, _ENTRIES_AT_ONCE // len(space.graph)), 256)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
