"""The meta-learner: from signals to log-scores, by weights that all labels share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from skhtc._decisions.query import Query
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.scorer import Signals, Weights
from skhtc._stacking.weighing import Rivals, fit_weights
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import log_odds, softmax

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
        """(n_documents, n_labels)"""
        logits = np.zeros((len(signals.familiarity), len(self.space.candidates))) + self._offsets
        return _add_weighted(logits, signals.of_labels, self.weights)

    def scores(self, signals: Signals, query: Query) -> SparseRows:
        if self.space.multilabel:
            logits = self._node_logits(self._node_signals(signals), len(signals.familiarity))
            return query.select(log_expit(logits[:, self._nodes]), self._nodes, self.space)
        logits = self.logits(signals)
        if self.kinship:
            logits = logits + self.kinship * np.log(self._expected_f1(softmax(logits)))
            logits /= 1 + self.kinship * self.kinship_softening
        return query.select(np.log(softmax(logits)), self.space.candidates, self.space)

    def fit(self, examples: Examples, **options: Any) -> "Stacker":
        """Fit `weights`, of which the present ones are the prior, as `fit_weights` does."""

        def rivals(signals: Signals, labels: TrainingSet) -> Rivals:
            tables = [_dense(signals.of_labels[name]) for name in self.weights]
            is_true = labels.most_specific[:, self.space.candidates].toarray()
            logits = self.logits(signals)
            return Rivals.among(tables, self._offsets, logits, is_true, labels.weights)

        parts = [rivals(*example) for example in examples]
        return replace(self, weights=_fit(parts, self.weights, exclusive=True, **options))

    def fit_nodes(self, examples: Examples, **options: Any) -> "Stacker":
        """The same for `node_weights`."""

        def rivals(signals: Signals, labels: TrainingSet) -> Rivals:
            of_nodes = self._node_signals(signals)
            tables = [_dense(of_nodes[name])[..., self._nodes] for name in self.node_weights]
            is_true = labels.indicator[:, self._nodes].toarray()
            logits = self._node_logits(of_nodes, len(labels))[:, self._nodes]
            return Rivals.among(tables, np.zeros(1), logits, is_true, labels.weights)

        parts = [rivals(*example) for example in examples]
        return replace(
            self, node_weights=_fit(parts, self.node_weights, exclusive=False, **options)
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
        tables = {name: _dense(signals.of_labels[name]).ravel() for name in self.weights}
        return {
            name: float(self.weights[name] * (table[is_answer].mean() - table[runner_up]))
            for name, table in tables.items()
        }

    @property
    def _offsets(self) -> Array:
        return np.zeros(1) if self.offsets is None else self.offsets

    @cached_property
    def _nodes(self) -> Array:
        return np.flatnonzero(self.space.n_candidates_under)

    def _under_nodes(self, probabilities: Array) -> Array:
        """(n_nodes, n_documents), from (n_documents, n_labels)."""
        return self.space.paths.T @ probabilities.T

    def _expected_f1(self, probabilities: Array) -> Array:
        """Half the hF1 that each label would get, with the means taken before the ratio."""
        paths = self.space.paths
        lengths = np.diff(paths.indptr)
        n_shared = (paths @ self._under_nodes(probabilities)).T
        true_length = (probabilities * lengths).sum(axis=1, keepdims=True)
        return n_shared / (lengths + true_length) + self.least_expected_f1

    def _node_signals(self, signals: Signals) -> dict[str, Any]:
        of_nodes = signals.of_nodes | {
            "commonness": self.space.prior_logits / self.commonness_scale,
            "inner": ~self.space.is_candidate,
            "constant": np.ones(len(self.space.graph)),
        }
        if "blend" in self.node_weights:
            under = self._under_nodes(softmax(self.logits(signals))).T
            of_nodes["blend"] = log_odds(np.log(under * self.most_probability + 1e-300))
        return of_nodes

    def _node_logits(self, of_nodes: dict[str, Any], n_documents: int) -> Array:
        logits = np.zeros((n_documents, len(self.space.graph)))
        return _add_weighted(logits, of_nodes, self.node_weights)


def _dense(table: Any) -> Array:
    return table.toarray() if sparse.issparse(table) else table


def _add_weighted(logits: Array, tables: dict[str, Any], weights: Weights) -> Array:
    for name, weight in weights.items():
        logits += weight * _dense(tables[name])
    return logits


def _fit(parts: list[Rivals], prior: Weights, **options: Any) -> Weights:
    start = np.array(list(prior.values()))
    fitted = fit_weights(Rivals.joined(parts), start, **options)
    return dict(zip(prior, fitted.tolist(), strict=True))
