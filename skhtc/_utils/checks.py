"""Checks of parameters, weights and groups."""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, KeysView, ValuesView
from numbers import Integral, Real
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from skhtc._utils.ragged import Array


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

    opening = "[" if has_low else "("
    closing = "]" if has_high else ")"
    return Rule(f"a number in {opening}{low}, {high}{closing}", accepts)


def instance_of(description: str, *types: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, types))


NONE = one_of(None)
AUTO = one_of("auto")
SEPARATOR = Rule("a non-empty string", lambda value: isinstance(value, str) and value != "")
BOOLEAN = instance_of("True or False", bool, np.bool_)
VERBOSE = BOOLEAN | integer(0) | AUTO
POSITIVE = number(0, closed="neither")
FOLDER = instance_of("a folder", str, os.PathLike)
MEMORY = NONE | FOLDER | instance_of("a joblib.Memory", joblib.Memory)
DEVICE = Rule(
    "'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'",
    lambda value: isinstance(value, str) and bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value)),
)
N_JOBS = NONE | Rule("a non-zero integer", lambda value: isinstance(value, Integral) and value != 0)
RANDOM_STATE = NONE | integer(0) | instance_of("a RandomState", np.random.RandomState)


def parameter(default: Any, rule: Rule) -> Any:
    """Declare an estimator's parameter, as a field of its dataclass."""
    return dataclasses.field(default=default, metadata={"rule": rule})


def check_parameters(owner: Any, names: Iterable[str] | None = None) -> None:
    """By default, all of them."""
    declared = owner.__dataclass_fields__
    for name in names or [field.name for field in dataclasses.fields(owner)]:
        rule, value = declared[name].metadata["rule"], getattr(owner, name)
        if not rule.accepts(value):
            rule.check(f"The {name!r} parameter of {type(owner).__name__}", value)


def draw_seed(random_state: Any) -> int:
    """Turn `random_state` into an integer without touching NumPy's global generator."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(materialised(sample_weight), dtype=np.float64)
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


def materialised(values: Any) -> Any:
    """A list in place of a generator or a view of a dict, which NumPy takes for one object."""
    return list(values) if isinstance(values, Iterator | KeysView | ValuesView) else values


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def check_same_length(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        counts = " and ".join(f"{name} has {n}" for name, n in lengths.items())
        raise ValueError(f"Found inconsistent numbers of samples: {counts}.")


def check_groups(groups: Any, n_rows: int) -> Array:
    """Number the groups from 0. A row without a group is a group of its own."""
    values = np.asarray(materialised(groups))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {values.shape}, but there are {n_rows} rows.")
    codes, distinct = pd.factorize(values.ravel())
    is_missing = codes < 0
    codes[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return codes
