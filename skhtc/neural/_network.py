"""What the training loop asks of a network, and running one without gradients."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from skhtc._decisions.query import NOTHING_KNOWN, Query, Scores
from skhtc._encoders.batching import split_by_size
from skhtc._encoders.encoder import TokenStates
from skhtc._encoders.hardware import Hardware
from skhtc._encoders.tokens import SampledTokens, Sequences, Tokenizer
from skhtc._inputs.inputs import Inputs
from skhtc._storage.fields import Stored, stored
from skhtc._storage.parts import Part
from skhtc._utils.forks import fork_safe
from skhtc._utils.ragged import Array, SparseRows, restoring_order
from skhtc.base._model import Model

Weights = dict[str, Array]
Batches = Sequences | SampledTokens | TokenStates

_BUILDING = threading.Lock()


class Network(nn.Module):
    """Maps a padded batch to whatever its loss needs."""

    most_tokens: int = 2**15  # in one forward pass; a larger batch is split
    tokens_at_once_on_a_cpu: int = 2**11  # when predicting; more fall out of its caches

    def collate(self, items: Array, mask: Array) -> tuple[Array, ...]:
        """The arguments of `forward`, worked out on the host."""
        return items, mask

    def node_scores(self, *inputs: Tensor, query: Query) -> SparseRows:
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
        try:
            self.load_state_dict({name: torch.tensor(a) for name, a in weights.items()}, strict)
        except RuntimeError as error:
            raise ValueError(f"the weights do not fit the network: {error}") from error


def infer(
    network: Network,
    sequences: Batches,
    rows: Array,
    hardware: Hardware,
    function: Callable[..., Any] | None = None,
) -> Iterator[tuple[Array, Any]]:
    """Yield groups of rows, with what `function`, by default the network, makes of them."""
    for group in group_rows(network, sequences, rows, hardware):
        yield group, run_batch(network, sequences, group, hardware, function or network)


def infer_arrays(
    network: Network,
    sequences: Batches,
    rows: Array,
    hardware: Hardware,
    function: Callable[..., Any],
    report: Callable[[int], None] = lambda n_rows: None,
) -> list[Array]:
    """The tensor or tensors that `function` makes of `rows`, which are sorted, on the host."""
    groups, outputs = [], []
    for group, output in infer(network, sequences, rows, hardware, function):
        tensors = output if isinstance(output, tuple) else (output,)
        groups.append(group)
        outputs.append([tensor.float().cpu().numpy() for tensor in tensors])
        report(len(group))
    return [np.concatenate(parts)[restoring_order(groups)] for parts in zip(*outputs, strict=True)]


def group_rows(
    network: Network, sequences: Batches, rows: Array, hardware: Hardware
) -> list[Array]:
    most = network.most_tokens
    if hardware.device.type == "cpu":
        most = min(most, network.tokens_at_once_on_a_cpu)
    return split_by_size(rows, sequences.lengths, most)


def run_batch(
    network: Network,
    sequences: Batches,
    rows: Array,
    hardware: Hardware,
    function: Callable[..., Any],
    **options: Any,
) -> Any:
    if network.training:
        network.eval()
    with torch.no_grad(), hardware.autocast():
        return function(*network.inputs(*sequences.pad(rows), hardware), **options)


def score_rows(
    network: Network, sequences: Batches, rows: Array, hardware: Hardware, query: Query
) -> SparseRows:
    """Scores for `rows`, which are sorted. The ranks share the work."""
    parts = []
    for group in group_rows(network, sequences, rows[hardware.rank :: hardware.n_ranks], hardware):
        own = query.take(group)
        parts.append(
            (group, run_batch(network, sequences, group, hardware, network.node_scores, query=own))
        )
    groups, scores = zip(
        *(part for of_rank in hardware.gather(parts) for part in of_rank), strict=True
    )
    return SparseRows.in_order(scores, groups)


@dataclass(kw_only=True)
class NeuralModel(Model, Stored):
    """A fitted network as plain data, from which the torch module is built when first needed.

    So a model pickles, copies and saves alike from any device.
    """

    tokenizer: Tokenizer
    weights: Weights = stored("weights")
    device: str
    precision: str
    history: list[dict[str, Any]] = stored("history")

    @abstractmethod
    def build(self) -> Network:
        """The network, whose weights are still to be loaded or trained."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def running(self) -> tuple[Any, Hardware]:
        hardware = Hardware.for_predicting(self.device, self.precision)
        with _BUILDING, hardware.seeded(0):
            network = self.build()
        network.load_weights(self.weights)
        return network.to(hardware.device).eval(), hardware

    def to_parts(self) -> tuple[Part, Part]:
        return self.tokenizer.to_part(), self.to_part()

    @classmethod
    def from_parts(cls, features: Part, part: Part, **context: Any) -> Self:
        model = cls.from_part(part, tokenizer=Tokenizer.from_part(features), **context)
        _ = model.running  # so that weights that do not fit the network show at once
        return model

    def texts(self, X: Inputs) -> list[str]:
        return X.texts(self.tokenizer.max_length)

    def validated_by(self, extra: Self) -> Self:
        """With whatever its held-out rows taught a model that was trained on the others."""
        return self

    @abstractmethod
    def run_network(self, X: Inputs, query: Query) -> Scores:
        """The scores, whether or not the texts are in a script that it knows."""

    @fork_safe
    def scores(self, X: Inputs, query: Query) -> Scores:
        scores = self.run_network(X, query)
        scores.familiarity[self.tokenizer.cannot_read(self.texts(X))] = NOTHING_KNOWN
        return scores

    @fork_safe
    def run_on(self, text: str, method: str) -> Any:
        network, hardware = self.running
        function = getattr(network, method)
        return run_batch(network, self.tokenizer([text]), np.arange(1), hardware, function)
