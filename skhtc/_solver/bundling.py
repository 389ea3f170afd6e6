"""Dividing a very wide parent's children into bundles of similar ones.

Every child learns from all of its parent's documents, so the work grows with the square of the
parent's width. Below hidden parents, the children learn only from their own bundle's documents.
"""

import math

import numpy as np
from scipy import sparse

from skhtc._labels.training_set import TrainingSet
from skhtc._local.branches import Bundles, list_edges
from skhtc._utils.kernels import helper, summing_kernel
from skhtc._utils.ragged import Array

WIDEST_PARENT = 500
_ROUNDS = 4
_SPARE_ROOM = 1.25
_MOST_CENTROID_ENTRIES = 2**23
_DOCUMENTS_PER_CHILD = 20


def bundle_wide_parents(X: sparse.csr_array, rows: Array, labels: TrainingSet) -> Array | None:
    """The bundle of each of `list_edges`, or -1; None if no parent is too wide.

    Document i of `labels` is row ``rows[i]`` of X.
    """
    space = labels.space
    parents, children = list_edges(space)
    is_used = space.counts[children] > 0
    widths = np.bincount(parents[is_used] + 1)
    if widths.max() <= WIDEST_PARENT:
        return None
    bundle_of, n_bundles = np.full(len(children), -1), 0
    for parent in np.flatnonzero(widths > WIDEST_PARENT) - 1:
        edges = np.flatnonzero(is_used & (parents == parent))
        clusters = _cluster(_profiles(X, rows, labels.indicator[:, children[edges]].T.tocsr()))
        bundle_of[edges] = n_bundles + clusters
        n_bundles += clusters.max() + 1
    return bundle_of


def with_bundles(bundle_of: Array, labels: TrainingSet) -> Bundles:
    space = labels.space
    parents, children = list_edges(space)
    n_nodes, inside = len(space.graph), np.flatnonzero(bundle_of >= 0)
    n_bundles = bundle_of.max() + 1
    above = np.empty(n_bundles, dtype=parents.dtype)
    above[bundle_of[inside]] = parents[inside]
    entries = np.ones(len(inside), dtype=bool), (children[inside], bundle_of[inside])
    members = labels.indicator @ sparse.csr_array(entries, (n_nodes, n_bundles))
    return Bundles(
        parents=np.append(np.where(bundle_of >= 0, n_nodes + bundle_of, parents), above),
        children=np.append(children, n_nodes + np.arange(n_bundles)),
        counts=np.append(space.counts, np.bincount(members.indices, minlength=n_bundles)),
    )


def _profiles(X: sparse.csr_array, rows: Array, members: sparse.csr_array) -> sparse.csr_array:
    """For each child, the sum of some of its documents, with common features played down."""
    places = np.arange(members.nnz) - np.repeat(members.indptr[:-1], np.diff(members.indptr))
    weights = (places < _DOCUMENTS_PER_CHILD).astype(np.float32)
    chosen = sparse.csr_array(
        (weights, rows[members.indices], members.indptr), (members.shape[0], X.shape[0])
    )
    chosen.eliminate_zeros()
    profiles = chosen @ X
    n_children = np.bincount(profiles.indices, minlength=X.shape[1])
    # A feature of a single child makes it resemble no other.
    rarity = np.log1p(profiles.shape[0] / np.maximum(n_children, 1)) * (n_children > 1)
    profiles.data *= rarity.astype(np.float32)[profiles.indices]
    profiles.eliminate_zeros()
    return profiles


def _cluster(profiles: sparse.csr_array) -> Array:
    """Spherical k-means into clusters of about equal sizes."""
    n_children = profiles.shape[0]
    n_clusters = math.isqrt(n_children // 2)  # every document meets every bundle, so they cost more
    # Folding the features bounds the centroids' memory, and blurs them only a little.
    width = min(profiles.shape[1], _MOST_CENTROID_ENTRIES // n_clusters)
    clusters = _k_means(
        profiles.indptr.astype(np.int64),
        (profiles.indices % width).astype(np.int32),
        profiles.data,
        order=np.random.default_rng(0).permutation(n_children),
        centroids=np.zeros((width, n_clusters), dtype=np.float32),
        capacity=math.ceil(_SPARE_ROOM * n_children / n_clusters),
    )
    return np.unique(clusters, return_inverse=True)[1]


@helper
def _add(centroids: Array, cluster: int, columns: Array, values: Array, scale: float) -> float:
    """Add a row to a cluster's sum, and return the change in its squared length."""
    change = 0.0
    for k in range(len(columns)):
        before = centroids[columns[k], cluster]
        centroids[columns[k], cluster] = before + scale * values[k]
        change += centroids[columns[k], cluster] ** 2 - before**2
    return change


@summing_kernel
def _k_means(
    indptr: Array, columns: Array, values: Array, order: Array, centroids: Array, capacity: int
) -> Array:
    """Move one child at a time to the nearest cluster with room, and update that at once."""
    n_clusters = centroids.shape[1]
    clusters, sizes = np.full(len(order), -1), np.zeros(n_clusters, np.int64)
    squares, gains = np.zeros(n_clusters, np.float32), np.zeros(n_clusters, np.float32)
    for _ in range(_ROUNDS):
        for child in order:
            own = slice(indptr[child], indptr[child + 1])
            own_columns, own_values, old = columns[own], values[own], clusters[child]
            scale = 1 / np.sqrt(np.sum(own_values**2) + 1e-20)
            if old >= 0:
                sizes[old] -= 1
                squares[old] += _add(centroids, old, own_columns, own_values, -scale)
            gains[:] = 0
            for k in range(len(own_columns)):
                of_column, value = centroids[own_columns[k]], np.float32(scale * own_values[k])
                for cluster in range(n_clusters):
                    gains[cluster] += value * of_column[cluster]
            best, best_gain = 0, -np.inf
            for cluster in range(n_clusters):
                # How much longer the cluster's sum gets, which favours small clusters.
                square = max(squares[cluster], 0.0)
                gain = np.sqrt(max(square + 2 * gains[cluster] + 1, 0.0)) - np.sqrt(square)
                if gain > best_gain and sizes[cluster] < capacity:
                    best, best_gain = cluster, gain
            clusters[child] = best
            sizes[best] += 1
            squares[best] += _add(centroids, best, own_columns, own_values, scale)
    return clusters
