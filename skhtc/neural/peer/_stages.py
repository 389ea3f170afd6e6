"""The two stages of training (Algorithm 1)."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from skhtc._decisions.query import HeldOut, Query
from skhtc._labels.exemplars import choose_exemplars
from skhtc._utils.ragged import Array, SparseRows
from skhtc.neural._network import Batches, Weights, infer
from skhtc.neural._training import Stage, Trainer
from skhtc.neural.peer._aids import Aids, EarlierAids, Weighing
from skhtc.neural.peer._confusion import confusion_of
from skhtc.neural.peer._exemplars import Exemplars
from skhtc.neural.peer._label_encoder import group_bounds
from skhtc.neural.peer._losses import weighted_bce, weighted_paths, with_neighbours
from skhtc.neural.peer._model import PeerModel, Reader
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._relevancy import adjacency_of, rank_profiles
from skhtc.neural.peer._starting import start_head
from skhtc.neural.peer._states import (
    COST_OF_ENCODING,
    COST_OF_LOWER_LAYERS,
    COST_OF_SCORING,
    embed,
    encode_once,
    has_room_for,
    mean_states,
    stand_in,
)
from skhtc.text._tokens import SampledTokens, Sequences

# Bounds on the warm-up's probabilities that are kept, so that memory grows linearly.
_MOST_FOR_RANKS = 20_000_000
_FEWEST_RANKED_DOCUMENTS = 1000
_MOST_FOR_CONFUSION = 256
_DOCUMENTS_IN_A_CENTROID = 16
_DOCUMENTS_FOR_PEERS = 32
_STAGE_NAMES = ("warm-up", "main")
WARM_UP, MAIN = range(2)


class WarmUp(NamedTuple):
    """All that the second stage needs from the first, for any tau and adjacency source."""

    weights: Weights | None
    label_embeddings: Array
    rank_graphs: tuple[sparse.csr_array, sparse.csr_array] | None
    confusion: sparse.csr_array
    history: list[dict[str, Any]]


@dataclass
class Stages:
    trainer: Trainer
    tokens: Sequences
    model: PeerModel
    encoder: Any  # as it is before training
    n_frozen_layers: int | None  # None freezes all of it
    tokens_a_text: int | None  # the most that the upper layers train on in an epoch
    encoder_rate: float
    head_rate: float
    n_peers: int | None
    n_exemplars: int
    cache_folder: Path | None
    n_names: int  # the first rows are names and descriptions
    remembered: Array  # the directions of the next rows, whose texts are absent
    reader: Reader | None = None  # of the encoder, once that no longer changes

    def __post_init__(self) -> None:
        if self.n_frozen_layers is None:
            self.reader = self.model.reader_of(
                self.encoder, self.trainer.hardware, self.cache_folder
            )

    def _batches(self, tokens: Sequences) -> Batches:
        return tokens if self.reader is None else self.reader(tokens)

    def start(
        self, adjacency: sparse.csr_array | None, weights: Weights | None = None
    ) -> PeerNetwork:
        """A network with this peer graph, and otherwise with `weights` or as before training."""
        trainer, hardware = self.trainer, self.trainer.hardware
        learned = {
            k: array for k, array in (weights or {}).items() if not k.endswith("peers.strengths")
        }
        with hardware.seeded(trainer.seed):
            network = replace(self.model, adjacency=adjacency, weights=learned).build()
        network.encoder.load_state_dict(self.encoder.state_dict())
        network.load_weights(learned, strict=False)
        network.to(hardware.device)
        if self.model.head == "tied":
            # Half of a small encoder's weights, of which a batch uses a handful.
            network.encoder.get_input_embeddings().requires_grad_(False)
        network.freeze(self.n_frozen_layers)
        if trainer.sequences is self.tokens:
            self._keep_frozen_states(network)
        if weights is None:
            self._start_from_what_is_known(network)
        return network

    def _keep_frozen_states(self, network: PeerNetwork) -> None:
        """Run the frozen layers once, and not in every epoch."""
        if self.n_frozen_layers is None:
            self._keep_final_states(network)
        # A GPU runs a few layers in less time than their states take to reach it.
        elif self.n_frozen_layers and self.trainer.hardware.device.type == "cpu":
            self._keep_lower_states(network, self.n_frozen_layers)

    def _keep_final_states(self, network: PeerNetwork) -> None:
        trainer, texts = self.trainer, self._batches(self.tokens)
        rows = np.arange(len(trainer.data))
        states = encode_once(network, texts, rows, trainer, COST_OF_ENCODING)
        trainer.sequences = states
        if len(self.remembered):
            length = self._mean_states(network).norm(dim=1).mean().item()
            stand_in(states, self.n_names, length * self.remembered)

    def _keep_lower_states(self, network: PeerNetwork, n_layers: int) -> None:
        """These hold each token's context, so the upper layers can train on a sample of them."""
        trainer, held_out = self.trainer, self.trainer.data.held_out
        rows = trainer.rows if held_out is None else np.union1d(trainer.rows, held_out)
        lengths = self.tokens.lengths
        n_tokens = lengths[rows].sum()
        if not has_room_for(n_tokens, network):
            return
        if self.tokens_a_text is not None:
            lengths[trainer.rows] = np.minimum(lengths[trainer.rows], self.tokens_a_text)
        reader = self.model.reader_of(self.encoder, trainer.hardware, self.cache_folder, n_layers)
        texts = self.tokens if reader is None else reader(self.tokens)
        cost = COST_OF_LOWER_LAYERS * n_tokens / lengths[rows].sum()
        trainer.sequences = SampledTokens(encode_once(network, texts, rows, trainer, cost), lengths)

    def _mean_states(self, network: PeerNetwork) -> torch.Tensor:
        """Of some of the user's documents."""
        trainer = self.trainer
        rows = trainer.rows[trainer.rows >= self.n_names + len(self.remembered)]
        return mean_states(network, trainer.sequences, rows, trainer.hardware)

    def _start_from_what_is_known(self, network: PeerNetwork) -> None:
        trainer, is_tied = self.trainer, self.model.head == "tied"
        trains_neighbours = bool(self.n_exemplars) and self.n_frozen_layers is not None
        if not (is_tied or trains_neighbours):
            return
        if self.n_exemplars:
            rows = self._exemplar_rows(trainer.rows)
            columns = self._columns[rows]
        else:
            pairs = trainer.data.most_specific[trainer.rows][:, self.model.space.candidates].tocoo()
            kept = choose_exemplars(pairs.col, _DOCUMENTS_IN_A_CENTROID, trainer.seed)
            rows, columns = trainer.rows[pairs.row[kept]], pairs.col[kept]
        exemplars = self._exemplars(network, trainer.sequences, rows, columns)
        if is_tied:
            is_name = trainer.hardware.tensor(rows < self.n_names)
            start_head(network, exemplars, is_name, self._mean_states(network))
        if trains_neighbours:
            network.exemplars = exemplars

    def train(
        self, network: PeerNetwork, stage: int, epochs: int, importance: sparse.csr_array
    ) -> None:
        trainer, data, hardware = self.trainer, self.trainer.data, self.trainer.hardware
        if self.model.sums_paths:
            loss = weighted_paths(importance, data, network.paths, hardware)
        else:
            loss = weighted_bce(importance, hardware)
        if network.exemplars is not None:
            loss = with_neighbours(
                loss, network.exemplars, self._exemplar_rows(trainer.rows), data, hardware
            )
        trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        encoder = [trained.pop(name) for name in list(trained) if name.startswith("encoder.")]
        rates: Any = [(encoder, self.encoder_rate), (list(trained.values()), self.head_rate)]
        trainer.train(network, Stage(_STAGE_NAMES[stage], stage, epochs, loss, rates))

    def warm_up(self, epochs: int, unlabelled: Sequences | None, *, keep_weights: bool) -> WarmUp:
        trainer = self.trainer
        network = self.start(self.model.adjacency)
        self.train(network, WARM_UP, epochs, trainer.data.indicator.astype(np.float32))
        trainer.progress.describe("finding peers")
        rows = trainer.rows
        if self.model.head == "tied":  # a sample of each label shows its peers just as well
            rows = rows[
                choose_exemplars(trainer.data.strata[rows], _DOCUMENTS_FOR_PEERS, trainer.seed)
            ]
            trainer.progress.skip(COST_OF_SCORING * (len(trainer.rows) - len(rows)))
        likeliest, sample = self._probabilities(network, trainer.sequences, rows)
        if unlabelled is not None:
            others = np.arange(len(unlabelled.lengths))
            sample = self._probabilities(network, self._batches(unlabelled), others)[1]
        graphs = self.peer_graphs(rank_profiles(sample)) if self.model.gcn_strategy else None
        weights = None
        if keep_weights:
            frozen = {name for name, p in network.named_parameters() if not p.requires_grad}
            weights = {
                name: array for name, array in network.weights().items() if name not in frozen
            }
        confusion = confusion_of(trainer.data.indicator[rows], likeliest)
        return WarmUp(weights, label_embeddings(network), graphs, confusion, trainer.history)

    def peer_graphs(self, profiles: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The GCN's graph, and the one within each level, which is easier to read."""
        own, by_level = (
            adjacency_of(profiles, group_bounds(self.model.space, strategy), self.n_peers)
            for strategy in (self.model.gcn_strategy, "level_wise")
        )
        return own, by_level

    def settle(self, graphs: tuple[Any, Any]) -> tuple[Any, Any]:
        """The same peer graphs on every rank, and the same again when a fit resumes."""
        checkpoints, names = self.trainer.checkpoints, ("own", "by_level")
        if saved := checkpoints.read("peers"):
            parts = ([tensor.numpy() for tensor in saved[name]] for name in names)
            own, by_level = (sparse.csr_array(tuple(part), graphs[0].shape) for part in parts)
            return self.trainer.hardware.agree_on((own, by_level))
        graphs = self.trainer.hardware.agree_on(graphs)
        tensors = ([torch.tensor(a) for a in (g.data, g.indices, g.indptr)] for g in graphs)
        checkpoints.write("peers", dict(zip(names, tensors, strict=True)))
        return graphs

    def finish(
        self, network: PeerNetwork, query: Query, earlier: EarlierAids | None, *, reads_words: bool
    ) -> tuple[Array, Aids, HeldOut | None]:
        """Renew the exemplars, whose rows it returns, and score held-out rows as `predict` will."""
        trainer, rows = self.trainer, np.zeros(0, dtype=int)
        texts: Batches = trainer.sequences
        if self.n_frozen_layers is not None:
            self.reader = self.model.reader_of(network.encoder, trainer.hardware, None)
            texts = self._batches(self.tokens)
            network.freeze(None)
        if not self.model.sums_paths:
            return rows, Aids(), trainer.score_held_out(network, query, texts)
        if self.n_exemplars:
            rows = self._exemplar_rows(trainer.data.trainable)
            network.exemplars = self._exemplars(network, texts, rows, self._columns[rows])
        # Fine-tuning draws related texts together by itself.
        interpolates = self.n_frozen_layers is None
        if earlier is not None:
            interpolates = "interpolated" in earlier.strengths
        weighing = Weighing(trainer, network, texts, rows, interpolates, reads_words, earlier)
        return rows, *weighing.fit(query)

    @cached_property
    def _columns(self) -> Array:
        data = self.trainer.data
        return np.searchsorted(
            data.space.candidates, data.most_specific.indices[: len(data.trainable)]
        )

    def _exemplar_rows(self, rows: Array) -> Array:
        return rows[choose_exemplars(self._columns[rows], self.n_exemplars, self.trainer.seed)]

    def _exemplars(
        self, network: PeerNetwork, texts: Batches, rows: Array, columns: Array
    ) -> Exemplars:
        hardware, progress = self.trainer.hardware, self.trainer.progress
        progress.describe("encoding exemplars")
        progress.add(COST_OF_SCORING * len(rows))
        distinct, places = np.unique(rows, return_inverse=True)
        directions = embed(network, texts, distinct, hardware, progress)[places]
        n_labels = len(self.model.space.candidates)
        exemplars = Exemplars(directions, hardware.tensor(columns.astype(np.int64)), n_labels)
        return exemplars.to(hardware.device)

    def _probabilities(
        self, network: PeerNetwork, sequences: Batches, rows: Array
    ) -> tuple[sparse.csr_array, Array]:
        """The likeliest nodes of every row, and all the nodes of a sample of the rows."""
        trainer, n_nodes = self.trainer, len(self.model.space.graph)
        n_sampled = max(_MOST_FOR_RANKS // n_nodes, _FEWEST_RANKED_DOCUMENTS)
        is_sampled = np.zeros(len(sequences.lengths), dtype=bool)
        is_sampled[np.random.default_rng(trainer.seed).permutation(rows)[:n_sampled]] = True
        n_kept = n_nodes if n_nodes <= _MOST_FOR_CONFUSION else _MOST_FOR_CONFUSION // 4
        groups, likeliest, sample = [], [], []
        for group, (logits, _) in infer(network, sequences, rows, trainer.hardware):
            under = (
                network.paths.under_nodes(network.paths(logits))
                if self.model.sums_paths
                else logits.sigmoid()
            )
            values, nodes = (part.cpu().numpy() for part in under.topk(n_kept))
            groups.append(group)
            likeliest.append(SparseRows.from_table(nodes, values))
            sample.append(under.cpu().numpy()[is_sampled[group]])
            trainer.progress.advance(COST_OF_SCORING * len(group))
        return SparseRows.in_order(likeliest, groups).to_csr(n_nodes), np.concatenate(sample)


def label_embeddings(network: PeerNetwork) -> Array:
    with torch.no_grad():
        labels = network.eval().labels().float().cpu().numpy()
    network.eval()  # forgets them, as the next pass may use another precision
    return labels
