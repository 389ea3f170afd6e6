"""Training documents that vouch for their labels.

A label with a handful of documents is learned poorly, but a new text that resembles one of them
very likely shares its label.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ..._regression import fit_softmax, softmax
from ..._rows import Array
from ..._training_set import HeldOut

_USUAL_STRENGTH = 10.0
_MOST_STRENGTH = 50.0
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
        self.strength = nn.Buffer(torch.tensor(_USUAL_STRENGTH))
        self.is_new = nn.Buffer(torch.zeros(len(columns), 1), persistent=False)
        self.n_labels = n_labels

    def update(self, places: Tensor, directions: Tensor) -> None:
        self.directions[places], self.is_new[places] = directions.detach(), 1.0

    def synchronise(self) -> None:
        """Take over the updates that the other ranks made."""
        totals = torch.cat([self.directions * self.is_new, self.is_new], dim=1)
        torch.distributed.all_reduce(totals)
        sums, counts = totals[:, :-1], totals[:, -1:]
        self.directions.copy_(torch.where(counts > 0, sums / counts, self.directions))
        self.is_new.zero_()

    def subset(self, keep: Tensor) -> "Exemplars":
        return Exemplars(self.directions[keep], self.columns[keep], self.n_labels)

    def forward(self, directions: Tensor) -> Tensor:
        with torch.autocast(directions.device.type, enabled=False):
            cosines = directions @ self.directions.T
        nearest = cosines.new_zeros(len(cosines), self.n_labels)
        return nearest.scatter_reduce(1, self.columns.expand_as(cosines), cosines, "amax")


def weigh_exemplars(nearest: Array, held_out: HeldOut, ends: Array) -> tuple[float, HeldOut]:
    """The strength that best explains the held-out labels, and their scores with it."""
    scores, labels = held_out
    cosines = nearest[scores.row_ids, np.searchsorted(ends, scores.nodes)]
    features = np.stack([scores.values, _USUAL_STRENGTH * cosines])
    own, other = fit_softmax(scores, features, labels.tips, labels.weights, np.ones(2))
    strength = min(_USUAL_STRENGTH * other / own, _MOST_STRENGTH)
    blended = softmax(scores.with_values(scores.values + strength * cosines))
    return strength, HeldOut(scores.with_values(np.log(blended)), labels)
