"""Stacking for a model that searches a large hierarchy, and never scores all of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_expit

from skhtc._decisions.query import NOTHING_KNOWN, Scores
from skhtc._labels.space import LabelSpace
from skhtc._labels.validation import ValidationPlan
from skhtc._stacking.fitting import fit_scorers, prior_weights
from skhtc._stacking.folds import Fold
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

    def fit(self, folds: list[Fold], scores: list[Scores]) -> "Reranker | None":
        """With fitted `weights`, or None unless those put more true labels first than luck would.

        `scores` are the model's, of at least `n_best` labels, for each fold.
        """
        parts = []
        for fold, own in zip(folds, scores, strict=True):
            of_fold, labels = replace(self, scorers=fold.scorers), fold.labels
            nodes, start, tables = of_fold._shortlist(fold.documents, own.nodes)
            truth = labels.targets(self.space) if labels.multilabel else labels.assigned
            is_true = SparseRows.from_table(np.maximum(nodes, 0), start).found_in(truth)
            is_true = is_true.reshape(nodes.shape) & (nodes >= 0)
            signals = np.stack([start, *tables, np.ones_like(start)], axis=1)
            parts.append(Rivals(signals, np.where(nodes < 0, -np.inf, 0), is_true, labels.weights))
        rivals = Rivals.joined(parts)
        prior, exclusive = np.array([1, *self.weights.values(), 0]), not self.space.multilabel
        fitted = fit_weights(rivals, prior, exclusive=exclusive, n_positive=1)
        changes = rivals.is_first_true(fitted).astype(int) - rivals.is_true[:, 0]
        if changes.sum() <= MIN_STANDARD_ERRORS * np.abs(changes).sum() ** 0.5:  # a sign test
            return None
        weights = (fitted[1:-1] / fitted[0]).tolist()
        return replace(self, weights=dict(zip(self.weights, weights, strict=True)))

    def rerank(self, documents: Documents, scores: Scores) -> Scores:
        """`scores` are the model's, of at least its `n_best`."""
        nodes = scores.nodes.updated(self.raised(documents, scores.nodes))
        return Scores.of(nodes, scores.familiarity == NOTHING_KNOWN)

    def raised(self, documents: Documents, scores: SparseRows) -> SparseRows:
        """The labels whose scores rise, from the model's scores of at least its `n_best`."""
        nodes, start, tables = self._shortlist(documents, scores)
        gains = self._weighted(tables)
        gains -= np.minimum(gains.min(axis=1, keepdims=True), 0)
        return SparseRows.from_dense(log_expit(start + gains), nodes, (gains > 0) & (nodes >= 0))

    def _weighted(self, tables: list[Any]) -> Any:
        return sum(w * table for w, table in zip(self.weights.values(), tables, strict=True))

    def _shortlist(
        self, documents: Documents, scores: SparseRows
    ) -> tuple[Array, Array, list[Array]]:
        """Its nodes, padded with -1, the model's log-odds of them, and each signal of them."""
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
        return nodes, log_odds(start), [tables[name] * (nodes >= 0) for name in self.weights]


def fit_reranker(
    corpus: Corpus,
    kinds: list[type[Scorer]],
    plan: ValidationPlan,
    documents: list[Documents],
    scores: list[Scores],
) -> tuple[Reranker | None, list[Scores]]:
    """A reranker if it pays, and the held-out scores after it. The lists follow the plan."""
    fitted = list(fit_scorers(corpus, kinds, plan.folds))
    folds = [
        Fold(scorers, own, plan.source.labels_of(rows))
        for scorers, own, rows in zip(fitted, documents, plan.parts, strict=False)
    ]
    prior = prior_weights(fitted[-1], len(corpus.data))
    reranker = Reranker(corpus.space, fitted[-1], prior).fit(folds, scores)
    if reranker is None:
        return None, scores
    return reranker, [
        replace(reranker, scorers=fold.scorers).rerank(fold.documents, own)
        for fold, own in zip(folds, scores, strict=True)
    ]
