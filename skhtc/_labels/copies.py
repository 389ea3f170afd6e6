"""Finding the documents that copy one another, exactly or nearly."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array

# A near copy shares most of its pieces with the other, or is the other's start. A looser rule would
# part related texts that new data has too, and so make the held-out documents too hard.
_SHARE_OF_BOTH = 0.75
_SHARE_OF_A_START, _SHORTEST_START = 0.95, 0.35
# Texts from one template are all alike, but a label must not end up wholly on one side for that.
_SMALLEST_CAP = 5
_LARGEST_SHARE_OF_LABEL = 0.1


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

    by_stratum = originals[np.argsort(strata[originals], kind="stable")]
    starts = np.flatnonzero(np.diff(strata[by_stratum], prepend=-2))
    sizes = np.add.reduceat(np.diff(sketch.indptr)[by_stratum], starts)
    n_bits = min(int(4 * sizes.max() + 1).bit_length(), 22)
    bounds = np.append(starts, len(by_stratum))
    return _find_leaders(sketch.indptr, sketch.pieces, by_stratum, bounds, n_bits)[original_of]


def join_groups(first: Array, second: Array) -> Array:
    """The smallest groups that split no group of either kind, each as one of `first`'s numbers.

    Both kinds are numbered below the number of rows.
    """
    n_rows = len(first)
    links = sparse.coo_array((np.ones(n_rows), (first, n_rows + second)), shape=(2 * n_rows,) * 2)
    components = connected_components(links, directed=False)[1][first]
    leaders = np.full(components.max() + 1, n_rows)
    np.minimum.at(leaders, components, first)
    return leaders[components]


@kernel
def _find_leaders(indptr: Array, pieces: Array, rows: Array, bounds: Array, n_bits: int) -> Array:
    """Compare each row with one earlier row: the one that last had its rarest pieces."""
    n_rows, shift = len(indptr) - 1, np.uint32(32 - n_bits)
    leaders, sizes = np.arange(n_rows), np.ones(n_rows, np.int64)
    # For each slot: its piece, the last turn that had it, and the last turn that shared it.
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
            if partner < 0:
                continue
            n_shared = 0
            for k in range(indptr[rows[partner]], indptr[rows[partner] + 1]):
                slot, piece = pieces[k] >> shift, np.int32(pieces[k])
                if table[slot, 0] == piece and table[slot, 1] == turn and table[slot, 2] != turn:
                    table[slot, 2] = turn
                    n_shared += 1
            shorter = min(n_distinct[turn], n_distinct[partner])
            longer = max(n_distinct[turn], n_distinct[partner])
            leader = leaders[rows[partner]]
            is_inside = n_shared >= max(_SHARE_OF_A_START * shorter, _SHORTEST_START * longer)
            starts_alike = pieces[indptr[row]] == pieces[indptr[rows[partner]]]
            is_near = n_shared >= _SHARE_OF_BOTH * longer or (is_inside and starts_alike)
            if is_near and sizes[leader] < cap:
                leaders[row] = leader
                sizes[leader] += 1
    return leaders
