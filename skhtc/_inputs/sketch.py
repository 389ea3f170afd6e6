"""Fingerprints and hashed pieces of texts and of matrix rows, by which copies are found."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from skhtc._inputs.scripts import ASCII_KINDS, to_bytes
from skhtc._labels.copies import Sketch
from skhtc._utils.kernels import helper, kernel
from skhtc._utils.ragged import Array, offsets

# Saved models hold fingerprints, so changing how they are computed needs a new kind of "copies".
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PIECES_PER_TEXT = 64
_TEXTS_AT_ONCE = 20_000
_SPACE = 32
# Letters in lower case, and a space for all else that is ASCII.
_FOLDED = np.arange(256, dtype=np.uint8)
_FOLDED[ord("A") : ord("Z") + 1] += 32
_FOLDED[:128][ASCII_KINDS == 0] = _SPACE


def sketch_texts(texts: list[str], *, with_pieces: bool) -> Sketch:
    """Letter case, punctuation and spacing do not count. Pieces are runs of a few bytes."""
    mean_length = sum(map(len, texts)) / max(len(texts), 1)
    one_in = max(1.0, mean_length / _PIECES_PER_TEXT)
    limit = int((2**32 - 1) / one_in) if with_pieces else -1
    window = np.uint64(2**32 - 1 if one_in < 3 else 2**64 - 1)
    parts = []
    for start, end in pairwise([*range(0, max(len(texts), 1), _TEXTS_AT_ONCE), len(texts)]):
        data, bounds, _ = to_bytes(texts[start:end])
        fingerprints, lengths, pieces = _sketch(data, bounds, _FOLDED, window, limit)
        parts.append((fingerprints, lengths, pieces.copy()))
    fingerprints, lengths, pieces = map(np.concatenate, zip(*parts, strict=True))
    return Sketch(fingerprints, offsets(lengths), pieces)


@kernel
def _sketch(
    data: Array, bounds: Array, folded: Array, window: np.uint64, limit: int
) -> tuple[Array, Array, Array]:
    """Keep the pieces whose hashes are at most `limit`, so that two texts keep the same ones."""
    n_texts = len(bounds) - 1
    fingerprints, lengths = np.empty(n_texts, np.uint64), np.empty(n_texts, np.int64)
    pieces, size = np.empty(len(data) + 1 if limit >= 0 else 1, np.uint32), np.uint64(0)
    for text in range(n_texts):
        recent, total, first = np.uint64(_SPACE), np.uint64(0), size
        was_space = True
        for k in range(np.uint64(bounds[text]), np.uint64(bounds[text + 1])):
            byte = np.uint64(folded[data[k]])
            is_space = byte == _SPACE
            recent = recent if is_space and was_space else recent << np.uint64(8) | byte
            was_space = is_space
            total = total if is_space else total * np.uint64(33) + (recent ^ total >> np.uint64(29))
            piece = ((recent & window) * _MULTIPLIER) >> np.uint64(32)
            pieces[size] = piece * np.uint64(0x9E3779B1)
            size += np.uint64((np.int64(piece) <= limit) & (not is_space))
        fingerprints[text], lengths[text] = _mix(total), size - first
    return fingerprints, lengths, pieces[:size]


def sketch_rows(X: sparse.csr_array, *, with_pieces: bool) -> Sketch:
    """The pieces of a row are its columns."""
    fingerprints = fingerprint_rows(X.indptr, X.indices, X.data.view(np.int32), 0)
    if not with_pieces:
        return Sketch(fingerprints, np.zeros(len(X.indptr), np.int64), np.zeros(0, np.uint32))
    pieces = X.indices.astype(np.uint32) * np.uint32(0x9E3779B1)
    return Sketch(fingerprints, X.indptr.astype(np.int64), pieces)


@helper
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def fingerprint_rows(indptr: Array, indices: Array, bits: Array, seed: int) -> Array:
    fingerprints = np.empty(len(indptr) - 1, np.uint64)
    for row in range(len(indptr) - 1):
        total = np.uint64(0)
        # A sum, because the order of a row's entries means nothing.
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            entry = (np.uint64(indices[k]) << np.uint64(32)) + np.uint64(bits[k])
            total += _mix(entry + np.uint64(seed))
        fingerprints[row] = total
    return fingerprints
