"""A fitted PeerHTC model."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import nn

from skhtc._decisions.query import Query
from skhtc._labels.space import LabelSpace
from skhtc._storage.parts import Part, expect_kind
from skhtc._utils.ragged import Array, SparseRows
from skhtc.neural._network import NeuralModel, infer, score_rows
from skhtc.neural.peer._aids import Aids
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._heads import FLATTENED_LAYERS, FlattenedHead, TiedHead
from skhtc.neural.peer._label_encoder import LabelEncoder
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._record import Record
from skhtc.text._bert_graph import bert_graph, is_plain_bert
from skhtc.text._hardware import Hardware
from skhtc.text._inputs import Evidence, Inputs
from skhtc.text._runtime import LEAST_EIGHT_BIT_COSINE, SPECIMENS, lowest_cosine, shared
from skhtc.text._token_states import TokenStates
from skhtc.text._tokens import Sequences, Tokenizer
from skhtc.text._transformers import build_encoder, states_of_each
from skhtc.text._vector_cache import VectorCache

_TOKENS_A_TURN = 2**15
# The key in a saved model of each field.
_STORED_AS = {
    "encoder_name": "encoder",
    "encoder_config": "encoder_config",
    "pooling": "pooling",
    "head": "head",
    "sharpness": "attention_sharpness",
    "tie": "tie",
    "label_dim": "label_width",
    "gcn_strategy": "peer_strategy",
    "adjacency": "peer_graph",
    "sums_paths": "softmax_over_paths",
    "weights": "weights",
    "history": "history",
    "relevancy": "relevancy",
    "confusion": "confusion",
    "label_embeddings": "label_embeddings",
    "allows_eight_bits": "eight_bits",
    "eight_bit_cosine": "eight_bit_cosine",
}


class Reader(NamedTuple):
    """An encoder on ONNX Runtime."""

    graph: bytes
    cache: VectorCache | None

    def __call__(self, tokens: Sequences) -> TokenStates:
        return TokenStates(tokens, self.graph, torch.get_num_threads(), self.cache)


@dataclass(kw_only=True)
class PeerModel(NeuralModel):
    space: LabelSpace
    encoder_name: str
    encoder_config: str
    pooling: str
    head: str
    sharpness: float  # of the tied head's attention
    tie: float  # how much of a label's embedding the tied head scores against
    label_dim: int
    gcn_strategy: str | None
    adjacency: sparse.csr_array | None
    sums_paths: bool
    allows_eight_bits: bool = True  # not if it was calibrated without them
    eight_bit_cosine: float = LEAST_EIGHT_BIT_COSINE  # to float32, below which they are not used
    aids: Aids = field(default_factory=Aids)
    record: Record | None = None
    dropout: float = 0.0  # only training needs it
    # What training found, for users to look at.
    relevancy: sparse.csr_array | None = None
    confusion: sparse.csr_array | None = None
    label_embeddings: Array | None = None
    evidence_basis: ClassVar[str] = (
        "attention, which shows where the model looks and not why it decides"
    )

    def build(self) -> PeerNetwork:
        space, n_labels, is_tied = self.space, len(self.space.graph), self.head == "tied"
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
            head = TiedHead(n_labels, width, 2 * self.label_dim, self.sharpness, self.tie)
        else:
            head = FlattenedHead(
                n_labels, width, 2 * self.label_dim, self._layer_widths, self.dropout
            )
            for layer in (*head.modules(), *label_encoder.modules()):
                if isinstance(layer, nn.Linear):
                    nn.init.xavier_uniform_(layer.weight)
        if not self.sums_paths:
            head.bias.data = torch.tensor(space.prior_logits, dtype=torch.float32)
        network = PeerNetwork(encoder, embeddings, label_encoder, head, space, self.pooling)
        if "exemplars.columns" in self.weights:
            parts = (
                torch.tensor(self.weights[f"exemplars.{n}"]) for n in ("directions", "columns")
            )
            network.exemplars = Exemplars(next(parts), next(parts), len(space.candidates))
        return network

    @property
    def _layer_widths(self) -> tuple[int, ...]:
        """Of the flattened head: those of its weights or, before training, the paper's."""
        biases = [
            b for name, b in self.weights.items() if re.fullmatch(r"head\.layers.*bias", name)
        ]
        return tuple(map(len, biases)) or FLATTENED_LAYERS

    @cached_property
    def reader(self) -> Reader | None:
        network, hardware = self.running
        return self.reader_of(network.encoder, hardware, None)

    def reader_of(
        self,
        encoder: Any,
        hardware: Hardware,
        cache_folder: Path | None,
        n_layers: int | None = None,
    ) -> Reader | None:
        """How this encoder, or its first layers, run outside training, unless that is in torch."""
        is_wanted = self.allows_eight_bits and self.precision == "auto"
        if not (is_wanted and hardware.device.type == "cpu" and is_plain_bert(encoder)):
            return None
        graph = shared(bert_graph(encoder, self.tokenizer, averages=False, n_layers=n_layers))
        tokens = self.tokenizer(SPECIMENS)
        exact = states_of_each(encoder, tokens, n_layers)
        if lowest_cosine(graph, tokens, exact) < self.eight_bit_cosine:
            return None
        return Reader(graph, VectorCache.of(cache_folder, "token states", graph))

    def adopt(self, network: PeerNetwork, reader: Reader | None) -> None:
        """Predict with what a fit on the CPU has built, to save building it again."""
        if reader is not None:
            self.running = network.eval(), Hardware.for_predicting("cpu", "float32")
            self.reader = reader

    def score_tokens(self, tokens: Sequences, X: Inputs, query: Query) -> SparseRows:
        if self.reader is None:
            return self._score(tokens, X, query)
        # After each of its turns, torch's threads spin for a while and hold up the reader's.
        blocks = np.flatnonzero(np.diff(tokens.bounds[:-1] // _TOKENS_A_TURN)) + 1
        states, parts = self.reader(tokens), []
        for rows in np.split(np.arange(len(X)), blocks):
            parts.append(self._score(states.take(rows), X.take(rows), query.take(rows)))
        return SparseRows.stack(parts)

    def _score(self, texts: Sequences, X: Inputs, query: Query) -> SparseRows:
        (network, hardware), rows = self.running, np.arange(len(X))
        if not any(self.aids):
            return score_rows(network, texts, rows, hardware, query)
        groups, parts = [], []
        for group, output in infer(network, texts, rows, hardware, network.label_scores):
            scores, directions = (tensor.cpu().numpy() for tensor in output)
            table = self.aids.add_to(scores, directions, X.take(group))
            groups.append(group)
            parts.append(query.take(group).select(table, self.space.candidates, self.space))
        return SparseRows.in_order(parts, groups)

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        (text,) = self.texts(X)
        attention = self.run_on(text, "attention")[0].cpu().numpy()
        words = [text[start:end].strip() for start, end in self.tokenizer.word_spans(text)]
        columns = (attention[:, node].tolist() for node in nodes)
        return [X.trace(list(zip(words, column, strict=True))) for column in columns]

    def to_parts(self) -> tuple[Part, Part]:
        fields = {key: getattr(self, name) for name, key in _STORED_AS.items()}
        fields["documents"] = self.record and self.record.to_part()
        fields["aids"] = self.aids.to_part()
        return self.tokenizer.to_part(), {"kind": "peer", **fields}

    @classmethod
    def from_parts(
        cls, features: Part, part: Part, space: LabelSpace, device: str, precision: str
    ) -> "PeerModel":
        expect_kind(part, "peer")
        fields = {name: part[key] for name, key in _STORED_AS.items()}
        fields["record"] = part["documents"] and Record.from_part(
            part["documents"], len(space.graph)
        )
        width = part["weights"].get("exemplars.directions", np.zeros((0, 0))).shape[1]
        fields["aids"] = Aids.from_part(part["aids"], space, width)
        tokenizer = Tokenizer.from_part(features)
        model = cls(tokenizer=tokenizer, space=space, device=device, precision=precision, **fields)
        model.check_weights()
        return model
