"""Weighing the signals: fixed weights with no documents, and ever more of their own with more."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from skhtc._decisions.query import Query, Scores
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.parts import Part, expect_shape
from skhtc._utils.ragged import Array
from skhtc._utils.regression import fit_logistic, fit_softmax, log_odds, softmax
from skhtc.semantic._signals import SIGNALS, Signals

# Some held-out rows' signals, with those rows' labels.
Examples = Iterable[tuple[Signals, TrainingSet]]

_WITH_NAMES_ALONE = np.array([3.6, 0.45, 0, 0, 0, 0, 0, 0, 0, 0, 0])
_WITH_DOCUMENTS = np.array([0.3, 0.1, 0.45, 0.25, 0.3, 0.0, 0.9, 0.4, 0.1, 0.4, 0.4])
_HALFWAY = 20  # documents
_LEAST_TRUST, _NAMES_FOR_OTHER_TOPICS = 1 / 3, 0.6
_PULL = 8.0
_RIVALS = 48
# With several labels a document, a second regression turns the blend into each node's log-odds.
_NODE_SIGNALS = ("blend", "linear_terms", "linear_vectors", "commonness", "inner", "constant")
_CONSTANTS = (
    *("kinship", "neighbourhood_weight", "kinship_softening"),
    *("least_expected_f1", "most_probability", "commonness_scale"),
)


@dataclass
class Blend:
    space: LabelSpace
    weights: Array  # of `SIGNALS`
    offsets: Array  # of the labels
    node_weights: Array  # of `_NODE_SIGNALS`
    # A label gains from likely relatives, as a near miss is worth more than a far one.
    kinship: float = 3.0
    neighbourhood_weight: float = 12.0  # in a document's familiarity
    kinship_softening: float = 0.25  # keeps the gain from making the model surer
    least_expected_f1: float = 1e-4
    most_probability: float = 0.999  # that the blend alone gives a node
    commonness_scale: float = 3.0

    @classmethod
    def usual(cls, space: LabelSpace, offsets: Array) -> "Blend":
        share = space.n_documents / (space.n_documents + _HALFWAY)
        weights = (1 - share) * _WITH_NAMES_ALONE + share * _WITH_DOCUMENTS
        return cls(space, weights, offsets, np.eye(len(_NODE_SIGNALS))[0])

    @staticmethod
    def by_names_alone(of_names: Array) -> Array:
        """Documents x labels, from the two signals that need no documents."""
        return np.tensordot(_WITH_NAMES_ALONE[: len(of_names)], of_names, 1)

    def towards(self, fitted: "Blend", trust: float, other_topics: float) -> "Blend":
        """Move to weights that were fitted, as far as their rows seem a fair sample.

        `trust` runs from 0 to 1. So does `other_topics`, the sign that many texts will belong to
        labels that only their names describe.
        """
        of_names = _NAMES_FOR_OTHER_TOPICS * other_topics
        cautious = (1 - of_names) * self.weights + of_names * _WITH_NAMES_ALONE
        hedged = _LEAST_TRUST * fitted.weights + (1 - _LEAST_TRUST) * cautious
        name = SIGNALS.index("name")
        hedged[name] = max(hedged[name], cautious[name])
        return replace(self, weights=trust * fitted.weights + (1 - trust) * hedged)

    def _logits(self, signals: Signals) -> Array:
        weights = self.weights[: len(signals.table)]
        return np.einsum("s,srl->rl", weights, signals.table) + self.offsets

    def fit(self, examples: Examples) -> "Blend":
        """Fit the weights among each row's true labels and their likeliest rivals."""
        parts = []
        for signals, labels in examples:
            is_true = labels.most_specific[:, self.space.candidates].toarray()
            rivals = np.argsort(-np.where(is_true, np.inf, self._logits(signals)), axis=1)[
                :, :_RIVALS
            ]
            table = np.take_along_axis(signals.table, rivals[None], axis=2).swapaxes(0, 1)
            is_true = np.take_along_axis(is_true, rivals, axis=1)
            parts.append((table, is_true, self.offsets[rivals], labels.weights))
        table, is_true, offsets, weights = map(np.concatenate, zip(*parts, strict=True))
        table = table.swapaxes(0, 1).astype(np.float64)
        # How sure the blend should be is learned at once. Its make-up needs more evidence.
        features = np.concatenate([np.tensordot(self.weights, table, 1)[None], table])
        prior, pull = np.eye(len(features))[0], np.append(2.0, np.full(len(table), _PULL))
        scale, *changes = fit_softmax(
            features,
            is_true,
            weights / weights.mean(),
            prior,
            n_positive=1,
            offsets=offsets,
            pull=pull,
        )
        return replace(self, weights=scale * self.weights + changes)

    def fit_nodes(self, examples: Examples) -> "Blend":
        parts = []
        for signals, labels in examples:
            features, is_true = (
                self._node_features(signals),
                labels.indicator[:, self._nodes].toarray(),
            )
            keep = is_true | (features[:2].max(axis=0) > -8)  # the rest are surely false
            weights = np.broadcast_to(labels.weights[:, None], keep.shape)
            parts.append((features[:, keep].T, is_true[keep], weights[keep]))
        features, is_true, weights = map(np.concatenate, zip(*parts, strict=True))
        fitted = fit_logistic(
            features.T, is_true, weights / weights.mean(), self.node_weights, n_positive=1
        )
        return replace(self, node_weights=fitted)

    @cached_property
    def _nodes(self) -> Array:
        return np.flatnonzero(self.space.n_candidates_under)

    @cached_property
    def _paths(self) -> tuple[sparse.csr_array, sparse.csr_array, Array]:
        paths = self.space.graph.lineage[self.space.candidates].astype(np.float64)
        return paths, paths.T.tocsr(), paths.sum(axis=1)

    def _node_features(self, signals: Signals) -> Array:
        space, nodes = self.space, self._nodes
        under = (self._paths[1] @ softmax(self._logits(signals)).T).T[:, nodes]
        features = np.zeros((len(_NODE_SIGNALS), *under.shape))
        features[0] = log_odds(np.log(under * self.most_probability + 1e-300))
        if signals.of_nodes is not None:
            features[1:3] = log_odds(signals.of_nodes[:, :, nodes])
        features[3], features[4], features[5] = (
            space.prior_logits[nodes] / self.commonness_scale,
            ~space.is_candidate[nodes],
            1,
        )
        return features

    def _label_scores(self, signals: Signals) -> Array:
        logits, (paths, under, lengths) = self._logits(signals), self._paths
        probabilities = softmax(logits)
        shared = (paths @ (under @ probabilities.T)).T
        expected_f1 = shared / (lengths + (probabilities * lengths).sum(axis=1, keepdims=True))
        logits = logits + self.kinship * np.log(expected_f1 + self.least_expected_f1)
        return np.log(softmax(logits / (1 + self.kinship * self.kinship_softening)))

    def scores(self, signals: Signals, query: Query) -> Scores:
        if self.space.multilabel:
            logits = np.einsum("s,srn->rn", self.node_weights, self._node_features(signals))
            table, nodes = log_expit(logits), self._nodes
        else:
            table, nodes = self._label_scores(signals), self.space.candidates
        if signals.of_nodes is None or signals.neighbourhood is None:
            familiarity = signals.table[0].max(axis=1).astype(np.float64)
        else:
            best = signals.of_nodes[:, :, self.space.candidates].max(axis=2).sum(axis=0)
            familiarity = best + self.neighbourhood_weight * signals.neighbourhood
        return Scores(query.select(table, nodes, self.space), familiarity)

    def to_part(self) -> Part:
        return {
            "weights": dict(zip(SIGNALS, self.weights.tolist(), strict=True)),
            "offsets": self.offsets,
            "node_weights": dict(zip(_NODE_SIGNALS, self.node_weights.tolist(), strict=True)),
        } | {name: getattr(self, name) for name in _CONSTANTS}

    @classmethod
    def from_part(cls, part: Part, space: LabelSpace) -> "Blend":
        return cls(
            space,
            np.array([part["weights"][name] for name in SIGNALS]),
            expect_shape("offsets", part["offsets"], len(space.candidates)),
            np.array([part["node_weights"][name] for name in _NODE_SIGNALS]),
            **{name: part[name] for name in _CONSTANTS},
        )
