"""Fitting the weights of some signals to held-out rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skhtc._utils.ragged import Array
from skhtc._utils.regression import fit_logistic, fit_softmax
from skhtc._utils.selection import top_columns

N_RIVALS = 48  # of a row's true labels; less likely ones hardly bear on the weights
# The precisions of a Gaussian prior on the weights' common scale, and on each weight beside that.
# How sure a blend should be is learned at once, and its make-up needs more evidence.
SCALE_PENALTY, L2_PENALTY = 2.0, 8.0


class Rivals(NamedTuple):
    """Some held-out rows' true labels, among the labels that could be taken for them."""

    signals: Array  # (n_rows, n_signals, n_rivals)
    offsets: Array  # (n_rows, n_rivals), added to the logits; minus infinity marks padding
    is_true: Array  # (n_rows, n_rivals)
    weights: Array  # (n_rows,)

    @classmethod
    def among(
        cls, tables: list[Array], offsets: Array, logits: Array, is_true: Array, weights: Array
    ) -> "Rivals":
        """The highest of `logits`, to whose shape the tables broadcast.

        A true label that is not among them stays out. Let in, it would be there for scoring low,
        and among many labels that turns the weights upside down.
        """
        columns = top_columns(logits, N_RIVALS)

        def pick(table: Array) -> Array:
            return np.take_along_axis(np.broadcast_to(table, logits.shape), columns, axis=1)

        return cls(np.stack(list(map(pick, tables)), axis=1), pick(offsets), pick(is_true), weights)

    @classmethod
    def joined(cls, parts: Iterable["Rivals"]) -> "Rivals":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def is_first_true(self, weights: Array) -> Array:
        """Whether these weights of the signals give a true label each row's highest logit."""
        logits = weights @ self.signals + self.offsets
        return self.is_true[np.arange(len(logits)), logits.argmax(axis=1)]


def fit_weights(
    rivals: Rivals,
    prior: Array,
    *,
    exclusive: bool,
    n_positive: int = 0,
    l2_penalty: float = L2_PENALTY,
) -> Array:
    """The weights of a softmax over `exclusive` rivals, or of a logistic regression for each.

    The first `n_positive` stay above zero.
    """
    signals, offsets, is_true, weights = rivals
    signals = signals.swapaxes(0, 1).astype(np.float64, order="C")
    weights = weights / weights.mean()
    covariance = np.outer(prior, prior) / SCALE_PENALTY + np.eye(len(prior)) / l2_penalty
    penalty = np.linalg.inv(covariance)
    if exclusive:
        return fit_softmax(
            signals,
            is_true,
            weights,
            prior,
            n_positive=n_positive,
            offsets=offsets,
            penalty=penalty,
        )
    rows, columns = np.nonzero(np.isfinite(offsets))
    entries = signals[:, rows, columns], is_true[rows, columns], weights[rows]
    return fit_logistic(*entries, prior, n_positive=n_positive, penalty=penalty)
