"""Answering only as deep as the model is sure."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._coherence import best_relative, spread_up
from ._rows import Array, Rows
from ._training_set import TrainingSet
from .hierarchy import Hierarchy

CONFIDENCES = np.concatenate([np.linspace(0.002, 0.99, 495), 1 - np.geomspace(9e-3, 1e-5, 30)])


class Ladder(NamedTuple):
    """Possible answers. Each is given at confidences above `lowest`, up to its probability."""

    answers: Rows
    lowest: Array

    @classmethod
    def of(cls, probabilities: Rows, hierarchy: Hierarchy, several: bool) -> "Ladder":
        nodes = spread_up(probabilities, hierarchy, exclusive=not several)
        if several:
            return cls(nodes, best_relative(nodes, hierarchy._children))
        # However low the confidence, no answer is less probable than the best label.
        nodes = nodes.select(nodes.values >= nodes.repeat(probabilities.row_max())).ranked()
        depths = hierarchy._levels[nodes.nodes] + nodes.row_ids * (hierarchy.depth + 1)
        rungs = nodes.select(np.diff(np.maximum.accumulate(depths), prepend=0) > 0)
        lowest = np.append(rungs.values[1:], 0.0)
        lowest[rungs.indptr[1:] - 1] = 0.0
        return cls(rungs, lowest)

    def at(self, confidence: float) -> Rows:
        confidence = max(confidence, 1e-12)
        return self.answers.select((self.lowest < confidence) & (confidence <= self.answers.values))

    def count_answers(self, amounts: Array) -> Array:
        """At each of `CONFIDENCES`, the sum of `amounts` over the answers given."""

        def below(limits: Array) -> Array:
            cells = np.searchsorted(CONFIDENCES, limits, side="right")
            return np.bincount(cells, amounts, len(CONFIDENCES) + 1)

        return np.cumsum(below(self.lowest) - below(self.answers.values))[:-1]


@dataclass
class PrecisionCurve:
    """The share of held-out answers that are right, at each of `CONFIDENCES`."""

    precisions: Array

    @classmethod
    def fit(cls, probabilities: Rows, labels: TrainingSet) -> "PrecisionCurve":
        if labels.several:  # unlikely nodes are no answers, and are most of the work
            probabilities = probabilities.select(probabilities.values >= CONFIDENCES[0])
        ladder = Ladder.of(probabilities, labels.hierarchy, labels.several)
        is_possible = ladder.answers.values >= CONFIDENCES[0]
        ladder = Ladder(ladder.answers.select(is_possible), ladder.lowest[is_possible])
        weights = ladder.answers.repeat(labels.weights)
        given = ladder.count_answers(weights)
        right = ladder.count_answers(weights * ladder.answers.found_in(labels.indicator))
        return cls(np.divide(right, given, out=np.zeros(len(given)), where=given > 1e-9))

    def confidence_for(self, precision: float) -> float:
        """The lowest confidence that reaches the precision, and so answers most."""
        reaching = np.flatnonzero(self.precisions >= precision - 1e-9)
        if len(reaching) == 0:
            warnings.warn(
                f"No confidence reaches target_precision={precision} on held-out data, where the "
                f"best is {self.precisions.max():.3f}, so no label is predicted.",
                stacklevel=2,
            )
            return np.inf
        return float(CONFIDENCES[reaching[0]])
