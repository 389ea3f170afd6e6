"""A fitted model with its decisions: from checked inputs to probabilities and nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skhtc._decisions.backing_off import BackOffSteps
from skhtc._decisions.decisions import Decisions
from skhtc._decisions.query import BEST_LABEL, EVERY_LABEL, NOTHING_KNOWN, Query, Scores
from skhtc._decisions.ranking import as_assigned, descend
from skhtc._decisions.restriction import Restriction
from skhtc._decisions.sigmoid import Sigmoid
from skhtc._inputs.inputs import Inputs
from skhtc._utils.progress import shows_progress, with_progress
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.selection import top
from skhtc.base._model import Model
from skhtc.base._policy import Policy

_ENTRIES_PER_CHUNK = 2_000_000
_ROWS_PER_CHUNK = 20_000
_FEWEST_ROWS_FOR_A_BAR, _FEWEST_ROWS_A_STEP = 2000, 250
_FLOOR_FOR_RANKING = -10.0
_LOWEST_BY_SEARCH = 0.05

Chunk = tuple[Inputs, Restriction | None]


@dataclass
class Predictor:
    """`class_nodes` are the nodes of ``classes_``, whose order also settles ties."""

    model: Model
    decisions: Decisions
    class_nodes: Array
    verbose: bool | int | str = False

    @cached_property
    def _column_of(self) -> Array:
        columns = np.zeros(len(self.decisions.space.graph), dtype=np.int32)
        columns[self.class_nodes] = np.arange(len(self.class_nodes))
        return columns

    def _chunks(self, X: Inputs, restriction: Restriction | None, query: Query) -> Iterator[Chunk]:
        """A few rows at a time, so that memory stays bounded."""
        is_shown = len(X) >= _FEWEST_ROWS_FOR_A_BAR and shows_progress(self.verbose)
        step = min(_ROWS_PER_CHUNK, max(len(X) // 100, _FEWEST_ROWS_A_STEP) if is_shown else len(X))
        if query.n_best is None or restriction is not None:
            step = min(step, _ENTRIES_PER_CHUNK // len(self.decisions.space.graph))
        step = max(step, 1)
        starts: Any = range(0, len(X), step)
        for start in with_progress(starts, len(starts), "predicting") if is_shown else starts:
            rows = slice(start, start + step)
            yield (
                self.model.prepare(X if len(X) <= step else X.take(rows)),
                restriction and restriction.take(rows),
            )

    def _score(self, X: Inputs, query: Query) -> Scores:
        scores = self.model.scores(X, query)
        scores.familiarity[X.is_blank()] = NOTHING_KNOWN
        return scores

    def scores(self, X: Inputs, query: Query) -> Scores:
        return Scores.stack(
            [self._score(chunk, query) for chunk, _ in self._chunks(X, None, query)]
        )

    def _fingerprints(self, X: Inputs) -> Array | None:
        if self.decisions.recurrence is None:
            return None
        return X.sketch(with_pieces=False).fingerprints

    def _probabilities(
        self, X: Inputs, scores: Scores, query: Query, restriction: Restriction | None = None
    ) -> SparseRows:
        is_whole = query.n_best is None
        probabilities = self.decisions.probabilities(scores, self._fingerprints(X), whole=is_whole)
        return probabilities if restriction is None else restriction.condition(probabilities)

    def probabilities(
        self, X: Inputs, restriction: Restriction | None = None
    ) -> Iterator[SparseRows]:
        """Every label's probability, for one chunk of rows after another."""
        for chunk, own in self._chunks(X, restriction, EVERY_LABEL):
            yield self._probabilities(chunk, self._score(chunk, EVERY_LABEL), EVERY_LABEL, own)

    def table(self, X: Inputs, restriction: Restriction | None, *, by_node: bool) -> Array:
        """The probabilities of being under each node, or those of `class_nodes`."""
        space = self.decisions.space
        by_node = by_node or space.multilabel
        table, start = np.zeros((len(X), len(space.graph if by_node else self.class_nodes))), 0
        for chunk in self.probabilities(X, restriction):
            chunk = self.decisions.under_nodes(chunk) if by_node else chunk
            columns = chunk.nodes if by_node else self._column_of[chunk.nodes]
            table[start + chunk.row_ids, columns] = chunk.values
            start += chunk.n_rows
        return table

    def top_k(self, X: Inputs, k: int, restriction: Restriction | None) -> tuple[Array, Array]:
        """Tables of each row's likeliest labels and their probabilities, padded with -1 and 0."""
        space, query = self.decisions.space, self.decisions.head_query
        k = min(k, len(space.candidates))
        if restriction is not None or (not space.multilabel and k > (query.n_best or 0)):
            query = EVERY_LABEL
        elif space.multilabel:
            query = Query(n_best=k, floor=_FLOOR_FOR_RANKING)
        nodes, probabilities = [np.zeros((0, k), dtype=int)], [np.zeros((0, k))]
        for chunk, own in self._chunks(X, restriction, query):
            scores = self._score(chunk, query)
            best, values = self._rank(self._probabilities(chunk, scores, query, own), k)
            if isinstance(sigmoid := self.decisions.calibration, Sigmoid) and query.n_best:
                # Calibration may lift a label that the search left out above these.
                is_open = values[:, -1] < sigmoid.highest_below(query.floor, scores.nodes)
                rows = np.flatnonzero(is_open | (scores.familiarity == NOTHING_KNOWN))
                if len(rows):
                    ranked = [self._rank(part, k) for part in self.probabilities(chunk.take(rows))]
                    best[rows], values[rows] = map(np.vstack, zip(*ranked, strict=True))
            nodes.append(best)
            probabilities.append(values)
        return np.vstack(nodes), np.vstack(probabilities)

    def review(
        self, X: Inputs, policy: Policy, k: int, restriction: Restriction | None
    ) -> tuple[SparseRows, Array, Array]:
        """The answers with their probabilities, and `top_k`'s tables. A blank row has neither."""
        k = min(k, len(self.decisions.space.candidates))
        parts = [(SparseRows.one_each(np.zeros(0)), np.zeros((0, k), int), np.zeros((0, k)))]
        quiet = replace(self, verbose=False)
        for chunk, own in self._chunks(X, restriction, BEST_LABEL):
            answers = quiet.answers(chunk, policy, own)
            answers = answers.select(~answers.repeat(chunk.is_blank()))
            nodes, probabilities = quiet.top_k(chunk, k, own)
            answers = quiet._with_probabilities(answers, nodes, probabilities, chunk, own)
            nodes[chunk.is_blank()], probabilities[chunk.is_blank()] = -1, 0
            parts.append((answers, nodes, probabilities))
        of_chunks, *tables = zip(*parts, strict=True)
        return SparseRows.stack(of_chunks), np.vstack(tables[0]), np.vstack(tables[1])

    def _with_probabilities(
        self, answers: SparseRows, best: Array, of_best: Array, X: Inputs, own: Restriction | None
    ) -> SparseRows:
        """Of being under each answer. Only if it is not among the best are all labels scored."""
        is_same = best[answers.row_ids] == answers.nodes[:, None]
        is_same &= self.decisions.space.is_full_label[answers.nodes, None]
        answers = answers.with_values((of_best[answers.row_ids] * is_same).sum(axis=1))
        rows = np.flatnonzero(answers.has_any(~is_same.any(axis=1)))
        if len(rows) == 0:
            return answers
        rest, wholes = answers.take(rows), self.probabilities(X.take(rows), own and own.take(rows))
        found, start = [], 0
        for whole in wholes:
            under = self.decisions.under_nodes(whole).to_csr(len(self.decisions.space.graph))
            found.append(rest.take(np.arange(start, start + whole.n_rows)).values_in(under))
            start += whole.n_rows
        return answers.replace(rows, rest.with_values(np.concatenate(found)))

    def _rank(self, probabilities: SparseRows, k: int) -> tuple[Array, Array]:
        if self.decisions.space.multilabel:
            probabilities = as_assigned(probabilities, self.decisions.space)
        columns, values = top(probabilities._replace(nodes=self._column_of[probabilities.nodes]), k)
        return np.where(columns >= 0, self.class_nodes[columns], -1), np.maximum(values, 0)

    def answers(
        self, X: Inputs, policy: Policy, restriction: Restriction | None = None
    ) -> SparseRows:
        """Each row's labels, if any."""
        confidence = policy.confidence(self.decisions)
        query = self._query_for(policy, confidence, is_restricted=restriction is not None)
        parts = [
            self._answer(chunk, own, query, policy, confidence)
            for chunk, own in self._chunks(X, restriction, query)
        ]
        return SparseRows.stack(parts or [SparseRows.one_each(np.zeros(0))])

    def _query_for(self, policy: Policy, confidence: float | None, *, is_restricted: bool) -> Query:
        decisions = self.decisions
        if confidence is not None:
            reaches_below_floor = decisions.space.multilabel and confidence < _LOWEST_BY_SEARCH
            return EVERY_LABEL if is_restricted or reaches_below_floor else decisions.head_query
        if decisions.space.multilabel:
            query = decisions.query_for_cut(policy.threshold, top_down=policy.is_top_down)
            return EVERY_LABEL if is_restricted else query
        if policy.is_top_down:
            return Query(n_best=1, is_greedy=True) if self.model.is_local else EVERY_LABEL
        return BEST_LABEL

    def _answer(
        self,
        X: Inputs,
        restriction: Restriction | None,
        query: Query,
        policy: Policy,
        confidence: float | None,
    ) -> SparseRows:
        decisions, space = self.decisions, self.decisions.space
        if restriction is not None and query.n_best is not None:
            query = replace(query, allowed=restriction.allowed)
        scores = self._score(X, query)
        if confidence is not None:
            answers = self._back_off(X, scores, query, restriction, policy, confidence)
        elif space.multilabel:
            probabilities = self._probabilities(X, scores, query, restriction)
            answers = decisions.cut(probabilities, policy.threshold, top_down=policy.is_top_down)
        elif query.n_best is None:
            ending = self._probabilities(X, scores, query, restriction)
            under = decisions.under_nodes(ending).to_dense(len(space.graph))
            nodes = descend(under, ending.to_dense(len(space.graph)), space.graph)
            answers = SparseRows.one_each(nodes)
        else:
            ranked = decisions.with_prior(scores.nodes, scores, whole=restriction is not None)
            ranked = ranked if restriction is None else restriction.keep_allowed(ranked)
            answers = SparseRows.one_each(self.class_nodes[ranked.best(self._column_of)])
        if restriction is not None:
            answers = restriction.keep_allowed(answers)
        if policy.min_depth is not None:
            answers = answers.select(space.is_deep_enough(policy.min_depth)[answers.nodes])
        if policy.reject_share:
            if query.is_greedy or query.allowed is not None:  # it may have missed the best label
                scores = self._score(X, BEST_LABEL)
            is_familiar = scores.familiarity >= decisions.least_familiarity(policy.reject_share)
            answers = answers.select(answers.repeat(is_familiar))
        return answers

    def _back_off(
        self,
        X: Inputs,
        scores: Scores,
        query: Query,
        restriction: Restriction | None,
        policy: Policy,
        confidence: float,
    ) -> SparseRows:
        decisions, space = self.decisions, self.decisions.space
        probabilities = self._probabilities(X, scores, query, restriction)
        confidences = np.full(len(X), confidence)
        if policy.target_precision is not None and decisions.recurrence is not None:
            fingerprints = probabilities.repeat(X.sketch(with_pieces=False).fingerprints)
            odds = decisions.recurrence.recall(fingerprints, probabilities.nodes)
            is_best = probabilities.values == probabilities.repeat(probabilities.row_max())
            recurs = probabilities.has_any(~np.isnan(odds) & (is_best | space.multilabel))
            confidences[recurs] = decisions.recurrence.confidence_for(
                policy.target_precision, confidence
            )
        if policy.min_depth == "exact":
            return BackOffSteps.exact(probabilities, space).at(confidences)
        answers = BackOffSteps.in_space(probabilities, space).at(confidences)
        if query.n_best is None or space.multilabel:
            return answers
        rows = self._tail_could_decide(probabilities, confidences)
        wholes = self.probabilities(X.take(rows))
        redone: list[SparseRows] = []
        for whole in wholes:
            start = sum(part.n_rows for part in redone)
            own = confidences[rows[start : start + whole.n_rows]]
            redone.append(BackOffSteps.of(whole, space.graph, False).at(own))
        return answers.replace(rows, SparseRows.stack(redone)) if redone else answers

    def _tail_could_decide(self, head: SparseRows, confidences: Array) -> Array:
        """The rows in which the unscored labels could lift some node to the confidence."""
        tail = 1 - head.row_sum()
        needed = np.maximum(confidences, head.row_max())
        under = self.decisions.under_nodes(head)
        shortfalls = under.repeat(needed) - under.values
        is_close = under.has_any((shortfalls > 0) & (shortfalls <= under.repeat(tail)))
        return np.flatnonzero(is_close | (tail >= needed))
