"""The meta-learner: from signals to log-scores, by weights that all labels share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_expit

from skhtc._decisions.query import Query
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.scorer import Weights
from skhtc._stacking.signals import Signals, dense
from skhtc._stacking.weighing import Rivals, fit_weights
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import log_odds, softmax
from skhtc._utils.selection import top_columns

# Some held-out rows' signals, with those rows' labels.
Examples = Iterable[tuple[Signals, TrainingSet]]

KINSHIP = 3.0  # the power of a label's expected hF1, by which its probability is multiplied


@dataclass
class Stacker(Stored):
    """A softmax regression over the labels' signals.

    With several labels a document, a logistic regression over the nodes' signals follows. One of
    those, "blend", is the log-odds of the probability that the softmax puts under the node.
    """

    space: LabelSpace
    weights: Weights = stored("weights")
    node_weights: Weights = stored("node_weights")
    offsets: Array | None = stored("offsets", "n_labels", default=None)
    # A label gains from likely relatives, as a near miss is worth more than a far one.
    kinship: float = stored("kinship", default=0.0)
    # Keeps that gain from making the model surer.
    kinship_softening: float = stored("kinship_softening", default=0.25)
    least_expected_f1: float = stored("least_expected_f1", default=1e-4)
    most_probability: float = stored("most_probability", default=0.999)  # of a node, in "blend"
    commonness_scale: float = stored("commonness_scale", default=3.0)

    def logits(self, signals: Signals) -> Array:
        """(n_documents, n_columns)"""
        logits = np.zeros((len(signals.familiarity), 1)) + signals.pick(self._offsets)
        return _add_weighted(logits, signals.of_labels, self.weights)

    def scores(self, signals: Signals, query: Query) -> SparseRows:
        return query.select(self._log_scores(signals), self._nodes, self.space)

    def best_listed(self, signals: Signals, n_best: int) -> SparseRows:
        """In falling order."""
        table, nodes = self._log_scores(signals), signals.pick(self.space.candidates)
        best = top_columns(table, n_best)
        return SparseRows.from_table(*(np.take_along_axis(t, best, axis=1) for t in (nodes, table)))

    def _log_scores(self, signals: Signals) -> Array:
        if self.space.multilabel:
            return log_expit(self._node_logits(self._node_signals(signals), signals))
        logits = self.logits(signals)
        if self.kinship:
            logits = logits + self.kinship * np.log(self._expected_f1(softmax(logits), signals))
            logits /= 1 + self.kinship * self.kinship_softening
        return np.log(softmax(logits))

    def fit(self, examples: Examples, **options: Any) -> "Stacker":
        """Fit `weights`, of which the present ones are the prior, as `fit_weights` does."""

        def rivals(signals: Signals, labels: TrainingSet) -> Rivals:
            tables = [dense(signals.of_labels[name]) for name in self.weights]
            is_true = dense(signals.pick(labels.assigned[:, self.space.candidates]))
            offsets, logits = signals.pick(self._offsets), self.logits(signals)
            return Rivals.among(tables, offsets, logits, is_true, labels.weights)

        parts = [rivals(*example) for example in examples]
        return replace(self, weights=_fit(parts, self.weights, exclusive=True, **options))

    def fit_nodes(self, examples: Examples) -> "Stacker":
        """The same for `node_weights`, of which the first stays positive."""

        def rivals(signals: Signals, labels: TrainingSet) -> Rivals:
            of_nodes = self._node_signals(signals)
            tables = [of_nodes[name] for name in self.node_weights]
            is_true = self._node_columns(labels.targets(self.space), signals)
            logits = self._node_logits(of_nodes, signals)
            return Rivals.among(tables, np.zeros(1), logits, is_true, labels.weights)

        parts = [rivals(*example) for example in examples]
        return replace(
            self, node_weights=_fit(parts, self.node_weights, exclusive=False, n_positive=1)
        )

    def without(self, names: set[str]) -> "Stacker":
        weights, node_weights = (
            {name: weight for name, weight in own.items() if name not in names}
            for own in (self.weights, self.node_weights)
        )
        return replace(self, weights=weights, node_weights=node_weights)

    def contributions(self, signals: Signals, labels: list[int]) -> Weights:
        """What each signal adds to one document's lead of these labels over the best other one."""
        is_answer = np.isin(self.space.candidates, labels)
        if is_answer.all() or not is_answer.any():
            return {}
        runner_up = np.where(is_answer, -np.inf, self.logits(signals)[0]).argmax()
        tables = {name: dense(signals.of_labels[name]).ravel() for name in self.weights}
        return {
            name: float(self.weights[name] * (table[is_answer].mean() - table[runner_up]))
            for name, table in tables.items()
        }

    @cached_property
    def _offsets(self) -> Array:
        return np.zeros(len(self.space.candidates)) if self.offsets is None else self.offsets

    @cached_property
    def _nodes(self) -> Array:
        space = self.space
        return np.flatnonzero(
            space.n_candidates_under if space.scores_every_node else space.is_candidate
        )

    def _expected_f1(self, probabilities: Array, signals: Signals) -> Array:
        """Half the hF1 that each label would get, with the means taken before the ratio."""
        lengths = signals.pick(self.space.path_lengths)
        n_shared = signals.path_sums(probabilities, self.space)
        true_length = (probabilities * lengths).sum(axis=1, keepdims=True)
        return n_shared / (lengths + true_length) + self.least_expected_f1

    @cached_property
    def _standing_signals(self) -> dict[str, Array]:
        return {
            "commonness": self.space.prior_logits / self.commonness_scale,
            "inner": ~self.space.is_candidate,
            "constant": np.ones(len(self.space.graph)),
        }

    def _node_columns(self, table: Any, signals: Signals) -> Array:
        """Those of the nodes that are scored."""
        if signals.listed is None:
            return dense(table)[..., self._nodes]
        return signals.pick_nodes(table, self.space)

    def _node_signals(self, signals: Signals) -> dict[str, Array]:
        tables = signals.of_nodes | self._standing_signals
        of_nodes = {name: self._node_columns(table, signals) for name, table in tables.items()}
        if "blend" in self.node_weights:
            blend = softmax(self.logits(signals))
            if signals.listed is None and self.space.scores_every_node:
                blend = (self.space.paths.T @ blend.T).T[:, self._nodes]
            of_nodes["blend"] = log_odds(np.log(blend * self.most_probability + 1e-300))
        return of_nodes

    def _node_logits(self, of_nodes: dict[str, Array], signals: Signals) -> Array:
        n_columns = len(self._nodes) if signals.listed is None else signals.listed.shape[1]
        logits = np.zeros((len(signals.familiarity), n_columns))
        return _add_weighted(logits, of_nodes, self.node_weights)


def _add_weighted(logits: Array, tables: dict[str, Any], weights: Weights) -> Array:
    for name, weight in weights.items():
        logits += weight * dense(tables[name])
    return logits


def _fit(parts: list[Rivals], prior: Weights, **options: Any) -> Weights:
    start = np.array(list(prior.values()))
    fitted = fit_weights(Rivals.joined(parts), start, **options)
    return dict(zip(prior, fitted.tolist(), strict=True))
