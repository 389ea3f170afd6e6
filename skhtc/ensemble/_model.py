"""A fitted ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skhtc._decisions.query import EVERY_LABEL, NOTHING_KNOWN, Query, Scores
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.signals import Signals
from skhtc._stacking.stack import merged_evidence
from skhtc._stacking.stacker import Stacker
from skhtc._storage.fields import Stored, stored
from skhtc._storage.parts import Part
from skhtc._utils.ragged import Array
from skhtc._utils.regression import log_odds
from skhtc.base._handle import Handle
from skhtc.base._model import Model

_ENTRIES_AT_ONCE = 2_000_000


@dataclass
class EnsembleModel(Model, Stored):
    """Its signals are the log of each member's calibrated probability, and the log of their mean.

    With several labels a document they are log-odds. A sum of logs lets one member's doubt
    outweigh what another has found, and the mean does not, so held-out rows weigh the two.
    """

    kind = "blend"
    evidence_basis = "their share of the members' evidence"

    members: list[Any]  # fitted estimators
    stacker: Stacker = stored("stacker")
    # One member's certainty that a label is wrong should not be a veto.
    smallest_probability: float = stored("smallest_probability", default=1e-6)
    lowest_familiarity: float = stored("lowest_familiarity", default=-30.0)

    @classmethod
    def of(cls, space: LabelSpace, members: list[Any], fixed: Any) -> "EnsembleModel":
        """With `fixed` weights of the members, or else as their plain mean."""
        own = np.zeros(len(members)) if fixed is None else np.divide(fixed, np.sum(fixed))
        weights = {f"member {number}": weight for number, weight in enumerate(own.tolist())}
        weights["mean"] = float(fixed is None)
        return cls(members, Stacker(space, *(({}, weights) if space.multilabel else (weights, {}))))

    @property
    def _weights(self) -> Array:
        """Of each member, with its part in the mean."""
        *own, of_mean = (self.stacker.weights | self.stacker.node_weights).values()
        return np.array(own) + of_mean / len(own)

    @property
    def shares(self) -> Array:
        return self._weights / self._weights.sum()

    def fit(self, scores: list[Scores], labels: TrainingSet) -> "EnsembleModel":
        """`scores` are each member's, of held-out rows with these labels."""
        examples = (
            (self._signals([own.take(rows) for own in scores]), labels.labels_of(rows))
            for rows in self._chunks(len(labels))
        )
        fit = self.stacker.fit_nodes if labels.multilabel else self.stacker.fit
        return replace(self, stacker=fit(examples, n_positive=len(self.members) + 1))

    def scores(self, X: Inputs, query: Query) -> Scores:
        parts = []
        for rows in self._chunks(len(X)):
            chunk = X.take(rows)
            scores = [member.predictor_.scores(chunk, EVERY_LABEL) for member in self.members]
            parts.append(self.blend(scores, query.take(rows)))
        return Scores.stack(parts)

    def blend(self, scores: list[Scores], query: Query) -> Scores:
        parts = []
        for rows in self._chunks(scores[0].nodes.n_rows):
            signals = self._signals([own.take(rows) for own in scores])
            parts.append(
                Scores(self.stacker.scores(signals, query.take(rows)), signals.familiarity)
            )
        return Scores.stack(parts)

    def _chunks(self, n_rows: int) -> Iterator[Array]:
        n_chunks = 1 + n_rows * len(self.stacker.space.graph) // _ENTRIES_AT_ONCE
        yield from np.array_split(np.arange(n_rows), min(n_chunks, n_rows))

    def _signals(self, scores: list[Scores]) -> Signals:
        space, tables, can_answer = self.stacker.space, [], []
        columns = slice(None) if space.multilabel else space.candidates
        for member, own in zip(self.members, scores, strict=True):
            decisions = member.predictor_.decisions
            table = decisions.probabilities(own, whole=True).to_dense(len(space.graph))
            tables.append(table[:, columns] + self.smallest_probability)
            known = decisions.space
            can_answer.append(
                known.n_candidates_under > 0 if known.multilabel else known.is_candidate
            )
        logs, is_known = np.log(tables), np.array(can_answer)[:, None, columns]
        if not is_known.all():  # on a node that it cannot answer, a member follows the others
            others = (logs * is_known).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
            logs = np.where(is_known, logs, others)
        signals = {f"member {number}": table for number, table in enumerate(logs)}
        signals["mean"] = np.log(np.exp(logs).mean(axis=0))

        familiarities = np.array([own.familiarity for own in scores])
        familiarity = self._weights @ np.maximum(familiarities, self.lowest_familiarity)
        familiarity[(familiarities == NOTHING_KNOWN).all(axis=0)] = NOTHING_KNOWN
        if space.multilabel:
            return Signals(familiarity, of_nodes={n: log_odds(t) for n, t in signals.items()})
        return Signals(familiarity, signals)

    def vectors(self, X: Inputs) -> Array | None:
        found = (member.predictor_.model.vectors(X) for member in self.members)
        return next((vectors for vectors in found if vectors is not None), None)

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        def scaled(phrases: Evidence, share: float) -> Evidence:
            total = sum(amount for _, amount in phrases if amount > 0) or 1.0
            return [(phrase.lower(), share * amount / total) for phrase, amount in phrases]

        return merged_evidence(
            [
                [scaled(phrases, share) for phrases in member.predictor_.model.evidence(X, nodes)]
                for member, share in zip(self.members, self.shares, strict=True)
            ]
        )

    def precedents(self, X: Inputs, nodes: list[int]) -> dict[str, Any]:
        """Each is from the first member to have it. A member's signals are not the ensemble's."""
        found = (member.predictor_.model.precedents(X, nodes) for member in self.members[::-1])
        return {k: v for own in found for k, v in own.items() if v and k != "signals"}

    def to_parts(self) -> tuple[None, Part]:
        return None, self.to_part() | {"members": [Handle(m).to_parts() for m in self.members]}
