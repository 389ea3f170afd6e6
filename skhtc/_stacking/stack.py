"""Fitted scorers with their weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from skhtc._decisions.query import Query, Scores
from skhtc._inputs.inputs import Evidence
from skhtc._stacking.scorer import Documents, Scorer, Signals
from skhtc._stacking.stacker import Stacker
from skhtc._storage.fields import Stored, stored
from skhtc._utils.kernels import map_in_threads

_ENTRIES_AT_ONCE, _MOST_ROWS_AT_ONCE = 200_000, 256


@dataclass
class Stack(Stored):
    kind = "stack"
    scorers: list[Scorer] = stored("scorers")
    stacker: Stacker = stored("stacker")
    # Whether the scorers say how familiar a document is. Otherwise its best score does.
    sums_familiarity: bool = stored("sums_familiarity", default=True)

    def scores(self, documents: Documents, query: Query, n_jobs: int | None = None) -> Scores:
        def score(rows: slice) -> Scores:
            signals = signals_of(self.scorers, documents.take(rows))
            nodes = self.stacker.scores(signals, query.take(rows))
            return Scores(nodes, signals.familiarity) if self.sums_familiarity else Scores.of(nodes)

        parts = list(chunks(len(documents), len(self.stacker.space.graph)))
        return Scores.stack(list(map_in_threads(score, parts, n_jobs)))

    def evidence(self, document: Documents, nodes: list[int]) -> list[Evidence]:
        weights = self.stacker.weights
        return merged_evidence([s.evidence(document, nodes, weights) for s in self.scorers])

    def precedents(self, document: Documents, nodes: list[int]) -> dict[str, Any]:
        signals = signals_of(self.scorers, document)
        found: dict[str, Any] = {"signals": self.stacker.contributions(signals, nodes)}
        for scorer in self.scorers:
            found |= scorer.precedents(document, nodes)
        return found


def signals_of(scorers: list[Scorer], documents: Documents) -> Signals:
    signals = Signals(np.zeros(len(documents)))
    for scorer in scorers:
        scorer.score(documents, signals)
    return signals


def merged_evidence(sources: list[list[Evidence]]) -> list[Evidence]:
    """For each node, the phrases from all the sources."""
    return [list(chain(*of_node)) for of_node in zip(*sources, strict=True)]


def chunks(n_rows: int, n_nodes: int) -> Iterator[slice]:
    """So few rows at a time that their signals stay in the processor's cache."""
    step = min(max(1, _ENTRIES_AT_ONCE // n_nodes), _MOST_ROWS_AT_ONCE)
    return (slice(start, start + step) for start in range(0, n_rows, step))
