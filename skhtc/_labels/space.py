"""What the training labels show, and which labels a model may answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skhtc._graph.graph import Graph
from skhtc._storage.parts import Compressible, Part, expect_shape
from skhtc._utils.ragged import Array


@dataclass
class LabelSpace:
    graph: Graph
    multilabel: bool  # whether a document may have other than one path
    n_documents: int
    n_unlabelled: int
    counts: Array  # documents under each node
    label_counts: Array  # documents for which each node is a most specific label
    is_candidate: Array  # the nodes that may be answered, with documents or without

    @cached_property
    def candidates(self) -> Array:
        return np.flatnonzero(self.is_candidate).astype(np.int32)

    @cached_property
    def n_candidates_under(self) -> Array:
        """Of each node, itself included."""
        return self.is_candidate.astype(np.int64) @ self.graph.lineage

    @cached_property
    def is_full_label(self) -> Array:
        """The candidates below which there is no other."""
        return self.is_candidate & (self.n_candidates_under == 1)

    @cached_property
    def prior_logits(self) -> Array:
        return np.log((self.counts + 0.5) / (self.n_documents - self.counts + 0.5))

    def is_deep_enough(self, min_depth: int | str) -> Array:
        """Which nodes `min_depth` lets through. A leaf is never too shallow."""
        if isinstance(min_depth, str):
            return self.graph.is_leaf
        return self.graph.is_leaf | (self.graph.levels >= min_depth)

    def to_part(self) -> Part:
        return {
            "multilabel": self.multilabel,
            "documents": self.n_documents,
            "unlabelled_documents": self.n_unlabelled,
            "documents_under": self.counts.view(Compressible),
            "documents_at": self.label_counts.view(Compressible),
            "candidates": self.is_candidate,
        }

    @classmethod
    def from_part(cls, part: Part, graph: Graph) -> "LabelSpace":
        return cls(
            graph,
            multilabel=part["multilabel"],
            n_documents=part["documents"],
            n_unlabelled=part["unlabelled_documents"],
            counts=expect_shape("counts", part["documents_under"], len(graph)),
            label_counts=expect_shape("counts", part["documents_at"], len(graph)),
            is_candidate=expect_shape("candidates", part["candidates"], len(graph)),
        )
