"""Thresholds for several labels a document.

A prediction raises an F1 score when its probability is above half that score (Lipton, Elkan and
Naryanaswamy, 2014). Micro-F1 therefore wants one threshold, and macro-F1 a lower one for each node
that is hard to predict. A weighted sum of the two wants a weighted mean of the thresholds, in
which a node's own counts for more the rarer the node is.
"""

from dataclasses import dataclass, replace

import numpy as np

from skhtc._decisions.ranking import as_assigned
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows

MACRO_SHARES = {"micro": 0.0, "balanced": 0.4, "macro": 1.0}
_GRID = np.linspace(0.05, 0.7, 27)
_PRIOR_DOCUMENTS = 5.0
_MOST_MICRO_F1_FORGONE = 0.002  # by "balanced"


@dataclass
class Thresholds(Stored):
    """The best threshold for micro-F1, and for each node's own F1."""

    kind = "half_f1"
    micro: float = stored("micro")
    own: Array = stored("by_node", "n_nodes")
    rarity: Array = stored("rarity", "n_nodes")  # the mean node's documents, over this node's
    macro_shares: dict[str, float] = stored("macro_shares")  # how much macro-F1 counts in a goal

    @classmethod
    def fit(cls, probabilities: SparseRows, labels: TrainingSet, space: LabelSpace) -> "Thresholds":
        n_nodes, truth = len(space.counts), labels.indicator
        candidates = probabilities.select(probabilities.values >= _GRID[0])
        if space.by_assignment:
            candidates, truth = as_assigned(candidates, space), labels.assigned
        cells = candidates.nodes * len(_GRID) + np.digitize(candidates.values, _GRID) - 1
        weights = candidates.repeat(labels.weights)

        def above_each(weights: Array) -> Array:
            table = np.bincount(cells, weights, n_nodes * len(_GRID)).reshape(n_nodes, -1)
            return table[:, ::-1].cumsum(axis=1)[:, ::-1]

        hits = above_each(weights * candidates.found_in(truth))
        sizes = above_each(weights) + (labels.weights @ truth)[:, None]
        micro_f1 = 2 * hits.sum(axis=0) / np.maximum(sizes.sum(axis=0), 1e-12)
        # The best point of a noisy curve is itself noisy; half its height is steady.
        micro = micro_f1.max() / 2
        # A node with few held-out documents borrows the F1 of nodes about as common as it is.
        column = np.searchsorted(_GRID, 0.25)
        hits, sizes = hits[:, column], sizes[:, column]
        bands = np.log(space.target_counts + 1).astype(int)
        borrowed = (
            _PRIOR_DOCUMENTS
            * (np.bincount(bands, 2 * hits) + micro)
            / (np.bincount(bands, sizes) + 1)
        )
        own_f1 = (2 * hits + borrowed[bands]) / (sizes + _PRIOR_DOCUMENTS)
        own = np.maximum(own_f1 / 2, _GRID[0])
        fitted = cls(max(micro, _GRID[0]), own, _rarity(space), MACRO_SHARES)
        return fitted._affordable(candidates, labels.weights, (labels.weights @ truth).sum())

    def _affordable(self, probabilities: SparseRows, of_rows: Array, n_true: float) -> "Thresholds":
        """Lower macro-F1's share in "balanced" until it is expected to cost little micro-F1."""
        weights = probabilities.repeat(of_rows)

        def micro_f1(limits: Array) -> float:
            # A count of the actual hits would vary by more than the cost that is allowed.
            chosen = weights * (probabilities.values >= limits[probabilities.nodes])
            return 2 * (chosen @ probabilities.values) / max(chosen.sum() + n_true, 1e-12)

        least = micro_f1(self.for_goal("micro")) - _MOST_MICRO_F1_FORGONE
        for share in MACRO_SHARES["balanced"] * 0.7 ** np.arange(6):
            thresholds = replace(self, macro_shares=MACRO_SHARES | {"balanced": float(share)})
            if micro_f1(thresholds.for_goal("balanced")) >= least:
                break
        return thresholds

    def moved(self, old: Array, new: Array, space: LabelSpace) -> "Thresholds":
        """In a revised hierarchy, where nodes `old` are `new`. Any other node gets `micro`."""
        own = np.full(len(space.graph), self.micro)
        own[new] = self.own[old]
        return replace(self, own=own, rarity=_rarity(space))

    def for_goal(self, goal: str) -> Array:
        pull = self.macro_shares[goal] * self.rarity
        rest = 1 - self.macro_shares[goal]
        return (rest * self.micro + pull * self.own) / (rest + pull)


def _rarity(space: LabelSpace) -> Array:
    counts = np.maximum(space.target_counts, 1)
    return counts[space.n_candidates_under > 0].mean() / counts
