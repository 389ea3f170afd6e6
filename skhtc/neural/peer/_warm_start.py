"""What a fitted model hands on to one that continues it, on other rows and other nodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from skhtc._decisions.decisions import Decisions
from skhtc._graph.graph import Graph
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import MIN_ROWS_TO_SPARE, ValidationPlan
from skhtc._scorers.linear import TermClassifier
from skhtc._stacking.fitting import catch_all_offsets
from skhtc._stacking.scorer import Corpus, Scorer
from skhtc._stacking.stack import Stack
from skhtc._utils.ragged import Array
from skhtc.hierarchy._matching import match_nodes
from skhtc.neural.peer._model import PeerModel
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._record import TrainingRecord
from skhtc.neural.peer._stacking import EarlierTerms, NetworkScores

OLD_ROWS_PER_NEW_ONE = 2  # that are rehearsed
MIN_OLD_ROWS = 256
MAX_ABSENT = 0.2  # of the earlier documents, as a share of the given ones, for the encoder to train


def graph_with_earlier_labels(model: PeerModel, data: TrainingSet) -> Graph | None:
    """The graph that `data` shows, plus the labels of earlier documents that it lacks, if any."""
    old, record = model.space.graph, model.record
    is_needed = np.ones(len(old), dtype=bool)
    if record is not None:
        is_absent = ~np.isin(record.fingerprints, data.sketch.fingerprints)
        is_needed = old.close(record.labels[is_absent]).sum(axis=0) > 0
    earlier, outline = old.outline(is_needed), data.graph.outline()
    if earlier.parents.keys() <= outline.parents.keys():
        return None
    outline.parents = earlier.parents | outline.parents
    outline.names = earlier.names | outline.names
    return Graph(outline)


@dataclass
class WarmStartState:
    """All of `model`, in terms of the nodes of `graph`."""

    model: PeerModel
    decisions: Decisions
    graph: Graph
    fingerprints: Array  # of all the documents that are given now

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The old and the new positions of the nodes that remain."""
        partner = match_nodes(self.model.space.graph, self.graph)
        return np.array(list(partner), dtype=int), np.array(list(partner.values()), dtype=int)

    @cached_property
    def _moves(self) -> sparse.csr_array:
        shape = len(self.model.space.graph), len(self.graph)
        return sparse.csr_array((np.ones(len(self.pairs[0]), dtype=bool), self.pairs), shape)

    @cached_property
    def _label_moves(self) -> sparse.csr_array:
        """A leaf that has been split no longer says where its documents belong."""
        was_split = self.model.space.graph.is_leaf & (self._moves @ ~self.graph.is_leaf)
        return sparse.diags_array(~was_split, dtype=bool).tocsr() @ self._moves

    @cached_property
    def _is_new_node(self) -> Array:
        return self._moves.sum(axis=0) == 0

    @cached_property
    def _record(self) -> TrainingRecord:
        if (record := self.model.record) is None:
            return TrainingRecord.empty(len(self.graph))
        return replace(record, labels=record.labels @ self._label_moves)

    @cached_property
    def _is_absent(self) -> Array:
        return ~np.isin(self._record.fingerprints, self.fingerprints)

    @property
    def keeps_encoder(self) -> bool:
        """Training it would spoil it for the documents that cannot be read again."""
        return bool(self._is_absent.sum() > MAX_ABSENT * len(self.fingerprints))

    @cached_property
    def absent(self) -> TrainingRecord:
        """The earlier documents that are not given again, and of those, the model's exemplars."""
        record, is_absent = self._record, self._is_absent
        can_stand_in = is_absent & (np.diff(record.labels.indptr) > 0) & self.keeps_encoder
        is_kept = can_stand_in[record.exemplars]
        exemplars = (np.cumsum(is_absent) - 1)[record.exemplars[is_kept]]
        is_held_out = record.is_held_out[is_absent]
        is_held_out[exemplars] = False  # they are about to be rehearsed
        fingerprints, labels = record.fingerprints[is_absent], record.labels[is_absent]
        return TrainingRecord(
            fingerprints, labels, is_held_out, exemplars, record.directions[is_kept]
        )

    def stack(self, corpus: Corpus, kinds: list[type[Scorer]], folds: list[Array]) -> Stack:
        """Where the earlier texts are absent: the scorers that it had, with the same weights.

        They go without the one fold, if there is one.
        """
        earlier, space = self.model.stack, corpus.space
        assert earlier is not None
        moves, positions = self._label_moves.tocoo(), np.full(len(self.graph), -1)
        positions[moves.col] = moves.row
        scorers: list[Scorer] = []
        for scorer in earlier.scorers:
            if isinstance(scorer, TermClassifier | EarlierTerms) and TermClassifier in kinds:
                scorers.append(EarlierTerms.of(scorer, space, positions))
            elif type(scorer) in kinds:
                scorers.append(next(type(scorer).fit_folds(corpus, folds)))
            elif isinstance(scorer, NetworkScores):
                scorers.append(replace(scorer, space=space))
        dropped = {n for s in earlier.scorers for n in s.priors} - {
            n for s in scorers for n in s.priors
        }
        stacker = earlier.stacker.without(dropped)
        stacker = replace(stacker, space=space, offsets=catch_all_offsets(space))
        n_listed = earlier.n_listed if space.is_large else None
        return replace(earlier, scorers=scorers, stacker=stacker, n_listed=n_listed)

    def counted_in(self, data: TrainingSet) -> TrainingSet:
        labels = self.absent.labels[np.diff(self.absent.labels.indptr) > 0]
        return replace(data, earlier_labels=labels)

    def _unseen_rows(self, data: TrainingSet) -> tuple[Array, Array]:
        """The rows that are fit to calibrate on: those held out before, and the new ones."""
        record, fingerprints = self._record, data.sketch.fingerprints
        is_trained = np.isin(fingerprints, record.fingerprints[~record.is_held_out])
        is_trained |= self.model.record is None
        is_unseen = ~np.isin(data.clusters, data.clusters[is_trained])
        was_held_out = np.isin(
            data.clusters, data.clusters[np.isin(fingerprints, record.fingerprints)]
        )
        return np.flatnonzero(is_unseen & was_held_out), np.flatnonzero(is_unseen & ~was_held_out)

    def keeps_calibration(self, data: TrainingSet) -> bool:
        """Whether the new rows are too few to calibrate on, and few beside the earlier ones."""
        if not self.decisions.is_calibrated:
            return False
        as_before, new = self._unseen_rows(data)
        n_earlier = len(self._record.fingerprints)
        return len(as_before) == 0 and len(new) < min(MIN_ROWS_TO_SPARE, n_earlier / 4)

    def plan(
        self, data: TrainingSet, seed: int, usual: Callable[[TrainingSet, int], ValidationPlan]
    ) -> ValidationPlan:
        """The rows that were held out before, and the `usual` part of the new ones."""
        as_before, new = self._unseen_rows(data)
        if self.keeps_calibration(data) or len(as_before) + len(new) == 0:
            return ValidationPlan(data, [])
        of_new = usual(data.take(new), seed) if len(new) else ValidationPlan(data, [])
        if len(as_before) == 0:
            return replace(of_new, source=data, parts=[new[part] for part in of_new.parts])
        spared = new[of_new.rows if of_new.scheme == "hold_out" else []]
        return ValidationPlan(data, [np.union1d(as_before, spared)], "hold_out")

    def rows_to_study(self, data: TrainingSet, rows: Array, n_documents: int, seed: int) -> Array:
        """Those of `rows` that say something new, and some others to keep the rest in mind.

        Only the first `n_documents` rows of `data` are the user's.
        """
        record = self._record
        codes = np.random.default_rng(0).integers(2**62, size=len(self.graph), dtype=np.uint64)
        studied = (record.fingerprints + record.labels @ codes)[~record.is_held_out]
        is_new = ~np.isin(data.sketch.fingerprints + data.assigned @ codes, studied)
        is_new[n_documents:] = data.assigned[n_documents:] @ self._is_new_node
        new, old = rows[is_new[rows]], rows[~is_new[rows]]
        if len(new) == 0:
            return rows
        n_old = max(OLD_ROWS_PER_NEW_ONE * len(new), MIN_OLD_ROWS)
        return np.union1d(new, np.random.default_rng(seed).permutation(old)[:n_old])

    def between_nodes(self, links: sparse.csr_array | None) -> sparse.csr_array | None:
        return None if links is None else sparse.csr_array(self._moves.T @ links @ self._moves)

    def peer_graph(self) -> sparse.csr_array | None:
        """As training left it. A new node starts with no peer but itself."""
        if self.model.adjacency is None:
            return None
        network, _ = self.model.running
        learned = self.between_nodes(network.label_encoder.peers.graph())
        return sparse.csr_array(learned + sparse.diags_array(self._is_new_node, dtype=np.float32))

    def hand_to(self, network: PeerNetwork) -> None:
        """Overwrite all but the new nodes' part of a network that has this encoder and graph."""
        before, after = self.pairs
        weights, axes = network.state_dict(), network.node_axes()
        for name, array in self.model.weights.items():
            if name not in weights or name.startswith("encoder."):
                continue
            old, new = torch.tensor(array, device=weights[name].device), weights[name]
            if name in axes:
                old = old.unflatten(axes[name], (self._moves.shape[0], -1)).movedim(axes[name], 0)
                new = new.unflatten(axes[name], (len(self.graph), -1)).movedim(axes[name], 0)
                new[after] = old[before]
            elif not name.endswith("peers.strengths"):
                new.copy_(old)
