"""The binary decisions of a local classifier, and the search through them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from ._lanes import WIDTH
from ._rows import Array, Rows, offsets
from ._search import STOP, search
from ._training_set import LabelSpace, TrainingSet

# How much of the hierarchy to score: one greedy descent, enough to be sure of the best label,
# enough for probabilities, or every node with at least some log-score.
Effort = Literal["greedy", "best", "all"] | float

LOG_SCORE_OF_POSSIBLE_LABEL = -5.0
_PARENTS_FOR_PROBABILITIES = 32
# A feature's weights get a dense row if at least one in this many is not zero.
_SPARSEST_DENSE_ROW = 10

_NO_INDICES = np.zeros(1, dtype=np.int32)
_NO_VALUES = np.zeros(1, dtype=np.float32)
_NO_MATRIX = (_NO_INDICES, _NO_INDICES, _NO_VALUES)
_NO_WEIGHTS = (*_NO_MATRIX, _NO_INDICES, _NO_VALUES)
_NO_SCORES = np.zeros((0, 0), dtype=np.float32)


def lay_out_weights(weights: sparse.csr_array) -> tuple[Array, ...]:
    """Features x branches weights for the search: as they are, and common features' rows dense."""
    n_features, n_branches = weights.shape
    common = np.flatnonzero(np.diff(weights.indptr) * _SPARSEST_DENSE_ROW >= n_branches)
    dense_rows = np.full(n_features, -1, dtype=np.int32)
    dense_rows[common] = np.arange(len(common))
    dense = np.zeros(len(common) * n_branches + WIDTH, dtype=np.float32)  # reads may overrun a row
    weights[common].toarray(out=dense[:-WIDTH].reshape(len(common), n_branches))
    return weights.indptr, weights.indices, weights.data, dense_rows, dense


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

    def search_scores(self, logits: Array, effort: Effort) -> Rows:
        """Node log-scores from a documents x branches array of log-odds."""
        logits = np.ascontiguousarray(logits, dtype=np.float32)
        return self._search(
            len(logits), (*_NO_MATRIX, _NO_WEIGHTS, _NO_VALUES, logits), 1.0, effort
        )

    def search_linear(
        self,
        X: sparse.csr_array,
        rows: slice,
        weights: tuple[Array, ...],
        intercepts: Array,
        slope: float,
        effort: Effort,
    ) -> Rows:
        """Node log-scores from laid-out weights. `slope` turns a branch's score into log-odds."""
        indptr = X.indptr[rows.start : rows.stop + 1]
        source = indptr, X.indices, X.data, weights, intercepts, _NO_SCORES
        return self._search(len(indptr) - 1, source, slope, effort)

    def _search(self, n_rows: int, source: tuple[Any, ...], slope: float, effort: Effort) -> Rows:
        n_parents = -1 if effort == "greedy" else _PARENTS_FOR_PROBABILITIES * (effort == "all")
        floor = LOG_SCORE_OF_POSSIBLE_LABEL * self.several if isinstance(effort, str) else effort
        graph = self.starts, self.children, self.is_certain
        return Rows(*search(n_rows, *source, *graph, slope, floor, n_parents, self.several))
