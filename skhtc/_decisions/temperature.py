"""From log-scores to probabilities, with one label a document."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.fields import Stored, stored
from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import fit_logistic, fit_softmax, softmax
from skhtc._utils.selection import top_entries

_SHORTEST_HEAD, _LONGEST_HEAD = 16, 48
_LABELS_PER_HEAD_ENTRY = 16
_ENOUGH_ENTRIES = 40_000  # for four coefficients
# The log-odds with which each row's best label is known from elsewhere, or NaN.
Recall = Callable[[Array], Array]


def head_size_for(space: LabelSpace) -> int:
    n_labels = len(space.candidates)
    if n_labels <= 2 * _SHORTEST_HEAD:
        return n_labels
    return min(max(n_labels // _LABELS_PER_HEAD_ENTRY, _SHORTEST_HEAD), _LONGEST_HEAD)


class Head(NamedTuple):
    """Each row's best labels in falling order, and the probability of all others together."""

    entries: Array  # their positions among the scores, or -1
    nodes: Array
    probabilities: Array
    tail: Array

    def to_rows(self) -> SparseRows:
        return SparseRows.from_dense(self.probabilities, self.nodes, self.entries >= 0)

    def standing_for_all(self) -> SparseRows:
        """An estimate of the whole, in which the head's second half stands in for the tail."""
        probabilities = self.probabilities.copy()
        later = probabilities[:, probabilities.shape[1] // 2 :]
        later *= 1 + (self.tail / later.sum(axis=1))[:, None]
        return self._replace(probabilities=probabilities).to_rows()


@dataclass
class Temperature(Stored):
    """A softmax over the labels, then Platt scaling of the best one.

    The softmax's sharpness moves between two fitted values with the best label's score, because a
    document that fits no label well deserves more doubt than the gaps alone show. No temperature
    can account for mislabelled documents or unseen labels, which is what the second step is for.

    Among many labels, the softmax covers the `head_size` best and one entry for the tail, which is
    a fitted multiple of the last of them. So a search for the head gives exact probabilities, and
    the tail's share is divided among its labels only when all are wanted. No step changes the order
    of the labels.
    """

    kind = "temperature"
    space: LabelSpace
    head_size: int = stored("head_size")
    sharpness: Array = stored("sharpness")  # when the best score is high, and when it is low
    tail_factor: Array = stored("log_tail_factor")  # in the same two cases
    platt: Array | None = stored("platt", default=None)
    # The log-odds above which Platt scaling has another slope.
    bend: float = stored("bend", default=2.0)
    # How far a label that the model could not answer lies behind the best.
    absent_score: float = stored("absent_score", default=-60.0)

    @classmethod
    def unfitted(cls, space: LabelSpace) -> "Temperature":
        head_size = head_size_for(space)
        tail_size = len(space.candidates) - head_size
        return cls(space, head_size, np.ones(2), np.full(2, np.log(max(tail_size, 1)) / 2))

    @property
    def tail_size(self) -> int:
        return len(self.space.candidates) - self.head_size

    def fit(self, scores: SparseRows, labels: TrainingSet) -> "Temperature":
        _, nodes, table = self._rank(scores)
        is_true = SparseRows.from_table(np.maximum(nodes, 0), table).found_in(labels.assigned)
        is_true = is_true.reshape(table.shape) & (nodes >= 0)
        if self.tail_size:
            is_true = np.column_stack([is_true, ~is_true.any(axis=1)])
        prior = np.append(self.sharpness, self.tail_factor)
        some = slice(None, None, 1 + table.size // _ENOUGH_ENTRIES)  # the rows are shuffled
        features = self._features(table[some])
        fitted = fit_softmax(features, is_true[some], labels.weights[some], prior, n_positive=2)
        first_step = replace(self, sharpness=fitted[:2], tail_factor=fitted[2:])
        features = self._features_of_best(first_step._softmax(table), table[:, 0])
        prior = np.eye(len(features))[0]
        platt = fit_logistic(features, is_true[:, 0], labels.weights, prior, n_positive=1)
        platt[2] = max(platt[2], 0.01 - platt[0])  # past the bend, too, surer must mean likelier
        return replace(first_step, platt=platt)

    def _rank(self, scores: SparseRows) -> tuple[Array, Array, Array]:
        entries = top_entries(scores, self.head_size)
        values = scores.values[entries]
        table = np.where(entries >= 0, values, values[:, :1] + self.absent_score)
        return entries, np.where(entries >= 0, scores.nodes[entries], -1), table

    def _features(self, table: Array) -> Array:
        """Each score's distance from the best, and a mark on the tail, split by the best score."""
        gaps, is_tail, sure = self._gaps(table), np.zeros(self.head_size), np.exp(table[:, :1])
        if self.tail_size:
            is_tail = np.append(is_tail, 1.0)
        return np.stack([gaps * sure, gaps * (1 - sure), is_tail * sure, is_tail * (1 - sure)])

    def _gaps(self, table: Array) -> Array:
        gaps = table - table[:, :1]
        return np.column_stack([gaps, gaps[:, -1]]) if self.tail_size else gaps

    def _softmax(self, table: Array) -> Array:
        logits = self._gaps(table) * _between(self.sharpness, table[:, :1])
        if self.tail_size:
            # The tail's labels must be able to stay below the head's last.
            factors = np.minimum(self.tail_factor, np.log(0.9 * self.tail_size))
            logits[:, -1] += _between(factors, table[:, 0])
        return softmax(logits)

    def _features_of_best(self, probabilities: Array, best_scores: Array) -> Array:
        rest = probabilities[:, 1:].sum(axis=1)
        odds = np.log(probabilities[:, 0] / np.maximum(rest, 1e-7))
        past_bend = np.maximum(odds - self.bend, 0)
        return np.stack([odds, np.ones(len(odds)), past_bend, np.exp(best_scores)])

    def head(self, scores: SparseRows, recall: Recall | None = None) -> Head:
        """The probabilities of the best labels, from scores that include those."""
        entries, nodes, table = self._rank(scores)
        probabilities = self._softmax(table)
        if self.platt is not None and self.head_size > 1:
            odds = self.platt @ self._features_of_best(probabilities, table[:, 0])
            if recall is not None:
                recalled = recall(nodes[:, 0])
                odds = np.where(np.isnan(recalled), odds, recalled)
            is_clear = table[:, 0] > table[:, 1]
            probabilities[is_clear] = _with_odds_of_best(probabilities[is_clear], odds[is_clear])
        tail = probabilities[:, -1] if self.tail_size else np.zeros(len(table))
        return Head(entries, nodes, probabilities[:, : self.head_size], tail)

    def whole(self, scores: SparseRows, recall: Recall | None = None) -> SparseRows:
        """The probability of each of the scores, which are every label's or at least the best."""
        head = self.head(scores, recall)
        is_present = head.entries >= 0
        values = np.zeros(len(scores.nodes))
        if self.tail_size:
            sharpness = _between(self.sharpness, scores.values[head.entries[:, 0]])
            most = 0.999 * head.probabilities[:, -1]
            values = scores.values.astype(np.float64)
            values[head.entries[is_present]] = -np.inf
            _share_tails(scores.indptr, values, sharpness, head.tail, most, self.tail_size)
        values[head.entries[is_present]] = head.probabilities[is_present]
        return scores.with_values(values)


def _between(pair: Array, best_scores: Array) -> Array:
    sure = np.exp(best_scores)
    return pair[0] * sure + pair[1] * (1 - sure)


@kernel
def _share_tails(
    indptr: Array, values: Array, sharpness: Array, tails: Array, most: Array, tail_size: int
) -> None:
    """Divide each tail by the same softmax, evened out as far as it takes to stay under `most`.

    `values` are log-scores, or minus infinity outside the tail, and become probabilities.
    """
    for row in range(len(indptr) - 1):
        highest, total = -1e300, 0.0
        for k in range(indptr[row], indptr[row + 1]):
            highest = max(highest, values[k])
        for k in range(indptr[row], indptr[row + 1]):
            values[k] = max((values[k] - highest) * sharpness[row], -200.0)
            total += np.exp(values[k])
        largest, even = tails[row] / max(total, 1.0), tails[row] / tail_size
        evened = max(largest - most[row], 0.0) / max(largest - even, 1e-300)
        for k in range(indptr[row], indptr[row + 1]):
            share = np.exp(values[k]) * largest * (1 - evened) + evened * even
            # Beside the even part, rounding would lose the order of labels that lie far behind.
            values[k] = share * (1 + 1e-9 * values[k])


def _with_odds_of_best(probabilities: Array, odds: Array) -> Array:
    rest = probabilities[:, 1:].sum(axis=1)
    # At the second of these odds, the best label would only just beat the runner-up.
    odds = np.maximum(odds, np.log(probabilities[:, 1] / rest) + 1e-6)
    scaled = probabilities * (expit(-odds) / rest)[:, None]
    scaled[:, 0] = expit(odds)
    return scaled
