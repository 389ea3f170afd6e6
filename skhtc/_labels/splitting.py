"""Dealing documents into stratified parts, without splitting a group."""

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array, SparseRows


def stratify(indicator: sparse.csr_array, assigned: sparse.csr_array, graph: Graph) -> Array:
    """Each row's rarest label, as its rank in a depth-first walk, or -1 if it has none.

    Neighbouring strata share ancestors, so labels too rare for every part still balance those.
    """
    labels = SparseRows.from_csr(assigned)
    is_labelled = labels.lengths > 0
    labels = labels.without_empty_rows()
    counts = np.bincount(indicator.indices, minlength=len(graph))
    strata = np.full(indicator.shape[0], -1)
    strata[is_labelled] = labels.with_values(-counts[labels.nodes]).best(graph.depth_first_rank)
    return strata


def deal(strata: Array, keys: Array, groups: Array, sizes: Array, shares: Array) -> Array:
    """The part of each row, such that the parts get about their `shares` of each stratum.

    `keys` shuffle the rows of a stratum, and `sizes` say how much each row counts.
    """
    by_stratum = np.lexsort((keys, strata))
    _, firsts, group_of = np.unique(groups[by_stratum], return_index=True, return_inverse=True)
    totals = np.bincount(group_of, sizes[by_stratum])
    # Large groups go first, so that small ones can even out the parts.
    order = np.lexsort((firsts, -np.log2(np.maximum(totals, 1)).astype(int)))
    part_of_group = np.empty(len(order), dtype=np.int64)
    part_of_group[order] = _fill_emptiest(totals[order], shares.astype(np.float64))
    parts = np.empty(len(strata), dtype=np.int64)
    parts[by_stratum] = part_of_group[group_of]
    return parts


@kernel
def _fill_emptiest(sizes: Array, shares: Array) -> Array:
    parts, loads = np.zeros(len(sizes), np.int64), np.zeros(len(shares))
    for item in range(len(sizes)):
        least = np.inf
        for part in range(len(shares)):
            fullness = (loads[part] + sizes[item] / 2) / shares[part]
            if fullness < least:
                parts[item], least = part, fullness
        loads[parts[item]] += sizes[item]
    return parts
