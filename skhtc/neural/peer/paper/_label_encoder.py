"""From label embeddings V to H*, through the hierarchy and through the peer graph."""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array, offsets


def buffer(array: Array) -> nn.Buffer:
    dtype = torch.float32 if array.dtype.kind == "f" else torch.int64
    return nn.Buffer(torch.tensor(array, dtype=dtype), persistent=False)


def _add_into(zeros: Tensor, targets: Tensor, values: Tensor) -> Tensor:
    # On MPS before torch 2.13, an empty index gives uninitialised memory.
    return zeros.index_add(0, targets, values) if len(targets) else zeros


class TreeLSTM(nn.Module):
    """A child-sum TreeLSTM (Tai et al., 2015) that sweeps the levels in one direction.

    ``links[k, j]`` is the weight with which node k hears node j, which an earlier level holds.
    """

    def __init__(self, in_width: int, width: int, links: sparse.csr_array, levels: Array) -> None:
        super().__init__()
        self.from_input = nn.Linear(in_width, 4 * width)
        self.from_sum = nn.Linear(width, 3 * width, bias=False)
        self.from_each = nn.Linear(width, width, bias=False)
        order = np.argsort(levels, kind="stable")
        links = links[order][:, order]
        self.sizes = np.unique(levels, return_counts=True)[1].tolist()
        self.link_counts = np.diff(links.indptr[offsets(self.sizes)]).tolist()
        within_level = np.concatenate([np.arange(size) for size in self.sizes])
        self.order, self.restore = buffer(order), buffer(np.argsort(order))
        self.targets = buffer(np.repeat(within_level, np.diff(links.indptr)))
        self.sources, self.shares = buffer(links.indices), buffer(links.data)

    def forward(self, inputs: Tensor) -> Tensor:
        width = self.from_each.in_features
        gates = self.from_input(inputs).float().index_select(0, self.order).split(self.sizes)
        links = (part.split(self.link_counts) for part in (self.targets, self.sources, self.shares))
        hidden = cells = gates[0].new_zeros(0, width)
        for own, targets, sources, shares in zip(gates, *links, strict=True):
            heard, zeros = hidden.index_select(0, sources), own.new_zeros(len(own), width)
            summed = _add_into(zeros, targets, shares[:, None] * heard)
            own, own_forget = own.split([3 * width, width], dim=1)
            entry, exit, update = (own + self.from_sum(summed)).chunk(3, dim=1)
            forget = torch.sigmoid(own_forget.index_select(0, targets) + self.from_each(heard))
            kept = _add_into(zeros, targets, forget * cells.index_select(0, sources))
            cell = entry.sigmoid() * update.tanh() + kept
            hidden, cells = (
                torch.cat([hidden, exit.sigmoid() * cell.tanh()]),
                torch.cat([cells, cell]),
            )
        return hidden.index_select(0, self.restore)


class PeerGCN(nn.Module):
    """``relu(A V W + b)`` with a trainable A, and a W for each group of labels (eq. 1 and 2)."""

    def __init__(
        self, in_width: int, width: int, adjacency: sparse.csr_array, bounds: Array
    ) -> None:
        super().__init__()
        self.sizes = np.diff(bounds).tolist()
        # Its own normalisation would change the method.
        self.layers = nn.ModuleList(GCNConv(in_width, width, normalize=False) for _ in self.sizes)
        blocks = [adjacency[start:end, start:end].tocoo() for start, end in pairwise(bounds)]
        self.edge_counts = [block.nnz for block in blocks]
        self.edges = buffer(np.hstack([[block.col, block.row] for block in blocks]))
        strengths = np.concatenate([block.data for block in blocks])
        self.strengths = nn.Parameter(torch.tensor(strengths, dtype=torch.float32))

    def graph(self) -> sparse.csr_array:
        """A, as it is now."""
        columns, rows = self.edges.cpu().numpy() + np.repeat(
            offsets(self.sizes)[:-1], self.edge_counts
        )
        size = sum(self.sizes)
        return sparse.csr_array(
            (self.strengths.detach().cpu().numpy(), (rows, columns)), (size, size)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        edges, strengths = (
            self.edges.split(self.edge_counts, 1),
            self.strengths.split(self.edge_counts),
        )
        groups = zip(self.layers, inputs.split(self.sizes), edges, strengths, strict=True)
        return torch.cat([layer(*arguments) for layer, *arguments in groups]).relu()


def group_bounds(space: LabelSpace, strategy: str | None) -> Array:
    """Where each group of labels that may be peers starts."""
    levels = space.graph.levels
    return offsets(np.bincount(levels)[1:] if strategy == "level_wise" else [len(levels)])


def _row_shares(links: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(links.multiply(1 / np.maximum(links.sum(axis=1), 1e-12)[:, None]))


class LabelEncoder(nn.Module):
    def __init__(
        self,
        in_width: int,
        width: int,
        space: LabelSpace,
        strategy: str | None,
        adjacency: sparse.csr_array | None,
    ) -> None:
        super().__init__()
        graph, levels = space.graph, space.graph.levels
        # A child counts by its share of its siblings' documents.
        children = _row_shares(graph.children.multiply(space.counts[None, :]))
        self.bottom_up = TreeLSTM(in_width, width, children, -levels)
        self.top_down = TreeLSTM(in_width, width, _row_shares(graph.parents), levels)
        self.peers = None
        if adjacency is not None:
            self.peers = PeerGCN(in_width, width, adjacency, group_bounds(space, strategy))
        self.project = nn.Linear(width * (2 if adjacency is None else 3), 2 * width, bias=False)

    def forward(self, embeddings: Tensor) -> Tensor:
        views = filter(None, [self.bottom_up, self.top_down, self.peers])
        return self.project(torch.cat([view(embeddings) for view in views], dim=1)).relu()
