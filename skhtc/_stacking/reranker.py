"""Stacking for a model that searches a large hierarchy, and never scores all of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from skhtc._decisions.query import NOTHING_KNOWN, Scores
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ValidationPlan
from skhtc._stacking.fitting import fit_scorers, prior_weights
from skhtc._stacking.scorer import Corpus, Documents, Scorer, Weights
from skhtc._stacking.signals import Signals
from skhtc._stacking.stack import with_signals_of
from skhtc._stacking.weighing import Rivals, fit_weights
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import log_odds
from skhtc._utils.selection import top

N_BEST, N_PROPOSED = 12, 8
MIN_STANDARD_ERRORS = 2.0  # of its gain, for a reranker to be worth its time in every prediction


class Shortlist(NamedTuple):
    """Each table is (n_documents, n_listed)."""

    nodes: Array  # padded with -1
    start: Array  # the model's log-odds
    signals: list[Array]

    def raised(self, weights: Weights) -> SparseRows:
        """The labels whose scores rise."""
        gains = np.sum([w * t for w, t in zip(weights.values(), self.signals, strict=True)], axis=0)
        gains -= np.minimum(gains.min(axis=1, keepdims=True), 0)
        is_raised = (gains > 0) & (self.nodes >= 0)
        return SparseRows.from_dense(log_expit(self.start + gains), self.nodes, is_raised)

    def applied_to(self, scores: Scores, weights: Weights) -> Scores:
        nodes = scores.nodes.updated(self.raised(weights))
        return Scores.of(nodes, scores.familiarity == NOTHING_KNOWN)

    def rivals(self, labels: TrainingSet, space: LabelSpace) -> Rivals:
        """Their signals are the model's, the scorers' and a constant."""
        nodes, start, signals = self
        truth = labels.targets(space) if labels.multilabel else labels.assigned
        is_true = SparseRows.from_table(np.maximum(nodes, 0), start).found_in(truth)
        is_true = is_true.reshape(nodes.shape) & (nodes >= 0)
        table = np.stack([start, *signals, np.ones_like(start)], axis=1)
        return Rivals(table, np.where(nodes < 0, -np.inf, 0), is_true, labels.weights)


@dataclass
class Reranker(Stored):
    """Adds weighted signals to the log-odds of a shortlist of each document's labels.

    The shortlist is the model's best labels, and those that the scorers favour most. One that the
    model did not list starts level with the last that it did. No score falls, so the model's own
    ranking holds for all other labels.
    """

    space: LabelSpace
    scorers: list[Scorer] = stored("scorers")
    weights: Weights = stored("weights")  # beside the model's own at 1
    n_best: int = stored("best", default=N_BEST)
    n_proposed: int = stored("proposed", default=N_PROPOSED)

    def rerank(self, documents: Documents, scores: Scores) -> Scores:
        """`scores` are the model's, of at least its `n_best`."""
        return self.shortlist(documents, scores.nodes).applied_to(scores, self.weights)

    def shortlist(self, documents: Documents, scores: SparseRows) -> Shortlist:
        space, signals = self.space, Signals(np.zeros(len(documents)))
        best, values = top(scores.select(space.is_candidate[scores.nodes]), self.n_best)
        last = np.where(best >= 0, values, 0).min(axis=1, keepdims=True)
        proposals = (s.propose(documents, self.n_proposed, signals.notes) for s in self.scorers)
        columns = np.hstack([np.zeros((len(best), 0), dtype=int), *proposals])
        proposed = np.where(columns >= 0, space.candidates[columns], -1)
        proposed[(proposed[:, :, None] == best[:, None]).any(axis=2)] = -1
        nodes = np.hstack([best, proposed])
        start = np.hstack([np.maximum(values, last), np.broadcast_to(last, proposed.shape)])
        signals.listed = np.where(nodes >= 0, space.column_of[nodes], 0)
        tables = with_signals_of(self.scorers, documents, signals).of_labels
        return Shortlist(nodes, log_odds(start), [tables[n] * (nodes >= 0) for n in self.weights])


def fit_reranker(
    corpus: Corpus,
    kinds: list[type[Scorer]],
    plan: ValidationPlan,
    documents: list[Documents],
    scores: list[Scores],
) -> tuple[Reranker | None, list[Scores]]:
    """A reranker if it pays, and the held-out scores after it. The lists follow the plan."""
    space, fitted = corpus.space, list(fit_scorers(corpus, kinds, plan.folds))
    prior = prior_weights(fitted[-1], len(corpus.data))
    shortlists = [
        Reranker(space, scorers, prior).shortlist(own, of_model.nodes)
        for scorers, own, of_model in zip(fitted, documents, scores, strict=False)
    ]
    rivals = Rivals.joined(
        shortlist.rivals(plan.source.labels_of(rows), space)
        for shortlist, rows in zip(shortlists, plan.parts, strict=True)
    )
    start = np.array([1, *prior.values(), 0])
    found = fit_weights(rivals, start, exclusive=not space.multilabel, n_positive=1)
    changes = rivals.is_first_true(found).astype(int) - rivals.is_true[:, 0]
    if changes.sum() <= MIN_STANDARD_ERRORS * np.abs(changes).sum() ** 0.5:  # a sign test
        return None, scores
    weights = dict(zip(prior, (found[1:-1] / found[0]).tolist(), strict=True))
    reranked = [own.applied_to(old, weights) for own, old in zip(shortlists, scores, strict=True)]
    return Reranker(space, fitted[-1], weights), reranked
