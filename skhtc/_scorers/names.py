"""Zero-shot matching of a text with what is written about each label."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from skhtc._labels.space import LabelSpace
from skhtc._scorers.label_texts import LabelTexts, is_synonym
from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._utils.cosines import COSINE_SCALE, products
from skhtc._utils.ragged import Array, offsets
from skhtc._utils.selection import top_columns
from skhtc._utils.vectors import centred, in_eight_bits, lengths_of, shrunk_mean, unit

# The parts of a label's embedding, beside its name at 1.
CONTEXT_WEIGHT = 0.5  # the name followed by its ancestors'
DESCRIPTION_WEIGHT = 2.0
PATH_WEIGHT = 0.75  # the mean embedding of each subtree that it lies in
CENTRING = 0.5  # what all names share is partly noise, and partly the subject itself


class LabelEmbeddings(NamedTuple):
    texts: LabelTexts
    vector_of: dict[str, Array]

    @classmethod
    def of(cls, texts: LabelTexts, vectors: Array) -> "LabelEmbeddings":
        """`vectors` are those of ``texts.to_encode()``."""
        vector_of = dict(zip(texts.to_encode(), vectors, strict=True))
        return cls(texts, vector_of | {"": np.zeros(vectors.shape[1], dtype=np.float32)})

    def of_labels(self) -> Array:
        """(n_labels, width): unit vectors, or zeros where nothing is written."""
        texts = self.texts
        vectors = np.array([self._sum(own) / len(own) for own in texts.phrasings])
        parts = zip(vectors, texts.contexts, texts.descriptions, strict=True)
        for vector, context, descriptions in parts:
            vector += CONTEXT_WEIGHT * self._sum([context])
            if descriptions:
                vector += DESCRIPTION_WEIGHT * unit(self._sum(descriptions))
        return unit(vectors, out=vectors)

    def of_synonyms(self) -> list[list[Array]]:
        synonyms = (filter(is_synonym, own) for own in self.texts.descriptions)
        return [[self.vector_of[text] for text in own] for own in synonyms]

    def _sum(self, texts: list[str]) -> Array:
        return sum((self.vector_of[text] for text in texts), self.vector_of[""])


@dataclass
class Names(Scorer):
    """The cosine to a label's embedding or to its nearest synonym's."""

    kind = "names"
    priors: ClassVar = {"name": Prior(3.6, 0.3)}
    needs_documents = False

    space: LabelSpace
    directions: Array = stored("directions", "n_labels", "width")
    synonym_starts: Array = stored("synonym_starts", "n_labels", into="n_synonyms")
    synonyms: Array = stored("synonyms", "n_synonyms", "width")
    scale: float = stored("scale", default=COSINE_SCALE)

    @classmethod
    def fit_folds(cls, corpus: Corpus, folds: list[Array]) -> Iterator[Self]:
        return repeat(cls.fit(corpus), len(folds) + 1)

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        space, vectors = corpus.space, corpus.label_documents.vectors
        own = centred(vectors, CENTRING).astype(np.float32, copy=False)
        subtrees = unit(space.paths.T @ own)
        of_path = space.path_shares.astype(np.float32) @ subtrees
        of_path *= np.float32(PATH_WEIGHT) * own.any(axis=1, keepdims=True)
        own += of_path
        # Or a label that closely resembles its relatives would be favoured for every text.
        lengths = lengths_of(own)
        mean_length = lengths.sum() / max(np.count_nonzero(lengths), 1)
        scales = mean_length / np.where(lengths > 0, lengths, 1) / (1 + PATH_WEIGHT)

        lists = corpus.label_embeddings.of_synonyms()
        counts = list(map(len, lists))
        synonyms = np.array(list(chain.from_iterable(lists)), np.float32).reshape(-1, own.shape[1])
        synonyms = unit(synonyms - CENTRING * shrunk_mean(vectors))
        owners = np.repeat(np.arange(len(own)), counts)
        return cls(
            space,
            directions=np.multiply(own, scales, out=own, casting="same_kind"),
            synonym_starts=offsets(counts),
            synonyms=(scales[owners] * (synonyms + of_path[owners])).astype(np.float32),
        )

    @cached_property
    def _in_eight_bits(self) -> tuple[Array, Array]:
        """A search of all labels waits for memory, of which these take a quarter."""
        return in_eight_bits(self.directions)

    def propose(self, documents: Documents, n_labels: int, notes: dict[str, Any]) -> Array:
        codes, scales = self._in_eight_bits
        return top_columns(products(documents.vectors32, codes) * scales, n_labels)

    def score(self, documents: Documents, signals: Signals) -> None:
        cosines = signals.products(documents.vectors32, self.directions)
        if len(self.synonyms):  # a large hierarchy has none, and so no shortlist meets this
            has_any = np.diff(self.synonym_starts) > 0
            to_synonyms = products(documents.vectors32, self.synonyms)
            nearest = np.maximum.reduceat(to_synonyms, self.synonym_starts[:-1][has_any], axis=1)
            cosines[:, has_any] = np.maximum(cosines[:, has_any], nearest)
        signals.of_labels["name"] = self.scale * cosines
        if self.space.n_documents == 0:
            signals.familiarity += signals.of_labels["name"].max(axis=1)
