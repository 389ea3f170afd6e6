"""Moving each name towards the unlabelled texts that it attracts."""

from collections.abc import Callable

import numpy as np

from skhtc._utils.ragged import Array
from skhtc._utils.regression import softmax
from skhtc.text._encoder import unit

_ROUNDS = 3
_SHARPNESS = 2.25
_BALANCE = 0.25  # how far a label that attracts many texts is held back
_HALFWAY = 30  # texts
_FURTHEST = 4.0
_FULL_AGREEMENT = 0.5
# The mean best match at which names count as telling nothing about the texts, and as telling.
_NO_GRIP, _FULL_GRIP = 2.1, 2.5


def adapt_names(names: Array, texts: Array, match: Callable[[Array], Array]) -> Array:
    """`match` scores the texts against some label vectors, as 10 x a cosine."""
    centred, adapted = texts - texts.mean(axis=0), names
    # Names that are little more than codes would only be moved towards noise.
    reach = np.interp(match(names).max(axis=1).mean(), [_NO_GRIP, _FULL_GRIP], [0, _FURTHEST])
    for _ in range(_ROUNDS):
        shares = softmax(_SHARPNESS * match(adapted))
        for _ in range(3):
            shares /= (shares.sum(axis=0) + 1e-6) ** _BALANCE
            shares /= shares.sum(axis=1, keepdims=True)
        shares **= 2  # a text that is torn between labels says little about either
        sizes = shares.sum(axis=0)[:, None]
        means = shares.T @ centred / (sizes + 1e-9)
        # Texts that fit no label still go somewhere, and must not carry that name off.
        agreement = np.clip(
            (unit(means) * names).sum(axis=1, keepdims=True) / _FULL_AGREEMENT, 0, 1
        )
        adapted = unit(names + reach * agreement * sizes / (sizes + _HALFWAY) * means)
    return adapted.astype(np.float32)
