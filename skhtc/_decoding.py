"""From a model's log-scores to each document's most specific nodes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._backing_off import Ladder, PrecisionCurve
from ._branches import LOG_SCORE_OF_POSSIBLE_LABEL, Branches
from ._calibration import Sigmoid, Temperature
from ._coherence import best_relative, most_specific, spread_up
from ._rows import Array, Rows
from ._thresholds import Thresholds
from ._training_set import HeldOut, LabelSpace


@dataclass
class Decoder:
    """All that is learned on held-out data, and the decisions that use it."""

    space: LabelSpace
    calibrate: Temperature | Sigmoid
    precision_curve: PrecisionCurve | None = None
    thresholds: Thresholds | None = None

    @classmethod
    def fit(cls, space: LabelSpace, held_out: HeldOut | None) -> "Decoder":
        if held_out is not None and not space.several:
            held_out = Temperature.without_negligible(held_out)
        decoder = cls(
            space, Sigmoid.fit(held_out, space) if space.several else Temperature.fit(held_out)
        )
        if held_out is not None:
            probabilities = decoder.calibrate(held_out.scores)
            decoder.precision_curve = PrecisionCurve.fit(probabilities, held_out.labels)
            if space.several:
                decoder.thresholds = Thresholds.fit(probabilities, held_out.labels, space)
        return decoder

    def node_probabilities(self, scores: Rows) -> Rows:
        space = self.space
        return spread_up(self.calibrate(scores), space.hierarchy, exclusive=not space.several)

    def back_off(self, scores: Rows, confidence: float) -> Rows:
        space = self.space
        return Ladder.of(self.calibrate(scores), space.hierarchy, space.several).at(confidence)

    def descend(self, scores: Rows) -> Rows:
        """One label a document: from the top, always the likeliest child, or else stop."""
        n_nodes = len(self.space.hierarchy)
        under = self.node_probabilities(scores).to_dense(n_nodes)
        ending = self.calibrate(scores).to_dense(n_nodes)
        return self._branches.search_scores(self._branches.pick(under, ending), "greedy")

    @cached_property
    def _branches(self) -> Branches:
        return Branches.of(self.space)

    def cut(self, scores: Rows, threshold: str | float, *, top_down: bool) -> Rows:
        """Several labels a document: the nodes that reach their thresholds."""
        hierarchy, limits = self.space.hierarchy, self.node_thresholds(threshold)
        if not top_down:
            nodes = self.calibrate(scores)
            chosen = nodes.values >= limits[nodes.nodes]
        else:
            nodes = self.node_probabilities(scores)
            parents = best_relative(nodes, hierarchy._parents)
            parents[hierarchy._levels[nodes.nodes] == 1] = 1.0
            fails = nodes.values < limits[nodes.nodes] * parents
            chosen = best_relative(nodes.with_values(fails.astype(float)), hierarchy._lineage) == 0
        return most_specific(nodes, chosen, self.space, complete=True)

    def least_score(self, threshold: str | float, *, top_down: bool) -> float:
        """The log-score below which a node has no bearing on `cut`."""
        if top_down or self.thresholds is not None:
            return LOG_SCORE_OF_POSSIBLE_LABEL
        return math.log(0.5 if isinstance(threshold, str) else threshold)

    def node_thresholds(self, threshold: str | float) -> Array:
        if isinstance(threshold, str) and self.thresholds is not None:
            return self.thresholds.for_goal(threshold)
        return np.full(len(self.space.hierarchy), 0.5 if isinstance(threshold, str) else threshold)
