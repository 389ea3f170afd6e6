"""Finding any of many phrases in texts, in one pass, whatever their words' endings.

No language is assumed. Two words match if they differ only in a short ending, as "lamp" and
"lamps", "battery" and "batteries", or "лампа" and "лампой" do. Phrases are indexed by the first
letters of their words, which such endings leave alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skhtc._storage.fields import Stored, stored
from skhtc._tfidf.terms import TermRecipe, find_terms
from skhtc._tfidf.tfidf import in_batches
from skhtc._utils.kernels import grow, helper, kernel, map_in_threads
from skhtc._utils.ragged import Array, offsets

# In characters. Saved models rely on these.
_SHORTEST_STEM, _LONGEST_ENDING = 3, 3
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_GOES_ON = -1  # in the index, in place of a phrase: these words start a longer one


class _Words(NamedTuple):
    """Word i is ``stream[starts[i]:starts[i + 1] - 1]``, and text j starts at word `firsts[j]`."""

    stream: Array
    starts: Array
    heads: Array  # a hash of each word's first letters
    firsts: Array

    @classmethod
    def of(cls, texts: list[str]) -> "_Words":
        terms = find_terms(texts, TermRecipe())
        starts, heads = _heads(terms.stream, terms.word_starts[-1])
        return cls(terms.stream, starts, heads, terms.word_starts)


class Occurrences(NamedTuple):
    """The distinct pairs of a text and a phrase that it holds, in the order of the texts."""

    texts: Array
    phrases: Array
    n_words: Array  # of each text, whatever it holds


@dataclass
class PhraseMatcher(Stored):
    phrases: list[str] = stored("spellings")

    @cached_property
    def _words(self) -> _Words:
        return _Words.of(self.phrases)

    @cached_property
    def lengths(self) -> Array:
        """In words."""
        return np.diff(self._words.firsts)

    @cached_property
    def _index(self) -> tuple[Array, Array, Array]:
        """A hash table of the phrases and of their starts, by their words' first letters."""
        words = self._words
        keys, numbers = [np.zeros(0, np.uint64)], [np.zeros(0, int)]
        key = np.zeros(len(self.phrases), np.uint64)
        for n_words in range(1, self.lengths.max(initial=0) + 1):
            rows = np.flatnonzero(self.lengths >= n_words)
            key[rows] = (key[rows] + words.heads[words.firsts[rows] + n_words - 1]) * _MULTIPLIER
            ending = np.flatnonzero(self.lengths == n_words)
            going_on = np.unique(key[self.lengths > n_words])
            keys += [key[ending], going_on]
            numbers += [ending, np.full(len(going_on), _GOES_ON)]
        entries, n_buckets = np.concatenate(keys), 4 << sum(map(len, keys)).bit_length()
        buckets = (entries >> np.uint64(32)).astype(int) % n_buckets
        order = np.argsort(buckets, kind="stable")
        bucket_starts = offsets(np.bincount(buckets, minlength=n_buckets))
        return bucket_starts, entries[order], np.concatenate(numbers)[order]

    def find(self, texts: list[str], n_jobs: int | None = None) -> Occurrences:
        """A phrase does not count where it is part of a longer one."""

        def find(batch: list[str]) -> tuple[Array, Array]:
            words = _Words.of(batch)
            pairs = _match(tuple(words), tuple(self._words), *self._index)
            return np.unique(pairs), np.diff(words.firsts)

        found, n_words = zip(*map_in_threads(find, in_batches(texts), n_jobs), strict=True)
        firsts = offsets(list(map(len, n_words)))
        pairs = np.concatenate([part + (n << 32) for part, n in zip(found, firsts, strict=False)])
        return Occurrences(pairs >> 32, pairs & 0xFFFFFFFF, np.concatenate(n_words))


@kernel
def _heads(stream: Array, n_words: int) -> tuple[Array, Array]:
    starts, heads = np.ones(n_words + 1, np.int64), np.empty(n_words, np.uint64)
    for word in range(n_words):
        at, head, n_characters = starts[word], np.uint64(0), 0
        while stream[at] != 32:
            n_characters += stream[at] & 0xC0 != 0x80
            if n_characters <= _SHORTEST_STEM:
                head = (head + np.uint64(stream[at])) * _MULTIPLIER
            at += 1
        starts[word + 1], heads[word] = at + 1, head ^ (head >> np.uint64(32))
    return starts, heads


@helper
def _ending(stream: Array, at: int) -> int:
    """The characters from here to the end of a word. No digit belongs to an ending."""
    n_characters = 0
    while stream[at] != 32:
        n_characters += 100 if 48 <= stream[at] <= 57 else stream[at] & 0xC0 != 0x80
        at += 1
    return n_characters


@helper
def _difference(one: Array, at: int, other: Array, other_at: int) -> int:
    """The longer of two words' endings after what they share, or -1 if they do not match."""
    stem = 0
    while one[at] == other[other_at] and one[at] != 32:
        stem += one[at] & 0xC0 != 0x80
        at, other_at = at + 1, other_at + 1
    is_inside_character = one[at] & 0xC0 == 0x80
    ending = max(_ending(one, at), _ending(other, other_at)) + is_inside_character
    stem -= is_inside_character
    return ending if ending == 0 or ending <= min(stem - 2, _LONGEST_ENDING) else -1


@kernel
def _match(
    texts: tuple[Array, ...],
    phrases: tuple[Array, ...],
    bucket_starts: Array,
    keys: Array,
    numbers: Array,
) -> Array:
    """Each occurrence's text and phrase, as the halves of one number."""
    stream, starts, heads, firsts = texts
    phrase_stream, phrase_starts, _, phrase_firsts = phrases
    found, size, mask = np.empty(64, np.int64), 0, np.uint64(len(bucket_starts) - 2)
    for text in range(len(firsts) - 1):
        covered_to = -1
        for first in range(firsts[text], firsts[text + 1]):
            key, size_before, reach, least = np.uint64(0), size, covered_to, 0
            for last in range(first, firsts[text + 1]):
                key, goes_on = (key + heads[last]) * _MULTIPLIER, False
                bucket = np.int64(key >> np.uint64(32) & mask)
                for entry in range(bucket_starts[bucket], bucket_starts[bucket + 1]):
                    if keys[entry] != key:
                        continue
                    goes_on |= numbers[entry] == _GOES_ON
                    if numbers[entry] == _GOES_ON or last <= covered_to:
                        continue
                    total, shift = 0, phrase_firsts[numbers[entry]] - first
                    for word in range(first, last + 1):
                        at = phrase_starts[word + shift]
                        difference = _difference(stream, starts[word], phrase_stream, at)
                        total = -1 if difference < 0 else total + difference
                        if total < 0:
                            break
                    # The longest phrase wins, and of those the closest.
                    if total < 0 or (last == reach and total > least):
                        continue
                    if last > reach or total < least:
                        size, reach, least = size_before, last, total
                    if size == len(found):
                        found = grow(found, size)
                    found[size] = text << 32 | numbers[entry]
                    size += 1
                if not goes_on:
                    break
            covered_to = reach
    return found[:size]
