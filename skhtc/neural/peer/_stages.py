"""How the networks of Algorithm 1's stages are started, trained and run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse

from skhtc._labels.exemplars import choose_exemplars
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.vectors import centred
from skhtc.neural._network import Batches, Weights, infer, infer_arrays
from skhtc.neural._training import Stage, Trainer
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._losses import weighted_nodes, weighted_paths, with_neighbours
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._tied_head import TiedHead
from skhtc.neural.peer.paper._algorithm import Probabilities

# Bounds on the warm-up's probabilities that are kept, so that memory grows linearly.
MAX_TO_RANK, MIN_RANKED_DOCUMENTS = 20_000_000, 1000
MAX_NODES_CONFUSED = 256  # above which a document keeps a quarter as many
# Under the tied head, so many documents a label show its centroid and its peers well enough.
DOCUMENTS_IN_A_CENTROID, DOCUMENTS_FOR_PEERS = 16, 32
TEXTS_FOR_A_MEAN = 256
COST_OF_SCORING = 0.3  # a document, as a share of training on it

_STAGE_NAMES = ("warm-up", "main")


def build_network(
    model: PeerModel, encoder: Any, n_frozen_layers: int | None, trainer: Trainer, weights: Weights
) -> PeerNetwork:
    """With these weights, and otherwise with a pretrained encoder's or random ones."""
    with trainer.hardware.seeded(trainer.seed):
        network = replace(model, weights=weights).build()
    if "exemplars.columns" in weights:
        bank = (torch.tensor(weights[f"exemplars.{name}"]) for name in ("directions", "columns"))
        network.exemplars = Exemplars(*bank)
    network.encoder.load_state_dict(encoder.state_dict())
    network.load_weights(weights, strict=False)
    if model.head == "tied":
        # Half of a small encoder's weights, of which a batch uses a handful.
        network.encoder.get_input_embeddings().requires_grad_(False)
    network.freeze(n_frozen_layers)
    return network.to(trainer.hardware.device)


