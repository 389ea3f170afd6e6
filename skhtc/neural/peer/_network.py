"""The PeerHTC network."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from skhtc._decisions.query import Query
from skhtc._encoders.huggingface import layers_of, pool, run_layers, token_states
from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array, SparseRows
from skhtc.neural._network import Network, Weights
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._tied_head import TiedHead
from skhtc.neural.peer.paper._head import FlattenedHead
from skhtc.neural.peer.paper._label_encoder import LabelEncoder, buffer

_MOST_ATTENTION_WEIGHTS = 2**25
# The label encoder runs once in a period of batches, which is one longer for so many nodes.
NODES_A_STEP, MAX_PERIOD = 300, 8


class Paths(nn.Module):
    """A softmax over the labels at which documents end. A label scores the sum of its path."""

    def __init__(self, space: LabelSpace) -> None:
        super().__init__()
        self.n_nodes, self.n_labels = len(space.graph), len(space.candidates)
        pairs = space.paths.tocoo()
        self.labels, self.nodes = buffer(pairs.row), buffer(pairs.col)

    def forward(self, logits: Tensor) -> Tensor:
        return _sum_over(logits, self.nodes, self.labels, self.n_labels).log_softmax(dim=1)

    def under_nodes(self, log_probabilities: Tensor) -> Tensor:
        return _sum_over(log_probabilities.exp(), self.labels, self.nodes, self.n_nodes)


def _sum_over(values: Tensor, sources: Tensor, targets: Tensor, n_targets: int) -> Tensor:
    picked = values.T.contiguous().index_select(0, sources)
    return picked.new_zeros(n_targets, len(values)).index_add(0, targets, picked).T


class PeerNetwork(Network):
    """Takes token ids or, where the frozen layers have run already, their states."""

    def __init__(
        self,
        encoder: Any,
        embeddings: Tensor,
        label_encoder: LabelEncoder,
        head: TiedHead | FlattenedHead,
        space: LabelSpace,
        pooling: str,
    ) -> None:
        super().__init__()
        self.encoder, self.label_encoder, self.head = encoder, label_encoder, head
        self.embeddings, self.width = nn.Parameter(embeddings), encoder.config.hidden_size
        self.paths, self.space, self.pooling = Paths(space), space, pooling
        self.most_tokens = min(self.most_tokens, _MOST_ATTENTION_WEIGHTS // len(embeddings))
        self.exemplars: Exemplars | None = None  # only in training
        self.n_frozen_layers: int | None = None
        self._settled_labels: Tensor | None = None
        # Under the tied head the label encoder only corrects V, and slowly, but it is costly.
        is_tied = isinstance(head, TiedHead)
        self._period = min(1 + is_tied * len(embeddings) // NODES_A_STEP, MAX_PERIOD)
        self._refined, self._n_batches = torch.zeros(0), 0

    def train(self, mode: bool = True) -> Self:
        self._settled_labels, self._n_batches = None, 0
        return super().train(mode)

    def synchronise(self) -> None:
        if self.exemplars is not None:
            self.exemplars.synchronise()

    def node_axes(self) -> dict[str, int]:
        """The weights that have a part for each node, and the axis along which those lie."""
        return {"embeddings": 0} | {f"head.{name}": n for name, n in self.head.node_axes().items()}

    # Compiled by torch 2.13, the label encoder gives other numbers, with gradients a fifth off.
    @torch.compiler.disable
    def labels(self) -> Tensor:
        """H*. The label encoder runs once in a period of training batches, and once outside."""
        if not self.training:
            return self._settled()
        refined = self._refined
        if self._n_batches % self._period == 0:
            refined = self.label_encoder(self.embeddings)
        self._refined, self._n_batches = refined.detach(), self._n_batches + 1
        return self.head.embed(self.embeddings, refined)

    def _settled(self) -> Tensor:
        """In float32, as later passes may use another precision than this one."""
        if self._settled_labels is None:
            with torch.no_grad(), torch.autocast(self.embeddings.device.type, enabled=False):
                refined = self.label_encoder(self.embeddings)
                self._settled_labels = self.head.embed(self.embeddings, refined)
        return self._settled_labels

    def label_embeddings(self) -> Array:
        return self.eval().labels().cpu().numpy()

    def trained_weights(self) -> Weights:
        frozen = {name for name, weights in self.named_parameters() if not weights.requires_grad}
        return {name: array for name, array in self.weights().items() if name not in frozen}

    def encode(self, items: Tensor, mask: Tensor) -> Tensor:
        if not items.is_floating_point():
            return token_states(self.encoder, items, mask)
        if self.n_frozen_layers is None:
            return items.float()
        return run_layers(layers_of(self.encoder)[self.n_frozen_layers :], items.float(), mask)

    def encode_frozen(self, items: Tensor, mask: Tensor) -> Tensor:
        if items.is_floating_point():
            return items
        return token_states(self.encoder, items, mask, self.n_frozen_layers)

    def freeze(self, n_layers: int | None) -> None:
        """Keep the encoder's first layers, or all of it, as they are."""
        self.n_frozen_layers = n_layers
        if n_layers is None:
            self.encoder.requires_grad_(False)
        elif n_layers:
            self.encoder.embeddings.requires_grad_(False)
            layers_of(self.encoder)[:n_layers].requires_grad_(False)

    def interpolate_encoder(self, pretrained: Any, share: float) -> None:
        """Keep only a share of what training changed in it, as WiSE-FT does (Wortsman et al.)."""
        originals = pretrained.state_dict()
        for name, weights in self.encoder.named_parameters():
            if weights.requires_grad:
                weights.data.lerp_(originals[name].to(weights.device), 1 - share)

    def direction(self, states: Tensor, mask: Tensor) -> Tensor:
        """Each text's vector, at unit length."""
        return nn.functional.normalize(pool(states, mask, self.pooling))

    def forward(self, items: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's logit, and each text's direction."""
        states = self.encode(items, mask)
        return self.head(states, self.labels(), mask).float(), self.direction(states, mask)

    def vectors(self, items: Tensor, mask: Tensor) -> Tensor:
        return self.direction(self.encode(items, mask), mask)

    def mean_states(self, items: Tensor, mask: Tensor) -> Tensor:
        return pool(self.encode(items, mask), mask, "mean")

    def attention(self, items: Tensor, mask: Tensor) -> Tensor:
        return self.head.attention(self.encode(items, mask), self.labels(), mask)

    def label_scores(self, items: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """As `forward` or, for one label a document, with the labels' log-probabilities."""
        logits, directions = self(items, mask)
        return logits if self.space.multilabel else self.paths(logits), directions

    def node_scores(self, *inputs: Tensor, query: Query) -> SparseRows:
        scores, nodes = self.label_scores(*inputs)[0], self.space.candidates
        if self.space.multilabel:
            nodes = (
                nodes if self.space.by_assignment else np.flatnonzero(self.space.n_candidates_under)
            )
            scores = nn.functional.logsigmoid(scores[:, nodes])
        return query.select(scores.cpu().numpy(), nodes, self.space)
