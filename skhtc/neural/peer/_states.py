"""What the encoder makes of texts, apart from training."""

import tempfile

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from skhtc._graph.graph import Graph
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, offsets, restoring_order
from skhtc.neural._network import Batches, infer
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._network import Paths, PeerNetwork
from skhtc.text._hardware import Hardware
from skhtc.text._names import readable_names
from skhtc.text._tokens import Sequences

_MOST_BYTES_IN_MEMORY = 2**30
_EMBEDDING_LENGTH = 5.0
_NAME_WEIGHT = 0.5
_TEXTS_FOR_A_LENGTH = 64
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


def stand_in(states: Sequences, first_row: int, directions: Array) -> None:
    """Give all the tokens of some rows these directions, at the length of the last texts' means."""
    end = first_row + len(directions)
    padded, mask = states.pad(np.arange(end, len(states.lengths))[-_TEXTS_FOR_A_LENGTH:])
    means = padded.sum(axis=1, dtype=np.float32) / mask.sum(axis=1, keepdims=True)
    vectors = directions * np.linalg.norm(means, axis=1).mean()
    tokens = slice(states.bounds[first_row], states.bounds[end])
    states.items[tokens] = np.repeat(vectors, states.lengths[first_row:end], axis=0)


def name_texts(graph: Graph) -> list[str]:
    parts = zip(readable_names(graph), graph.descriptions, strict=True)
    return [". ".join([name, *descriptions]) for name, descriptions in parts]


def embed_names(network: PeerNetwork, texts: Batches, hardware: Hardware) -> Tensor:
    """The encoder's embedding of each of `name_texts`, less what all of them share."""
    means = embed(network, texts, np.arange(len(texts.lengths)), hardware)
    return normalize(means - means.mean(dim=0), eps=1e-4)


def starting_embeddings(names: Tensor, exemplars: Exemplars, paths: Paths) -> Tensor:
    """V: for each node, its name and the centroids of the labels under it."""
    directions = exemplars.directions - exemplars.directions.mean(dim=0)
    of_labels = names.new_zeros(paths.n_labels, names.shape[1])
    of_labels = normalize(of_labels.index_add(0, exemplars.columns, directions), eps=1e-4)
    of_nodes = torch.zeros_like(names).index_add(0, paths.nodes, of_labels[paths.labels])
    return _EMBEDDING_LENGTH * normalize(_NAME_WEIGHT * names + normalize(of_nodes), eps=1e-4)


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
