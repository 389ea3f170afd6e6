"""Numbering terms in order of first occurrence, and counting them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from skhtc._storage.fields import Stored, stored
from skhtc._tfidf.terms import CHARACTERS, Terms
from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array, SparseRows, offsets, ranges
from skhtc._utils.simd import prefetch


@dataclass
class Vocabulary(Stored):
    """Each term's hash, and its UTF-8 spelling at ``spellings[bounds[i]:bounds[i + 1]]``."""

    hashes: Array = stored("hashes", "n_terms")
    bounds: Array = stored("spelling_starts", "n_terms", into="n_bytes")
    spellings: Array = stored("spellings", "n_bytes")

    def __len__(self) -> int:
        return len(self.hashes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.hashes, self.bounds, self.spellings)

    @property
    def kinds(self) -> Array:
        return (self.hashes & np.uint64(3)).astype(np.uint8)

    @cached_property
    def _table(self) -> Array:
        return _build_table(self.hashes, len(self))

    def look_up(self, terms: Terms) -> Array:
        """The number of each occurrence's term, or -1."""
        return _look_up(terms.hashes, self._table)

    def count(self, terms: Terms) -> SparseRows:
        return SparseRows(*_count(terms.indptr, self.look_up(terms)))

    def subset(self, keep: Array) -> "Vocabulary":
        lengths = np.diff(self.bounds)
        spellings = self.spellings[np.repeat(keep, lengths)]
        return Vocabulary(self.hashes[keep], offsets(lengths[keep]), spellings)

    def names(self) -> list[str]:
        data = self.spellings.tobytes()
        return [
            f"[{data[start:end].decode()}]" if kind == CHARACTERS else data[start:end].decode()
            for (start, end), kind in zip(pairwise(self.bounds.tolist()), self.kinds, strict=True)
        ]


class VocabularyBuilder:
    """Counts the terms of one batch of texts after another, and learns the new ones."""

    def __init__(self) -> None:
        self._table = _build_table(np.zeros(0, np.uint64), 2**14 - 1)
        self._size = 0
        self._hashes: list[Array] = [np.zeros(0, np.uint64)]
        self._lengths: list[Array] = [np.zeros(0, np.int32)]
        self._spellings: list[Array] = [np.zeros(0, np.uint8)]

    def count(self, terms: Terms) -> SparseRows:
        numbers, n_done = np.empty(len(terms.hashes), dtype=np.int32), 0
        while n_done < len(numbers):
            if 2 * self._size >= len(self._table):
                self._table = _build_table(np.concatenate(self._hashes), self._size)
            n_done, new = _learn(terms.hashes, n_done, self._table, self._size, numbers)
            starts, lengths = terms.spans[new, 0], terms.spans[new, 1] - terms.spans[new, 0]
            self._size += len(new)
            self._hashes.append(terms.hashes[new])
            self._lengths.append(lengths)
            self._spellings.append(terms.stream[ranges(starts, lengths)])
        return SparseRows(*_count(terms.indptr, numbers))

    def finish(self) -> Vocabulary:
        bounds = offsets(np.concatenate(self._lengths))
        return Vocabulary(np.concatenate(self._hashes), bounds, np.concatenate(self._spellings))


def _build_table(hashes: Array, room: int) -> Array:
    """An open-addressing table, under half full, with rows of (hash, number + 1)."""
    table = np.zeros((2 << room.bit_length(), 2), dtype=np.uint64)
    _learn(hashes, 0, table, 0, np.empty(len(hashes), dtype=np.int32))
    return table


@kernel
def _learn(hashes: Array, start: int, table: Array, size: int, numbers: Array) -> tuple[int, Array]:
    """Number the hashes from `start` on, until the table is half full. List the new ones."""
    mask, shift = np.uint64(len(table) - 1), np.uint64(32)
    new, n_new = np.empty(min(len(hashes) - start, len(table) // 2), np.int64), 0
    for k in range(start, len(hashes)):
        if 2 * (size + n_new) >= len(table):
            return k, new[:n_new]
        prefetch(table, 4 * np.int64(hashes[min(k + 16, len(hashes) - 1)] >> shift & mask))
        slot = hashes[k] >> shift & mask
        while table[slot, 0] != hashes[k] and table[slot, 1] != 0:
            slot = slot + np.uint64(1) & mask
        if table[slot, 1] == 0:
            new[n_new] = k
            n_new += 1
            table[slot, 0], table[slot, 1] = hashes[k], size + n_new
        numbers[k] = np.int64(table[slot, 1]) - 1
    return len(hashes), new[:n_new]


@kernel
def _look_up(hashes: Array, table: Array) -> Array:
    mask, shift = np.uint64(len(table) - 1), np.uint64(32)
    numbers = np.empty(len(hashes), np.int32)
    for k in range(len(hashes)):
        prefetch(table, 4 * np.int64(hashes[min(k + 16, len(hashes) - 1)] >> shift & mask))
        slot = hashes[k] >> shift & mask
        while table[slot, 0] != hashes[k] and table[slot, 1] != 0:
            slot = slot + np.uint64(1) & mask
        numbers[k] = np.int64(table[slot, 1]) - 1
    return numbers


@kernel
def _count(indptr: Array, numbers: Array) -> tuple[Array, Array, Array]:
    """Each text's distinct term numbers, and how often they occur."""
    longest = 0
    for text in range(len(indptr) - 1):
        longest = max(longest, indptr[text + 1] - indptr[text])
    n_slots = 16
    while n_slots < 2 * longest:
        n_slots *= 2
    places = np.zeros(n_slots, np.int32)  # one past where a term was last written
    out_indptr = np.zeros(len(indptr), np.int64)
    columns, counts = np.empty(len(numbers), np.int32), np.empty(len(numbers), np.float32)
    size, mask = 0, np.uint64(n_slots - 1)
    for text in range(len(indptr) - 1):
        first = size
        for k in range(np.uint64(indptr[text]), np.uint64(indptr[text + 1])):
            number = numbers[k]
            if number < 0:
                continue
            slot = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32) & mask
            while places[slot] > first and columns[np.uint64(places[slot] - 1)] != number:
                slot = slot + np.uint64(1) & mask
            is_new = places[slot] <= first
            columns[np.uint64(size)], counts[np.uint64(size)] = number, 0.0
            size += is_new
            place = size if is_new else places[slot]
            places[slot] = place
            counts[np.uint64(place - 1)] += 1.0
        out_indptr[text + 1] = size
    return out_indptr, columns[:size], counts[:size]
