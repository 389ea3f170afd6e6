"""What the encoder makes of texts, apart from training."""

import tempfile

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, restoring_order
from skhtc.neural._network import infer
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._network import Paths, PeerNetwork
from skhtc.text._hardware import Hardware
from skhtc.text._names import readable_names
from skhtc.text._tokens import Sequences, Tokenizer

_MOST_BYTES_IN_MEMORY = 2**30
_EMBEDDING_LENGTH = 5.0
_NAME_WEIGHT = 0.5
# Encoding a document costs about this many passes of the head over it.
COST_OF_ENCODING = 8.0
# Scoring a document costs about this share of training on it.
COST_OF_SCORING = 0.3


def encode_once(
    network: PeerNetwork, tokens: Sequences, hardware: Hardware, progress: Progress
) -> Sequences:
    """Every token's state in float16: in memory or, if large, in a temporary file."""
    shape = len(tokens.items), network.encoder.config.hidden_size
    states: Array
    if 2 * shape[0] * shape[1] <= _MOST_BYTES_IN_MEMORY:
        states = np.empty(shape, dtype=np.float16)
    else:
        with tempfile.TemporaryFile() as file:  # the mapping keeps it until the fit ends
            states = np.memmap(file, np.float16, "w+", shape=shape)
    progress.describe("encoding")
    places = Sequences(tokens.bounds, np.arange(len(states)))
    for rows, encoded in infer(
        network, tokens, np.arange(len(tokens.lengths)), hardware, network.encode
    ):
        positions, mask = places.pad(rows)
        states[positions[mask]] = encoded.clamp(-6e4, 6e4).half().cpu().numpy()[mask]
        progress.advance(COST_OF_ENCODING * len(rows))
    return Sequences(tokens.bounds, states)


def embed_names(network: PeerNetwork, tokenizer: Tokenizer, hardware: Hardware) -> Tensor:
    """The encoder's embedding of each node's name and descriptions, less what all of them share."""
    graph = network.space.graph
    parts = zip(readable_names(graph), graph.descriptions, strict=True)
    texts = tokenizer([". ".join([name, *descriptions]) for name, descriptions in parts])
    means = embed(network, texts, np.arange(len(graph)), hardware)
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
    sequences: Sequences,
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
