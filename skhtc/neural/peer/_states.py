"""Running the frozen layers once, and not in every epoch."""

import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skhtc._encoders.encoder import LARGEST_HALF, Encoder, TokenStates, states_or_tokens
from skhtc._encoders.hardware import Hardware
from skhtc._encoders.runtime import run_graph
from skhtc._encoders.tokens import Sequences, TokenizedTexts
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array
from skhtc.neural._network import Batches, infer
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._network import PeerNetwork

MAX_BYTES_IN_MEMORY = 2**30


@dataclass
class FrozenLayers:
    """Those of `network`, which all the networks of a fit have in common."""

    model: PeerModel
    network: PeerNetwork
    hardware: Hardware
    progress: Progress
    cache_folder: Path | None

    @cached_property
    def in_eight_bits(self) -> Encoder | None:
        network, folder = self.network, self.cache_folder
        return self.model.in_eight_bits(
            network.encoder, self.hardware, folder, network.n_frozen_layers
        )

    def run(self, texts: TokenizedTexts, cost: float) -> Sequences:
        """The texts' states after these layers, in float16, or their tokens if that is better.

        `cost` is that of encoding a text, in passes of training over it.
        """
        network, tokens = self.network, texts.tokens
        shape = len(tokens.items), network.width
        if network.n_frozen_layers is not None and not self._is_worth_keeping(shape):
            return tokens
        states, rows = _allocate(shape), np.arange(len(texts.texts))
        batches = states_or_tokens(self.in_eight_bits, texts)
        places = Sequences(tokens.bounds, np.arange(len(states)))
        self.progress.describe("encoding")
        self.progress.add(cost * len(rows))
        for group, found in infer(network, batches, rows, self.hardware, network.encode_frozen):
            positions, mask = places.pad(group)
            found = found.clamp(-LARGEST_HALF, LARGEST_HALF).half()
            states[positions[mask]] = found.cpu().numpy()[mask]
            self.progress.advance(cost * len(group))
        return Sequences(tokens.bounds, states)

    def _is_worth_keeping(self, shape: tuple[int, int]) -> bool:
        """A GPU runs a few layers in less time than their states take to reach it."""
        is_on_cpu = self.hardware.device.type == "cpu"
        return bool(self.network.n_frozen_layers) and is_on_cpu and _has_room(shape)


def through_upper_layers(kept: Any, network: PeerNetwork, model: PeerModel) -> Batches:
    """The final states in 8 bits, as in predicting, from what the frozen layers left."""
    first = network.n_frozen_layers if kept.items.ndim > 1 else 0
    graph = model.eight_bit_graph(network.encoder, slice(first, None))
    return TokenStates(
        lambda rows: run_graph(graph, model.n_threads, kept.take(rows)), kept.lengths
    )


def stand_in(states: Sequences, rows: Array, vectors: Array) -> None:
    """Give all the tokens of some consecutive rows one vector each."""
    tokens = slice(states.bounds[rows[0]], states.bounds[rows[-1] + 1])
    states.items[tokens] = np.repeat(vectors, states.lengths[rows], axis=0)


def _n_bytes(shape: tuple[int, int]) -> int:
    return 2 * shape[0] * shape[1]


def _has_room(shape: tuple[int, int]) -> bool:
    """In memory, or in half of the temporary folder."""
    if _n_bytes(shape) <= MAX_BYTES_IN_MEMORY:
        return True
    return _n_bytes(shape) <= shutil.disk_usage(tempfile.gettempdir()).free / 2


def _allocate(shape: tuple[int, int]) -> Array:
    if _n_bytes(shape) <= MAX_BYTES_IN_MEMORY:
        return np.empty(shape, dtype=np.float16)
    # Writing to a mapped file on a full disk kills the process, without an exception.
    if not _has_room(shape):
        raise OSError(
            f"The frozen encoder's states need {_n_bytes(shape) / 1e9:.1f} GB, which is over half "
            f"of the free space in {tempfile.gettempdir()}. Set TMPDIR to a larger disk, or lower "
            "max_length."
        )
    with tempfile.TemporaryFile() as file:  # the mapping keeps it until the fit ends
        return np.memmap(file, np.float16, "w+", shape=shape)
