"""A fitted semantic model."""

from dataclasses import dataclass, replace
from typing import Any, Self

from skhtc._decisions.query import NOTHING_KNOWN, Query, Scores
from skhtc._encoders.sentence_encoder import SentenceEncoder
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._labels.space import LabelSpace
from skhtc._scorers.label_texts import nearest_label_text
from skhtc._stacking.scorer import Documents
from skhtc._stacking.stack import Stack
from skhtc._storage.parts import Part, expect_kind
from skhtc._tfidf.features import Features
from skhtc._utils.ragged import Array
from skhtc.base._model import Model


def texts_for(encoder: SentenceEncoder, X: Inputs) -> list[str]:
    """Numbers mean little to an encoder, so only the linear model gets them."""
    return X.texts(encoder.tokenizer.max_length, with_numbers=False)


@dataclass
class SemanticModel(Model):
    encoder: SentenceEncoder
    features: Features
    stack: Stack
    # Of some unlabelled texts that it has not seen, if it had no others. Only `fit` needs them.
    pool_familiarities: Array | None = None
    evidence_basis = "their part in the linear model and in the match with the name"

    def running_with(self, **changed: Any) -> Self:
        # Another device's vectors differ slightly, so they must not share the cache.
        changed |= {"cache": None} if "device" in changed else {}
        return replace(self, encoder=replace(self.encoder, **changed))

    def prepare(self, X: Inputs) -> Documents:
        if isinstance(X, Documents):
            return X
        vectors = self.encoder(texts_for(self.encoder, X))
        return Documents(X, self.features, self.features.transform(X, self.encoder.n_jobs), vectors)

    def scores(self, X: Inputs, query: Query) -> Scores:
        documents = self.prepare(X)
        scores = self.stack.scores(documents, query, self.encoder.n_jobs)
        is_illegible = self.encoder.tokenizer.cannot_read(texts_for(self.encoder, documents))
        scores.familiarity[is_illegible] = NOTHING_KNOWN
        return scores

    def vectors(self, X: Inputs) -> Array:
        return self.prepare(X).vectors

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        return self.stack.evidence(self.prepare(X), nodes)

    def precedents(self, X: Inputs, nodes: list[int]) -> dict[str, Any]:
        document, graph = self.prepare(X), self.stack.stacker.space.graph
        match = nearest_label_text(graph, nodes, document.vectors32[0], self.encoder)
        return self.stack.precedents(document, nodes) | {"match": match}

    def to_parts(self) -> tuple[Part, Part]:
        features = {"vectors": self.encoder.to_part(), "terms": self.features.to_part()}
        return {"kind": "vectors_and_terms", **features}, self.stack.to_part()

    @classmethod
    def from_parts(
        cls, features: Part, part: Part, space: LabelSpace, encoder: SentenceEncoder
    ) -> "SemanticModel":
        expect_kind(features, "vectors_and_terms")
        terms = Features.from_part(features["terms"])
        sizes = {"width": encoder(["width"]).shape[1], "n_features": terms.n_features}
        return cls(encoder, terms, Stack.from_part(part, space=space, **sizes))
