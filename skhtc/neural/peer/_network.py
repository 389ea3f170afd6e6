"""The PeerHTC network."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..._branches import Effort
from ..._rows import Rows
from ..._training_set import LabelSpace
from .._network import Network
from ._exemplars import Exemplars, mean_direction
from ._heads import FlattenedHead, TiedHead
from ._label_encoder import LabelEncoder, buffer

MOST_SCORES = 256  # kept for one document
_MOST_ATTENTION_WEIGHTS = 2**25


class Paths(nn.Module):
    """A softmax over the labels at which documents end. A label scores the sum of its path."""

    def __init__(self, space: LabelSpace) -> None:
        super().__init__()
        self.n_nodes, self.n_ends = len(space.hierarchy), len(space.ends)
        pairs = space.hierarchy._lineage[space.ends].tocoo()
        self.ends, self.nodes = buffer(pairs.row), buffer(pairs.col)

    def forward(self, logits: Tensor) -> Tensor:
        return _sum_over(logits, self.nodes, self.ends, self.n_ends).log_softmax(dim=1)

    def under_nodes(self, log_probabilities: Tensor) -> Tensor:
        return _sum_over(log_probabilities.exp(), self.ends, self.nodes, self.n_nodes)


def _sum_over(values: Tensor, sources: Tensor, targets: Tensor, n_targets: int) -> Tensor:
    picked = values.T.contiguous().index_select(0, sources)
    return picked.new_zeros(n_targets, len(values)).index_add(0, targets, picked).T


class PeerNetwork(Network):
    """Takes token ids or, where a frozen encoder has run already, its states."""

    def __init__(
        self,
        encoder: Any,
        embeddings: Tensor,
        label_encoder: LabelEncoder,
        head: TiedHead | FlattenedHead,
        space: LabelSpace,
    ) -> None:
        super().__init__()
        self.encoder, self.label_encoder, self.head = encoder, label_encoder, head
        self.embeddings = nn.Parameter(embeddings)
        self.paths, self.space = Paths(space), space
        self.most_tokens = min(self.most_tokens, _MOST_ATTENTION_WEIGHTS // len(embeddings))
        self.exemplars: Exemplars | None = None
        self._settled_labels: Tensor | None = None

    def train(self, mode: bool = True) -> Self:
        self._settled_labels = None
        return super().train(mode)

    def synchronise(self) -> None:
        if self.exemplars is not None:
            self.exemplars.synchronise()

    def labels(self) -> Tensor:
        """H*. Outside training it is computed once."""
        if self._settled_labels is not None:
            return self._settled_labels
        labels = self.head.embed(self.embeddings, self.label_encoder(self.embeddings))
        if not self.training:
            self._settled_labels = labels.detach()
        return labels

    def encode(self, items: Tensor, mask: Tensor) -> Tensor:
        if items.is_floating_point():
            return items.float()
        return self.encoder(input_ids=items.long(), attention_mask=mask.long()).last_hidden_state

    def forward(self, items: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's logit, and each text's direction."""
        states = self.encode(items, mask)
        return self.head(states, self.labels(), mask).float(), mean_direction(states, mask)

    def attention(self, items: Tensor, mask: Tensor) -> Tensor:
        return self.head.attention(self.encode(items, mask), self.labels(), mask)

    def node_scores(self, *inputs: Tensor, effort: Effort) -> Rows:
        logits, directions = self(*inputs)
        if self.space.several:
            nodes = np.flatnonzero(self.space.counts)
            scores = nn.functional.logsigmoid(logits[:, nodes])
        else:
            nodes, scores = self.space.ends, self.paths(logits)
            if self.exemplars is not None:
                bonus = self.exemplars.strength * self.exemplars(directions)
                scores = (scores + bonus).log_softmax(dim=1)
        values, columns = torch.topk(scores, min(MOST_SCORES, len(nodes)), sorted=False)
        return Rows(
            np.arange(len(values) + 1) * values.shape[1],
            nodes[columns.cpu().numpy().ravel()].astype(np.int32),
            values.cpu().numpy().ravel().astype(np.float64),
        )
