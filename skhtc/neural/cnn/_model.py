"""A fitted CNN."""

from dataclasses import dataclass

import numpy as np

from skhtc._decisions.query import Query, Scores
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._local.branches import Branches
from skhtc._storage.fields import stored
from skhtc.neural._network import NeuralModel, score_rows
from skhtc.neural.cnn._network import CNN


@dataclass(kw_only=True)
class CNNModel(NeuralModel):
    kind = "cnn"
    branches: Branches = stored("branches")
    widths: tuple[int, ...] = stored("filter_widths")
    n_filters: int = stored("filters_per_width")
    dropout: float = 0.0  # only training needs it
    evidence_basis = "the n-grams that won the pooling, by their part in each node's score"

    @property
    def is_local(self) -> bool:
        return True

    def build(self) -> CNN:
        return CNN(
            self.weights["table"].shape, self.widths, self.n_filters, self.dropout, self.branches
        )

    def run_network(self, X: Inputs, query: Query) -> Scores:
        network, hardware = self.running
        tokens = self.tokenizer(self.texts(X))
        # Unknown words become padding.
        is_unknown = np.maximum.reduceat(tokens.items, tokens.bounds[:-1]) == 0
        scores = score_rows(network, tokens, np.arange(len(X)), hardware, query)
        return Scores.of(scores, is_unknown)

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
