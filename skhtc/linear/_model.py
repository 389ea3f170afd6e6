"""A fitted model on a matrix of features."""

from dataclasses import dataclass
from typing import Any

from skhtc._decisions.query import Query, Scores
from skhtc._inputs.inputs import Evidence, Inputs, Matrix
from skhtc._solver.classifiers import LinearClassifiers, branch_evidence
from skhtc._stacking.reranker import Reranker
from skhtc._stacking.scorer import Documents
from skhtc._stacking.stack import merged_evidence
from skhtc._storage.parts import Part
from skhtc._tfidf.features import Features
from skhtc.base._model import Model


@dataclass
class FeatureModel(Model):
    """Features, unless X is a matrix already, and the classifiers on top of them."""

    features: Features | None
    classifiers: Any  # with `scores`, `branches`, `branch_weights` and `to_part`
    n_jobs: int | None
    reranker: Reranker | None = None
    evidence_basis = "their part in each node's score"

    @property
    def is_local(self) -> bool:
        return self.reranker is None

    def prepare(self, X: Inputs) -> Documents:
        if isinstance(X, Documents):
            return X
        return Documents(
            X, self.features, self.features and self.features.transform(X, self.n_jobs)
        )

    def scores(self, X: Inputs, query: Query) -> Scores:
        documents, reranker = self.prepare(X), self.reranker
        if reranker is None:
            return self._search(documents, query)
        if query.allowed is None:
            scores = self._search(documents, query.with_best(reranker.n_best))
            return reranker.rerank(documents, scores)
        # The shortlist must not depend on the restriction.
        best = self._search(documents, Query(reranker.n_best))
        raised = reranker.shortlist(documents, best.nodes).raised(reranker.weights)
        raised = raised.select(query.allowed[raised.row_ids, raised.nodes])
        scores = self._search(documents, query)
        return scores._replace(nodes=scores.nodes.updated(raised))

    def _search(self, documents: Documents, query: Query) -> Scores:
        X = matrix_of(documents)
        values = X.for_search if isinstance(self.classifiers, LinearClassifiers) else X.values
        is_unknown = self.features is not None and values.indptr[1:] == values.indptr[:-1]
        return Scores.of(self.classifiers.scores(values, query, self.n_jobs), is_unknown)

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        document = self.prepare(X)
        found = [document.trace_terms(branch_evidence(self.classifiers, document.terms, nodes))]
        if self.reranker is not None:
            slope = getattr(self.classifiers, "slope", 1.0)  # the words' parts are in margins
            weights = {name: weight / slope for name, weight in self.reranker.weights.items()}
            found += [scorer.evidence(document, nodes, weights) for scorer in self.reranker.scorers]
        return merged_evidence(found)

    def precedents(self, X: Inputs, nodes: list[int]) -> dict[str, Any]:
        scorers = self.reranker.scorers if self.reranker else []
        return {k: v for s in scorers for k, v in s.precedents(self.prepare(X), nodes).items()}

    def to_parts(self) -> tuple[Part | None, Part]:
        features = None if self.features is None else self.features.to_part()
        reranker = self.reranker and self.reranker.to_part()
        return features, self.classifiers.to_part() | {"reranker": reranker}


def matrix_of(documents: Documents) -> Matrix:
    return documents.inputs if isinstance(documents.inputs, Matrix) else Matrix(documents.terms)
