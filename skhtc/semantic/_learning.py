"""Learning from labelled documents: the lessons themselves, and how far to trust each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from skhtc._decisions.query import HeldOut, Query, Scores
from skhtc._labels.exemplars import choose_exemplars
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import Array
from skhtc.linear._fitting import Trainer
from skhtc.linear._model import SolverOptions
from skhtc.semantic._blend import Blend
from skhtc.semantic._prototypes import Prototypes
from skhtc.semantic._selection_bias import covers_the_hierarchy, has_clear_rows, resembles_the_pool
from skhtc.semantic._signals import SIGNALS, Documents, Lessons, Names, Signals, chunks, gather
from skhtc.text._encoder import unit
from skhtc.text._features import has_long_texts
from skhtc.text._inputs import Matrix
from skhtc.text._matrix import NewRows

_ENOUGH_HELD_OUT = 1500
_FEW_DOCUMENTS = 400
_MOST_HIDDEN = 0.1
_DUE = 0.8
_VECTORS_PER_LABEL = 2000
_ROWS_TO_JUDGE, _FEWEST_IN_A_POOL = 500, 100


@dataclass
class Learner:
    data: TrainingSet
    vectors: Array  # of the documents
    terms: sparse.csr_array  # of the documents, and then of one text for each label
    label_vectors: Array
    names: Names
    pool: Array  # the vectors of any unlabelled documents
    seed: int
    n_jobs: int | None

    def learn(
        self, blend: Blend, query: Query, *, calibrate: bool
    ) -> tuple[Lessons, Blend, HeldOut | None]:
        data = self.data
        own = data.take(data.trainable) if data.n_validation else data
        n_folds = 10 if len(own) < _FEW_DOCUMENTS else 5
        # In stratified folds, a label that is common by chance would seem sure to stay so.
        folds = own.folds(n_folds, _ENOUGH_HELD_OUT, self.seed, stratified=False)
        left_out = [self._with_hidden_labels(fold, number) for number, fold in enumerate(folds)]
        if data.held_out is not None and not data.n_validation:
            left_out.append(data.held_out)
        lessons = list(self._lessons(left_out))

        # The copies of one text share one say, or the blend would be bent to suit that text.
        _, texts, n_copies = np.unique(
            own.sketch.fingerprints, return_inverse=True, return_counts=True
        )
        say = own.weights / n_copies[texts]

        def examples() -> Iterator[tuple[Signals, TrainingSet]]:
            for fold, of_fold in zip(folds, lessons, strict=False):
                for rows, signals in self._signals(of_fold, fold):
                    yield signals, replace(data.labels_of(rows), weights=say[rows])

        if folds:
            fitted = blend.fit(examples())
            # In the folds, the hidden labels shared their due with those that had no documents.
            due = _DUE * self._hidden_share / _MOST_HIDDEN
            fitted.weights[SIGNALS.index("undocumented")] += due
            blend = blend.towards(fitted, *self._judge_the_sample())
            blend = blend.fit_nodes(examples()) if data.multilabel else blend
        judged = list(zip(lessons, folds, strict=False)) if calibrate else []
        if data.held_out is not None:
            judged = [(lessons[len(folds)], data.held_out)]
        scores = [blend.scores(s, query) for pair in judged for _, s in self._signals(*pair)]
        if not scores:
            return lessons[-1], blend, None
        return (
            lessons[-1],
            blend,
            HeldOut(Scores.stack(scores), np.concatenate([r for _, r in judged])),
        )

    def _judge_the_sample(self) -> tuple[float, float]:
        """How far to trust fitted weights, and how far a pool shows that other topics occur."""
        space, labelled = self.data.space, self.vectors[: len(self.data.trainable)]
        rows = self.data.trainable[:: 1 + len(labelled) // _ROWS_TO_JUDGE]
        of_names = self.names.signals(Documents(self.vectors, self.terms).take(rows))
        clarity = has_clear_rows(Blend.by_names_alone(of_names), space.n_documents)
        if len(self.pool) < _FEWEST_IN_A_POOL:
            return min(clarity, covers_the_hierarchy(space)), 0.0
        resemblance = resembles_the_pool(labelled, self.pool, space)
        # Close calls differ from their pool too, though they come from all its topics.
        return min(clarity, resemblance), clarity * (1 - resemblance)

    @cached_property
    def _new_rows(self) -> NewRows:
        return NewRows(self.terms)

    def _signals(self, lessons: Lessons, rows: Array) -> Iterator[tuple[Array, Signals]]:
        is_validation = rows[0] >= len(self.data.trainable)
        terms = self.terms[rows] if is_validation else self._new_rows.take(rows)
        documents = Documents(self.vectors[rows], terms)
        for chunk in chunks(len(rows), self.data.space):
            yield rows[chunk], gather(self.names, lessons, documents.take(chunk))

    @property
    def _hidden_share(self) -> float:
        space = self.data.space
        counts = space.label_counts[space.candidates]
        # Where many labels have one document, the folds hide enough of them by themselves.
        share = min(_MOST_HIDDEN, np.mean(counts == 0)) - np.sum(counts == 1) / space.n_documents
        return max(0.0, float(share))

    def _with_hidden_labels(self, fold: Array, number: int) -> Array:
        """Leave out all documents of a few labels too, to learn how far a name alone is trusted."""
        data, space = self.data, self.data.space
        seen = np.random.default_rng(self.seed).permutation(np.flatnonzero(space.label_counts))
        size = round(self._hidden_share * len(seen))
        hidden = seen[number * size : (number + 1) * size]
        has_hidden = data.most_specific[:, hidden].sum(axis=1)[data.trainable] > 0
        return np.union1d(fold, np.flatnonzero(has_hidden)) if has_hidden.mean() < 0.5 else fold

    def _lessons(self, left_out: list[Array]) -> Iterator[Lessons]:
        """Those without each set of rows, and last those of all trainable rows."""
        data, space, n_rows = self.data, self.data.space, len(self.data.trainable)
        options = SolverOptions(data.multilabel, is_bayesian=has_long_texts(data.X))
        on_terms = self._fit_linear(self._term_rows(), data.trainable, left_out, options)
        # The solver keeps all of a dense matrix in memory, several times over.
        sample = choose_exemplars(data.strata[:n_rows], _VECTORS_PER_LABEL, self.seed)
        labels = data.most_specific[:, space.candidates].astype(np.float32)
        source_rows = np.arange(len(data)) if data.source_rows is None else data.source_rows
        weights = np.append(
            data.weights[:n_rows] / data.weights[:n_rows].mean(), np.zeros(data.n_validation)
        )

        def without(rows: Array) -> tuple[Prototypes, Array]:
            kept = weights.astype(np.float32)
            kept[rows] = 0
            weighted = sparse.csr_array(labels.multiply(kept[:, None]))
            weighted.eliminate_zeros()
            fitted = Prototypes.fit(
                self.vectors, weighted, self.label_vectors, source_rows, self.seed
            )
            return fitted, weighted.sum(axis=0).astype(np.float64)

        fitted = [without(rows) for rows in (*left_out, np.zeros(0, dtype=int))]
        mean, is_named = fitted[-1][0].mean, self.label_vectors.any(axis=1, keepdims=True)
        names = self.label_vectors - self.label_vectors.sum(axis=0) / (is_named.sum() + 3)
        vectors = unit(np.vstack([self.vectors[sample] - mean, names * is_named], dtype=np.float32))
        on_vectors = self._fit_linear(
            vectors, sample, left_out, SolverOptions(data.multilabel, is_logistic=True)
        )
        for (prototypes, counts), of_terms, of_vectors in zip(
            fitted, on_terms, on_vectors, strict=True
        ):
            yield Lessons(space, prototypes, of_terms, of_vectors, counts)

    def _term_rows(self) -> sparse.csr_array:
        if not self.data.n_validation:
            return self.terms
        return self.terms[
            np.append(self.data.trainable, np.arange(len(self.data), self.terms.shape[0]))
        ]

    def _fit_linear(
        self, X: Array, rows: Array, left_out: list[Array], options: SolverOptions
    ) -> list:
        """X has some rows of the data, and then each label's name as one more document."""
        data, labels = self.data, self.data.space.candidates
        of_names = sparse.eye_array(len(data.graph), dtype=bool, format="csr")[labels]
        own = data.labels_of(rows)
        with_names = replace(
            own,
            indicator=sparse.vstack([own.indicator, data.graph.lineage[labels]], "csr"),
            most_specific=sparse.vstack([own.most_specific, of_names], "csr"),
            weights=np.append(own.weights / own.weights.mean(), np.ones(len(labels))),
        )
        folds = [np.flatnonzero(np.isin(rows, fold)) for fold in left_out]
        trainer = Trainer(options, self.seed, self.n_jobs)
        return list(trainer.fit(Matrix(X), with_names, folds, has_unit_rows=True))
