"""A fitted CNN."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._branches import Branches
from ..._explanation import Evidence
from .._network import NeuralModel, Weights
from .._tokens import Tokenizer
from ._network import CNN


@dataclass
class CNNModel(NeuralModel):
    tokenizer: Tokenizer
    branches: Branches
    widths: tuple[int, ...]
    n_filters: int
    dropout: float
    weights: Weights
    device: str
    precision: str
    evidence_basis: ClassVar[str] = (
        "the n-grams that won the pooling, by their part in each node's score"
    )

    @property
    def entries_per_row(self) -> int:
        return self.branches.entries_per_row

    def build(self) -> CNN:
        return CNN(
            self.weights["table"].shape, self.widths, self.n_filters, self.dropout, self.branches
        )

    def evidence(self, text: str, nodes: list[int]) -> list[Evidence]:
        features, ends = (
            part[0].cpu().numpy() for part in self.run_on(text, self.running[0].winners)
        )
        spans = np.array(self.tokenizer.word_spans(text))
        firsts = spans[np.maximum(ends - np.repeat(self.widths, self.n_filters) + 1, 0), 0]
        lasts = spans[np.minimum(ends, len(spans) - 1), 1]
        phrases = [
            " ".join(text[first:last].split()) for first, last in zip(firsts, lasts, strict=True)
        ]
        heads = self.weights["heads.weight"] * ~self.branches.is_certain[:, None]
        amounts = (heads[self.branches.into(node)].sum(axis=0) * features for node in nodes)
        return [list(zip(phrases, row.tolist(), strict=True)) for row in amounts]
