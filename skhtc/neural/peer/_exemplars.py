"""Training documents that vouch for their labels.

A label with a handful of documents is learned poorly, but a new text that resembles one of them
very likely shares its label.
"""

import torch
from torch import Tensor, nn

USUAL_STRENGTH = 10.0


class Exemplars(nn.Module):
    """Gives each label the cosine between a text and the label's nearest exemplar."""

    def __init__(self, directions: Tensor, columns: Tensor, n_labels: int) -> None:
        super().__init__()
        self.directions, self.columns = nn.Buffer(directions), nn.Buffer(columns)
        self.strength = nn.Buffer(torch.tensor(USUAL_STRENGTH))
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
