"""Answering only as deep as the model is sure."""

from typing import NamedTuple

import numpy as np

from skhtc._decisions.coherence import best_relative, spread_up
from skhtc._graph.graph import Graph
from skhtc._utils.ragged import Array, SparseRows

CONFIDENCES = np.concatenate([np.linspace(0.002, 0.99, 495), 1 - np.geomspace(9e-3, 1e-5, 30)])


class BackOffSteps(NamedTuple):
    """Possible answers. Each is given at confidences above `lowest`, up to its probability."""

    answers: SparseRows
    lowest: Array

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

    def select(self, keep: Array) -> "BackOffSteps":
        return BackOffSteps(self.answers.select(keep), self.lowest[keep])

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
