"""From a model's log-scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ._regression import fit_logistic, fit_softmax, log_odds, softmax
from ._rows import Array, Rows
from ._training_set import HeldOut, LabelSpace

_NEGLIGIBLE_LOG_SCORE = -7.0


@dataclass
class Temperature:
    """For one label a document: a softmax over the labels, which never changes their order.

    Its sharpness moves between two fitted values with the score of the best label, because a
    document that fits no label well deserves more doubt than the gaps alone show.
    """

    sharpness: Array

    @classmethod
    def fit(cls, held_out: HeldOut | None) -> "Temperature":
        prior = np.ones(2)
        if held_out is None:
            return cls(prior)
        scores, labels = held_out
        return cls(fit_softmax(scores, cls._features(scores), labels.tips, labels.weights, prior))

    @staticmethod
    def _features(scores: Rows) -> Array:
        best = scores.row_max()
        gaps = scores.values - scores.repeat(best)
        when_sure = gaps * scores.repeat(np.exp(best))
        return np.stack([when_sure, gaps - when_sure])

    def __call__(self, scores: Rows) -> Rows:
        return scores.with_values(
            softmax(scores.with_values(self.sharpness @ self._features(scores)))
        )


@dataclass
class Sigmoid:
    """For several labels a document: Platt scaling, shared by the nodes so that rare ones get it.

    Beside a node's score it sees how common the node is, whether it is an inner node, and how
    much probability the document's labels hold together.
    """

    space: LabelSpace
    coefficients: Array | None

    @classmethod
    def fit(cls, held_out: HeldOut | None, space: LabelSpace) -> "Sigmoid":
        if held_out is None:
            return cls(space, None)
        scores, labels = held_out
        matters = scores.values > _NEGLIGIBLE_LOG_SCORE
        features = cls(space, None)._features(scores)[:, matters]
        is_true = scores.select(matters).found_in(labels.indicator)
        weights = scores.repeat(labels.weights)[matters]
        return cls(space, fit_logistic(features, is_true, weights, np.eye(len(features))[0], 1))

    def _features(self, scores: Rows) -> Array:
        is_end = self.space.is_end[scores.nodes]
        counted = is_end & (scores.values > -5)
        mass = scores.with_values(np.exp(scores.values) * counted).row_sum()
        log_mass = scores.repeat(np.log(mass + 0.05))
        prior = self.space.prior_logits[scores.nodes]
        odds, commonness = log_odds(scores.values), prior / 3 + 1
        slopes = odds, odds * commonness, odds * ~is_end
        shifts = np.ones(len(prior)), commonness, np.maximum(commonness, 0), ~is_end, log_mass
        return np.stack([*slopes, *shifts])

    def __call__(self, scores: Rows) -> Rows:
        if self.coefficients is None:
            return scores.with_values(np.exp(scores.values))
        return scores.with_values(expit(self.coefficients @ self._features(scores)))
