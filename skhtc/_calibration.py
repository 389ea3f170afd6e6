"""From a model's log-scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ._branches import LOG_SCORE_OF_POSSIBLE_LABEL
from ._regression import fit_logistic, fit_softmax, log_odds, softmax
from ._rows import Array, Rows
from ._training_set import HeldOut, LabelSpace

_ENTRIES_FOR_A_ROUGH_FIT = 25_000
_NEGLIGIBLE_LOG_ODDS = -10.0
_UNLIKELY_LOG_SCORE = -2.5
_ONE_UNLIKELY_IN = 11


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
        platt = fit_logistic(features[:, rows], is_right, labels.weights[rows], prior, 1)
        platt[2] = max(platt[2], 0.01 - platt[0])  # past the bend, too, surer must mean likelier
        return cls(sharpness, platt)

    @classmethod
    def without_negligible(cls, held_out: HeldOut) -> HeldOut:
        """Drop the wrong labels that a rough fit finds hopeless, which are most of them."""
        scores, labels = held_out
        n_rows = max(100, _ENTRIES_FOR_A_ROUGH_FIT * scores.n_rows // len(scores.nodes))
        if n_rows >= scores.n_rows:
            return held_out
        is_sampled = np.arange(scores.n_rows) % (scores.n_rows // n_rows) == 0
        sample = scores.select(scores.repeat(is_sampled)).without_empty_rows()
        truth = labels.labels_of(np.flatnonzero(is_sampled))
        sharpness = fit_softmax(sample, _gaps(sample), truth.tips, truth.weights, np.ones(2))
        best = scores.row_max()
        least = best + _NEGLIGIBLE_LOG_ODDS / (sharpness @ [np.exp(best), 1 - np.exp(best)])
        keep = (scores.values > scores.repeat(least)) | scores.found_in(labels.tips)
        return HeldOut(scores.select(keep), labels)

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
        is_true = scores.found_in(labels.indicator)
        # Most entries are unlikely and false, so a weighted sample stands for those.
        is_plain = (scores.values < _UNLIKELY_LOG_SCORE) & ~is_true
        keep = ~is_plain | ((scores.row_ids + scores.nodes) % _ONE_UNLIKELY_IN == 0)
        weights = (scores.repeat(labels.weights) * np.where(is_plain, _ONE_UNLIKELY_IN, 1))[keep]
        features = np.stack(
            cls(space, None)._features(scores.select(keep), _log_mass(scores, space))
        )
        return cls(
            space, fit_logistic(features, is_true[keep], weights, np.eye(len(features))[0], 1)
        )

    def _features(self, scores: Rows, log_mass: Array) -> list[Array]:
        odds, is_inner = log_odds(scores.values), ~self.space.is_end[scores.nodes]
        commonness = self.space.prior_logits[scores.nodes] / 3 + 1
        slopes = [odds, odds * commonness, odds * is_inner]
        shifts = [np.ones(len(odds)), commonness, np.maximum(commonness, 0), is_inner]
        return [*slopes, *shifts, scores.repeat(log_mass)]

    def __call__(self, scores: Rows) -> Rows:
        if self.coefficients is None:
            return scores.with_values(np.exp(scores.values))
        features = self._features(scores, _log_mass(scores, self.space))
        return scores.with_values(expit(sum(map(np.multiply, self.coefficients, features))))


def _log_mass(scores: Rows, space: LabelSpace) -> Array:
    counts = space.is_end[scores.nodes] & (scores.values > LOG_SCORE_OF_POSSIBLE_LABEL)
    return np.log(scores.with_values(np.exp(scores.values) * counts).row_sum() + 0.05)
