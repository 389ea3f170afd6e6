"""Choosing the training documents that a model keeps, to vouch for their labels."""

import numpy as np

from skhtc._utils.ragged import Array

_MOST_EXEMPLARS = 50_000


def choose_exemplars(labels: Array, per_label: int, seed: int) -> Array:
    """The positions of up to `per_label` of each label; fewer of the common ones if too many."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    places = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    n_kept = min(int((places < per_label).sum()), max(_MOST_EXEMPLARS, int((places == 0).sum())))
    return np.sort(order[np.argsort(places, kind="stable")[:n_kept]])
