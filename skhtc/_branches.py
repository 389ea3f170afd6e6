"""The binary decisions of a local classifier, and the search through them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from ._rows import Array, Rows, offsets
from ._search import STOP, search
from ._training_set import LabelSpace, TrainingSet

# How much of the hierarchy to score: one greedy descent, enough to be sure of the best answer,
# or enough for probabilities.
Effort = Literal["greedy", "best", "all"]

_PARENTS_FOR_PROBABILITIES = 32
_LOG_SCORE_OF_POSSIBLE_LABEL = -5.0

_NO_INDICES = np.zeros(1, dtype=np.int32)
_NO_VALUES = np.zeros(1, dtype=np.float32)
_NO_MATRIX = (_NO_INDICES, _NO_INDICES, _NO_VALUES)
_NO_SCORES = np.zeros((0, 0), dtype=np.float32)


class Link(NamedTuple):
    """A branch with the score s is taken with probability ``sigmoid(slope * s + shift)``."""

    slope: float = 1.0
    shift: float = 0.0


@dataclass
class Branches:
    """One branch for each edge that training documents follow, grouped by parent.

    In a tree a branch is a node. Where documents with one label stop at an inner node, stopping
    is one more branch, which competes with the children. Group 0 is the root's, and group
    ``i + 1`` is node i's.
    """

    starts: Array
    children: Array
    is_certain: Array  # every document of the parent takes it, so it needs no classifier
    several: bool

    @classmethod
    def of(cls, space: LabelSpace) -> "Branches":
        hierarchy, counts = space.hierarchy, space.counts
        edges = hierarchy._parents.tocoo()
        tops = np.flatnonzero(hierarchy._levels == 1)
        stops = np.flatnonzero(space.is_end & (space.end_counts < counts) & (not space.several))
        groups = np.concatenate([np.zeros(len(tops), dtype=int), edges.col + 1, stops + 1])
        children = np.concatenate([tops, edges.row, np.full(len(stops), STOP)])
        sizes = np.concatenate([counts[tops], counts[edges.row], space.end_counts[stops]])
        order = np.flatnonzero(sizes)
        order = order[np.argsort(groups[order], kind="stable")]
        return cls(
            offsets(np.bincount(groups[order], minlength=len(hierarchy) + 1)),
            children[order].astype(np.int32),
            sizes[order] == np.append(space.n_documents, counts)[groups[order]],
            space.several,
        )

    def __len__(self) -> int:
        return len(self.children)

    @cached_property
    def groups(self) -> Array:
        """The group of each branch."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def entries_per_row(self) -> int:
        """About the most scores that a search returns for one document."""
        return int(np.sort(np.diff(self.starts))[-_PARENTS_FOR_PROBABILITIES:].sum())

    def into(self, node: int) -> Array:
        """The branches that lead to a node."""
        return np.flatnonzero(self.children == node)

    def pick(self, under: Array, ending: Array) -> Array:
        """Each branch's column of values for being under a node and for ending at it."""
        return np.where(self.children == STOP, ending[:, self.groups - 1], under[:, self.children])

    def examples(self, labels: TrainingSet) -> tuple[sparse.csc_array, sparse.csc_array]:
        """The documents of each group, and the documents that take each branch."""
        everything = sparse.csc_array(np.ones((len(labels), 1), dtype=bool))
        members = sparse.hstack([everything, labels.indicator.tocsc()], format="csc")
        if STOP not in self.children:
            return members, members[:, self.children + 1]
        columns = np.where(
            self.children == STOP, len(labels.hierarchy) + self.groups, self.children + 1
        )
        return members, sparse.hstack([members, labels.tips.tocsc()], format="csc")[:, columns]

    def search_scores(self, scores: Array, link: Link, effort: Effort) -> Rows:
        """Node log-scores from a documents x branches array of classifier outputs."""
        scores = np.ascontiguousarray(scores, dtype=np.float32)
        return self._search(len(scores), _NO_MATRIX, _NO_MATRIX, _NO_VALUES, scores, link, effort)

    def search_linear(
        self,
        X: sparse.csr_array,
        rows: slice,
        weights: sparse.csr_array,
        intercepts: Array,
        link: Link,
        effort: Effort,
    ) -> Rows:
        """Node log-scores from features x branches weights, using only the ones it needs."""
        indptr = X.indptr[rows.start : rows.stop + 1]
        matrices = (indptr, X.indices, X.data), (weights.indptr, weights.indices, weights.data)
        return self._search(len(indptr) - 1, *matrices, intercepts, _NO_SCORES, link, effort)

    def _search(
        self,
        n_rows: int,
        X: tuple[Array, ...],
        weights: tuple[Array, ...],
        intercepts: Array,
        scores: Array,
        link: Link,
        effort: Effort,
    ) -> Rows:
        n_parents = {"greedy": -1, "best": 0, "all": _PARENTS_FOR_PROBABILITIES}[effort]
        floor = _LOG_SCORE_OF_POSSIBLE_LABEL if self.several else 0.0
        graph = self.starts, self.children, self.is_certain
        options = float(link[0]), float(link[1]), floor, n_parents, self.several
        return Rows(*search(n_rows, *X, *weights, intercepts, scores, *graph, *options))
