"""What speaks for a label beside the trained network, and how far each is trusted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax

from skhtc._decisions.query import HeldOut, Query, Scores
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.parts import Part
from skhtc._utils.ragged import Array, SparseRows, restoring_order
from skhtc._utils.regression import fit_softmax
from skhtc.neural._network import Batches, infer
from skhtc.neural._training import Trainer
from skhtc.neural.peer._exemplars import USUAL_STRENGTH, Exemplars
from skhtc.neural.peer._network import PeerNetwork
from skhtc.neural.peer._words import WordModel, fit_words
from skhtc.semantic._interpolation import MOST_LANDMARKS, Interpolation
from skhtc.text._encoder import unit
from skhtc.text._inputs import Inputs

_USUAL_STRENGTHS = {"nearest": USUAL_STRENGTH, "interpolated": 20.0, "words": 0.4}
_NEAREST_BESIDE_INTERPOLATED = 3.0
_MOST_STRENGTH = 50.0
_RIVALS = 128


class Aids(NamedTuple):
    """Those that run on the host. The exemplars are part of the network."""

    interpolation: Interpolation | None = None
    words: WordModel | None = None

    def add_to(self, table: Array, directions: Array, X: Inputs) -> Array:
        """Each label's log-probability, from the network's scores of some documents."""
        if self.interpolation is not None:
            table = table + self.interpolation.match(directions)
        if self.words is not None:
            table = table + self.words.match(X)
        return log_softmax(table, axis=1)

    def to_part(self) -> Part:
        return {
            "interpolation": self.interpolation and self.interpolation.to_part(),
            "words": self.words and self.words.to_part(),
        }

    @classmethod
    def from_part(cls, part: Part, space: LabelSpace, width: int) -> "Aids":
        interpolation, words = part["interpolation"], part["words"]
        return cls(
            interpolation and Interpolation.from_part(interpolation, len(space.candidates), width),
            words and WordModel.from_part(words, space),
        )


class EarlierAids(NamedTuple):
    """What a warm start keeps when the earlier texts are absent, and cannot be weighed again.

    A model of the new documents' words alone would speak against all the earlier labels.
    """

    strengths: dict[str, float]
    words: WordModel | None


@dataclass
class Weighing:
    """Fits the aids of a network whose encoder no longer changes."""

    trainer: Trainer
    network: PeerNetwork
    texts: Batches
    exemplar_rows: Array
    interpolates: bool
    reads_words: bool
    earlier: EarlierAids | None

    def fit(self, query: Query) -> tuple[Aids, HeldOut | None]:
        """Also sets the exemplars' strength, and scores held-out rows as `predict` will."""
        data, seed, exemplars = self.trainer.data, self.trainer.seed, self.network.exemplars
        strengths, held_out, interpolation = dict(_USUAL_STRENGTHS), None, None
        if self.interpolates:
            strengths["nearest"] = _NEAREST_BESIDE_INTERPOLATED
        words, of_words = None, None
        if self.earlier is not None:
            strengths |= self.earlier.strengths
            words = self.earlier.words if self.reads_words else None
            if words is not None and data.held_out is not None:
                of_words = replace(words, strength=1.0).match(data.X.take(data.held_out))
        elif self.reads_words:
            words, of_words = fit_words(data, seed, torch.get_num_threads())
        if data.held_out is not None:
            scores, signals = self._held_out_signals(data.held_out, of_words)
            tables = np.stack([scores, *(strengths[name] * signals[name] for name in signals)])
            factors = _weigh(tables, data.labels_of(data.held_out), data.space.candidates)
            for name, factor in zip(signals, factors.tolist(), strict=True):
                strengths[name] = min(strengths[name] * factor, _MOST_STRENGTH)
            table = log_softmax(scores + sum(strengths[n] * signals[n] for n in signals), axis=1)
            chosen = query.select(table, data.space.candidates, data.space)
            held_out = HeldOut(Scores.of(chosen), data.held_out)
        if exemplars is not None:
            exemplars.strength.fill_(strengths["nearest"])
            if self.interpolates:
                interpolation = _interpolate(exemplars, seed).times(strengths["interpolated"])
        return Aids(interpolation, words and replace(words, strength=strengths["words"])), held_out

    def _held_out_signals(
        self, rows: Array, of_words: Array | None
    ) -> tuple[Array, dict[str, Array]]:
        """The network's scores, and what each aid makes of these rows without having seen them."""
        network, hardware = self.network, self.trainer.hardware
        groups, outputs = zip(*infer(network, self.texts, rows, hardware), strict=True)
        order, signals = restoring_order(list(groups)), {}

        def gather(function: Callable[..., torch.Tensor]) -> Array:
            return torch.cat([function(*output) for output in outputs]).cpu().numpy()[order]

        if network.exemplars is not None:
            trained = network.exemplars.subset(hardware.tensor(~np.isin(self.exemplar_rows, rows)))
            signals["nearest"] = gather(lambda _, directions: trained(directions))
            if self.interpolates:
                vectors = gather(lambda _, directions: directions)
                signals["interpolated"] = _interpolate(trained, self.trainer.seed).match(vectors)
        if of_words is not None:
            signals["words"] = of_words
        scores = gather(lambda logits, _: network.paths(logits)).astype(np.float64)
        return hardware.agree_on((scores, signals))


def _interpolate(exemplars: Exemplars, seed: int) -> Interpolation:
    """Lets an exemplar also speak for the labels that resemble its own."""
    directions, columns = exemplars.directions.cpu().numpy(), exemplars.columns.cpu().numpy()
    labels = SparseRows.one_each(columns).to_csr(exemplars.n_labels).astype(np.float32)
    centroids = unit(labels.T @ unit(directions - directions.mean(axis=0)))
    rows = np.random.default_rng(seed).permutation(len(columns))[:MOST_LANDMARKS]
    return Interpolation.fit(directions[rows], labels[rows], 0 * centroids, centroids, seed)


def _weigh(tables: Array, labels: TrainingSet, nodes: Array) -> Array:
    """The factor of each table but the first that best explains the labels. Columns are `nodes`."""
    rivals = np.argsort(-tables.sum(axis=0), axis=1)[:, :_RIVALS]
    features = np.take_along_axis(tables, rivals[None], axis=2)
    is_true = SparseRows.from_table(nodes[rivals], rivals).found_in(labels.most_specific)
    is_true, prior = is_true.reshape(rivals.shape), np.ones(len(tables))
    factors = fit_softmax(features, is_true, labels.weights, prior, n_positive=len(prior))
    return factors[1:] / factors[0]
