"""Checks of parameters, texts and weights."""

import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._limits import MAX_TEXT_LENGTH
from ._rows import Array


class Rule(NamedTuple):
    """What a parameter accepts, in words and as a test. Combine rules with ``|``."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ValueError(f"{name} must be {self.description}, not {value!r:.200}.")


def one_of(*options: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


def integer(low: int) -> Rule:
    return Rule(
        f"an integer of at least {low}",
        lambda value: isinstance(value, Integral) and value is not True and int(value) >= low,
    )


def number(low: float, high: float = math.inf, *, closed: str = "both") -> Rule:
    has_low = closed in ("both", "left")
    has_high = closed in ("both", "right") and high < math.inf

    def accepts(value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool):
            return False
        return bool(
            low < float(value) < high or (has_low and value == low) or (has_high and value == high)
        )

    return Rule(f"a number in {'(['[has_low]}{low}, {high}{')]'[has_high]}", accepts)


def instance_of(description: str, *types: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, types))


NONE = one_of(None)
BOOLEAN = instance_of("True or False", bool, np.bool_)
POSITIVE = number(0, closed="neither")
FOLDER = instance_of("a folder", str, os.PathLike)
N_JOBS = NONE | Rule("a non-zero integer", lambda value: isinstance(value, Integral) and value != 0)
RANDOM_STATE = NONE | integer(0) | instance_of("a RandomState", np.random.RandomState)


def check_parameters(owner: object, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(value := getattr(owner, name)):
            rule.check(f"The {name!r} parameter of {type(owner).__name__}", value)


def draw_seed(random_state: Any) -> int:
    """Turn `random_state` into an integer without touching NumPy's global generator."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def holds_text(X: Any) -> bool:
    """Whether X is meant as texts, even faulty ones, and not as a matrix of numbers."""
    if isinstance(X, str | bytes):
        return True
    if sparse.issparse(X):
        return False
    if isinstance(X, list | tuple) and X and isinstance(X[0], str):
        return True
    values = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    is_text = (isinstance(v, str | bytes) or (v is None and values.ndim == 1) for v in values.flat)
    return values.dtype.kind in "OUST" and any(is_text)


def check_texts(X: Any, name: str = "X") -> list[str]:
    """Return X as a list of strings, or say what is wrong with it."""
    if isinstance(X, str | bytes):
        raise ValueError(f"{name} is one bare string. Pass a list of texts, such as [text].")
    if not isinstance(X, list) or (X and not isinstance(X[0], str)):
        values = np.asarray(X, dtype=object)
        if values.ndim == 0:
            raise ValueError(
                f"{name} must be a list, array or Series of texts, not a {type(X).__name__}."
            )
        if values.ndim > 1 and values.shape[1:] != (1,):
            raise ValueError(
                f"{name} has shape {values.shape}, but must be one column of texts. "
                "Select the text column, or join the columns into one."
            )
        X = values.ravel().tolist()
    if not X:
        raise ValueError(f"{name} is empty: at least one text is needed.")
    if set(map(type, X)) != {str} or max(map(len, X)) > MAX_TEXT_LENGTH:
        for row, text in enumerate(X):
            if not isinstance(text, str):
                raise ValueError(
                    f"{name} must hold only texts, but row {row} is {text!r:.60} "
                    f"({type(text).__name__}). Drop the row, or give it a string such as ''."
                )
            if len(text) > MAX_TEXT_LENGTH:
                raise ValueError(
                    f"The text at row {row} of {name} has {len(text):,} characters; "
                    f"the limit is {MAX_TEXT_LENGTH:,}."
                )
    return X


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if (bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise ValueError(
            f"sample_weight must be finite and not negative; row {bad[0]} is {weights[bad[0]]}."
        )
    if not weights.any():
        raise ValueError("sample_weight must hold at least one non-zero weight.")
    return weights


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def check_same_length(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        counts = " and ".join(f"{name} has {n}" for name, n in lengths.items())
        raise ValueError(f"Found inconsistent numbers of samples: {counts}.")


def take_rows(X: Any, rows: Array | slice) -> Any:
    """Index a list of texts or a matrix."""
    if isinstance(rows, slice):
        return X if rows.start == 0 and rows.stop >= count_rows(X) else X[rows]
    return [X[row] for row in rows.tolist()] if isinstance(X, list) else X[rows]
