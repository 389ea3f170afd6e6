"""Training documents that vouch for their labels.

A label with a handful of documents is learned poorly, but a new text that resembles one of them
very likely shares its label.
"""

import numpy as np
import torch
from torch import Tensor, nn

from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import fit_softmax
from skhtc.semantic._interpolation import MOST_LANDMARKS, Interpolation
from skhtc.text._encoder import unit

# Of the nearest exemplar alone, and of it and the interpolation.
USUAL_ALONE, USUAL_TOGETHER = np.array([10.0]), np.array([3.0, 20.0])
_MOST_STRENGTH = 50.0
_RIVALS = 128


class Exemplars(nn.Module):
    """Gives each label the cosine between a text and the label's nearest exemplar."""

    def __init__(self, directions: Tensor, columns: Tensor, n_labels: int) -> None:
        super().__init__()
        self.directions, self.columns = nn.Buffer(directions), nn.Buffer(columns)
        self.strength = nn.Buffer(torch.tensor(USUAL_ALONE.item()))
        self.is_new = nn.Buffer(torch.zeros(len(columns), 1), persistent=False)
        self.n_labels = n_labels

    def update(self, places: Tensor, directions: Tensor) -> None:
        # Assigning a Python number would make the host wait for the device.
        self.directions.index_copy_(0, places, directions.detach())
        self.is_new.index_fill_(0, places, 1.0)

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


def interpolate(exemplars: Exemplars, seed: int) -> Interpolation:
    """Lets an exemplar also speak for the labels that resemble its own."""
    directions, columns = exemplars.directions.cpu().numpy(), exemplars.columns.cpu().numpy()
    labels = SparseRows.one_each(columns).to_csr(exemplars.n_labels).astype(np.float32)
    centroids = unit(labels.T @ unit(directions - directions.mean(axis=0)))
    rows = np.random.default_rng(seed).permutation(len(columns))[:MOST_LANDMARKS]
    return Interpolation.fit(directions[rows], labels[rows], 0 * centroids, centroids, seed)


def weigh_exemplars(
    scores: Array, cosines: Array, usual: Array, labels: TrainingSet, nodes: Array
) -> Array:
    """The strength of each table of `cosines` that best explains held-out labels.

    The tables' columns are `nodes`.
    """
    features = np.concatenate([scores[None], usual[:, None, None] * cosines])
    rivals = np.argsort(-features.sum(axis=0), axis=1)[:, :_RIVALS]
    features = np.take_along_axis(features, rivals[None], axis=2)
    is_true = SparseRows.from_table(nodes[rivals], rivals).found_in(labels.most_specific)
    is_true, prior = is_true.reshape(rivals.shape), np.ones(len(features))
    own, *others = fit_softmax(features, is_true, labels.weights, prior, n_positive=len(prior))
    return np.minimum(usual * others / own, _MOST_STRENGTH)
