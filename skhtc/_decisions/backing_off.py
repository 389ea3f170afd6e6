"""Answering only as deep as the model is sure."""

from typing import NamedTuple

import numpy as np

from skhtc._decisions.coherence import best_relative, spread_up, under_nodes
from skhtc._decisions.ranking import as_assigned
from skhtc._graph.graph import Graph
from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.selection import top

CONFIDENCES = np.concatenate([np.linspace(0.002, 0.99, 495), 1 - np.geomspace(9e-3, 1e-5, 30)])


class BackOffSteps(NamedTuple):
    """Possible answers. Each is given at confidences above `lowest`, up to its probability."""

    answers: SparseRows
    lowest: Array

    @classmethod
    def in_space(cls, probabilities: SparseRows, space: LabelSpace) -> "BackOffSteps":
        if not space.by_assignment:
            return cls.of(probabilities, space.graph, space.multilabel)
        # A likely label is answered even beside a narrower one, and any other node only without.
        nodes, n_nodes = under_nodes(probabilities, space), len(space.graph)
        lowest = best_relative(nodes, space.graph.children)
        own = probabilities.select(space.is_candidate[probabilities.nodes])
        lowest = np.maximum(lowest, nodes.values_in(own.to_csr(n_nodes)))
        return cls(nodes, lowest).joined(cls(own, np.zeros(len(own.nodes))))

    @classmethod
    def exact(cls, probabilities: SparseRows, space: LabelSpace) -> "BackOffSteps":
        """Only labels, each by its probability of being assigned."""
        if space.multilabel:
            answers = as_assigned(probabilities, space)
        else:
            answers = SparseRows.from_table(*top(probabilities, 1))
        return cls(answers, np.zeros(len(answers.nodes)))

    @classmethod
    def of(cls, probabilities: SparseRows, graph: Graph, multilabel: bool) -> "BackOffSteps":
        nodes = spread_up(probabilities, graph, exclusive=not multilabel)
        if multilabel:
            return cls(nodes, best_relative(nodes, graph.children))
        # However low the confidence, no answer is less probable than the best label.
        nodes = nodes.select(nodes.values >= nodes.repeat(probabilities.row_max())).ranked()
        # Each row's depths lie above those of the rows before, so one running maximum serves all.
        depths = graph.levels[nodes.nodes] + nodes.row_ids * (graph.depth + 1)
        steps = nodes.select(np.diff(np.maximum.accumulate(depths), prepend=0) > 0)
        lowest = np.append(steps.values[1:], 0.0)
        lowest[steps.indptr[1:] - 1] = 0.0
        return cls(steps, lowest)

    def joined(self, other: "BackOffSteps") -> "BackOffSteps":
        lowest, others = (steps.answers.with_values(steps.lowest) for steps in (self, other))
        return BackOffSteps(self.answers.joined(other.answers), lowest.joined(others).values)

    def at(self, confidence: Array | float) -> SparseRows:
        """The answers at one confidence, or at one for each row."""
        confidence = np.maximum(confidence, 1e-12)
        if np.ndim(confidence):
            confidence = self.answers.repeat(confidence)
        return self.answers.select((self.lowest < confidence) & (confidence <= self.answers.values))

    def spans(self) -> tuple[Array, Array]:
        """For each answer, the start and the end of the `CONFIDENCES` at which it is given."""
        starts = np.searchsorted(CONFIDENCES, self.lowest, side="right")
        return starts, np.searchsorted(CONFIDENCES, self.answers.values, side="right")


def sum_over_spans(
    spans: tuple[Array, Array], amounts: Array, batches: Array | int = 0, n_batches: int = 1
) -> Array:
    """For each batch and each of `CONFIDENCES`, the sum of `amounts` over the answers given."""
    width = len(CONFIDENCES) + 1
    starts, ends = (np.bincount(batches * width + i, amounts, n_batches * width) for i in spans)
    return np.cumsum((starts - ends).reshape(n_batches, width), axis=1)[:, :-1]
