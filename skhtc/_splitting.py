"""Stratifying documents by their labels."""

import math

import numpy as np
from scipy import sparse

from ._rows import Array, Rows
from .hierarchy import Hierarchy
from .hierarchy._render import walk_depth_first


def order_by_label(
    indicator: sparse.csr_array, hierarchy: Hierarchy, seed: int | None
) -> tuple[Array, Array]:
    """Order rows so that every n-th one is a stratified sample, and give each one's stratum.

    A row's stratum is its rarest node. Strata follow the hierarchy depth first, so labels too
    rare to reach every fold still balance their ancestors.
    """
    n_rows, n_nodes = indicator.shape
    walk = [node for node, _, is_repeat in walk_depth_first(hierarchy._below) if not is_repeat]
    rank = np.argsort(walk)
    tips = Rows.from_csr(hierarchy._tips(indicator))
    is_labelled = tips.lengths > 0
    tips = tips.without_empty_rows()
    counts = np.bincount(indicator.indices, minlength=n_nodes)
    strata = np.full(n_rows, -1)
    strata[is_labelled] = tips.with_values(-counts[tips.nodes]).best(rank)
    within = np.arange(n_rows) if seed is None else np.random.default_rng(seed).permutation(n_rows)
    order = np.lexsort((within, strata))
    return order, strata[order]


def count_held_out(fraction: float | str, n_rows: int) -> int:
    """Read `validation_fraction`."""
    if isinstance(fraction, str):
        return min(max(n_rows // 20, 50), 5000) * (n_rows >= 300)
    return math.ceil(fraction * n_rows)


def hold_out(indicator: sparse.csr_array, hierarchy: Hierarchy, n_rows: int, seed: int) -> Array:
    """A stratified sample of rows that leaves every stratum a row to train on."""
    order, strata = order_by_label(indicator, hierarchy, seed)
    spare = order[1:][strata[1:] == strata[:-1]]
    n_rows = min(n_rows, len(spare))
    return np.sort(spare[((np.arange(n_rows) + 0.5) * len(spare) / max(n_rows, 1)).astype(int)])
