"""Linear classifiers of a text's terms and of its vector. Each name is one more document."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skhtc._decisions.query import EVERY_LABEL, Query
from skhtc._inputs.inputs import Evidence, Matrix
from skhtc._inputs.matrix import as_solver_matrix
from skhtc._labels.exemplars import choose_exemplars
from skhtc._labels.space import LabelSpace
from skhtc._solver.classifiers import LinearClassifiers, SolverOptions, branch_evidence
from skhtc._solver.fitting import BranchTrainer
from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer, Weights
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._tfidf.features import has_long_texts
from skhtc._utils.ragged import Array
from skhtc._utils.regression import log_odds
from skhtc._utils.selection import top
from skhtc._utils.vectors import centred, shrunk_mean, unit

SCALE = 0.5  # of a log-score in its signal
FLOOR = -30.0  # how far a log-score may lie behind the best, so that it vetoes no label
MAX_VECTORS_PER_LABEL = 2000  # the solver keeps a dense matrix in memory several times over


@dataclass
class _BranchScorer(Scorer):
    """The log-score of a classifier at each branch of the hierarchy."""

    signal: ClassVar[str]

    space: LabelSpace
    classifiers: LinearClassifiers = stored("classifiers")
    _: KW_ONLY
    scale: float = stored("scale", default=SCALE)
    floor: float = stored("floor", default=FLOOR)
    n_searched: int = stored("searched", default=16)  # labels, for a shortlist

    def _matrix(self, documents: Documents) -> sparse.csr_array:
        raise NotImplementedError

    def propose(self, documents: Documents, n_labels: int, notes: dict[str, Any]) -> Array:
        found = self.classifiers.scores(self._matrix(documents), Query(self.n_searched), None)
        found = found.select(self.space.is_candidate[found.nodes])
        nodes, _ = notes[self.signal] = top(found, self.n_searched)
        return np.where(nodes >= 0, self.space.column_of[nodes], -1)

    def score(self, documents: Documents, signals: Signals) -> None:
        if signals.listed is None:
            scores = self.classifiers.scores(self._matrix(documents), EVERY_LABEL, None)
            of_nodes = scores.to_dense(len(self.space.graph), -np.inf)
            of_labels = of_nodes[:, self.space.candidates]
        else:  # a label that the search did not find is level with the last that it did
            nodes, values = signals.notes.pop(self.signal)
            last = np.where(nodes >= 0, values, 0).min(axis=1)[:, None, None]
            is_found = signals.pick(self.space.candidates)[:, :, None] == nodes[:, None]
            of_labels = of_nodes = np.where(is_found, values[:, None], last).max(axis=2)
        best = of_labels.max(axis=1)
        behind = np.maximum(of_labels - best[:, None], self.floor)
        signals.of_labels[self.signal] = self.scale * behind
        signals.familiarity += best
        if self.space.multilabel:
            signals.of_nodes[self.signal] = log_odds(of_nodes)


@dataclass
class VectorClassifier(_BranchScorer):
    """Logistic regression at each node, on the centred vectors."""

    kind, signal = "vector_classifier", "linear_vectors"
    priors: ClassVar = {"linear_vectors": Prior(0, 0.4)}
    suits_huge_spaces = False

    mean: Array = stored("mean", "width")

    @classmethod
    def from_part(cls, part: dict[str, Any], **context: Any) -> Self:
        return super().from_part(part, **context | {"n_features": len(part["mean"])})

    @classmethod
    def fit_folds(cls, corpus: Corpus, folds: list[Array]) -> Iterator[Self]:
        rows = choose_exemplars(corpus.data.strata, MAX_VECTORS_PER_LABEL, corpus.seed)
        vectors, names = corpus.documents.vectors[rows], corpus.label_documents.vectors
        mean = shrunk_mean(vectors)
        X = np.vstack([unit(vectors - mean), centred(names)], dtype=np.float32)
        options = SolverOptions(corpus.space.multilabel, is_logistic=True)
        return (cls(corpus.space, fitted, mean) for fitted in _fit(corpus, X, rows, folds, options))

    def _matrix(self, documents: Documents) -> sparse.csr_array:
        return as_solver_matrix(unit(documents.vectors32 - self.mean))


@dataclass
class TermClassifier(_BranchScorer):
    """An SVM at each node, on TF-IDF. It knows the brands and codes that an encoder blurs."""

    kind, signal = "term_classifier", "linear_terms"
    priors: ClassVar = {"linear_terms": Prior(0, 0.9), "choices": Prior(0, 0.4)}

    @classmethod
    def fit_folds(cls, corpus: Corpus, folds: list[Array]) -> Iterator[Self]:
        space, documents = corpus.space, corpus.documents
        X = sparse.vstack([documents.terms, corpus.label_documents.terms], "csr")
        options = SolverOptions(space.multilabel, is_bayesian=has_long_texts(documents.inputs))
        rows = np.arange(len(documents))
        return (cls(space, fitted) for fitted in _fit(corpus, X, rows, folds, options))

    def _matrix(self, documents: Documents) -> sparse.csr_array:
        return documents.terms

    def score(self, documents: Documents, signals: Signals) -> None:
        super().score(documents, signals)
        undocumented = signals.of_labels.get("undocumented", 0)
        signals.of_labels["choices"] = undocumented * signals.pick(self._choices)

    @cached_property
    def _choices(self) -> Array:
        """Each choice on a label's path lowers its score, unless it has documents to go by."""
        branches = self.classifiers.branches
        is_choice = np.zeros(branches.n_nodes + 1)  # the last takes the branches that stop
        is_choice[branches.children[~branches.is_certain]] = 1
        choices = self.space.paths @ is_choice[: len(self.space.graph)]
        return choices - choices.mean()

    def evidence(self, document: Documents, nodes: list[int], weights: Weights) -> list[Evidence]:
        amounts = self.classifiers.slope * branch_evidence(self.classifiers, document.terms, nodes)
        return document.trace_terms(self.scale * weights["linear_terms"] * amounts)


def _fit(
    corpus: Corpus, X: Any, rows: Array, folds: list[Array], options: SolverOptions
) -> Iterator[LinearClassifiers]:
    """X has these rows of the corpus, and then its labels' documents."""
    labels = corpus.data.labels_of(rows).with_examples(None, corpus.space.own_labels)
    labels = replace(labels, weights=labels.relative_weights)
    if corpus.space.is_large and not labels.graph.is_tree:
        # Of a thesaurus's many ways to a concept, one does beside other scorers, in half the time.
        tree = labels.graph.spanning_tree
        labels = replace(labels, graph=tree, indicator=tree.close(labels.assigned + labels.partial))
    left_out = [np.flatnonzero(np.isin(rows, fold)) for fold in folds]
    trainer = BranchTrainer(options, corpus.seed, corpus.n_jobs)
    return trainer.fit(Matrix(X), labels, left_out, has_unit_rows=True)
