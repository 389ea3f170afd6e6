"""TF-IDF features of raw text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._inputs.inputs import Evidence
from skhtc._inputs.scripts import close_gaps
from skhtc._storage.fields import INLINE, Stored, stored
from skhtc._storage.parts import expect_kind, expect_shape
from skhtc._tfidf.terms import CHARACTERS, PAIR, TOKENISER, WORD, TermRecipe, find_terms
from skhtc._tfidf.vocabulary import Vocabulary, VocabularyBuilder
from skhtc._tfidf.weighting import Stack, weighted
from skhtc._utils.kernels import map_in_threads
from skhtc._utils.ragged import Array, SparseRows

TERM_KINDS = {"word": WORD, "bigram": PAIR, "char": CHARACTERS}
_SHARES = np.array([1.0, 0.6, 1.3])  # of a row's length, by kind of term
_CHARACTERS_PER_BATCH = 250_000
_SHORT_TEXT = 200
_LEAD_WORDS = 16
_SPACED_WORD = re.compile(r"[^\W\d_\u0e00-\U0010ffff]{2,}")
# About 0.1 of German, Danish or Russian words are this long, and up to 0.055 of English or French.
_LONG_WORD, _MANY_LONG_WORDS = 12, 0.07


class NoTermsError(ValueError):
    """The training texts hold nothing to count."""


class TfIdfSettings(NamedTuple):
    analyzer: str = "auto"
    char_range: tuple[int, int] = (3, 4)
    min_df: int = 1


@dataclass
class TfIdf(Stored):
    """A fitted vocabulary, with its weights."""

    kind = "tfidf"
    analyzer: str = stored("analyzer")
    recipe: TermRecipe = stored("recipe")
    vocabulary: Vocabulary = stored(INLINE)
    idf: Array = stored("idf")
    shares: Array = stored("shares")
    tokeniser: str = stored("tokeniser", default=TOKENISER)

    def __post_init__(self) -> None:
        expect_kind({"kind": self.tokeniser}, TOKENISER)
        expect_shape("idf", self.idf, len(self.vocabulary))

    @classmethod
    def fit(
        cls, texts: list[str], settings: TfIdfSettings, n_jobs: int | None
    ) -> tuple["TfIdf", sparse.csr_array]:
        """Learn the terms of some texts, and return their features too."""
        analyzer = choose_analyzer(texts) if settings.analyzer == "auto" else settings.analyzer
        kinds = [TERM_KINDS[name] for name in analyzer.split("+") if name != "lead"]
        shortest, longest = map(int, settings.char_range) if CHARACTERS in kinds else (0, 0)
        n_lead = _LEAD_WORDS if "lead" in analyzer else 0
        recipe = TermRecipe(PAIR in kinds, n_lead, shortest, longest)
        builder = VocabularyBuilder()
        found = map_in_threads(lambda batch: find_terms(batch, recipe), in_batches(texts), n_jobs)
        stack = Stack(map(builder.count, found))
        vocabulary = builder.finish()
        frequencies = stack.document_frequencies(len(vocabulary))
        fewest = np.where(vocabulary.kinds == PAIR, max(2, settings.min_df), settings.min_df)
        keep = (frequencies >= fewest) & np.isin(vocabulary.kinds, kinds)
        if not keep.any():
            raise NoTermsError(
                f"The texts hold no terms with analyzer={analyzer!r} and min_df={settings.min_df}."
            )
        renumbered = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        vocabulary = vocabulary if keep.all() else vocabulary.subset(keep)
        idf = (np.log((1 + len(texts)) / (1 + frequencies[keep])) + 1).astype(np.float32)
        stack.weigh(idf, vocabulary.hashes, _SHARES, renumbered, n_jobs)
        return cls(analyzer, recipe, vocabulary, idf, _SHARES), stack.to_csr(len(idf))

    @property
    def n_features(self) -> int:
        return len(self.idf)

    def transform(self, texts: list[str], n_jobs: int | None) -> sparse.csr_array:
        def transform(batch: list[str]) -> SparseRows:
            counts = self.vocabulary.count(find_terms(batch, self.recipe))
            return weighted(counts, self.idf, self.vocabulary.hashes, self.shares)

        return Stack(map_in_threads(transform, in_batches(texts), n_jobs)).to_csr(self.n_features)

    def trace(self, text: str, features: Array, amounts: Array) -> Iterator[Evidence]:
        """Split each row of amounts, one for each of a text's features, among its words."""
        terms = find_terms([text], self.recipe)
        numbers, stream = self.vocabulary.look_up(terms), terms.stream
        spans, numbers = terms.spans[numbers >= 0], numbers[numbers >= 0]
        # Widen every term to the whole words that it lies in, and spell each of those only once.
        spaces = np.flatnonzero(stream == ord(" "))
        starts = spaces[np.searchsorted(spaces, spans[:, 0], side="right") - 1] + 1
        ends = spaces[np.searchsorted(spaces, spans[:, 1] - 1)]
        _, firsts, phrase_of = np.unique(
            starts << 32 | ends, return_index=True, return_inverse=True
        )
        phrases = [
            close_gaps(stream[start:end].tobytes().decode())
            for start, end in zip(starts[firsts].tolist(), ends[firsts].tolist(), strict=True)
        ]
        order = np.argsort(features)
        places = order[np.searchsorted(features, numbers, sorter=order)]
        shares = 1 / np.bincount(places)[places]
        for row in amounts:
            totals = np.bincount(phrase_of, row[places] * shares, len(phrases))
            yield list(zip(phrases, totals.tolist(), strict=True))


def are_short(texts: list[str]) -> bool:
    return sum(map(len, texts)) < _SHORT_TEXT * len(texts)


def choose_analyzer(texts: list[str]) -> str:
    if are_short(texts):
        return "word+bigram+char"
    return "word+bigram+lead+char" if _have_long_words(texts) else "word+bigram+lead"


def _have_long_words(texts: list[str]) -> bool:
    """Compounds and inflected forms seldom recur whole, but their parts do."""
    sample = " ".join(text[:500] for text in texts[:: 1 + len(texts) // 200])
    lengths = list(map(len, _SPACED_WORD.findall(sample)))
    return sum(length >= _LONG_WORD for length in lengths) > _MANY_LONG_WORDS * len(lengths)


def in_batches(texts: list[str]) -> list[list[str]]:
    if len(texts) <= 1:
        return [texts]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    numbers = np.cumsum(lengths + 8) // _CHARACTERS_PER_BATCH
    cuts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(texts)]
    return [texts[start:end] for start, end in pairwise(cuts)]
