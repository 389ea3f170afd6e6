"""From token states and label embeddings to a logit for each label, and their loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn

FLATTENED_LAYERS = (5000, 2000, 1000)


def attend(products: Tensor, mask: Tensor) -> Tensor:
    """Each label's attention over each text's real tokens. Both are documents x tokens x labels."""
    padding = torch.where(mask, 0.0, -torch.inf)[..., None]
    return (products.float() + padding).softmax(dim=1)


class FlattenedHead(nn.Module):
    """All labels' features, flattened into a fully connected network."""

    def __init__(
        self, n_labels: int, width: int, refined_width: int, widths: tuple[int, ...], dropout: float
    ) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, refined_width)
        layers: list[nn.Module] = []
        for sizes in pairwise((n_labels * refined_width, *widths)):
            layers += [nn.Linear(*sizes), nn.Tanh(), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(widths[-1], n_labels, bias=False))
        self.bias = nn.Parameter(torch.zeros(n_labels))

    def embed(self, initial: Tensor, refined: Tensor) -> Tensor:
        return refined

    def node_axes(self) -> dict[str, int]:
        return {"layers.0.weight": 1, f"layers.{len(self.layers) - 1}.weight": 0, "bias": 0}

    def attention(self, states: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        return attend(self.narrow(states) @ labels.T, mask)

    def forward(self, states: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        states = self.narrow(states)
        features = attend(states @ labels.T, mask).transpose(1, 2) @ states
        return self.layers(features.flatten(1)) + self.bias


def weighted_bce(logits: Tensor, beta: Tensor) -> Tensor:
    """Each document's loss. `beta` is that of eq. 6 at the true labels, and 0 elsewhere."""
    is_true = (beta > 0).float()
    weights = beta + 1 - is_true
    losses = nn.functional.binary_cross_entropy_with_logits(
        logits, is_true, weights, reduction="none"
    )
    return losses.sum(dim=1)
