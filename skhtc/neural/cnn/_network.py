"""A wide convolution with max pooling over time, and a binary head for each branch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skhtc._decisions.query import Query
from skhtc._local.branches import Branches
from skhtc._utils.ragged import Array, SparseRows
from skhtc.neural._network import Network

# With so few distinct words in a batch, two matrix products beat sorting the winning windows.
_FEW_WORDS = 600


def best_windows(vectors: Tensor, filters: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
    """Each filter's highest response to each text, and the window that gives it.

    `windows` is documents x positions x width, and indexes `vectors`. Words repeat within a batch,
    so each distinct word meets the filters once, and a window only adds up its words' responses.
    """
    width, n_filters, _ = filters.shape
    responses = (vectors @ filters.flatten(0, 1).T).view(-1, n_filters)
    rows = windows * width + torch.arange(width, device=windows.device)
    sums = functional.embedding_bag(rows.flatten(0, 1), responses.float(), mode="sum")
    # As a channels-last image, for which pooling is vectorised over the filters.
    image = sums.view(len(windows), 1, -1, n_filters).permute(0, 3, 1, 2)
    best, positions = functional.max_pool2d(image, (1, windows.shape[1]), return_indices=True)
    return best.flatten(1), positions.flatten(1)


class PooledConvolution(torch.autograd.Function):
    """Only one window for each filter and text has a gradient, so only those are visited."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, filters: Tensor, windows: Tensor) -> Tensor:
        best, positions = best_windows(vectors, filters, windows)
        winners = windows.gather(1, positions[..., None].expand(-1, -1, windows.shape[2]))
        ctx.save_for_backward(vectors, filters, winners)
        return best

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:  # type: ignore[override]
        vectors, filters, winners = ctx.saved_tensors
        # One row for each tap of each filter, and one column for each document.
        words = winners.permute(2, 1, 0).flatten(0, 1).contiguous()
        amounts = gradient.T.repeat(len(filters), 1)
        if len(vectors) <= _FEW_WORDS:
            by_word = amounts.new_zeros(len(words), len(vectors)).scatter_add_(1, words, amounts)
            of_words = by_word.T @ filters.flatten(0, 1) if ctx.needs_input_grad[0] else None
            return of_words, (by_word @ vectors).view_as(filters), None
        of_filters = functional.embedding_bag(
            words, vectors, mode="sum", per_sample_weights=amounts
        )
        of_vectors = None
        if ctx.needs_input_grad[0]:
            words, order = words.flatten().sort(stable=True)
            starts = torch.searchsorted(words, torch.arange(len(vectors), device=words.device))
            of_vectors = functional.embedding_bag(
                order // len(gradient), filters.flatten(0, 1), starts, mode="sum",
                per_sample_weights=amounts.flatten()[order],
            )  # fmt: skip
        return of_vectors, of_filters.view_as(filters), None


class CNN(Network):
    """Token 0 is padding, or an unknown word, and its vector counts as zero."""

    tokens_at_once_on_a_cpu = 2**14

    def __init__(
        self,
        table_shape: tuple[int, ...],
        widths: tuple[int, ...],
        n_filters: int,
        dropout: float,
        branches: Branches,
    ) -> None:
        super().__init__()
        self.branches, self.widths, size = branches, widths, table_shape[1]
        self.table = nn.Parameter(torch.zeros(table_shape))
        self.filters = nn.ParameterList(
            torch.empty(width, n_filters, size).uniform_(-1, 1) / (width * size) ** 0.5
            for width in widths
        )
        self.bias = nn.Parameter(torch.zeros(len(widths) * n_filters))
        self.dropout = nn.Dropout(dropout)
        self.heads = nn.Linear(len(self.bias), len(branches))

    def collate(self, items: Array, mask: Array) -> tuple[Array, ...]:
        margin = max(self.widths) - 1
        padded = np.pad(items * mask, ((0, 0), (margin, margin)))
        is_used = np.zeros(len(self.table), dtype=bool)
        is_used[padded] = True
        return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[padded], mask.sum(axis=1)

    def _inputs(
        self, words: Tensor, texts: Tensor, lengths: Tensor
    ) -> list[tuple[Tensor, Tensor, Tensor]]:
        """For each width: the batch's vectors, the filters, and the windows that touch a text."""
        vectors = functional.embedding(words, self.table) * (words != 0)[:, None]
        margin, inputs = max(self.widths) - 1, []
        for width, filters in zip(self.widths, self.filters, strict=True):
            windows = texts[:, margin - width + 1 : texts.shape[1] - margin + width - 1].unfold(
                1, width, 1
            )
            # Past a text's end its first window repeats, so that padding cannot win.
            is_inside = (
                torch.arange(windows.shape[1], device=texts.device) < (lengths + width - 1)[:, None]
            )
            inputs.append(
                (vectors, filters, torch.where(is_inside[..., None], windows, windows[:, :1]))
            )
        return inputs

    def forward(self, words: Tensor, texts: Tensor, lengths: Tensor) -> Tensor:
        pooled = [
            PooledConvolution.apply(*inputs) for inputs in self._inputs(words, texts, lengths)
        ]
        return self.heads(self.dropout((torch.cat(pooled, dim=1) + self.bias).relu())).float()

    def winners(self, words: Tensor, texts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Each filter's feature, and the position of the last token of its winning window."""
        best, ends = zip(
            *(best_windows(*inputs) for inputs in self._inputs(words, texts, lengths)), strict=True
        )
        return (torch.cat(best, dim=1) + self.bias).relu(), torch.cat(ends, dim=1)

    def node_scores(self, *inputs: Tensor, query: Query) -> SparseRows:
        return self.branches.search_logits(self(*inputs).cpu().numpy(), query)
