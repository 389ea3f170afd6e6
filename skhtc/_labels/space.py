"""What the training labels show, and which labels a model may answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._storage.fields import COMPRESSED, Stored, stored
from skhtc._utils.ragged import Array

MANY_LABELS = 2000  # with more, a stack scores only a shortlist for each document
MOST_FOR_ALL_SCORERS = 8000


@dataclass
class LabelSpace(Stored):
    graph: Graph
    multilabel: bool = stored("multilabel")  # whether a document may have other than one path
    n_documents: int = stored("documents")
    n_unlabelled: int = stored("unlabelled_documents")
    # The documents under each node, and those to which it was assigned.
    counts: Array = stored("documents_under", "n_nodes", codec=COMPRESSED)
    label_counts: Array = stored("documents_at", "n_nodes", codec=COMPRESSED)
    # The nodes that may be answered, with documents or without.
    is_candidate: Array = stored("candidates", "n_nodes")
    # With several labels a document: a candidate's score is for being assigned, and not for being
    # at or under it, so an answer may hold both a concept and its narrower term.
    by_assignment: bool = stored("by_assignment", default=False)
    # Of the documents under each node, those that do not say where. Only training needs it.
    partial_counts: Array | int = 0

    @cached_property
    def candidates(self) -> Array:
        return np.flatnonzero(self.is_candidate).astype(np.int32)

    @property
    def scores_every_node(self) -> bool:
        """Whether scores are for being under a node. Otherwise only the candidates have any."""
        return self.multilabel and not self.by_assignment

    @property
    def is_large(self) -> bool:
        return len(self.candidates) > MANY_LABELS

    @property
    def is_huge(self) -> bool:
        """Whether the scorers that are slowest to fit are left out."""
        return len(self.candidates) > (MANY_LABELS if self.multilabel else MOST_FOR_ALL_SCORERS)

    @cached_property
    def column_of(self) -> Array:
        """(n_nodes,): each candidate's place among the candidates, and -1 for other nodes."""
        return np.where(self.is_candidate, np.cumsum(self.is_candidate) - 1, -1)

    @cached_property
    def path_lengths(self) -> Array:
        return np.diff(self.paths.indptr)

    @cached_property
    def paths(self) -> sparse.csr_array:
        """(n_labels, n_nodes): ones along each candidate's paths."""
        return self.graph.lineage[self.candidates].astype(np.float32)

    @cached_property
    def path_shares(self) -> sparse.csr_array:
        """The same, with rows that sum to 1."""
        return sparse.csr_array(self.paths.multiply(1 / self.paths.sum(axis=1)[:, None]))

    @cached_property
    def own_labels(self) -> sparse.csr_array:
        """(n_labels, n_nodes): marks each candidate alone, as the label of a text about it."""
        return sparse.eye_array(len(self.graph), dtype=bool, format="csr")[self.candidates]

    @cached_property
    def n_candidates_under(self) -> Array:
        """Of each node, itself included."""
        return self.is_candidate.astype(np.int64) @ self.graph.lineage

    @cached_property
    def is_full_label(self) -> Array:
        """The candidates below which there is no other."""
        return self.is_candidate & (self.n_candidates_under == 1)

    @cached_property
    def target_counts(self) -> Array:
        """The documents of which each node's score is true, with several labels a document."""
        return np.where(self.is_candidate & self.by_assignment, self.label_counts, self.counts)

    @cached_property
    def prior_logits(self) -> Array:
        return self.logits_of(self.target_counts)

    def logits_of(self, counts: Array) -> Array:
        return np.log((counts + 0.5) / (self.n_documents - counts + 0.5))

    def is_deep_enough(self, min_depth: int | str) -> Array:
        """Which nodes `min_depth` lets through. A leaf is never too shallow."""
        if isinstance(min_depth, str):
            return self.is_candidate if min_depth == "exact" else self.graph.is_leaf
        return self.graph.is_leaf | (self.graph.levels >= min_depth)