def mean_states(network: PeerNetwork, trainer: Trainer, n_documents: int) -> Array:
    """(n_sampled, width), of some of the user's documents, which are the first rows."""
    rows = trainer.rows[trainer.rows < n_documents]
    sample = rows[:: 1 + len(rows) // TEXTS_FOR_A_MEAN]
    return infer_arrays(network, trainer.sequences, sample, trainer.hardware, network.mean_states)[
        0
    ]


@dataclass
class PeerStages:
    trainer: Trainer
    model: PeerModel
    encoder: Any  # as it is before training
    n_frozen_layers: int | None  # None freezes all of it
    epochs: tuple[int, int]  # of each stage
    encoder_rate: float
    head_rate: float
    n_exemplars: int  # a label, that training draws texts towards
    n_documents: int  # the first rows are the user's
    first_name: int  # the rows from here on are names and descriptions
    unlabelled: Batches | None

    @property
    def labels(self) -> sparse.csr_array:
        return self.trainer.data.indicator

    def start(self, adjacency: sparse.csr_array | None, weights: Any = None) -> PeerNetwork:
        """A network with this peer graph, and otherwise with `weights` or as before training."""
        learned = {k: a for k, a in (weights or {}).items() if not k.endswith("peers.strengths")}
        model = replace(self.model, adjacency=adjacency)
        network = build_network(model, self.encoder, self.n_frozen_layers, self.trainer, learned)
        if weights is None and (self.n_exemplars or model.head == "tied"):
            self._start_from_exemplars(network)
        return network

    @cached_property
    def _exemplars(self) -> tuple[Array, Array]:
        """Their rows, in order, and the columns of their labels."""
        trainer = self.trainer
        pairs = trainer.data.assigned[trainer.rows][:, self.model.space.candidates].tocoo()
        kept = choose_exemplars(
            pairs.col, self.n_exemplars or DOCUMENTS_IN_A_CENTROID, trainer.seed
        )
        return trainer.rows[pairs.row[kept]], pairs.col[kept].astype(np.int64)

    def _start_from_exemplars(self, network: PeerNetwork) -> None:
        (rows, columns), trainer, space = self._exemplars, self.trainer, self.model.space
        distinct, places = np.unique(rows, return_inverse=True)
        trainer.progress.describe("encoding exemplars")
        directions = self.vectors(network, trainer.sequences, distinct)[places]

        def sums(is_wanted: Array) -> Array:
            labels = SparseRows.one_each(columns[is_wanted]).to_csr(len(space.candidates))
            return labels.T @ centred(directions[is_wanted])

        if isinstance(network.head, TiedHead):
            means = trainer.hardware.tensor(mean_states(network, trainer, self.n_documents))
            names, documents = sums(rows >= self.first_name), sums(rows < self.first_name)
            network.embeddings.data = network.head.start(space, names, documents, means)
        if self.n_exemplars:
            bank = Exemplars(torch.tensor(directions), torch.tensor(columns))
            network.exemplars = bank.to(trainer.hardware.device)

    def vectors(self, network: PeerNetwork, texts: Batches, rows: Array) -> Array:
        hardware, progress = self.trainer.hardware, self.trainer.progress
        progress.add(COST_OF_SCORING * len(rows))

        def report(n_rows: int) -> None:
            progress.advance(COST_OF_SCORING * n_rows)

        return infer_arrays(network, texts, rows, hardware, network.vectors, report)[0]

    def train(self, network: PeerNetwork, stage: int, beta: sparse.csr_array) -> None:
        data, hardware = self.trainer.data, self.trainer.hardware
        if self.model.sums_paths:
            loss = weighted_paths(beta, data, network.paths, hardware)
        else:
            loss = weighted_nodes(beta, data, hardware)
        if network.exemplars is not None:
            loss = with_neighbours(loss, network.exemplars, self._exemplars[0], data, hardware)
        trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        encoder = [trained.pop(name) for name in list(trained) if name.startswith("encoder.")]
        rates: Any = [(encoder, self.encoder_rate), (list(trained.values()), self.head_rate)]
        self.trainer.train(
            network, Stage(_STAGE_NAMES[stage], stage, self.epochs[stage], loss, rates)
        )

    def probabilities(self, network: PeerNetwork) -> Probabilities:
        trainer, rows = self.trainer, self.trainer.rows
        trainer.progress.describe("finding peers")
        if self.model.head == "tied":
            rows = rows[
                choose_exemplars(trainer.data.strata[rows], DOCUMENTS_FOR_PEERS, trainer.seed)
            ]
        likeliest, sample = self._probabilities(network, trainer.sequences, rows)
        if self.unlabelled is not None:
            others = np.arange(len(self.unlabelled.lengths))
            sample = self._probabilities(network, self.unlabelled, others)[1]
        return Probabilities(self.labels[rows], likeliest, sample)

    def _probabilities(
        self, network: PeerNetwork, sequences: Batches, rows: Array
    ) -> tuple[sparse.csr_array, Array]:
        """The likeliest nodes of every row, and all the nodes of a sample of the rows."""
        trainer, n_nodes = self.trainer, len(self.model.space.graph)
        n_sampled = max(MAX_TO_RANK // n_nodes, MIN_RANKED_DOCUMENTS)
        is_sampled = np.zeros(len(sequences.lengths), dtype=bool)
        is_sampled[np.random.default_rng(trainer.seed).permutation(rows)[:n_sampled]] = True
        n_kept = n_nodes if n_nodes <= MAX_NODES_CONFUSED else MAX_NODES_CONFUSED // 4
        groups, likeliest, sample = [], [], []
        trainer.progress.add(COST_OF_SCORING * len(rows))
        for group, (logits, _) in infer(network, sequences, rows, trainer.hardware):
            if self.model.sums_paths:
                under = network.paths.under_nodes(network.paths(logits))
            else:
                under = logits.sigmoid()
            values, nodes = (part.cpu().numpy() for part in under.topk(n_kept))
            groups.append(group)
            likeliest.append(SparseRows.from_table(nodes, values))
            sample.append(under.cpu().numpy()[is_sampled[group]])
            trainer.progress.advance(COST_OF_SCORING * len(group))
        return SparseRows.in_order(likeliest, groups).to_csr(n_nodes), np.concatenate(sample)
