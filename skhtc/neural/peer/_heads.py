"""From token states and label embeddings to a logit for each label."""

from itertools import pairwise

import torch
from torch import Tensor, nn

FLATTENED_LAYERS = (5000, 2000, 1000)


def attend(products: Tensor, mask: Tensor) -> Tensor:
    """Each label's attention over each text's real tokens. Both are documents x tokens x labels."""
    padding = torch.where(mask, 0.0, -torch.inf)[..., None]
    return (products.float() + padding).softmax(dim=1)


class TiedHead(nn.Module):
    """Scores each label's features against that label's own vector, so it grows linearly.

    V lives in the encoder's space, and H* corrects it. Half of a label's attention is spread
    evenly over the text, which steadies long documents.
    """

    def __init__(
        self, n_labels: int, width: int, refined_width: int, sharpness: float, tie: float
    ) -> None:
        super().__init__()
        self.lift = nn.Linear(refined_width, width, bias=False)
        self.free = nn.Parameter(torch.zeros(n_labels, width))
        self.bias = nn.Parameter(torch.zeros(n_labels))
        self.sharpness, self.tie = sharpness / width**0.5, tie

    def embed(self, initial: Tensor, refined: Tensor) -> Tensor:
        return initial + self.lift(refined)

    def node_axes(self) -> dict[str, int]:
        return {"free": 0, "bias": 0}

    def attention(self, states: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        return attend(states @ labels.T * self.sharpness, mask)

    def forward(self, states: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        evenly = (mask / mask.sum(dim=1, keepdim=True))[..., None]
        # Scoring the tokens before pooling them avoids a documents x labels x width tensor.
        products = states @ labels.T
        token_scores = torch.add(states @ self.free.T, products, alpha=self.tie)
        shares = attend(products * self.sharpness, mask) + evenly
        return (shares * token_scores).sum(dim=1) / 2 + self.bias


class FlattenedHead(nn.Module):
    """The paper's head: all labels' features, flattened into a fully connected network."""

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
