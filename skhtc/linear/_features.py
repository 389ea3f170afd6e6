"""TF-IDF features of raw text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _validation as check
from .._compile import map_in_threads
from .._explanation import Evidence
from .._rows import Array, Rows, object_array
from ._scripts import UNSPACED_RANGES
from ._terms import CHARACTERS, PAIR, WORD, Terms, find_terms
from ._vocabulary import VocabularyBuilder
from ._weighting import Stack, weighted

_CHARACTERS_PER_BATCH = 250_000
_SHORT_TEXT = 200
_KINDS = {"word": WORD, "bigram": PAIR, "char": CHARACTERS}
_LEAD_WORDS = 16
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_RANGES)
_GAP = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")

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
        stack = Stack(map(builder.count, found))
        vocabulary = builder.finish()
        frequencies = stack.document_frequencies(len(vocabulary))
        fewest = np.where(vocabulary.kinds == PAIR, max(2, self.min_df), self.min_df)
        keep = (frequencies >= fewest) & np.isin(vocabulary.kinds, kinds)
        if not keep.any():
            raise ValueError(
                f"The texts hold no terms with analyzer={analyzer!r} and min_df={self.min_df}."
            )
        renumbered = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        vocabulary = vocabulary if keep.all() else vocabulary.subset(keep)
        idf = (np.log((1 + len(texts)) / (1 + frequencies[keep])) + 1).astype(np.float32)
        stack.weigh(idf, vocabulary.hashes, renumbered, self.n_jobs)
        self._vocabulary, self._recipe = vocabulary, recipe
        self.analyzer_, self.idf_ = analyzer, idf
        return stack.to_csr(len(idf))

    def transform(self, X: Any) -> sparse.csr_array:
        """The float32 features of the texts, one row of unit length each."""
        check_is_fitted(self)
        return self._transform(check.check_texts(X))

    def _transform(self, texts: list[str]) -> sparse.csr_array:
        vocabulary = self._vocabulary

        def transform(batch: list[str]) -> Rows:
            counts = vocabulary.count(self._find_terms(batch))
            return weighted(counts, self.idf_, vocabulary.hashes)

        return Stack(map_in_threads(transform, _batches(texts), self.n_jobs)).to_csr(len(self.idf_))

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
