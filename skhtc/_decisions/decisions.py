"""All that is learned on held-out data, and the decisions that use it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit

from skhtc._decisions.coherence import as_answers, best_relative, under_nodes
from skhtc._decisions.precision import PrecisionCurve
from skhtc._decisions.query import (
    LOG_SCORE_OF_POSSIBLE_LABEL,
    NOTHING_KNOWN,
    HeldOut,
    Query,
    Scores,
)
from skhtc._decisions.recurrence import Recurrence
from skhtc._decisions.sigmoid import Sigmoid
from skhtc._decisions.temperature import Temperature, head_size_for
from skhtc._decisions.thresholds import Thresholds
from skhtc._labels.assignment import lies_within
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.fields import INLINE, Stored, stored
from skhtc._utils.ragged import Array, SparseRows

_FAMILIARITY_SHARES = np.linspace(0, 1, 401)
_LOWEST_TUNED_THRESHOLD = 0.05


def calibration_query(space: LabelSpace) -> Query:
    """The scores that calibration needs."""
    if space.multilabel:
        return Query(n_best=1, floor=LOG_SCORE_OF_POSSIBLE_LABEL)
    return Query(n_best=head_size_for(space))


@dataclass
class Decisions(Stored):
    kind = "decisions"
    space: LabelSpace = stored(INLINE)
    calibration: Temperature | Sigmoid = stored("calibration")
    # The probabilities of a document in which nothing is known.
    prior: Array | None = stored("prior", "n_nodes", default=None)
    precision: PrecisionCurve | None = stored("precision", default=None)
    thresholds: Thresholds | None = stored("thresholds", default=None)
    # The held-out documents', at evenly spaced quantiles.
    familiarities: Array | None = stored("familiarity_quantiles", default=None)
    recurrence: Recurrence | None = stored("recurrence", default=None)
    # The first half of each one's fingerprint, sorted.
    training_documents: Array | None = stored("training_documents", default=None)
    fills_groups: bool = stored("fills_groups", default=False)  # as models before format 3 do

    @classmethod
    def uncalibrated(cls, space: LabelSpace) -> "Decisions":
        return cls(space, Sigmoid(space) if space.multilabel else Temperature.unfitted(space))

    @classmethod
    def fit(cls, data: TrainingSet, held_out: HeldOut | None) -> "Decisions":
        decisions = replace(
            cls.uncalibrated(data.space),
            prior=_prior(data),
            training_documents=np.sort(_halved(data.fingerprints)),
        )
        if held_out is None:
            return decisions
        return replace(decisions.calibrated(held_out), recurrence=Recurrence.fit(data))

    def calibrated(self, held_out: HeldOut) -> "Decisions":
        """A copy in which all that depends on held-out data is fitted afresh."""
        space, data = self.space, held_out.plan.source
        scores, rows, labels = _distinct_rows(data, held_out.scores, held_out.plan.rows)
        if len(rows) == 0:
            return self
        clusters = np.unique(data.sketch.fingerprints[data.clusters[rows]], return_inverse=True)[1]
        calibration, thresholds = Decisions.uncalibrated(space).calibration, None
        if isinstance(calibration, Sigmoid):
            is_own = held_out.plan.scheme != "given"
            calibration, probabilities = calibration.fit(scores.nodes, labels, are_counted=is_own)
            thresholds = Thresholds.fit(probabilities, labels, space)
        else:
            calibration = calibration.fit(scores.nodes, labels)
            probabilities = calibration.head(scores.nodes).standing_for_all()
        return replace(
            self,
            calibration=calibration,
            precision=PrecisionCurve.fit(probabilities, labels, clusters, space),
            thresholds=thresholds,
        ).with_familiarities(scores.familiarity)

    def with_familiarities(self, of_new_documents: Array) -> "Decisions":
        known = of_new_documents[of_new_documents > NOTHING_KNOWN]
        return replace(self, familiarities=np.quantile(known, _FAMILIARITY_SHARES))

    def after(self, earlier: "Decisions") -> "Decisions":
        """Of a model that continues an earlier one, and so has trained on its documents too."""
        if earlier.training_documents is None or self.training_documents is None:
            return replace(self, training_documents=None)
        documents = np.union1d(earlier.training_documents, self.training_documents)
        return replace(self, training_documents=documents)

    def calibrated_like(self, earlier: "Decisions", old: Array, new: Array) -> "Decisions":
        """With the calibration of a model that has changed little. Its nodes `old` are `new`."""
        calibration = replace(earlier.calibration, space=self.space)
        if isinstance(calibration, Temperature):
            calibration = replace(calibration, head_size=head_size_for(self.space))
        return replace(
            self,
            calibration=calibration,
            precision=earlier.precision,
            thresholds=earlier.thresholds and earlier.thresholds.moved(old, new, self.space),
            familiarities=earlier.familiarities,
            recurrence=None,
        )

    def has_trained_on(self, fingerprints: Array) -> Array:
        if self.training_documents is None:  # a model from before format 3 does not know
            return np.zeros(len(fingerprints), dtype=bool)
        return np.isin(_halved(fingerprints), self.training_documents)

    @property
    def is_calibrated(self) -> bool:
        return self.precision is not None

    @cached_property
    def head_query(self) -> Query:
        """The fewest scores from which the likely labels get their exact probabilities."""
        if isinstance(self.calibration, Sigmoid):
            return Query(n_best=1, floor=self.calibration.floor)
        return Query(n_best=self.calibration.head_size)

    def probabilities(
        self, scores: Scores, fingerprints: Array | None = None, *, whole: bool
    ) -> SparseRows:
        """Of ending at each label or, with several labels a document, of being under each node.

        `whole` says that every label was scored. Otherwise only the likely ones are returned.
        """
        recurrence = None if fingerprints is None else self.recurrence
        if isinstance(self.calibration, Sigmoid):
            probabilities = self.calibration(scores.nodes)
            if recurrence is not None and fingerprints is not None:
                odds = recurrence.recall(probabilities.repeat(fingerprints), probabilities.nodes)
                is_recalled = ~np.isnan(odds) & (scores.nodes.values >= self.calibration.floor)
                probabilities.values[is_recalled] = expit(odds[is_recalled])
        else:
            recall = None
            if recurrence is not None and fingerprints is not None:
                recall = partial(recurrence.recall, fingerprints)
            if whole:
                probabilities = self.calibration.whole(scores.nodes, recall)
            else:
                probabilities = self.calibration.head(scores.nodes, recall).to_rows()
        return self.with_prior(probabilities, scores, whole=whole)

    def with_prior(self, values: SparseRows, scores: Scores, *, whole: bool) -> SparseRows:
        """Give the prior to the rows in which the model knew nothing."""
        rows = np.flatnonzero(scores.familiarity == NOTHING_KNOWN)
        if self.prior is None or len(rows) == 0:
            return values
        nodes = np.flatnonzero(self.prior)
        table = self.prior[None, nodes]
        if not whole:
            nodes = self.head_query.select(np.log(table), nodes, self.space).nodes
        table = np.broadcast_to(self.prior[nodes], (len(rows), len(nodes)))
        return values.replace(rows, SparseRows.from_table(nodes, table))

    def under_nodes(self, probabilities: SparseRows) -> SparseRows:
        return under_nodes(probabilities, self.space)

    def cut(
        self, probabilities: SparseRows, threshold: str | float, *, top_down: bool = False
    ) -> SparseRows:
        """Several labels a document: the labels that reach their thresholds."""
        graph, limits = self.space.graph, self.node_thresholds(threshold)
        if not top_down:
            chosen = probabilities.values >= limits[probabilities.nodes]
            return as_answers(probabilities, chosen, self.space, fills_groups=self.fills_groups)
        nodes = self.under_nodes(probabilities)
        parents = best_relative(nodes, graph.parents)
        parents[graph.levels[nodes.nodes] == 1] = 1.0
        fails = nodes.values < limits[nodes.nodes] * parents
        chosen = best_relative(nodes.with_values(fails.astype(float)), graph.lineage) == 0
        if self.space.by_assignment:  # stopping at a node is one more step
            own = nodes.values_in(probabilities.to_csr(len(graph)))
            chosen &= own >= limits[nodes.nodes] * nodes.values
            nodes = nodes.with_values(own)
        return as_answers(nodes, chosen, self.space, fills_groups=self.fills_groups)

    def query_for_cut(self, threshold: str | float, *, top_down: bool) -> Query:
        """The scores that have a bearing on `cut`."""
        if not isinstance(threshold, str) and threshold < _LOWEST_TUNED_THRESHOLD:
            return Query()
        if top_down or self.is_calibrated:
            return self.head_query
        return Query(n_best=1, floor=math.log(0.5 if isinstance(threshold, str) else threshold))

    def node_thresholds(self, threshold: str | float) -> Array:
        if isinstance(threshold, str) and self.thresholds is not None:
            return self.thresholds.for_goal(threshold)
        return np.full(len(self.space.graph), 0.5 if isinstance(threshold, str) else threshold)

    def least_familiarity(self, reject_share: float) -> float:
        assert self.familiarities is not None
        shares = np.linspace(0, 1, len(self.familiarities))
        return float(np.interp(reject_share, shares, self.familiarities))


def _halved(fingerprints: Array) -> Array:
    """Of a million documents, one new one in 4,000 then passes for a known one."""
    return (fingerprints >> 32).astype(np.uint32)


def _prior(data: TrainingSet) -> Array:
    """The labels' shares among the blank training documents, with all others counting as one."""
    space = data.space
    labels = data.targets(space) if data.multilabel else data.assigned
    is_possible = space.n_candidates_under > 0 if data.multilabel else space.is_candidate
    weights = data.relative_weights * ~data.is_vague
    unseen = 1 / len(space.candidates)
    shares = (weights @ labels + unseen * is_possible) / (weights.sum() + 1)
    weights = weights * data.X.is_blank()
    return (weights @ labels + shares) / (weights.sum() + 1) if weights.any() else shares


def _distinct_rows(
    data: TrainingSet, scores: Scores, rows: Array
) -> tuple[Scores, Array, TrainingSet]:
    """One of each set of exact copies, in an order that depends on their content alone.

    The held-out rows stand for new documents, so a much repeated one must not count for more.
    """
    is_usable = data.can_judge & ~data.X.is_blank()
    if data.multilabel and data.partial.nnz:  # nothing below a partial label is right or wrong
        is_open = lies_within(scores.nodes, data.partial[rows], data.graph)
        scores = scores._replace(nodes=scores.nodes.select(~is_open))
    has_scores = (scores.familiarity > NOTHING_KNOWN) & (scores.nodes.lengths > 0)
    known = np.flatnonzero(has_scores & is_usable[rows])
    rows = rows[known]
    fingerprints = data.sketch.fingerprints[rows]
    keys = fingerprints + data.strata[rows].astype(np.uint64)
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    _, documents, n_copies = np.unique(fingerprints, return_inverse=True, return_counts=True)
    weights = np.bincount(copies, data.weights[rows] / n_copies[documents])
    labels = data.labels_of(rows[firsts])
    labels.weights = weights * len(n_copies) / max(weights.sum(), 1e-300)
    return scores.take(known[firsts]), rows[firsts], labels
