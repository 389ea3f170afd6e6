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
    """For one label a document: a softmax over the labels, then Platt scaling of the best one.

    The softmax's sharpness moves between two fitted values with the best label's score, because a
    document that fits no label well deserves more doubt than the gaps alone show. No temperature
    can account for mislabelled documents or unseen labels, which is what the second step is for.
    Neither step changes the order of the labels.
    """

    sharpness: Array
    platt: Array | None = None

    @classmethod
    def fit(cls, held_out: HeldOut | None) -> "Temperature":
        if held_out is None:
            return cls(np.ones(2))
        scores, labels = held_out
        sharpness = fit_softmax(scores, _gaps(scores), labels.tips, labels.weights, np.ones(2))
        probabilities = cls(sharpness)(scores)
        is_best, features, _, _ = _best_against_rest(probabilities, scores)
        best = probabilities.select(is_best)
        is_right, rows = best.found_in(labels.tips), best.row_ids
        prior = np.eye(len(features))[0]
        return cls(
            sharpness, fit_logistic(features[:, rows], is_right, labels.weights[rows], prior, 1)
        )

    def __call__(self, scores: Rows) -> Rows:
        probabilities = scores.with_values(
            softmax(scores.with_values(self.sharpness @ _gaps(scores)))
        )
        if self.platt is None:
            return probabilities
        is_best, features, rest, second = _best_against_rest(probabilities, scores)
        # At these odds the best label would only just beat the second.
        least_odds = np.log(second / rest) + 1e-6
        odds = np.maximum(self.platt @ features, least_odds)
        is_plain = (scores.lengths > 1) & (scores.with_values(is_best.astype(int)).row_sum() == 1)
        scaled = np.where(
            is_best,
            scores.repeat(expit(odds)),
            probabilities.values * scores.repeat(expit(-odds) / rest),
        )
        return scores.with_values(np.where(scores.repeat(is_plain), scaled, probabilities.values))


def _gaps(scores: Rows) -> Array:
    """Each score's distance from the best, split by how good the best is."""
    best = scores.row_max()
    gaps = scores.values - scores.repeat(best)
    when_sure = gaps * scores.repeat(np.exp(best))
    return np.stack([when_sure, gaps - when_sure])


def _best_against_rest(probabilities: Rows, scores: Rows) -> tuple[Array, Array, Array, Array]:
    """Which entries are best, features of each row's best, and the rest's sum and maximum."""
    best_scores = scores.row_max()
    is_best = scores.values == scores.repeat(best_scores)
    others = probabilities.with_values(np.where(is_best, 0.0, probabilities.values))
    rest = np.maximum(others.row_sum(), 1e-300)
    odds = np.log(probabilities.row_max() / np.maximum(rest, 1e-7))
    features = np.stack([odds, np.ones(len(odds)), np.maximum(odds - 2, 0), np.exp(best_scores)])
    return is_best, features, rest, np.maximum(others.row_max(), 1e-300)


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
