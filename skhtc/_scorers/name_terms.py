"""The words and n-grams that a text shares with what is written about each label."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skhtc._inputs.inputs import Evidence
from skhtc._labels.space import LabelSpace
from skhtc._scorers.label_texts import label_documents
from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer, Weights
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._utils.cosines import COSINE_SCALE, listed_sparse_products
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.selection import top


@dataclass
class NameTerms(Scorer):
    """The cosine in TF-IDF."""

    kind = "name_terms"
    priors: ClassVar = {"name_terms": Prior(0.45, 0.1)}
    needs_documents = False

    space: LabelSpace
    terms: sparse.csr_array = stored("terms", "n_features", "n_labels")
    scale: float = stored("scale", default=COSINE_SCALE)
    n_proposed: int = stored("proposed", default=24)
    # A term of more labels says little about any, and would be most of the work of a search.
    most_labels: int = stored("most_labels_of_a_term", default=300)

    @classmethod
    def fit_folds(cls, corpus: Corpus, folds: list[Array]) -> Iterator[Self]:
        space = corpus.space
        if corpus.label_documents is not None:
            return repeat(cls(space, corpus.label_documents.terms.T.tocsr()), len(folds) + 1)
        # It reranks for a linear model, which has searched by the terms already.
        written = corpus.with_terms(Documents(corpus.data.X.imitate(label_documents(space))))
        return repeat(cls(space, written.terms.T.tocsr(), n_proposed=0), len(folds) + 1)

    def propose(self, documents: Documents, n_labels: int, notes: dict[str, Any]) -> Array:
        if not self.n_proposed:
            return super().propose(documents, n_labels, notes)
        rare, starts = documents.terms.copy(), self.terms.indptr
        rare.data *= starts[rare.indices + 1] - starts[rare.indices] <= self.most_labels
        rare.eliminate_zeros()

        found = SparseRows.from_csr(rare @ self.terms)
        return top(found, min(n_labels, self.n_proposed))[0]

    @cached_property
    def _by_label(self) -> sparse.csr_array:
        return self.terms.T.tocsr()

    def score(self, documents: Documents, signals: Signals) -> None:
        if signals.listed is None:
            cosines = (documents.terms @ self.terms).toarray()
        else:
            cosines = listed_sparse_products(documents.terms, self._by_label, signals.listed)
        signals.of_labels["name_terms"] = self.scale * cosines

    def evidence(self, document: Documents, nodes: list[int], weights: Weights) -> list[Evidence]:
        space, row = self.space, document.terms
        labels = np.flatnonzero(np.isin(space.candidates, nodes))
        by_label: Any = self.terms[row.indices][:, labels].T
        by_node = (space.paths[labels][:, nodes].T @ by_label).toarray() * row.data
        return document.trace_terms(self.scale * max(weights["name_terms"], 0) * by_node)
