"""The latest vectors of some training documents, for neighbourhood components analysis."""

import torch
from torch import Tensor, nn


class Exemplars(nn.Module):
    """A memory bank: (n_exemplars, width), with each one's label."""

    def __init__(self, directions: Tensor, columns: Tensor) -> None:
        super().__init__()
        self.directions, self.columns = nn.Buffer(directions), nn.Buffer(columns)
        self.is_new = nn.Buffer(torch.zeros(len(columns), 1), persistent=False)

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
