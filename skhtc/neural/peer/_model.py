"""A fitted PeerHTC model."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import nn

from skhtc._decisions.query import Query, Scores
from skhtc._encoders.bert_graph import bert_graph, is_plain_bert
from skhtc._encoders.cache import ArrayCache
from skhtc._encoders.encoder import Encoder, states_or_tokens
from skhtc._encoders.hardware import Hardware
from skhtc._encoders.huggingface import build_encoder, states_of_each
from skhtc._encoders.runtime import (
    LEAST_EIGHT_BIT_COSINE,
    SPECIMENS,
    lowest_cosine,
    run_graph,
    shared,
)
from skhtc._encoders.tokens import Sequences, TokenizedTexts
from skhtc._inputs.inputs import Evidence, Inputs, take_items
from skhtc._labels.space import LabelSpace
from skhtc._scorers.label_texts import nearest_label_text
from skhtc._stacking.scorer import Documents
from skhtc._stacking.stack import Stack, merged_evidence
from skhtc._storage.fields import stored
from skhtc._storage.parts import Part
from skhtc._tfidf.features import Features
from skhtc._utils.forks import fork_safe
from skhtc._utils.ragged import Array
from skhtc.neural._network import NeuralModel, infer_arrays, score_rows
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._record import TrainingRecord
from skhtc.neural.peer._tied_head import TiedHead
from skhtc.neural.peer.paper._head import FLATTENED_LAYERS, FlattenedHead
from skhtc.neural.peer.paper._label_encoder import LabelEncoder

_TOKENS_A_TURN, _ENTRIES_A_TURN, _TEXTS_A_TURN = 2**15, 2**23, 256


@dataclass(kw_only=True)
class PeerModel(NeuralModel):
    """The network and, unless it decides alone, the stack in which it is one scorer."""

    kind = "peer"
    space: LabelSpace
    encoder_name: str = stored("encoder")
    encoder_config: str = stored("encoder_config")
    pooling: str = stored("pooling")
    head: str = stored("head")
    sharpness: float = stored("attention_sharpness")  # of the tied head
    tie: float = stored("tie")  # how much of a label's embedding the tied head scores against
    label_dim: int = stored("label_width")
    gcn_strategy: str | None = stored("peer_strategy")
    adjacency: sparse.csr_array | None = stored("peer_graph")
    sums_paths: bool = stored("softmax_over_paths")
    allows_eight_bits: bool = stored("eight_bits", default=True)  # not if calibrated without them
    # To float32, below which 8 bits are not used.
    eight_bit_cosine: float = stored("eight_bit_cosine", default=LEAST_EIGHT_BIT_COSINE)
    has_fixed_scales: bool = stored("fixed_eight_bit_scales", default=True)
    features: Features | None = stored("terms", default=None)
    stack: Stack | None = stored("stack", default=None)
    record: TrainingRecord | None = stored("documents", default=None)
    dropout: float = 0.0  # only training needs it
    # What training found, for users to look at.
    relevancy: sparse.csr_array | None = stored("relevancy", default=None)
    confusion: sparse.csr_array | None = stored("confusion", default=None)
    label_embeddings: Array | None = stored("label_embeddings", default=None)

    @classmethod
    def from_part(cls, part: Part, **context: Any) -> Self:
        weights = part["weights"]  # which are checked against the encoder when the network is built
        context["width"] = weights.get("head.narrow.weight", weights["embeddings"]).shape[1]
        context["n_features"] = part["terms"] and Features.from_part(part["terms"]).n_features
        return super().from_part(part, **context)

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
        return PeerNetwork(encoder, embeddings, label_encoder, head, space, self.pooling)

    @property
    def _layer_widths(self) -> tuple[int, ...]:
        """Of the flattened head: those of its weights or, before training, the paper's."""
        biases = [
            b for name, b in self.weights.items() if re.fullmatch(r"head\.layers.*bias", name)
        ]
        return tuple(map(len, biases)) or FLATTENED_LAYERS

    @property
    def n_threads(self) -> int:
        return torch.get_num_threads()

    @cached_property
    def _eight_bit_encoder(self) -> Encoder | None:
        network, hardware = self.running
        return self.in_eight_bits(network.encoder, hardware)

    def in_eight_bits(
        self,
        encoder: Any,
        hardware: Hardware,
        cache_folder: Path | None = None,
        n_layers: int | None = None,
    ) -> Encoder | None:
        """How this encoder, or its first layers, run outside training, unless that is in torch."""
        is_wanted = self.allows_eight_bits and self.precision == "auto"
        if not (is_wanted and hardware.device.type == "cpu" and is_plain_bert(encoder)):
            return None
        graph = shared(self.eight_bit_graph(encoder, slice(n_layers)))
        tokens = self.tokenizer(SPECIMENS)
        exact = states_of_each(encoder, tokens, n_layers)
        if lowest_cosine(graph, tokens, exact) < self.eight_bit_cosine:
            return None
        cache = ArrayCache.of(cache_folder, self.tokenizer, graph)
        return Encoder(
            self.tokenizer, lambda *batch: run_graph(graph, self.n_threads, *batch), cache
        )

    def eight_bit_graph(self, encoder: Any, layers: slice) -> bytes:
        return bert_graph(
            encoder,
            self.tokenizer,
            averages=False,
            layers=layers,
            takes_batches=self.has_fixed_scales,
        )

    def adopt(self, network: PeerNetwork, encoder: Encoder | None) -> None:
        """Predict with what a fit on the CPU has built, to save building it again."""
        if encoder is not None:
            self.running = network.eval(), Hardware.for_predicting("cpu", "float32")
            self._eight_bit_encoder = encoder

    def validated_by(self, extra: Self) -> Self:
        if self.stack is not None and extra.stack is not None:
            self.stack.stacker = extra.stack.stacker
        return self

    def prepare(self, X: Inputs) -> Inputs:
        """Run the network, unless its scores for all these documents would take much memory."""
        is_small = len(X) * len(self.space.graph) <= _ENTRIES_A_TURN
        return self._read(X) if self.stack is not None and is_small else X

    def run_network(self, X: Inputs, query: Query) -> Scores:
        if isinstance(X, Documents):
            assert self.stack is not None
            return self.stack.scores(X, query, self.n_threads)
        turns = self._turns(X)
        return Scores.stack([self._score(X.take(t), states, query.take(t)) for t, states in turns])

    def _turns(self, X: Inputs) -> Iterator[tuple[Array, Sequences]]:
        """Many rows at a time, with their states or tokens.

        After each of its turns, torch's threads spin for a while and hold up ONNX Runtime's.
        """
        texts, tokens = self.tokenizer.with_tokens(self.texts(X))
        by_entries = np.arange(len(X)) * len(self.space.graph) // _ENTRIES_A_TURN
        turns = tokens.bounds[:-1] // _TOKENS_A_TURN + by_entries
        for rows in np.split(np.arange(len(X)), np.flatnonzero(np.diff(turns)) + 1):
            own = TokenizedTexts(take_items(texts, rows), tokens.take(rows))
            yield rows, states_or_tokens(self._eight_bit_encoder, own).take(np.arange(len(rows)))

    def _score(self, X: Inputs, states: Sequences, query: Query) -> Scores:
        if self.stack is not None:
            return self.stack.scores(self._documents(X, [states]), query, self.n_threads)
        network, hardware = self.running
        return Scores.of(score_rows(network, states, np.arange(len(X)), hardware, query))

    def _documents(self, X: Inputs, turns: Iterable[Sequences]) -> Documents:
        (network, hardware), outputs = self.running, []
        for states in turns:
            rows = np.arange(len(states.lengths))
            outputs.append(infer_arrays(network, states, rows, hardware, network.label_scores))
        scores, vectors = map(np.vstack, zip(*outputs, strict=True))
        terms = None if self.features is None else self.features.transform(X, None)
        return Documents(X, self.features, terms, vectors, scores)

    @fork_safe
    def _read(self, X: Inputs) -> Documents:
        if isinstance(X, Documents):
            return X
        return self._documents(X, (states for _, states in self._turns(X)))

    def vectors(self, X: Inputs) -> Array:
        turns = (slice(start, start + _TEXTS_A_TURN) for start in range(0, len(X), _TEXTS_A_TURN))
        return np.vstack([self._read(X.take(rows)).vectors for rows in turns])

    @property
    def evidence_basis(self) -> str:
        if self.stack is None:
            return "attention, which shows where the model looks and not why it decides"
        return (
            "their part in the scorers that read words, and the network's weight by its attention"
        )

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        (text,) = self.texts(X)
        attention = self.run_on(text, "attention")[0].cpu().numpy()
        if self.stack is not None:
            attention = attention * max(self.stack.stacker.weights["network"], 0)
        words = [text[start:end].strip().lower() for start, end in self.tokenizer.word_spans(text)]
        columns = (attention[:, node].tolist() for node in nodes)
        attended = [X.trace(list(zip(words, column, strict=True))) for column in columns]
        if self.stack is None:
            return attended
        return merged_evidence([attended, self.stack.evidence(self._read(X), nodes)])

    def precedents(self, X: Inputs, nodes: list[int]) -> dict[str, Any]:
        if self.stack is None:
            return {}
        document = self._read(X)

        def encode(texts: list[str]) -> Array:
            return self._read(X.imitate(texts)).vectors

        match = nearest_label_text(self.space.graph, nodes, document.vectors[0], encode)
        return self.stack.precedents(document, nodes) | {"match": match}
