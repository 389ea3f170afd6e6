"""What a scorer reads, what it is fitted to, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._inputs.matrix import NewRows
from skhtc._labels.copies import Sketch
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import Stored
from skhtc._tfidf.features import Features
from skhtc._utils.ragged import Array

Weights = dict[str, float]  # by signal


@dataclass
class Documents(Inputs):
    """Inputs with all that has been computed of them. What a model does not compute is None."""

    inputs: Inputs
    features: Features | None = None
    terms: Any = None  # (n_documents, n_features), sparse TF-IDF
    vectors: Any = None  # (n_documents, width), of unit length
    network_scores: Any = None  # (n_documents, n_labels), or n_nodes for several labels

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> "Documents":
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        tables = self.terms, self.vectors, self.network_scores
        taken = (None if table is None else table[rows] for table in tables)
        return Documents(self.inputs.take(rows), self.features, *taken)

    def append(self, others: Any) -> "Documents":
        terms = sparse.vstack([self.terms, others.terms], "csr")
        vectors = None if self.vectors is None else np.vstack([self.vectors, others.vectors])
        return Documents(self.inputs.append(others.inputs), self.features, terms, vectors)

    def is_blank(self) -> Array:
        return self.inputs.is_blank()

    def sketch(self, *, with_pieces: bool = True) -> Sketch:
        return self.inputs.sketch(with_pieces=with_pieces)

    def texts(self, max_tokens: int, *, with_numbers: bool = True) -> list[str]:
        return self.inputs.texts(max_tokens, with_numbers=with_numbers)

    def imitate(self, texts: list[str]) -> Inputs:
        return self.inputs.imitate(texts)

    def trace(self, evidence: Evidence) -> Evidence:
        return self.inputs.trace(evidence)

    @cached_property
    def vectors32(self) -> Array:
        """A corpus keeps its vectors in float16, and the arithmetic is in float32."""
        return np.ascontiguousarray(self.vectors, dtype=np.float32)

    def trace_terms(self, amounts: Array) -> list[Evidence]:
        """Split each row of amounts, one for each term of the first document, among its words."""
        assert self.features is not None
        return self.features.trace(self.inputs, self.terms.indices, amounts)

    @cached_property
    def _new_rows(self) -> NewRows:
        return NewRows(self.terms)

    def held_out(self, rows: Array) -> "Documents":
        """Some training documents, without the terms that only they have."""
        if self.features is None:
            return self.take(rows)
        return replace(replace(self, terms=None).take(rows), terms=self._new_rows.take(rows))


@dataclass
class Corpus:
    """All that scorers are fitted to."""

    data: TrainingSet
    documents: Documents  # those of `data`
    seed: int
    n_jobs: int | None
    label_documents: Any = None  # `Documents`: all that is written about each label
    label_embeddings: Any = None  # `LabelEmbeddings`
    pool: Documents | None = None  # unlabelled
    left_out: Array = field(default_factory=lambda: np.zeros(0, dtype=int))

    @property
    def space(self) -> LabelSpace:
        return self.data.space

    @property
    def features(self) -> Any:
        return self.documents.features

    def with_terms(self, documents: Documents) -> Documents:
        """Other documents, with their TF-IDF in this vocabulary."""
        terms = self.features.transform(documents.inputs, self.n_jobs)
        return replace(documents, features=self.features, terms=terms)

    @cached_property
    def labels(self) -> sparse.csr_array:
        """(n_documents, n_labels): the weights. The row of a document that is left out is empty."""
        weights = self.data.relative_weights.astype(np.float32)
        weights[self.left_out] = 0
        marks = self.data.assigned[:, self.space.candidates]
        labels = sparse.csr_array(marks.multiply(weights[:, None]))
        labels.eliminate_zeros()
        return labels


class Prior(NamedTuple):
    """A signal's weight until held-out rows say otherwise."""

    without_documents: float
    with_documents: float


class Scorer(Stored):
    """Gives each label of each document some signals, whose weights all labels share.

    A subclass is a dataclass with a `kind`. Saved models hold a weight under each signal's name,
    so its meaning and its scale must never change.
    """

    priors: ClassVar[dict[str, Prior]]
    needs_documents: ClassVar[bool] = True  # labelled ones
    suits_huge_spaces: ClassVar[bool] = True

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        """Learn from `corpus.labels`, in which the rows to be held out are empty."""
        raise NotImplementedError

    @classmethod
    def fit_folds(cls, corpus: Corpus, folds: list[Array]) -> Iterator[Self]:
        """One that has not seen each fold, and last one that has seen all.

        Override this in place of `fit` where the folds can share work.
        """
        yield from (cls.fit(replace(corpus, left_out=fold)) for fold in folds)
        yield cls.fit(corpus)

    def propose(self, documents: Documents, n_labels: int, notes: dict[str, Any]) -> Array:
        """For a shortlist: up to so many likely labels of each document, best first, then -1.

        What it puts into `notes`, `score` finds in the signals'.
        """
        return np.zeros((len(documents), 0), dtype=int)

    def score(self, documents: Documents, signals: Signals) -> None:
        """Add to `signals`. A document's must not depend on the other documents."""
        raise NotImplementedError

    def evidence(self, document: Documents, nodes: list[int], weights: Weights) -> list[Evidence]:
        """For each node, the phrases of one document with what they add to its logit."""
        return [[] for _ in nodes]

    def precedents(self, document: Documents, nodes: list[int]) -> dict[str, Any]:
        """Further fields of the `Explanation` of one document, whose answer is these nodes."""
        return {}
