"""Finding the documents that copy one another, exactly or nearly."""

from typing import NamedTuple

import numpy as np

from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array

# A near copy shares most of its pieces with the other, or is the other's start. A looser rule would
# part related texts that new data has too, and so make the held-out documents too hard.
_SHARE_OF_BOTH = 0.75
_SHARE_OF_A_START, _SHORTEST_START = 0.9, 0.3
# Texts from one template are all alike, but a label must not end up wholly on one side for that.
_SMALLEST_CAP = 5
_LARGEST_SHARE_OF_LABEL = 0.1
_LARGEST_SHARE_OF_ALL = 0.02


class Sketch(NamedTuple):
    """A fingerprint of each document, and some hashed pieces of it in compressed rows."""

    fingerprints: Array
    indptr: Array
    pieces: Array


def group_copies(sketch: Sketch, strata: Array) -> Array:
    """For each row, the row that stands for it and its copies, whatever the order of the rows.

    A near copy counts only within its stratum: under another label it gives nothing away.
    """
    order = np.lexsort((strata, sketch.fingerprints))
    fingerprints = sketch.fingerprints[order]
    is_first = np.append(True, fingerprints[1:] != fingerprints[:-1])
    originals = order[is_first]
    original_of = np.empty(len(order), dtype=np.int64)
    original_of[order] = originals[np.cumsum(is_first) - 1]

    openings = _openings(sketch.indptr, sketch.pieces, originals)
    by_stratum = originals[np.lexsort((*openings[::-1], strata[originals]))]
    starts = np.flatnonzero(np.diff(strata[by_stratum], prepend=-2))
    sizes = np.add.reduceat(np.diff(sketch.indptr)[by_stratum], starts)
    n_bits = min(int(16 * sizes.max() + 1).bit_length(), 20)
    bounds = np.append(starts, len(by_stratum))
    return _find_leaders(sketch.indptr, sketch.pieces, by_stratum, bounds, n_bits)[original_of]


def join_groups(copies: Array, groups: Array) -> Array:
    """Join a user's groups where they share copies. Returns a row that stands for each cluster.

    One stock phrase could chain all the groups together, so clusters stop growing at some size.
    """
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    linked = np.flatnonzero(group_of != group_of[copies])
    cap = max(_SMALLEST_CAP, _LARGEST_SHARE_OF_ALL * len(groups))
    leaders = _join(group_of[linked], group_of[copies[linked]], np.bincount(group_of), cap)
    return firsts[leaders[group_of]]


@kernel
def _join(firsts: Array, seconds: Array, sizes: Array, cap: float) -> Array:
    leaders = np.arange(len(sizes))
    for link in range(len(firsts)):
        small, large = firsts[link], seconds[link]
        while leaders[small] != small or leaders[large] != large:
            small, large = leaders[small], leaders[large]
        if sizes[small] > sizes[large]:
            small, large = large, small
        if small != large and (sizes[small] + sizes[large] <= cap or sizes[small] == 1):
            leaders[small] = large
            sizes[large] += sizes[small]
    for group in range(len(sizes)):
        while leaders[leaders[group]] != leaders[group]:
            leaders[group] = leaders[leaders[group]]
    return leaders


@kernel
def _openings(indptr: Array, pieces: Array, rows: Array) -> Array:
    """Two keys that sort a text next to those that start as it does."""
    keys = np.zeros((2, len(rows)), np.int64)
    for number, row in enumerate(rows):
        for k in range(min(42, indptr[row + 1] - indptr[row])):
            digit = 1 + np.int64(pieces[indptr[row] + k] >> 8) % 7
            keys[k // 21, number] |= digit << 3 * (20 - k % 21)
    return keys


@kernel
def _find_leaders(indptr: Array, pieces: Array, rows: Array, bounds: Array, n_bits: int) -> Array:
    """Compare each row with the one before it, and with the last that had its rarest pieces."""
    n_rows, shift = len(indptr) - 1, np.uint32(32 - n_bits)
    leaders, sizes = np.arange(n_rows), np.ones(n_rows, np.int64)
    # For each slot: its piece, the last turn that had it, and the last comparison that met it.
    table = np.full((1 << n_bits, 3), -1, np.int32)
    votes, voted_in = np.zeros(len(rows), np.float32), np.full(len(rows), -1, np.int64)
    n_distinct = np.zeros(len(rows), np.int64)
    for stratum in range(len(bounds) - 1):
        first, end = bounds[stratum], bounds[stratum + 1]
        cap = max(_SMALLEST_CAP, int(_LARGEST_SHARE_OF_LABEL * (end - first)))
        for turn in range(first, end):
            row, partner, most_votes = rows[turn], -1, 0.0
            for k in range(indptr[row], indptr[row + 1]):
                slot, piece = pieces[k] >> shift, np.int32(pieces[k])
                last = table[slot, 1] if table[slot, 0] == piece else -1
                if last == turn:
                    continue
                table[slot, 0], table[slot, 1] = piece, turn
                n_distinct[turn] += 1
                if last >= first:
                    if voted_in[last] != turn:
                        votes[last], voted_in[last] = 0.0, turn
                    votes[last] += np.sqrt(np.float32(turn - last))  # long unseen, so rare
                    if votes[last] > most_votes:
                        partner, most_votes = last, votes[last]
            for attempt, other in enumerate((turn - 1, partner)):
                if other < first or leaders[row] != row:
                    continue
                n_shared, stamp = 0, 2 * turn + attempt
                for k in range(indptr[rows[other]], indptr[rows[other] + 1]):
                    slot, piece = pieces[k] >> shift, np.int32(pieces[k])
                    if (
                        table[slot, 0] == piece
                        and table[slot, 1] == turn
                        and table[slot, 2] != stamp
                    ):
                        table[slot, 2] = stamp
                        n_shared += 1
                if n_shared == 0:
                    continue
                shorter = min(n_distinct[turn], n_distinct[other])
                longer = max(n_distinct[turn], n_distinct[other])
                is_inside = n_shared >= max(_SHARE_OF_A_START * shorter, _SHORTEST_START * longer)
                starts_alike = pieces[indptr[row]] == pieces[indptr[rows[other]]]
                is_near = n_shared >= _SHARE_OF_BOTH * longer or (is_inside and starts_alike)
                leader = leaders[rows[other]]
                if is_near and sizes[leader] < cap:
                    leaders[row] = leader
                    sizes[leader] += 1
    return leaders
