"""Fitted scorers with their weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from skhtc._decisions.query import EVERY_LABEL, LOG_SCORE_OF_POSSIBLE_LABEL, Query, Scores
from skhtc._graph.graph import Graph
from skhtc._inputs.inputs import Evidence
from skhtc._stacking.scorer import Documents, Scorer
from skhtc._stacking.signals import Signals
from skhtc._stacking.stacker import Stacker
from skhtc._storage.fields import Stored, stored
from skhtc._utils.kernels import map_in_threads
from skhtc._utils.ragged import Array

N_LISTED, N_RANKED = 80, 48  # of a shortlist: all its labels, and those that it puts in order
_ENTRIES_AT_ONCE, _MOST_ROWS_AT_ONCE, _LISTED_ROWS_AT_ONCE = 200_000, 256, 64
_GAP = 1e-3  # in log-score, between the shortlist's labels and the others


@dataclass
class Stack(Stored):
    kind = "stack"
    scorers: list[Scorer] = stored("scorers")
    stacker: Stacker = stored("stacker")
    # Whether the scorers say how familiar a document is. Otherwise its best score does.
    sums_familiarity: bool = stored("sums_familiarity", default=True)
    n_listed: int | None = stored("shortlist", default=None)  # None scores every label
    n_ranked: int = stored("ranked", default=N_RANKED)

    def scores(self, documents: Documents, query: Query, n_jobs: int | None = None) -> Scores:
        is_listed = self.n_listed is not None and self._shortlist_answers(query)

        def score(rows: slice) -> Scores:
            own, asked = documents.take(rows), query.take(rows)
            signals = signals_of(self.scorers, own, self.n_listed)
            if self.n_listed is None or is_listed:
                return self.scores_of(signals, asked)
            return self._with_unlisted(self.scores_of(signals, EVERY_LABEL), own, asked)

        parts = list(chunks(len(documents), self.stacker.space.graph, is_listed=is_listed))
        return Scores.stack(list(map_in_threads(score, parts, n_jobs)))

    def scores_of(self, signals: Signals, query: Query) -> Scores:
        if signals.listed is None:
            nodes = self.stacker.scores(signals, query)
        else:
            nodes = self.stacker.best_listed(signals, self.n_ranked)
        return Scores(nodes, signals.familiarity) if self.sums_familiarity else Scores.of(nodes)

    def _shortlist_answers(self, query: Query) -> bool:
        return query.allowed is None and (query.n_best or np.inf) <= self.n_ranked

    def _with_unlisted(self, listed: Scores, documents: Documents, query: Query) -> Scores:
        """All other labels are scored in full, and ranked below those of the shortlist."""
        space, head = self.stacker.space, listed.nodes
        in_full = self.stacker.scores(signals_of(self.scorers, documents), EVERY_LABEL)
        table = in_full.to_dense(len(space.graph))[:, space.candidates]
        places = head.row_ids, space.column_of[head.nodes]
        table[places] = -np.inf
        limits = head.values[head.indptr[1:] - 1]
        if space.multilabel:  # or a query for the possible labels would have to find them
            limits = np.minimum(limits, LOG_SCORE_OF_POSSIBLE_LABEL)
        table -= np.maximum(table.max(axis=1) + _GAP - limits, 0)[:, None]
        table[places] = head.values
        return listed._replace(nodes=query.select(table, space.candidates, space))

    def evidence(self, document: Documents, nodes: list[int]) -> list[Evidence]:
        weights = self.stacker.weights
        return merged_evidence([s.evidence(document, nodes, weights) for s in self.scorers])

    def precedents(self, document: Documents, nodes: list[int]) -> dict[str, Any]:
        signals = signals_of(self.scorers, document)
        found: dict[str, Any] = {"signals": self.stacker.contributions(signals, nodes)}
        for scorer in self.scorers:
            found |= scorer.precedents(document, nodes)
        return found


def signals_of(scorers: list[Scorer], documents: Documents, n_listed: int | None = None) -> Signals:
    signals = Signals(np.zeros(len(documents)))
    if n_listed is not None:
        proposals = [scorer.propose(documents, n_listed, signals.notes) for scorer in scorers]
        signals.listed = _in_turns(proposals, n_listed)
    return with_signals_of(scorers, documents, signals)


def with_signals_of(scorers: list[Scorer], documents: Documents, signals: Signals) -> Signals:
    for scorer in scorers:
        earlier = set(signals.of_labels)
        scorer.score(documents, signals)
        for name in signals.of_labels.keys() - earlier:
            signals.of_labels[name] = signals.pick(signals.of_labels[name])
    return signals


def _in_turns(proposals: list[Array], n_listed: int) -> Array:
    """Each row's first distinct labels, where the scorers take turns to name their next best."""
    ranks = np.concatenate([np.arange(own.shape[1]) for own in proposals])
    # The first labels fill up a list that would be too short.
    spare = np.broadcast_to(np.arange(n_listed), (len(proposals[0]), n_listed))
    labels = np.hstack([np.hstack(proposals)[:, np.argsort(ranks, kind="stable")], spare])
    order = np.argsort(labels, axis=1, kind="stable")
    is_new = np.diff(np.take_along_axis(labels, order, axis=1), prepend=-1) > 0
    firsts = np.sort(np.where(is_new, order, labels.shape[1]))[:, :n_listed]
    return np.take_along_axis(labels, firsts, axis=1)


def merged_evidence(sources: list[list[Evidence]]) -> list[Evidence]:
    """For each node, the phrases from all the sources."""
    return [list(chain(*of_node)) for of_node in zip(*sources, strict=True)]


def chunks(n_rows: int, graph: Graph, *, is_listed: bool) -> Iterator[slice]:
    """So few rows at a time that their signals stay in the processor's cache."""
    step = min(max(1, _ENTRIES_AT_ONCE // len(graph)), _MOST_ROWS_AT_ONCE)
    step = _LISTED_ROWS_AT_ONCE if is_listed else step
    return (slice(start, start + step) for start in range(0, n_rows, step))
