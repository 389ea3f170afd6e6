"""What a model is asked for, and what it answers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skhtc._labels.space import LabelSpace
from skhtc._labels.validation import ValidationPlan
from skhtc._utils.ragged import Array, SparseRows

# With several labels a document, a node that scores lower is never predicted by default.
LOG_SCORE_OF_POSSIBLE_LABEL = -5.0
_RUNNERS_UP = 32


@dataclass(frozen=True)
class Query:
    """How much of the hierarchy to score, and where. A model may return more than it is asked for.

    Attributes
    ----------
    n_best : int or None
        Each document's best labels, this many. None is every label.
    floor : float
        With several labels a document, also every node with at least this log-score.
    is_greedy : bool
        Only the label at which a descent by the best child ends.
    allowed : ndarray of shape (n_documents, n_nodes), optional
        The nodes that may be a document's label.
    """

    n_best: int | None = None
    floor: float = 0.0
    is_greedy: bool = False
    allowed: Array | None = None

    def take(self, rows: Array | slice) -> "Query":
        """The query for some of the documents."""
        return self if self.allowed is None else replace(self, allowed=self.allowed[rows])

    def with_best(self, n_labels: int) -> "Query":
        """One that asks for at least so many of the best labels."""
        return self if self.n_best is None else replace(self, n_best=max(self.n_best, n_labels))

    def select(self, table: Array, nodes: Array, space: LabelSpace) -> SparseRows:
        """What is wanted of a table of log-scores, whose columns are `nodes`."""
        if self.n_best is None and self.allowed is None:
            return SparseRows.from_table(nodes, table)
        if self.allowed is not None:
            table = np.where(self.allowed[:, nodes], table, -np.inf)
        is_candidate = space.is_candidate[nodes]
        labels = table if is_candidate.all() else table[:, is_candidate]
        n_best = self.n_best or labels.shape[1]
        if space.multilabel:
            # An inner node that is predicted gives way to its likeliest label, however unlikely.
            n_best = max(n_best, _RUNNERS_UP)
        place = max(0, labels.shape[1] - n_best)
        least = np.partition(labels, place, axis=1)[:, [place]]
        keep = table >= np.minimum(least, self.floor)
        return SparseRows.from_dense(table, nodes, keep & (table > -np.inf))


EVERY_LABEL = Query()
BEST_LABEL = Query(n_best=1)


class Scores(NamedTuple):
    """A model's answer to a query.

    `nodes` holds log-scores of at most 0, at least one a document. With one label a document they
    are for ending at a node, and with several for being under it. `familiarity` is higher for
    documents that are more like the training ones, and `NOTHING_KNOWN` for those in which the
    model recognises nothing at all.
    """

    nodes: SparseRows
    familiarity: Array

    @classmethod
    def of(cls, nodes: SparseRows, is_unknown: Array | bool = False) -> "Scores":
        """For a model that knows no better sign of familiarity than its best score."""
        return cls(nodes, np.where(is_unknown, NOTHING_KNOWN, nodes.row_max()))

    @classmethod
    def stack(cls, parts: list["Scores"]) -> "Scores":
        nodes, familiarities = zip(*parts, strict=True)
        return cls(SparseRows.stack(nodes), np.concatenate(familiarities))

    def take(self, rows: Array) -> "Scores":
        return Scores(self.nodes.take(rows), self.familiarity[rows])


NOTHING_KNOWN = -np.inf


class HeldOut(NamedTuple):
    """The scores that a plan's rows got from models that did not train on them."""

    scores: Scores
    plan: ValidationPlan

    @classmethod
    def of(cls, parts: list[Scores], plan: ValidationPlan) -> "HeldOut | None":
        return cls(Scores.stack(parts), plan) if parts else None
