"""TF-IDF features of raw text."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _validation as check
from .._compile import kernel, map_in_threads
from .._explanation import Evidence
from .._rows import Array, Rows, object_array, offsets
from ._scripts import UNSPACED_RANGES
from ._terms import CHARACTERS, PAIR, WORD, Terms, find_terms
from ._vocabulary import VocabularyBuilder

_CHARACTERS_PER_BATCH = 250_000
_SHORT_TEXT = 200
_KINDS = {"word": WORD, "bigram": PAIR, "char": CHARACTERS}
_LEAD_WORDS = 16
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_RANGES)
_GAP = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
_SHARES = np.array([1.0, 0.6, 1.3])  # of a row's length, by kind of term

_RULES = {
    "analyzer": check.one_of("auto")
    | check.Rule(
        "some of 'word', 'bigram' and 'char', joined by '+', with 'lead' if wanted",
        lambda value: (
            isinstance(value, str) and set() < set(value.split("+")) - {"lead"} <= set(_KINDS)
        ),
    ),
    "char_range": check.Rule(
        "a pair of lengths with 2 <= shortest <= longest <= 8",
        lambda value: (
            isinstance(value, tuple | list)
            and len(value) == 2
            and all(map(check.integer(2).accepts, value))
            and value[0] <= value[1] <= 8
        ),
    ),
    "min_df": check.integer(1),
    "n_jobs": check.N_JOBS,
}


class TextFeatures(TransformerMixin, BaseEstimator):
    """Sublinear TF-IDF over words and character n-grams, compiled and threaded.

    Letter case, character width and Unicode normal form are ignored; accents count. A word is a
    run of two or more letters, digits or marks. Scripts without spaces, such as Chinese, Japanese
    and Thai, give each character and each pair of neighbours as a word.

    Parameters
    ----------
    analyzer : str, default="auto"
        The terms to count, joined by "+": "word"; "bigram", pairs of words; "char", character
        n-grams within words; and "lead", which counts a text's first 16 words twice, as they
        often hold its title. "auto" is "word+bigram+char" if the training texts average under 200
        characters, and otherwise "word+bigram+lead". Words, pairs and n-grams are normalised
        apart and weighted 1, 0.6 and 1.3, and then the row gets unit length.
    char_range : (int, int), default=(3, 4)
        The shortest and longest character n-grams.
    min_df : int, default=1
        Drop terms that fewer documents hold. A pair of words always needs two.
    n_jobs : int or None, default=-1
        The number of threads. It does not change the result.

    Attributes
    ----------
    analyzer_ : str
        The analyzer in use.
    idf_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from skhtc import TextFeatures
    >>> features = TextFeatures(analyzer="word").fit(["Café au lait", "CAFÉ 咖啡"])
    >>> features.get_feature_names_out().tolist()
    ['café', 'au', 'lait', '咖', '啡', '咖 啡']
    >>> features.transform(["un café"]).toarray()
    array([[1., 0., 0., 0., 0., 0.]], dtype=float32)
    """

    def __init__(
        self,
        analyzer: str = "auto",
        *,
        char_range: tuple[int, int] = (3, 4),
        min_df: int = 1,
        n_jobs: int | None = -1,
    ) -> None:
        self.analyzer = analyzer
        self.char_range = char_range
        self.min_df = min_df
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the terms of the texts, and how rare each is."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        """Fit, and return the features of the same texts."""
        check.check_parameters(self, _RULES)
        texts = check.check_texts(X)
        analyzer = self.analyzer
        if analyzer == "auto":
            analyzer = "word+bigram+char" if are_short(texts) else "word+bigram+lead"
        kinds = [_KINDS[name] for name in analyzer.split("+") if name != "lead"]
        lengths = tuple(map(int, self.char_range)) if CHARACTERS in kinds else (0, 0)
        recipe: Any = PAIR in kinds, _LEAD_WORDS * ("lead" in analyzer), *lengths
        builder = VocabularyBuilder()
        found = map_in_threads(
            lambda batch: find_terms(batch, *recipe), _batches(texts), self.n_jobs
        )
        batches = [_trimmed(builder.count(terms)) for terms in found]
        vocabulary = builder.finish()
        frequencies = np.zeros(len(vocabulary), dtype=np.int64)
        for batch in batches:
            _add_one_each(frequencies, batch.nodes)
        fewest = np.where(vocabulary.kinds == PAIR, max(2, self.min_df), self.min_df)
        keep = (frequencies >= fewest) & np.isin(vocabulary.kinds, kinds)
        if not keep.any():
            raise ValueError(
                f"The texts hold no terms with analyzer={analyzer!r} and min_df={self.min_df}."
            )
        renumbered = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        vocabulary = vocabulary if keep.all() else vocabulary.subset(keep)
        idf = (np.log((1 + len(texts)) / (1 + frequencies[keep])) + 1).astype(np.float32)
        weigh = partial(_weighted, renumbered=renumbered, idf=idf, hashes=vocabulary.hashes)
        batches = list(map_in_threads(weigh, batches, self.n_jobs))
        self._vocabulary, self._recipe, self.analyzer_, self.idf_ = (
            vocabulary,
            recipe,
            analyzer,
            idf,
        )
        return _join(batches, len(idf))

    def transform(self, X: Any) -> sparse.csr_array:
        """The float32 features of the texts, one row of unit length each."""
        check_is_fitted(self)
        return self._transform(check.check_texts(X))

    def _transform(self, texts: list[str]) -> sparse.csr_array:
        vocabulary = self._vocabulary

        def transform(batch: list[str]) -> Rows:
            counts = vocabulary.count(self._find_terms(batch))
            return _weighted(counts, _AS_THEY_ARE, self.idf_, vocabulary.hashes)

        return _join(list(map_in_threads(transform, _batches(texts), self.n_jobs)), len(self.idf_))

    def _find_terms(self, texts: list[str]) -> Terms:
        return find_terms(texts, *self._recipe)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The term of each column. Character n-grams are in square brackets."""
        check_is_fitted(self)
        return object_array(self._vocabulary.names())

    def _share_among_words(self, text: str, features: Array, amounts: Array) -> Iterator[Evidence]:
        """Split each row of amounts, one for each of a text's features, among its words."""
        terms = self._find_terms([text])
        numbers, stream = self._vocabulary.look_up(terms), terms.stream
        spans, numbers = terms.spans[numbers >= 0], numbers[numbers >= 0]
        # Widen every term to the whole words that it lies in.
        spaces = np.flatnonzero(stream == ord(" "))
        starts = spaces[np.searchsorted(spaces, spans[:, 0], side="right") - 1] + 1
        ends = spaces[np.searchsorted(spaces, spans[:, 1] - 1)]
        phrases = [
            _GAP.sub("", stream[start:end].tobytes().decode())
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        order = np.argsort(features)
        places = order[np.searchsorted(features, numbers, sorter=order)]
        shares = 1 / np.bincount(places)[places]
        for row in amounts:
            yield list(zip(phrases, (row[places] * shares).tolist(), strict=True))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


_AS_THEY_ARE = np.zeros(0, dtype=np.int32)


def are_short(texts: list[str]) -> bool:
    return sum(map(len, texts)) < _SHORT_TEXT * len(texts)


def _batches(texts: list[str]) -> list[list[str]]:
    if len(texts) == 1:
        return [texts]
    numbers = (
        np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 8) // _CHARACTERS_PER_BATCH
    )
    cuts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(texts)]
    return [texts[start:end] for start, end in pairwise(cuts)]


