"""The networks that a user would write by hand, to compare with: shuffled and padded batches."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from skhtc import Hierarchy

BATCH_SIZE = 64


class FlatEncoder(nn.Module):
    """Mean pooling and a linear layer."""

    def __init__(self, name: str, n_outputs: int, max_length: int) -> None:
        super().__init__()
        self.tokenizer, self.max_length = AutoTokenizer.from_pretrained(name), max_length
        self.encoder = AutoModel.from_pretrained(name, dtype=torch.float32)
        self.head = nn.Linear(self.encoder.config.hidden_size, n_outputs)
        self.rates = [(self.encoder, 1e-4), (self.head, 2e-3)]

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(texts, truncation=True, max_length=self.max_length)["input_ids"]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return self.head((states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True))


class PaddedCNN(nn.Module):
    """The network of `LocalPerNodeCNN.from_paper`, from torch's own layers."""

    def __init__(
        self, tokenize: Callable[[list[str]], list[list[int]]], n_words: int, n_outputs: int
    ) -> None:
        super().__init__()
        self.tokenize = tokenize
        self.table = nn.Embedding(n_words, 128, padding_idx=0)
        self.table.weight.data *= 0.05
        self.convolutions = nn.ModuleList(nn.Conv1d(128, 128, w, padding=w - 1) for w in (3, 4, 5))
        self.head = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(3 * 128, n_outputs))
        self.rates = [(self, 1e-3)]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        vectors = self.table(ids).transpose(1, 2)
        return self.head(
            torch.cat([layer(vectors).max(dim=2).values for layer in self.convolutions], dim=1)
        )


class PlainClassifier:
    """Trains a network with an output for each node.

    `loss` is "flat", a softmax over the labels or, for several a document, binary cross-entropy;
    or "local", binary cross-entropy among siblings.
    """

    def __init__(self, network: Any, hierarchy: Hierarchy, loss: str, dtype: torch.dtype) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.network, self.hierarchy, self.loss, self.dtype = (
            network.to(self.device),
            hierarchy,
            loss,
            dtype,
        )
        self.lineage = self.tensor(hierarchy.encode(list(hierarchy.nodes)).toarray())
        self.training_seconds = 0.0

    def tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def logits(self, rows: list[list[int]]) -> Tensor:
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        with torch.autocast(self.device, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            return self.network(ids.to(self.device), mask.long().to(self.device)).float()

    def fit(
        self,
        texts: list[str],
        labels: list[Any],
        epochs: int,
        batch_size: int = BATCH_SIZE,
        seed: int = 0,
    ) -> "PlainClassifier":
        hierarchy, ids, rng = (
            self.hierarchy,
            self.network.tokenize(texts),
            np.random.default_rng(seed),
        )
        self.several = isinstance(labels[0], set)
        self.classes = [] if self.several else sorted({hierarchy.index(label) for label in labels})
        targets = self.tensor(hierarchy.encode(labels).toarray())
        parents = [
            [hierarchy.index(p) for p in hierarchy.parents(n)] or [-1] for n in hierarchy.nodes
        ]
        counts = functional.pad(targets, (0, 1), value=1.0)[:, [parent for (parent,) in parents]]
        groups = [{"params": part.parameters(), "lr": rate} for part, rate in self.network.rates]
        optimizer = torch.optim.AdamW(groups, fused=True)
        n_steps = epochs * -(-len(texts) // batch_size)
        schedule = get_linear_schedule_with_warmup(optimizer, int(0.06 * n_steps), n_steps)
        self.network.train()
        start = time.perf_counter()
        for _ in range(epochs):
            for rows in np.split(
                rng.permutation(len(texts)), range(batch_size, len(texts), batch_size)
            ):
                logits = self.logits([ids[row] for row in rows])
                if self.loss == "flat" and not self.several:
                    columns = np.searchsorted(
                        self.classes, [hierarchy.index(labels[row]) for row in rows]
                    )
                    loss = functional.cross_entropy(
                        logits[:, self.classes], self.tensor(columns).long()
                    )
                else:
                    weights = counts[rows] if self.loss == "local" else None
                    loss = functional.binary_cross_entropy_with_logits(
                        logits, targets[rows], weights
                    )
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
        loss.item()  # waits for a GPU
        self.training_seconds = time.perf_counter() - start
        return self

    @torch.no_grad()
    def predict(self, texts: list[str]) -> Any:
        self.network.eval()
        ids = self.network.tokenize(texts)
        logits = torch.cat(
            [self.logits(ids[i : i + BATCH_SIZE]) for i in range(0, len(ids), BATCH_SIZE)]
        )
        if self.several:
            chosen = (logits > 0) | (logits == logits.max(dim=1, keepdim=True).values)
            return self.hierarchy.decode(chosen.cpu().numpy())
        if self.loss == "local":
            logits = functional.logsigmoid(logits) @ self.lineage.T
        return [
            self.hierarchy.nodes[self.classes[best]]
            for best in logits[:, self.classes].argmax(dim=1)
        ]


def fine_tune(
    encoder: str,
    texts: list[str],
    labels: list[Any],
    *,
    epochs: int,
    max_length: int,
    dtype: torch.dtype,
    batch_size: int = BATCH_SIZE,
    seed: int = 0,
) -> PlainClassifier:
    torch.manual_seed(seed)
    hierarchy = Hierarchy.from_paths(
        p for row in labels for p in (row if isinstance(row, set) else [row])
    )
    network = FlatEncoder(encoder, len(hierarchy), max_length)
    clf = PlainClassifier(network, hierarchy, "flat", dtype)
    return clf.fit(texts, labels, epochs, batch_size, seed)
