"""The one place that decides which rows are held out."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from skhtc._labels.splitting import deal
from skhtc._labels.training_set import TrainingSet
from skhtc._utils.ragged import Array

MIN_ROWS_TO_SPLIT = 20  # distinct ones
MIN_ROWS_TO_SPARE = 300  # with fewer, a costly model trains on all, and an extra one on a part
ENOUGH_HELD_OUT = 1500  # cross-validation runs only as many folds as give so many rows
MIN_HELD_OUT, MAX_HELD_OUT = 50, 5000
HELD_OUT_SHARE = 0.05
# Where the rows also weigh scorers, up to this share is held out until there are enough.
STACKING_SHARE = 0.15


@dataclass(frozen=True)
class ValidationPlan:
    """The rows on which a model is weighed and calibrated, in parts of `source`.

    Under "folds", each part is scored by an extra model that leaves it out. Under "hold_out", a
    model that is too costly to fit twice never trains on the one part. In both, `source` is the
    training set. Under "given", it is the user's validation set, which the final model scores.
    """

    source: TrainingSet
    parts: list[Array]
    scheme: Literal["folds", "hold_out", "given"] = "folds"

    @classmethod
    def given(cls, validation: TrainingSet) -> "ValidationPlan":
        return cls(validation, [np.arange(len(validation))], "given")

    @classmethod
    def cross_validation(
        cls,
        data: TrainingSet,
        seed: int,
        n_folds: int = 5,
        *,
        enough: int = ENOUGH_HELD_OUT,
        stratified: bool = True,
    ) -> "ValidationPlan":
        """As many of the folds as hold `enough` distinct rows."""
        if len(data) < MIN_ROWS_TO_SPLIT or (n_rows := _counting(data).sum()) < MIN_ROWS_TO_SPLIT:
            return cls(data, [])
        shares = [min(1 / n_folds, MAX_HELD_OUT / n_rows)] * n_folds
        if (rest := 1 - sum(shares)) > 1e-9:
            shares.append(rest)
        fold_of = _deal(data, shares, seed, stratified=stratified)
        sizes = np.bincount(fold_of, _counting(data), n_folds)[:n_folds]
        n_needed = 1 + np.searchsorted(np.cumsum(sizes), min(enough, sizes.sum()))
        return cls(data, _usable(data, [fold_of == fold for fold in range(n_needed)]))

    @classmethod
    def hold_out(
        cls, data: TrainingSet, fraction: float | str, seed: int, *, for_stacking: bool = False
    ) -> "ValidationPlan":
        """Read `validation_fraction`. On small data, "auto" is one fold of three."""
        if isinstance(fraction, str):
            if (n_rows := data.can_judge.sum()) < MIN_ROWS_TO_SPARE:
                return cls.cross_validation(data, seed, n_folds=3, enough=1)
            to_stack = min(STACKING_SHARE * n_rows, ENOUGH_HELD_OUT) if for_stacking else 0
            size = max(HELD_OUT_SHARE * n_rows, to_stack, MIN_HELD_OUT)
            fraction = int(min(size, MAX_HELD_OUT)) / n_rows
        if fraction == 0:
            return cls(data, [])
        is_held_out = _deal(data, [fraction, 1 - fraction], seed) == 0
        return cls(data, _usable(data, [is_held_out]), "hold_out")

    @property
    def folds(self) -> list[Array]:
        """The training rows that each extra model leaves out, if it is cheap to fit."""
        return [] if self.scheme == "given" else self.parts

    @property
    def validation(self) -> Any:
        """The `Inputs` that the user gave to validate on, if any."""
        return self.source.X if self.scheme == "given" else None

    @property
    def rows(self) -> Array:
        return np.concatenate([np.zeros(0, dtype=int), *self.parts])

    def __len__(self) -> int:
        return sum(map(len, self.parts))


def _counting(data: TrainingSet) -> Array:
    """The rows that add to the size of a part."""
    return data.is_original & data.can_judge


def _deal(data: TrainingSet, shares: list[float], seed: int, *, stratified: bool = True) -> Array:
    # Shuffling by content makes the parts independent of the order of the rows.
    keys = data.sketch.fingerprints * np.uint64(2 * seed + 1)
    strata = data.strata if stratified else np.zeros(len(data), dtype=int)
    return deal(strata, keys, data.clusters, _counting(data), np.array(shares))


def _usable(data: TrainingSet, masks: list[Array]) -> list[Array]:
    """The rows of each part that is not empty, and leaves some label to train on."""
    is_labelled = np.diff(data.assigned.indptr) > 0
    if not data.can_judge.all():  # the others are held out only as copies, or with their group
        is_wanted = np.isin(data.clusters, data.clusters[data.can_judge])
        masks = [mask & is_wanted for mask in masks]
    return [np.flatnonzero(mask) for mask in masks if mask.any() and is_labelled[~mask].any()]
