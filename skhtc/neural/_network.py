"""What the training loop asks of a network, and running one without gradients."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._branches import Effort
from .._rows import Array, Rows, offsets
from ._batching import split_by_size
from ._hardware import Hardware
from ._tokens import Sequences, Tokenizer

Weights = dict[str, Array]

_BUILDING = threading.Lock()


class Network(nn.Module):
    """Maps a padded batch to whatever its loss needs."""

    most_tokens: int = 2**15  # in one forward pass; a larger batch is split
    tokens_at_once_on_a_cpu: int = 2**11  # when predicting; more fall out of its caches

    def collate(self, items: Array, mask: Array) -> tuple[Array, ...]:
        """The arguments of `forward`, worked out on the host."""
        return items, mask

    def node_scores(self, *inputs: Tensor, effort: Effort) -> Rows:
        """A `Model`'s log-scores."""
        raise NotImplementedError

    def synchronise(self) -> None:
        """After a distributed epoch, share between the ranks what gradients do not carry."""

    def inputs(self, items: Array, mask: Array, hardware: Hardware) -> list[Tensor]:
        return [hardware.tensor(array) for array in self.collate(items, mask)]

    def weights(self) -> Weights:
        return {
            name: t.detach().to("cpu", copy=True).numpy() for name, t in self.state_dict().items()
        }

    def load_weights(self, weights: Weights, *, strict: bool = True) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict)


def infer(
    network: Network,
    sequences: Sequences,
    rows: Array,
    hardware: Hardware,
    function: Callable[..., Any] | None = None,
) -> Iterator[tuple[Array, Any]]:
    """Yield groups of rows, with what `function`, by default the network, makes of them."""
    if network.training:
        network.eval()
    most = network.most_tokens
    if hardware.device.type == "cpu":
        most = min(most, network.tokens_at_once_on_a_cpu)
    for group in split_by_size(rows, sequences.lengths, most):
        with torch.no_grad(), hardware.autocast():
            result = (function or network)(*network.inputs(*sequences.pad(group), hardware))
        yield group, result


def score_rows(
    network: Network, sequences: Sequences, rows: Array, hardware: Hardware, effort: Effort = "all"
) -> Rows:
    """Scores for `rows`, which are sorted. The ranks share the work."""
    own = rows[hardware.rank :: hardware.n_ranks]
    parts = list(
        infer(network, sequences, own, hardware, partial(network.node_scores, effort=effort))
    )
    groups, scores = zip(
        *(part for of_rank in hardware.gather(parts) for part in of_rank), strict=True
    )
    stacked = Rows.stack(scores)
    entries = np.argsort(stacked.repeat(np.concatenate(groups)), kind="stable")
    lengths = stacked.lengths[np.argsort(np.concatenate(groups))]
    return Rows(offsets(lengths), stacked.nodes[entries], stacked.values[entries])


class NeuralModel:
    """A fitted network as plain data, from which the torch module is built when first needed.

    Subclasses are dataclasses. So a model pickles, copies and saves alike from any device.
    """

    tokenizer: Tokenizer
    weights: Weights
    device: str
    precision: str

    def build(self) -> Network:
        """The network, with fresh weights."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    @cached_property
    def running(self) -> tuple[Any, Hardware]:
        hardware = Hardware.for_predicting(self.device, self.precision)
        with _BUILDING, hardware.seeded(0):
            network = self.build()
        network.load_weights(self.weights)
        return network.to(hardware.device).eval(), hardware

    def scores(self, X: list[str], effort: Effort) -> Rows:
        network, hardware = self.running
        return score_rows(network, self.tokenizer(X), np.arange(len(X)), hardware, effort)

    def run_on(self, text: str, function: Callable[..., Any]) -> Any:
        network, hardware = self.running
        return next(infer(network, self.tokenizer([text]), np.arange(1), hardware, function))[1]
