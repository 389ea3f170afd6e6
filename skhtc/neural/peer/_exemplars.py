"""Training documents that vouch for their labels.

A label with a handful of documents is learned poorly, but a new text that resembles one of them
very likely shares its label.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ..._rows import Array

USUAL_STRENGTH = 10.0
_MOST_EXEMPLARS = 50_000


def mean_direction(states: Tensor, mask: Tensor) -> Tensor:
    """The mean state of each text, at unit length."""
    return nn.functional.normalize((states.float() * mask[..., None]).sum(dim=1))


def choose_exemplars(rows: Array, columns: Array, per_label: int, seed: int) -> Array:
    """Up to `per_label` rows of each label, and fewer of the common ones if there are too many."""
    rows = np.random.default_rng(seed).permutation(rows)
    rows = rows[np.argsort(columns[rows], kind="stable")]
    places = np.arange(len(rows)) - np.searchsorted(columns[rows], columns[rows])
    n_kept = min(int((places < per_label).sum()), max(_MOST_EXEMPLARS, int((places == 0).sum())))
    return np.sort(rows[np.argsort(places, kind="stable")[:n_kept]])


class Exemplars(nn.Module):
    """Gives each label the cosine between a text and the label's nearest exemplar."""

    def __init__(self, directions: Tensor, columns: Tensor, n_labels: int) -> None:
        super().__init__()
        self.directions, self.columns = nn.Buffer(directions), nn.Buffer(columns)
        self.strength = nn.Buffer(torch.tensor(USUAL_STRENGTH))
        self.n_labels = n_labels

    def forward(self, directions: Tensor) -> Tensor:
        with torch.autocast(directions.device.type, enabled=False):
            cosines = directions @ self.directions.T
        nearest = cosines.new_zeros(len(cosines), self.n_labels)
        return nearest.scatter_reduce(1, self.columns.expand_as(cosines), cosines, "amax")
