"""Cutting UTF-8 text into words and n-grams, each known by a 64-bit hash."""

from typing import NamedTuple

import numpy as np

from skhtc._inputs.scripts import (
    ASCII_KINDS,
    IGNORED,
    LETTER,
    MARK,
    SEPARATOR,
    UNSPACED,
    character_kinds,
    to_bytes,
)
from skhtc._utils.kernels import helper, kernel
from skhtc._utils.ragged import Array

TOKENISER = "unicode-words-fnv1a"  # saved models name the rules that made their hashes
# The lowest two bits of a hash say which of these it is.
WORD, PAIR, CHARACTERS = range(3)

_SPACE = 32
_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


class Terms(NamedTuple):
    """Every occurrence of a term. Its spelling is ``stream[spans[i, 0]:spans[i, 1]]``.

    The stream is a space, and then every word with a space after it.
    """

    indptr: Array
    hashes: Array
    spans: Array
    stream: Array
    word_starts: Array  # the number of each text's first word, and then of all words


class TermRecipe(NamedTuple):
    """Which terms to find beside words."""

    has_pairs: bool = False
    n_lead: int = 0  # this many words at the start of a text occur twice
    shortest: int = 0
    longest: int = 0  # of the character n-grams, of which 0 means none


def find_terms(texts: list[str], recipe: TermRecipe) -> Terms:
    data, bounds, is_ascii = to_bytes(texts)
    kinds = ASCII_KINDS if is_ascii else character_kinds()
    return Terms(*_find_terms(data, bounds, kinds, *recipe))


@helper
def _finish(state: np.uint64, kind: int) -> np.uint64:
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (state & ~np.uint64(3)) | np.uint64(kind)


@helper
def _split(data: Array, kinds: Array, stream: Array, size: int, words: Array, states: Array) -> int:
    """Append a text's words to `stream`, lower-cased, each followed by a space, and count them.

    A row of `words` is a word's start and end in the stream, its number of characters, and 1 if
    it is a character of an unspaced script or 2 if it also touches another such character.
    """
    one, n_bytes = np.uint64(1), np.uint64(len(data))
    position, at, start = np.uint64(0), np.uint64(size), np.uint64(size)
    n_words, n_characters, unspaced, state = 0, 0, 0, _BASIS
    while position <= n_bytes:
        while position < n_bytes and unspaced == 0:  # most text is runs of ASCII letters
            byte = data[position]
            if byte >= 128 or kinds[byte] == SEPARATOR:
                break
            stream[at] = byte + 32 * (np.uint8(byte - 65) < 26)
            state = (state ^ np.uint64(stream[at])) * _PRIME
            position, at, n_characters = position + one, at + one, n_characters + 1
        code, length = np.int64(data[position]) if position < n_bytes else 0, 1
        if code >= 128:
            length = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
            code &= 0x7F >> length
            for k in range(1, length):
                code = code << 6 | data[position + np.uint64(k)] & 0x3F
        kind = kinds[code]
        ends_word = unspaced > 0 if kind == LETTER else kind != MARK and kind != IGNORED
        if at > start and ends_word:
            words[n_words, 0], words[n_words, 1] = start, at
            words[n_words, 2], words[n_words, 3] = n_characters, unspaced
            states[n_words], stream[at] = state, _SPACE
            n_words, at = n_words + 1, at + one
            start, n_characters, state = at, 0, _BASIS
            unspaced = 2 if kind == UNSPACED and unspaced else 0
        if kind != SEPARATOR and kind != IGNORED and (kind != MARK or at > start):
            if length == 1:
                continue
            unspaced = max(unspaced, 1 if kind == UNSPACED else 0)
            n_characters += 1
            for k in range(length):
                stream[at] = data[position + np.uint64(k)]
                state = (state ^ np.uint64(stream[at])) * _PRIME
                at += one
        position += np.uint64(length)
    return n_words


@kernel
def _find_terms(
    data: Array, bounds: Array, kinds: Array, pairs: bool, n_lead: int, shortest: int, longest: int
) -> tuple[Array, Array, Array, Array, Array]:
    n_texts, most_bytes = len(bounds) - 1, 0
    for text in range(n_texts):
        most_bytes = max(most_bytes, bounds[text + 1] - bounds[text])
    # A word takes at least two bytes, but for a last one and for ASCII between unspaced letters.
    words, states = (
        np.empty((most_bytes // 2 + 2, 4), np.int32),
        np.empty(most_bytes // 2 + 2, np.uint64),
    )
    room = len(data) + n_texts
    most_terms = room * (2 + (longest - shortest + 1) * (longest > 0))
    hashes, spans = np.empty(most_terms, np.uint64), np.empty((most_terms, 2), np.int32)
    stream, indptr = np.empty(2 * room + 1, np.uint8), np.zeros(n_texts + 1, np.int64)
    word_starts = np.zeros(n_texts + 1, np.int64)
    stream[0], size, n_terms = _SPACE, np.int64(1), 0
    for text in range(n_texts):
        n_words = _split(data[bounds[text] : bounds[text + 1]], kinds, stream, size, words, states)
        for word in range(n_words):
            start, end, unspaced = words[word, 0], words[word, 1], words[word, 3]
            size = end + 1
            for _ in range(1 + (word < n_lead)):
                hashes[n_terms] = _finish(states[word], WORD)
                spans[n_terms, 0], spans[n_terms, 1] = start, end
                n_terms += words[word, 2] > 1 or unspaced > 0
            # Neighbouring characters stand in for the words of unspaced scripts.
            if word > 0 and (pairs or unspaced == 2):
                state = _finish(states[word - 1], WORD) + states[word]
                hashes[n_terms] = _finish(state, WORD if unspaced == 2 else PAIR)
                spans[n_terms, 0], spans[n_terms, 1] = words[word - 1, 0], end
                n_terms += 1
                if longest and unspaced == 2 and words[word - 1, 3] == 2:
                    hashes[n_terms] = _finish(
                        _finish(state, WORD) + states[word - 2] * _PRIME, CHARACTERS
                    )
                    spans[n_terms, 0], spans[n_terms, 1] = words[word - 2, 0], end
                    n_terms += 1
            if longest == 0 or unspaced:
                continue
            for first in range(start - 1, end + 1):  # with a space on either side
                if stream[first] & 0xC0 == 0x80:
                    continue
                state, n_characters = _BASIS, 0
                for last in range(first, end + 1):
                    state = (state ^ np.uint64(stream[last])) * _PRIME
                    if last == end or stream[last + 1] & 0xC0 != 0x80:
                        n_characters += 1
                        if n_characters >= shortest:
                            hashes[n_terms] = _finish(state, CHARACTERS)
                            spans[n_terms, 0], spans[n_terms, 1] = first, last + 1
                            n_terms += 1
                        if n_characters == longest:
                            break
        indptr[text + 1], word_starts[text + 1] = n_terms, word_starts[text] + n_words
    return indptr, hashes[:n_terms], spans[:n_terms], stream[:size], word_starts
