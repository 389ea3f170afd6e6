"""The default head, which starts as a classifier by names and centroids."""

import torch
from torch import Tensor, nn

from skhtc._encoders.huggingface import pool
from skhtc._labels.space import LabelSpace
from skhtc._scorers.prototypes import NAME_AS_DOCUMENTS
from skhtc._utils.ragged import Array
from skhtc._utils.vectors import unit
from skhtc.neural.peer.paper._head import attend

EMBEDDING_LENGTH = 5.0  # of V at the start
LABEL_SHARPNESS = 15.0  # a label's own part of its logit at the start, as a multiple of a cosine
NEARLY_EVEN_SHARPNESS = 0.25  # as with under 2.5 documents a label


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
        self.attends_evenly = sharpness < NEARLY_EVEN_SHARPNESS

    def embed(self, initial: Tensor, refined: Tensor) -> Tensor:
        return initial + self.lift(refined)

    def node_axes(self) -> dict[str, int]:
        return {"free": 0, "bias": 0}

    def attention(self, states: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        return attend(states @ labels.T * self.sharpness, mask)

    def forward(self, states: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        if self.training and self.attends_evenly:  # so the labels need to meet only one vector
            means = pool(states, mask, "mean")
            return means @ torch.add(self.free, labels, alpha=self.tie).T + self.bias
        evenly = (mask / mask.sum(dim=1, keepdim=True))[..., None]
        # Scoring the tokens before pooling them avoids a documents x labels x width tensor.
        products = states @ labels.T
        token_scores = torch.add(states @ self.free.T, products, alpha=self.tie)
        shares = attend(products * self.sharpness, mask) + evenly
        return (shares * token_scores).sum(dim=1) / 2 + self.bias

    def start(
        self, space: LabelSpace, names: Array, documents: Array, mean_states: Tensor
    ) -> Tensor:
        """Set the weights, and return V.

        `names` and `documents` are (n_labels, width): sums of centred unit vectors. `mean_states`
        are (n_documents, width), of some documents.
        """
        centroids = unit(documents + NAME_AS_DOCUMENTS * unit(names))
        of_nodes = mean_states.new_tensor(unit(space.paths.T @ centroids))
        embeddings = EMBEDDING_LENGTH * of_nodes
        if not space.multilabel:
            is_last = mean_states.new_tensor(space.is_full_label)[:, None]
            self.free.data = LABEL_SHARPNESS / mean_states.norm(dim=1).mean() * of_nodes * is_last
        # Otherwise a label that leans towards what all texts share would win for every text.
        self.bias.data -= (self.tie * embeddings + self.free.data) @ mean_states.mean(dim=0)
        return embeddings
