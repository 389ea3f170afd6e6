"""What the encoder makes of texts, apart from training."""

import math
import shutil
import tempfile

import numpy as np
import torch
from torch import Tensor

from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, offsets, restoring_order
from skhtc.neural._network import Batches, infer
from skhtc.neural._training import Trainer
from skhtc.neural.peer._network import PeerNetwork
from skhtc.text._hardware import Hardware
from skhtc.text._tokens import Sequences
from skhtc.text._transformers import pool

_MOST_BYTES_IN_MEMORY = 2**30
_TEXTS_FOR_A_MEAN = 256
# Encoding a document costs about this many passes of the head over it.
COST_OF_ENCODING = 8.0
# Scoring a document costs about this share of training on it.
COST_OF_SCORING = 0.3
# Running the frozen half of an encoder costs about this share of training the other half.
COST_OF_LOWER_LAYERS = 0.15


def has_room_for(n_tokens: int, network: PeerNetwork) -> bool:
    """Whether so many tokens' states fit in memory, or in half of the temporary folder."""
    n_bytes = 2 * n_tokens * network.encoder.config.hidden_size
    return (
        n_bytes <= _MOST_BYTES_IN_MEMORY
        or n_bytes <= shutil.disk_usage(tempfile.gettempdir()).free / 2
    )


def encode_once(
    network: PeerNetwork, texts: Batches, rows: Array, trainer: Trainer, cost: float
) -> Sequences:
    """The states of these rows after the frozen layers, in float16. Other rows are left empty.

    `cost` is that of encoding a document, in passes of training over it.
    """
    bounds = offsets(np.bincount(rows, texts.lengths[rows], len(texts.lengths)).astype(int))
    states = _allocate(int(bounds[-1]), network)
    trainer.progress.describe("encoding")
    trainer.progress.add(cost * len(rows))
    places = Sequences(bounds, np.arange(len(states)))
    for group, encoded in infer(network, texts, rows, trainer.hardware, network.encode_frozen):
        positions, mask = places.pad(group)
        states[positions[mask]] = encoded.clamp(-6e4, 6e4).half().cpu().numpy()[mask]
        trainer.progress.advance(cost * len(group))
    return Sequences(bounds, states)


def _allocate(n_tokens: int, network: PeerNetwork) -> Array:
    """In memory or, if large, in a temporary file."""
    shape = n_tokens, network.encoder.config.hidden_size
    n_bytes = 2 * math.prod(shape)
    if n_bytes <= _MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype=np.float16)
    # Writing to a mapped file on a full disk kills the process, without an exception.
    if not has_room_for(n_tokens, network):
        raise OSError(
            f"The frozen encoder's states need {n_bytes / 1e9:.1f} GB, which is over half of the "
            f"free space in {tempfile.gettempdir()}. Set TMPDIR to a larger disk, or lower "
            "max_length."
        )
    with tempfile.TemporaryFile() as file:  # the mapping keeps it until the fit ends
        return np.memmap(file, np.float16, "w+", shape=shape)


def mean_states(network: PeerNetwork, texts: Batches, rows: Array, hardware: Hardware) -> Tensor:
    """The mean over the tokens, for a sample of `rows`."""

    def mean(items: Tensor, mask: Tensor) -> Tensor:
        return pool(network.encode(items, mask), mask, "mean")

    sample = rows[:: 1 + len(rows) // _TEXTS_FOR_A_MEAN]
    return torch.cat([found for _, found in infer(network, texts, sample, hardware, mean)])


def stand_in(states: Sequences, first_row: int, vectors: Array) -> None:
    """Give all the tokens of some rows one vector each."""
    end = first_row + len(vectors)
    tokens = slice(states.bounds[first_row], states.bounds[end])
    states.items[tokens] = np.repeat(vectors, states.lengths[first_row:end], axis=0)


def embed(
    network: PeerNetwork,
    sequences: Batches,
    rows: Array,
    hardware: Hardware,
    progress: Progress | None = None,
) -> Tensor:
    """A unit vector for each of `rows`, which are sorted."""

    def direction(items: Tensor, mask: Tensor) -> Tensor:
        return network.direction(network.encode(items, mask), mask)

    groups, directions = [], []
    for group, found in infer(network, sequences, rows, hardware, direction):
        groups.append(group)
        directions.append(found)
        if progress is not None:
            progress.advance(COST_OF_SCORING * len(group))
    return torch.cat(directions)[restoring_order(groups)]
