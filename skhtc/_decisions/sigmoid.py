"""From log-scores to probabilities, with several labels a document."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from skhtc._decisions.query import LOG_SCORE_OF_POSSIBLE_LABEL
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import fit_logistic, log_odds

_UNLIKELY_LOG_SCORE = -2.5
_ONE_UNLIKELY_IN = 11


@dataclass
class Sigmoid(Stored):
    """Platt scaling, shared by the nodes so that rare ones get it.

    Beside a node's score it sees how common the node is, whether it is an inner node, and how
    much probability the document's labels above `floor` hold together.
    """

    kind = "sigmoid"
    space: LabelSpace
    coefficients: Array | None = stored("coefficients", default=None)
    floor: float = stored("floor", default=LOG_SCORE_OF_POSSIBLE_LABEL)
    commonness_scale: float = stored("commonness_scale", default=3.0)
    least_mass: float = stored("least_mass", default=0.05)

    def fit(
        self, scores: SparseRows, labels: TrainingSet, *, are_counted: bool
    ) -> tuple["Sigmoid", SparseRows]:
        """With these rows' probabilities. `are_counted` says that they are training documents."""
        is_true = scores.found_in(labels.targets(self.space))
        # Counting a row's own labels would teach that one without documents is never right.
        counts = self.space.target_counts[scores.nodes] - (is_true & are_counted)
        features = np.stack(self._features(scores, self._log_mass(scores), np.maximum(counts, 0)))
        # Most entries are unlikely and false, so a weighted sample stands for those.
        is_plain = (scores.values < _UNLIKELY_LOG_SCORE) & ~is_true
        keep = ~is_plain | ((scores.row_ids + scores.nodes) % _ONE_UNLIKELY_IN == 0)
        weights = scores.repeat(labels.weights) * np.where(is_plain, _ONE_UNLIKELY_IN, 1)
        prior = np.eye(len(features))[0]
        fitted = fit_logistic(features[:, keep], is_true[keep], weights[keep], prior, n_positive=1)
        return replace(self, coefficients=fitted), scores.with_values(expit(fitted @ features))

    def _features(self, scores: SparseRows, log_mass: Array, counts: Array) -> list[Array]:
        odds, is_inner = log_odds(scores.values), ~self.space.is_candidate[scores.nodes]
        commonness = self.space.logits_of(counts) / self.commonness_scale + 1
        slopes = [odds, odds * commonness, odds * is_inner]
        shifts = [np.ones(len(odds)), commonness, np.maximum(commonness, 0), is_inner]
        return [*slopes, *shifts, scores.repeat(log_mass)]

    def _log_mass(self, scores: SparseRows) -> Array:
        counts = self.space.is_candidate[scores.nodes] & (scores.values > self.floor)
        return np.log(
            scores.with_values(np.exp(scores.values) * counts).row_sum() + self.least_mass
        )

    def _logits(self, scores: SparseRows, log_mass: Array) -> Array:
        assert self.coefficients is not None
        features = self._features(scores, log_mass, self.space.target_counts[scores.nodes])
        terms = map(np.multiply, self.coefficients, features)
        return sum(terms, np.zeros(()))

    def __call__(self, scores: SparseRows) -> SparseRows:
        if self.coefficients is None:
            return scores.with_values(np.exp(scores.values))
        return scores.with_values(expit(self._logits(scores, self._log_mass(scores))))

    def highest_below(self, log_score: float, scores: SparseRows) -> Array:
        """For each row, the most probability that a label with a lower score could get."""
        if self.coefficients is None:
            return np.full(scores.n_rows, np.exp(log_score))
        labels = self.space.candidates
        at_limit = SparseRows.from_table(labels, np.full((1, len(labels)), log_score))
        highest = self._logits(at_limit, np.zeros(1)).max()
        return expit(highest + self.coefficients[-1] * self._log_mass(scores))