def _trimmed(counts: Rows) -> Rows:
    """Let go of the spare room in a batch's buffers."""
    return Rows(counts.indptr, counts.nodes.copy(), counts.values.copy())


def _join(batches: list[Rows], n_features: int) -> sparse.csr_array:
    indptr = offsets(np.concatenate([batch.lengths for batch in batches]))
    columns, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    end = indptr[-1]
    while batches:  # each is freed once copied, so the matrix never exists twice
        batch = batches.pop()
        start = end - len(batch.nodes)
        columns[start:end], values[start:end], end = batch.nodes, batch.values, start
    indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    return sparse.csr_array((values, columns, indptr), shape=(len(indptr) - 1, n_features))


def _weighted(counts: Rows, renumbered: Array, idf: Array, hashes: Array) -> Rows:
    size = _weigh(*counts, renumbered, idf, hashes, _SHARES)
    return Rows(counts.indptr, counts.nodes[:size], counts.values[:size])


@kernel
def _add_one_each(totals: Array, positions: Array) -> None:
    for position in positions:
        totals[position] += 1


@kernel
def _weigh(
    indptr: Array,
    columns: Array,
    values: Array,
    renumbered: Array,
    idf: Array,
    hashes: Array,
    shares: Array,
) -> int:
    """Turn counts into TF-IDF in place, without the terms renumbered -1. Returns the new size."""
    scales = np.empty(3, np.float64)
    log_counts = np.empty(32, np.float32)
    for count in range(1, 32):
        log_counts[count] = 1 + np.log(count)
    size, start = np.uint64(0), indptr[0]
    for row in range(len(indptr) - 1):
        first = size
        scales[0] = scales[1] = scales[2] = 0.0
        for k in range(np.uint64(start), np.uint64(indptr[row + 1])):
            column = renumbered[np.uint64(columns[k])] if len(renumbered) else columns[k]
            if column >= 0:
                count = values[k]
                frequency = log_counts[np.uint64(count)] if count < 32 else 1 + np.log(count)
                value = frequency * idf[np.uint64(column)]
                columns[size], values[size] = column, value
                scales[hashes[np.uint64(column)] & np.uint64(3)] += value * value
                size += np.uint64(1)
        total = 0.0
        for kind in range(3):
            total += shares[kind] ** 2 * (scales[kind] > 0)
        for kind in range(3):
            scales[kind] = shares[kind] / np.sqrt(scales[kind] * total)
        for k in range(first, size):
            values[k] *= scales[hashes[np.uint64(columns[k])] & np.uint64(3)]
        start, indptr[row + 1] = indptr[row + 1], size
    return int(size)
