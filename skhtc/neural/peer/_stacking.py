"""Stacking the trained network with the scorers, which read its fine-tuned vectors."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_expit

from skhtc._graph.graph import Graph
from skhtc._inputs.inputs import Evidence
from skhtc._labels.space import LabelSpace
from skhtc._scorers.linear import FLOOR, SCALE, TermClassifier
from skhtc._stacking.scorer import Documents, Prior, Scorer, Weights
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array


@dataclass
class NetworkScores(Scorer):
    """How far each label's log-probability, or its logit, lies behind the best one's."""

    kind = "network"
    priors: ClassVar = {"network": Prior(0, 0.15)}

    space: LabelSpace
    scale: float = stored("scale", default=SCALE)
    floor: float = stored("floor", default=FLOOR)

    def score(self, documents: Documents, signals: Signals) -> None:
        table = documents.network_scores
        if self.space.multilabel:
            signals.of_nodes["network"], table = table, table[:, self.space.candidates]
        best = table.max(axis=1)
        signals.of_labels["network"] = self.scale * np.maximum(table - best[:, None], self.floor)
        signals.familiarity += log_expit(best) if self.space.multilabel else best


@dataclass
class _InItsOwnSpace(Stored):
    graph: Graph = stored("hierarchy")
    space: LabelSpace = stored("labels")
    scorer: TermClassifier = stored("scorer")


@dataclass
class EarlierTerms(Scorer):
    """An earlier model's term classifier, which a warm start keeps if its texts are absent.

    One of the new documents alone would speak against all the earlier labels. On a label that it
    does not know, it follows the vector classifier.
    """

    kind = "earlier_term_classifier"
    priors: ClassVar = TermClassifier.priors

    space: LabelSpace
    earlier: _InItsOwnSpace = stored("earlier")
    positions: Array = stored("positions", "n_nodes")  # in the earlier hierarchy, or -1

    @classmethod
    def of(cls, scorer: Scorer, space: LabelSpace, positions: Array) -> "EarlierTerms":
        if isinstance(scorer, EarlierTerms):
            return cls(space, scorer.earlier, np.append(scorer.positions, -1)[positions])
        assert isinstance(scorer, TermClassifier)
        return cls(space, _InItsOwnSpace(scorer.space.graph, scorer.space, scorer), positions)

    def score(self, documents: Documents, signals: Signals) -> None:
        own, earlier = Signals(np.zeros(len(documents))), self.earlier
        earlier.scorer.score(documents, own)
        signals.familiarity += own.familiarity
        # That is its best log-score. Where it is low, the label may well be one that it lacks.
        by_node = np.full((len(documents), len(earlier.graph) + 1), np.nan)
        best = earlier.scorer.scale * own.familiarity[:, None]
        by_node[:, earlier.space.candidates] = own.of_labels["linear_terms"] + best
        _fill_in(signals.of_labels, signals.pick(by_node[:, self.positions[self.space.candidates]]))
        signals.of_labels["choices"] = np.zeros(len(self.space.candidates))
        if self.space.multilabel:
            by_node[:, :-1] = own.of_nodes["linear_terms"]
            _fill_in(signals.of_nodes, by_node[:, self.positions])

    def evidence(self, document: Documents, nodes: list[int], weights: Weights) -> list[Evidence]:
        positions = self.positions[nodes]
        found = self.earlier.scorer.evidence(document, np.maximum(positions, 0).tolist(), weights)
        return [phrases if at >= 0 else [] for phrases, at in zip(found, positions, strict=True)]


def _fill_in(tables: dict[str, Array], known: Array) -> None:
    tables["linear_terms"] = np.where(np.isnan(known), tables.get("linear_vectors", 0), known)
