"""A fitted semantic model."""

from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skhtc._decisions.query import NOTHING_KNOWN, Query, Scores
from skhtc._graph.names import readable_names
from skhtc._labels.copies import Sketch
from skhtc._labels.space import LabelSpace
from skhtc._storage.parts import Part, expect_kind, expect_shape
from skhtc._utils.kernels import map_in_threads
from skhtc._utils.progress import Progress, shows_progress
from skhtc._utils.ragged import Array
from skhtc.base._model import Model, Precedents
from skhtc.linear._base import branch_evidence
from skhtc.semantic._blend import Blend
from skhtc.semantic._glossary import Glossary
from skhtc.semantic._signals import SIGNALS, Documents, Lessons, Names, Scales, chunks, gather
from skhtc.text._encoder import SentenceEncoder
from skhtc.text._features import Features
from skhtc.text._inputs import Evidence, Inputs

_N_NEIGHBOURS = 3
_LONG_WORK = 2000  # texts


def texts_for(encoder: SentenceEncoder, X: Inputs) -> list[str]:
    """Numbers mean little to an encoder, so only the linear model gets them."""
    return X.texts(encoder.tokenizer.max_length, with_numbers=False)


@dataclass
class Encoded(Inputs):
    """Documents with their vectors and terms."""

    inputs: Inputs
    documents: Documents

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array | slice) -> "Encoded":
        return Encoded(self.inputs.take(rows), self.documents.take(rows))

    def is_blank(self) -> Array:
        return self.inputs.is_blank()

    def sketch(self, *, with_pieces: bool = True) -> Sketch:
        return self.inputs.sketch(with_pieces=with_pieces)


@dataclass
class SemanticModel(Model):
    encoder: SentenceEncoder
    features: Features
    names: Names
    lessons: Lessons | None
    blend: Blend
    verbose: bool | int | str = False
    evidence_basis: ClassVar[str] = "their part in the linear model and in the match with the name"

    def prepare(self, X: Inputs) -> Encoded:
        return X if isinstance(X, Encoded) else Encoded(X, self._read(X))

    def _read(self, X: Inputs) -> Documents:
        texts = texts_for(self.encoder, X)
        if len(texts) >= _LONG_WORK and shows_progress(self.verbose):
            with closing(Progress(len(texts), visible=True, advice=None)) as progress:
                vectors = self.encoder(texts, progress)
        else:
            vectors = self.encoder(texts)
        return Documents(
            vectors.astype(np.float32), self.features.transform(X, self.encoder.n_jobs)
        )

    def scores(self, X: Inputs, query: Query) -> Scores:
        encoded, parts = self.prepare(X), chunks(len(X), self.blend.space)
        documents = encoded.documents

        def score(rows: slice) -> Scores:
            own = documents.take(rows) if len(parts) > 1 else documents
            return self.blend.scores(gather(self.names, self.lessons, own), query.take(rows))

        scores = Scores.stack(list(map_in_threads(score, parts, self.encoder.n_jobs)))
        is_illegible = self.encoder.tokenizer.cannot_read(texts_for(self.encoder, encoded.inputs))
        scores.familiarity[is_illegible] = NOTHING_KNOWN
        return scores

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        space, weights = self.blend.space, dict(zip(SIGNALS, self.blend.weights, strict=True))
        row = self.features.transform(X, None)
        labels = [node for node in nodes if space.is_candidate[node]]
        of_names = self.names.terms[row.indices][:, np.searchsorted(space.candidates, labels)]
        is_above = space.graph.lineage[labels][:, nodes].T
        scales = self.names.scales
        by_name = (is_above @ of_names.T).toarray() * row.data
        amounts = scales.cosine * max(weights["name_terms"], 0) * by_name
        if self.lessons is not None:
            linear = self.lessons.on_terms
            by_terms = linear.slope * branch_evidence(linear, row, nodes)
            amounts += scales.linear * weights["linear_terms"] * by_terms
        return self.features.trace(X, row.indices, amounts)

    def precedents(self, X: Inputs, nodes: list[int]) -> Precedents:
        graph, vector = self.blend.space.graph, self._read(X).vectors
        names = readable_names(graph)
        texts = [
            text for node in nodes for text in (names[node], *graph.descriptions[node]) if text
        ]
        match = texts[(self.encoder(texts) @ vector[0]).argmax()] if texts else None
        if self.lessons is None:
            return Precedents(match)
        return Precedents(match, self.lessons.prototypes.neighbours(vector, _N_NEIGHBOURS))

    def to_parts(self) -> tuple[Part, Part]:
        features = {
            "kind": "vectors_and_terms",
            "vectors": self.encoder.to_part(),
            "terms": self.features.to_part(),
        }
        return features, {
            "kind": "semantic",
            "names": self.names.glossary.to_part(),
            "name_terms": self.names.terms,
            "signal_scales": self.names.scales._asdict(),
            "learned": None if self.lessons is None else self.lessons.to_part(),
            "blend": self.blend.to_part(),
        }

    @classmethod
    def from_parts(
        cls, features: Part, part: Part, space: LabelSpace, encoder: SentenceEncoder
    ) -> "SemanticModel":
        expect_kind(features, "vectors_and_terms")
        expect_kind(part, "semantic")
        terms, n_labels = Features.from_part(features["terms"]), len(space.candidates)
        width = encoder(["width"]).shape[1]
        names = Names(
            Glossary.from_part(part["names"], n_labels, width),
            expect_shape("names' terms", part["name_terms"], terms.n_features, n_labels),
            Scales(**part["signal_scales"]),
        )
        learned = part["learned"]
        lessons = learned and Lessons.from_part(learned, space, terms.n_features, width)
        return cls(encoder, terms, names, lessons, Blend.from_part(part["blend"], space))
