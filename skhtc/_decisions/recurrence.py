"""The confidence that a document deserves for being a copy of training documents.

Held-out documents are new to the model, so they say nothing of those that recur. What does is how
often a training document has the label of its own copies.
"""

from dataclasses import dataclass

import numpy as np

from skhtc._decisions.precision import lower_bound
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import fit_logistic

_FEWEST_REPEATED = 30
_LEAST_SHARE_REPEATED = 0.01
_PIECES_OF_A_FEW_WORDS = 20
_DOUBTFUL_ODDS = np.log(0.85 / 0.15)
_NODE_MULTIPLIER = 0x9E3779B97F4A7C15


@dataclass
class Recurrence(Stored):
    """For (document, label) pairs of the training set, the log-odds that a copy has it too."""

    kind = "copies"
    keys: Array = stored("keys", "n_pairs")  # sorted
    odds: Array = stored("log_odds", "n_pairs")
    accuracy: float = stored("accuracy")  # of giving a copy the labels that most others have
    n_repeated: int = stored("repeated_documents")
    node_multiplier: int = stored("node_multiplier", default=_NODE_MULTIPLIER)

    @classmethod
    def fit(cls, data: TrainingSet) -> "Recurrence | None":
        """None where too few documents are repeated to learn from, or to matter."""
        fingerprints = data.sketch.fingerprints
        _, documents, n_copies = np.unique(fingerprints, return_inverse=True, return_counts=True)
        n_repeated = int((n_copies > 1).sum())
        if n_repeated < max(_FEWEST_REPEATED, _LEAST_SHARE_REPEATED * len(n_copies)):
            return None
        labels = SparseRows.from_csr(data.assigned)
        pairs = _pair(labels.repeat(fingerprints), labels.nodes, _NODE_MULTIPLIER)
        keys, firsts, n_for = np.unique(pairs, return_index=True, return_counts=True)
        n_against = labels.repeat(n_copies[documents])[firsts] - n_for
        # Each copy is left out in turn: one that has the label, or one that lacks it.
        others_for = np.append(n_for - 1, n_for)
        others_against = np.append(n_against, n_against - 1)
        is_true = np.arange(len(others_for)) < len(keys)
        # A text that is repeated a thousand times must not decide alone.
        weights = np.append(n_for, n_against) / np.sqrt(np.tile(n_for + n_against, 2) / 2)
        is_trial = (others_for > 0) & (weights > 0)
        is_majority = is_trial & (others_for >= others_against)
        if not is_majority.any():
            return None
        sizes = labels.repeat(np.diff(data.sketch.indptr))[firsts]
        features = _features(
            *(a[is_trial] for a in (others_for, others_against, np.tile(sizes, 2)))
        )
        prior = np.array([0.5, 1.0, 0.0, 0.0])
        fitted = fit_logistic(features, is_true[is_trial], weights[is_trial], prior, n_positive=1)
        accuracy = np.average(is_true[is_majority], weights=weights[is_majority])
        odds = (fitted @ _features(n_for, n_against, sizes)).astype(np.float32)
        # Copies may agree only because rows were duplicated. That must not vouch for a few words
        # that were seen once, and can recur by chance: they count as new, unless they are in doubt.
        may_be_chance = (n_for + n_against == 1) & (sizes < _PIECES_OF_A_FEW_WORDS)
        is_kept = ~may_be_chance | (odds < _DOUBTFUL_ODDS)
        return cls(keys[is_kept], odds[is_kept], float(accuracy), n_repeated)

    def recall(self, fingerprints: Array, nodes: Array) -> Array:
        """The log-odds of each pair, or NaN if training did not have it."""
        keys = _pair(fingerprints, nodes, self.node_multiplier)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.odds[places], np.nan).astype(np.float64)

    def confidence_for(self, precision: float, of_new_documents: float) -> float:
        """The confidence at which the recurring documents meet a precision by themselves."""
        least_accuracy = float(lower_bound(self.accuracy, self.n_repeated))
        if least_accuracy >= precision:
            return min(of_new_documents, precision)
        return precision + min(self.accuracy - least_accuracy, (1 - precision) / 2)


def _pair(fingerprints: Array, nodes: Array, multiplier: int) -> Array:
    return fingerprints + nodes.astype(np.uint64) * np.uint64(multiplier)


def _features(n_for: Array, n_against: Array, n_pieces: Array) -> Array:
    """A word or two can be the same by chance, so shortness counts too."""
    ratio = np.log((n_for + 0.5) / (n_against + 0.5))
    return np.stack([ratio, np.ones(len(ratio)), n_against > 0, 3 * np.exp(-n_pieces / 8)])
