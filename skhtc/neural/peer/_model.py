"""A fitted PeerHTC model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import nn

from ..._explanation import Evidence
from ..._training_set import LabelSpace
from .._hub import build_encoder
from .._network import NeuralModel, Weights
from .._tokens import Tokenizer
from ._exemplars import Exemplars
from ._heads import FlattenedHead, TiedHead
from ._label_encoder import LabelEncoder
from ._network import MOST_SCORES, PeerNetwork


@dataclass
class PeerModel(NeuralModel):
    tokenizer: Tokenizer
    encoder_config: str
    space: LabelSpace
    head: str
    label_dim: int
    gcn_strategy: str | None
    adjacency: sparse.csr_array | None
    sums_paths: bool
    dropout: float
    weights: Weights
    device: str
    precision: str
    evidence_basis: ClassVar[str] = (
        "attention, which shows where the model looks and not why it decides"
    )

    @property
    def entries_per_row(self) -> int:
        return min(len(self.space.hierarchy), MOST_SCORES)

    def build(self) -> PeerNetwork:
        space, n_labels, is_tied = self.space, len(self.space.hierarchy), self.head == "tied"
        encoder = build_encoder(self.encoder_config, self.dropout if is_tied else None)
        width = encoder.config.hidden_size
        embeddings = nn.init.xavier_uniform_(
            torch.empty(n_labels, width if is_tied else self.label_dim)
        )
        label_encoder = LabelEncoder(
            embeddings.shape[1], self.label_dim, space, self.gcn_strategy, self.adjacency
        )
        head: TiedHead | FlattenedHead
        if is_tied:
            path_length = space.counts.sum() / space.n_documents if self.sums_paths else 2.0
            head = TiedHead(n_labels, width, 2 * self.label_dim, float(path_length))
        else:
            head = FlattenedHead(n_labels, width, 2 * self.label_dim, self.dropout)
            for layer in (*head.modules(), *label_encoder.modules()):
                if isinstance(layer, nn.Linear):
                    nn.init.xavier_uniform_(layer.weight)
        if not self.sums_paths:
            head.bias.data = torch.tensor(space.prior_logits, dtype=torch.float32)
        network = PeerNetwork(encoder, embeddings, label_encoder, head, space)
        if "exemplars.columns" in self.weights:
            parts = (
                torch.tensor(self.weights[f"exemplars.{n}"]) for n in ("directions", "columns")
            )
            network.exemplars = Exemplars(next(parts), next(parts), len(space.ends))
        return network

    def evidence(self, text: str, nodes: list[int]) -> list[Evidence]:
        attention = self.run_on(text, self.running[0].attention)[0].cpu().numpy()
        words = [text[start:end].strip() for start, end in self.tokenizer.word_spans(text)]
        return [
            list(zip(words, np.ravel(attention[:, node]).tolist(), strict=True)) for node in nodes
        ]
