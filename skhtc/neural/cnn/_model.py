"""A fitted CNN."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skhtc._labels.space import LabelSpace
from skhtc._local.branches import Branches
from skhtc._storage.parts import Part, expect_kind
from skhtc.neural._network import NeuralModel
from skhtc.neural.cnn._network import CNN
from skhtc.text._inputs import Evidence, Inputs
from skhtc.text._tokens import Tokenizer


@dataclass(kw_only=True)
class CNNModel(NeuralModel):
    branches: Branches
    widths: tuple[int, ...]
    n_filters: int
    dropout: float = 0.0  # only training needs it
    evidence_basis: ClassVar[str] = (
        "the n-grams that won the pooling, by their part in each node's score"
    )
    is_local: ClassVar[bool] = True

    def build(self) -> CNN:
        return CNN(
            self.weights["table"].shape, self.widths, self.n_filters, self.dropout, self.branches
        )

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        (text,) = self.texts(X)
        features, ends = (part[0].cpu().numpy() for part in self.run_on(text, "winners"))
        spans = np.array(self.tokenizer.word_spans(text))
        firsts = spans[np.maximum(ends - np.repeat(self.widths, self.n_filters) + 1, 0), 0]
        lasts = spans[np.minimum(ends, len(spans) - 1), 1]
        phrases = [
            " ".join(text[first:last].split()) for first, last in zip(firsts, lasts, strict=True)
        ]
        heads = self.weights["heads.weight"] * ~self.branches.is_certain[:, None]
        amounts = (heads[self.branches.into(node)].sum(axis=0) * features for node in nodes)
        return [X.trace(list(zip(phrases, row.tolist(), strict=True))) for row in amounts]

    def to_parts(self) -> tuple[Part, Part]:
        return self.tokenizer.to_part(), {
            "kind": "cnn",
            "branches": self.branches.to_part(),
            "filter_widths": list(self.widths),
            "filters_per_width": self.n_filters,
            "weights": self.weights,
            "history": self.history,
        }

    @classmethod
    def from_parts(
        cls, features: Part, part: Part, space: LabelSpace, device: str, precision: str
    ) -> "CNNModel":
        expect_kind(part, "cnn")
        model = cls(
            tokenizer=Tokenizer.from_part(features),
            weights=part["weights"],
            device=device,
            precision=precision,
            history=part["history"],
            branches=Branches.from_part(part["branches"], space),
            widths=tuple(part["filter_widths"]),
            n_filters=part["filters_per_width"],
        )
        model.check_weights()
        return model
