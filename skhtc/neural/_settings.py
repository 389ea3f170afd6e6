"""The parameters of the training loop, and what one run of it is given."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np

from skhtc._decisions.query import Query
from skhtc._encoders.hardware import Hardware
from skhtc._inputs.inputs import Inputs
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ValidationPlan
from skhtc._utils.ragged import Array
from skhtc._version import __version__

MIN_BATCH, MAX_BATCH, MIN_BATCHES = 8, 64, 50  # "auto" gives small data that many in an epoch
MIN_STEPS, MAX_AUTO_EPOCHS = 300, 40


class Run(NamedTuple):
    """One training of a network, on the rows of `data` that the plan does not hold out."""

    data: TrainingSet
    plan: ValidationPlan
    hardware: Hardware
    seed: int
    query: Query  # for the held-out rows

    @property
    def rows(self) -> Array:
        return np.setdiff1d(np.arange(len(self.data)), self.plan.folds)

    @property
    def validation(self) -> Inputs | None:
        return self.plan.validation


@dataclass(frozen=True)
class LoopSettings:
    """Each field but the first is the estimator's parameter of that name."""

    of_training: dict[str, str]  # all the parameters that change what the network learns
    epochs: int | str
    batch_size: int | str
    gradient_accumulation: int
    schedule: str
    weight_decay: float
    token_dropout: float | str
    patience: int | None
    checkpoint: Any
    compile: bool
    verbose: bool | int | str

    def rows_in_a_step(self, n_rows: int) -> int:
        auto = min(max(n_rows // MIN_BATCHES, MIN_BATCH), MAX_BATCH)
        batch_size = auto if isinstance(self.batch_size, str) else int(self.batch_size)
        return batch_size * self.gradient_accumulation

    def count_epochs(self, n_rows: int, usual: int, min_steps: int = MIN_STEPS) -> int:
        """`epochs` or, for "auto", the usual number, raised until small data gets enough steps."""
        if not isinstance(self.epochs, str):
            return int(self.epochs)
        n_steps = math.ceil(n_rows / self.rows_in_a_step(n_rows))
        return max(usual, min(math.ceil(min_steps / n_steps), MAX_AUTO_EPOCHS))

    def fingerprint(self, run: Run, inputs: Any, ignore: tuple[str, ...] = ()) -> str:
        """A hash of everything that training depends on."""
        settings = {name: v for name, v in self.of_training.items() if name not in ignore}
        sets = run.data, run.plan.source
        labels = [(s.indicator.indptr, s.indicator.indices, s.weights) for s in sets]
        split = run.plan.parts, run.seed, repr(run.hardware.dtype)
        return joblib.hash((__version__, settings, run.data.graph.outline(), labels, split, inputs))
