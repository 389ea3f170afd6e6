"""What the encoder makes of texts, apart from training."""

import tempfile

import numpy as np
import torch
from torch import Tensor

from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, offsets, restoring_order
from skhtc.neural._network import Batches, infer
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


def fits_in_memory(n_tokens: int, network: PeerNetwork) -> bool:
    return 2 * n_tokens * network.encoder.config.hidden_size <= _MOST_BYTES_IN_MEMORY


def encode_once(
    network: PeerNetwork, texts: Batches, rows: Array, hardware: Hardware, progress: Progress
) -> Sequences:
    """The states of these rows after the frozen layers, in float16. Other rows are left empty.

    They are kept in memory or, if large, in a temporary file.
    """
    bounds = offsets(np.bincount(rows, texts.lengths[rows], len(texts.lengths)).astype(int))
    shape = int(bounds[-1]), network.encoder.config.hidden_size
    states: Array
    if fits_in_memory(shape[0], network):
        states = np.empty(shape, dtype=np.float16)
    else:
        with tempfile.TemporaryFile() as file:  # the mapping keeps it until the fit ends
            states = np.memmap(file, np.float16, "w+", shape=shape)
    progress.describe("encoding")
    places = Sequences(bounds, np.arange(len(states)))
    for group, encoded in infer(network, texts, rows, hardware, network.encode_frozen):
        positions, mask = places.pad(group)
        states[positions[mask]] = encoded.clamp(-6e4, 6e4).half().cpu().numpy()[mask]
        progress.advance((COST_OF_ENCODING if network.n_frozen_layers is None else 0) * len(group))
    return Sequences(bounds, states)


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
