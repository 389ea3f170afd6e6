"""What the names and descriptions say about each label, before any document does."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._graph.names import in_context, in_the_singular, is_catch_all, parts_of, readable_names
from skhtc._labels.space import LabelSpace
from skhtc._storage.parts import Part, expect_shape
from skhtc._utils.ragged import Array, offsets
from skhtc.semantic._cosines import products
from skhtc.text._encoder import unit

# A bare name reads unlike any document. Its mean over a few sentences is closer to them.
_SENTENCES = ("This is about {}.", "I need {}")
_LEAST_ASCII = 0.9  # of the names, for them to be put into English sentences
_CONTEXT_WEIGHT = 0.5
_DESCRIPTION_WEIGHT = 2.0
_PART_WEIGHT = 0.3
_CENTRING = 0.5  # what all names share is partly noise, and partly the subject itself
_PATH_WEIGHT = 0.75
_LONGEST_SYNONYM = 5  # in words


class Wording(NamedTuple):
    """The texts that stand for each label. A text that says nothing is ""."""

    names: list[str]
    phrasings: list[list[str]]  # of the names
    contexts: list[str]
    descriptions: list[list[str]]  # of each node, so that those of inner nodes count too

    @classmethod
    def of(cls, space: LabelSpace) -> "Wording":
        graph, readable = space.graph, readable_names(space.graph)
        telling = ["" if is_catch_all(name) else name for name in readable]
        labels = space.candidates.tolist()
        descriptions = [
            [text if _is_synonym(text) or not name else f"{name}: {text}" for text in texts]
            for name, texts in zip(telling, graph.descriptions, strict=True)
        ]
        contexts = [in_context(label, readable, graph) for label in labels]
        names = [telling[label] for label in labels]
        phrasings = [[name] for name in names]
        if np.mean([name.isascii() for name in names]) >= _LEAST_ASCII:
            phrasings = [_rephrase(name) if name else [""] for name in names]
        return cls(names, phrasings, contexts, descriptions)

    def documents(self, space: LabelSpace) -> list[str]:
        """All that is written about each label, as one text."""
        parts = zip(self.names, self.contexts, space.candidates.tolist(), strict=True)
        described = space.graph.descriptions
        return [" ".join([name, context, *described[n]]).strip() for name, context, n in parts]

    def texts(self) -> list[str]:
        lists = *self.phrasings, self.contexts, *self.descriptions, *map(parts_of, self.names)
        return list(filter(None, dict.fromkeys(chain.from_iterable(lists))))


def _rephrase(name: str) -> list[str]:
    return [in_the_singular(name), *(sentence.format(name) for sentence in _SENTENCES)]


def _is_synonym(text: str) -> bool:
    return len(text.split()) <= _LONGEST_SYNONYM


def label_vectors(wording: Wording, space: LabelSpace, vector_of: Callable[[str], Array]) -> Array:
    """A unit vector for each label, or zeros if nothing is written about it."""
    described = [unit(sum(map(vector_of, texts), vector_of(""))) for texts in wording.descriptions]
    own = np.array(
        [
            sum(map(vector_of, texts)) / len(texts) + _CONTEXT_WEIGHT * vector_of(context)
            for texts, context in zip(wording.phrasings, wording.contexts, strict=True)
        ]
    )
    descriptions = np.array(described)
    ancestors = (
        space.graph.lineage[space.candidates] @ descriptions - descriptions[space.candidates]
    )
    return unit(own + _DESCRIPTION_WEIGHT * descriptions[space.candidates] + 0.3 * unit(ancestors))


def centred(vectors: Array, share: float) -> Array:
    """Unit vectors without a share of their mean. Zeros stay zeros."""
    is_filled = vectors.any(axis=1, keepdims=True)
    # The mean of a few names is mostly those names themselves.
    mean = vectors.sum(axis=0) / (is_filled.sum() + 3)
    return unit(vectors - share * mean) * is_filled


def path_shares(space: LabelSpace) -> sparse.csr_array:
    """Labels x nodes, with equal shares for the nodes of each label's path."""
    paths = space.graph.lineage[space.candidates].astype(np.float32)
    return sparse.csr_array(paths.multiply(1 / paths.sum(axis=1)[:, None]))


@dataclass
class Glossary:
    """Matches a text's vector with each label's name and path, or with one of its synonyms.

    Each thing that a name lists counts as a synonym, which keeps most of the whole name's meaning.
    """

    directions: Array  # labels x width
    synonyms: Array  # grouped by label
    synonym_starts: Array

    @classmethod
    def of(
        cls, vectors: Array, wording: Wording, space: LabelSpace, vector_of: Callable[[str], Array]
    ) -> "Glossary":
        own, shares = centred(vectors, _CENTRING), path_shares(space)
        subtrees = unit((shares.T > 0) @ own)
        of_path = _PATH_WEIGHT * (shares @ subtrees) * own.any(axis=1, keepdims=True)
        lists = [
            [vector_of(text) for text in filter(_is_synonym, wording.descriptions[label])]
            + [unit(vector + _PART_WEIGHT * vector_of(part)) for part in parts_of(name)]
            for label, name, vector in zip(space.candidates, wording.names, vectors, strict=True)
        ]
        starts = offsets(list(map(len, lists)))
        synonyms = np.zeros((starts[-1], own.shape[1]))
        if len(synonyms):
            synonyms = np.array(list(chain.from_iterable(lists)))
            synonyms = unit(synonyms - _CENTRING * vectors.sum(axis=0) / (len(vectors) + 3))
            synonyms += np.repeat(of_path, np.diff(starts), axis=0)
        # Or a label that closely resembles its relatives would be favoured for every text.
        lengths = np.linalg.norm(own + of_path, axis=1, keepdims=True)
        usual = lengths.sum() / max(np.count_nonzero(lengths), 1)
        scales = usual / np.where(lengths > 0, lengths, 1) / (1 + _PATH_WEIGHT)
        directions = scales * (own + of_path)
        synonyms *= np.repeat(scales, np.diff(starts), axis=0)
        return cls(directions.astype(np.float32), synonyms.astype(np.float32), starts)

    def match(self, vectors: Array) -> Array:
        cosines = products(vectors, self.directions)
        if len(self.synonyms):
            has_any = np.diff(self.synonym_starts) > 0
            starts = self.synonym_starts[:-1][has_any]
            nearest = np.maximum.reduceat(products(vectors, self.synonyms), starts, axis=1)
            cosines[:, has_any] = np.maximum(cosines[:, has_any], nearest)
        return cosines

    def to_part(self) -> Part:
        return {
            "directions": self.directions,
            "synonyms": self.synonyms,
            "synonym_starts": self.synonym_starts,
        }

    @classmethod
    def from_part(cls, part: Part, n_labels: int, width: int) -> "Glossary":
        starts = expect_shape("synonyms", part["synonym_starts"], n_labels + 1)
        return cls(
            expect_shape("names", part["directions"], n_labels, width),
            expect_shape("synonyms", part["synonyms"], starts[-1], width),
            starts,
        )
