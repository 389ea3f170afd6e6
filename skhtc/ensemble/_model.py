"""A fitted ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from skhtc._decisions.query import EVERY_LABEL, NOTHING_KNOWN, Query, Scores
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.scorer import Documents
from skhtc._stacking.signals import Signals
from skhtc._stacking.stack import merged_evidence
from skhtc._stacking.stacker import Stacker
from skhtc._storage.fields import Stored, stored
from skhtc._storage.parts import Part
from skhtc._utils.ragged import Array
from skhtc._utils.regression import log_odds
from skhtc.base._handle import Handle
from skhtc.base._model import Model
from skhtc.base._predictor import Predictor

_ENTRIES_AT_ONCE = 2_000_000
_PRIOR_ERROR = 1.0  # that each member makes alone, which keeps the shares level on a few rows


@dataclass
class _Prepared(Documents):
    """Documents as each member has prepared them."""

    by_member: list[Inputs] = field(default_factory=list)

    def take(self, rows: Array | slice) -> "_Prepared":
        return _Prepared(self.inputs.take(rows), by_member=[X.take(rows) for X in self.by_member])


@dataclass
class EnsembleModel(Model, Stored):
    """A mixture of the members' calibrated probabilities or, with fixed weights, a product.

    In a product, one member's doubt outweighs what another has found. Its signals are the log of
    each member's probability and of the mixture's, or their log-odds with several labels.
    """

    kind = "blend"
    evidence_basis = "their share of the members' evidence"

    members: list[Any]  # fitted estimators
    stacker: Stacker = stored("stacker")
    mixture: Array = stored("mixture", "n_members")  # each member's share in it
    # One member's certainty that a label is wrong should not be a veto.
    smallest_probability: float = stored("smallest_probability", default=1e-6)
    lowest_familiarity: float = stored("lowest_familiarity", default=-30.0)

    @classmethod
    def of(cls, space: LabelSpace, members: list[Any], fixed: Any) -> "EnsembleModel":
        """With `fixed` weights of the members, or else as their plain mean."""
        own = np.zeros(len(members)) if fixed is None else np.divide(fixed, np.sum(fixed))
        weights = {f"member {number}": weight for number, weight in enumerate(own.tolist())}
        weights["mean"] = float(fixed is None)
        stacker = Stacker(space, *(({}, weights) if space.multilabel else (weights, {})))
        return cls(members, stacker, np.full(len(members), 1 / len(members)))

    @property
    def _weights(self) -> Array:
        """Of each member, with its part in the mixture."""
        *own, of_mean = (self.stacker.weights | self.stacker.node_weights).values()
        return np.array(own) + of_mean * self.mixture

    @property
    def shares(self) -> Array:
        return self._weights / self._weights.sum()

    def fit(self, scores: list[Scores], labels: TrainingSet) -> "EnsembleModel":
        """The mixture with the least squared error on held-out rows, which each member scored.

        Log-loss would favour a weak member for softening a better one's few gross mistakes.
        """
        space, n_members = self.stacker.space, len(self.members)
        truth = labels.targets(space) if space.multilabel else labels.assigned
        weights = labels.relative_weights * labels.can_judge
        products = _PRIOR_ERROR * np.eye(n_members)  # of each two members' errors
        for rows in self._chunks(len(labels)):
            tables = np.exp(self._log_probabilities([own.take(rows) for own in scores]))
            errors = (tables - truth[rows].toarray())[:, :, space.candidates]
            products += np.tensordot(errors * weights[rows, None], errors, axes=([1, 2], [1, 2]))
        # Minimising s'Ps - 2 sum(s) over positive shares gives the same ones, but for their scale.
        root = np.linalg.cholesky(products)
        shares, _ = nnls(root.T, np.linalg.solve(root, np.ones(n_members)))
        return replace(self, mixture=shares / shares.sum())

    def prepare(self, X: Inputs) -> _Prepared:
        if isinstance(X, _Prepared):
            return X
        return _Prepared(X, by_member=[m.predictor_.model.prepare(X) for m in self.members])

    def _with_documents(self, X: Inputs) -> Iterator[tuple[Predictor, Inputs]]:
        """Each member's predictor, with X as it reads them."""
        predictors = (member.predictor_ for member in self.members)
        return zip(predictors, self.prepare(X).by_member, strict=True)

    def scores(self, X: Inputs, query: Query) -> Scores:
        parts = []
        for rows in self._chunks(len(X)):
            members = self._with_documents(X.take(rows))
            scores = [member.scores(own, EVERY_LABEL) for member, own in members]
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

    def _log_probabilities(self, scores: list[Scores]) -> Array:
        """(n_members, n_documents, n_nodes)"""
        tables, can_answer = [], []
        for member, own in zip(self.members, scores, strict=True):
            decisions = member.predictor_.decisions
            known = decisions.space
            tables.append(decisions.probabilities(own, whole=True).to_dense(len(known.graph)))
            can_answer.append(
                known.n_candidates_under > 0 if known.multilabel else known.is_candidate
            )
        logs, is_known = (
            np.log(np.add(tables, self.smallest_probability)),
            np.array(can_answer)[:, None],
        )
        if is_known.all():
            return logs
        # On a node that it cannot answer, a member follows the others.
        others = (logs * is_known).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
        return np.where(is_known | ~is_known.any(axis=0), logs, others)

    def _signals(self, scores: list[Scores]) -> Signals:
        space, logs = self.stacker.space, self._log_probabilities(scores)
        logs = logs if space.multilabel else logs[:, :, space.candidates]
        signals = {f"member {number}": table for number, table in enumerate(logs)}
        signals["mean"] = np.log((self.mixture[:, None, None] * np.exp(logs)).sum(axis=0))

        familiarities = np.array([own.familiarity for own in scores])
        familiarity = self._weights @ np.maximum(familiarities, self.lowest_familiarity)
        familiarity[(familiarities == NOTHING_KNOWN).all(axis=0)] = NOTHING_KNOWN
        if space.multilabel:
            return Signals(familiarity, of_nodes={n: log_odds(t) for n, t in signals.items()})
        return Signals(familiarity, signals)

    def vectors(self, X: Inputs) -> Array | None:
        found = (member.model.vectors(own) for member, own in self._with_documents(X))
        return next((vectors for vectors in found if vectors is not None), None)

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        def scaled(phrases: Evidence, share: float) -> Evidence:
            total = sum(amount for _, amount in phrases if amount > 0) or 1.0
            return [(phrase.lower(), share * amount / total) for phrase, amount in phrases]

        found = (member.model.evidence(own, nodes) for member, own in self._with_documents(X))
        pairs = zip(found, self.shares, strict=True)
        return merged_evidence([[scaled(each, share) for each in own] for own, share in pairs])

    def precedents(self, X: Inputs, nodes: list[int]) -> dict[str, Any]:
        """Each is from the first member to have it. A member's signals are not the ensemble's."""
        found = [member.model.precedents(own, nodes) for member, own in self._with_documents(X)]
        return {k: v for own in found[::-1] for k, v in own.items() if v and k != "signals"}

    def to_parts(self) -> tuple[None, Part]:
        return None, self.to_part() | {"members": [Handle(m).to_parts() for m in self.members]}
