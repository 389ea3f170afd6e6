"""What the neural estimators share: parameters of the loop, and setting it up."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Self

import joblib
import numpy as np

from skhtc._decisions.precision import check_enough_rows
from skhtc._decisions.query import HeldOut, Query
from skhtc._labels.training_set import TrainingSet
from skhtc._utils import validation as check
from skhtc._utils.docstrings import fill_docstring
from skhtc._utils.memory import cache_folder
from skhtc._utils.progress import Progress, shows_progress
from skhtc._utils.ragged import Array
from skhtc._version import __version__
from skhtc.base._docs import SHARED_DOCS
from skhtc.base._estimator import HierarchicalClassifier
from skhtc.neural._checkpoint import Checkpoints
from skhtc.neural._training import Recipe, Trainer
from skhtc.text._hardware import Hardware
from skhtc.text._tokens import Sequences

SHARE = check.number(0, 1, closed="left")

LOOP_RULES = {
    "epochs": check.integer(1) | check.AUTO,
    "batch_size": check.integer(1) | check.AUTO,
    "gradient_accumulation": check.integer(1),
    "schedule": check.one_of("linear", "constant"),
    "weight_decay": check.number(0),
    "token_dropout": SHARE | check.AUTO,
    "validation_fraction": SHARE | check.AUTO,
    "patience": check.NONE | check.integer(1),
    "checkpoint": check.NONE | check.FOLDER,
    "device": check.DEVICE,
    "precision": check.one_of("auto", "float32", "bfloat16", "float16"),
    "compile": check.BOOLEAN,
}

_LOOP_PARAMETERS = """\
batch_size : int or "auto", default="auto"
    The documents in a forward pass, over all ranks. "auto" is 64, and down to 8 for small data.
gradient_accumulation : int, default=1
    The batches in an optimiser step.
schedule : {"linear", "constant"}, default="linear"
    "linear" raises the learning rate over the first 6% of steps, then lowers it to zero.
weight_decay : float, default=0.01
    How strongly AdamW shrinks the weights.
validation_fraction : float or "auto", default="auto"
    The share of documents held out for early stopping and calibration, unless `fit` gets
    `X_val`. "auto" is 5%, between 50 and 5,000 documents. Under 300, it trains on
    all of them, and calibrates on an extra model that leaves out a third.
patience : int or None, default=5
    Stop after this many epochs without a better validation hF1. The best epoch is kept;
    of epochs within half a standard error of the best, the last.
checkpoint : str or path, optional
    A folder for the latest epoch. Running the same fit again resumes from it.
device : {"auto", "cpu", "cuda", "cuda:N", "mps"}, default="auto"
    "auto" is a CUDA GPU if there is one, and otherwise the CPU.
precision : {"auto", "float32", "bfloat16", "float16"}, default="auto"
    "auto" is mixed precision on a GPU, and for training on a CPU with bfloat16 instructions.
    Outside training, it runs a BERT or a RoBERTa on a CPU in 8 bits.
compile : bool, default=False
    Whether to train through ``torch.compile``, whose set-up only a long fit repays."""

documented = fill_docstring(shared_loop=_LOOP_PARAMETERS, **SHARED_DOCS)

_MOST_AUTO_EPOCHS = 40
# These do not change what the network learns.
_NOT_OF_TRAINING = {
    *("decoder", "threshold", "min_confidence", "target_precision", "calibrate", "verbose"),
    *("checkpoint", "memory", "hierarchy", "random_state", "encoder", "embeddings"),
    *("min_depth", "reject_share", "sep", "multilabel", "revision", "warm_start"),
}


class Run(NamedTuple):
    """One training of a network, on the `rows` of `data` that are not held out."""

    data: TrainingSet
    rows: Array
    hardware: Hardware
    seed: int
    query: Query  # for the held-out rows


class NeuralClassifier(HierarchicalClassifier):
    epochs: int | str
    batch_size: int | str
    gradient_accumulation: int
    schedule: str
    weight_decay: float
    token_dropout: float | str
    validation_fraction: float | str
    patience: int | None
    checkpoint: Any
    device: str
    precision: str
    compile: bool
    target_precision: float | None

    @abstractmethod
    def _train(self, run: Run, **extra: Any) -> tuple[Any, HeldOut | None]:
        """Train a `NeuralModel`, and score the held-out rows if there are any."""

    def _fit_model(
        self, data: TrainingSet, seed: int, query: Query, **extra: Any
    ) -> tuple[Any, HeldOut | None]:
        hardware = Hardware.for_training(self.device, self.precision)
        seed = hardware.agree_on(seed)

        def train(data: TrainingSet, held_out: Array | None) -> tuple[Any, HeldOut | None]:
            rows = data.trainable if held_out is None else np.setdiff1d(data.trainable, held_out)
            run = Run(replace(data, held_out=held_out), rows, hardware, seed, query)
            return self._train(run, **extra)

        rows, needs_extra_model = self._choose_held_out(data, seed, **extra)
        self._check_can_keep_promises(rows, **extra)
        if rows is None or not needs_extra_model:
            return train(data, rows)
        others = data.take(np.setdiff1d(data.trainable, rows))
        held_out = HeldOut(train(others, None)[0].scores(data.X.take(rows), query), rows)
        return train(data, None)[0], held_out

    def _choose_held_out(
        self, data: TrainingSet, seed: int, **extra: Any
    ) -> tuple[Array | None, bool]:
        """The rows to calibrate on, and whether only an extra model goes without them."""
        if self.validation_fraction != "auto" or not data.is_too_small_to_spare_rows:
            return data.hold_out(self.validation_fraction, seed), False
        is_wanted = self.calibrate or data.held_out is not None
        return data.hold_out_for_an_extra_fit(seed) if is_wanted else None, True

    def _check_can_keep_promises(self, held_out: Array | None, **extra: Any) -> None:
        """Before training, which may take hours."""
        if self.target_precision is not None:
            check_enough_rows(self.target_precision, 0 if held_out is None else len(held_out))

    def _batch_size(self, n_rows: int) -> int:
        return (
            min(max(n_rows // 50, 8), 64)
            if isinstance(self.batch_size, str)
            else int(self.batch_size)
        )

    def _count_epochs(self, n_rows: int, usual: int, fewest_steps: int = 300) -> int:
        """`epochs` or, for "auto", the usual number, raised until small data gets enough steps."""
        if not isinstance(self.epochs, str):
            return int(self.epochs)
        n_steps = math.ceil(n_rows / (self._batch_size(n_rows) * self.gradient_accumulation))
        return max(usual, min(math.ceil(fewest_steps / n_steps), _MOST_AUTO_EPOCHS))

    def _fingerprint(self, data: TrainingSet, *inputs: Any, ignore: tuple[str, ...] = ()) -> str:
        """A hash of everything that training depends on."""
        settings = {
            name: repr(value)
            for name, value in self.get_params(deep=False).items()
            if name not in _NOT_OF_TRAINING and name not in ignore
        }
        labels = data.indicator.indptr, data.indicator.indices, data.graph.outline()
        split = data.weights, data.held_out, data.n_validation
        return joblib.hash((__version__, type(self).__name__, settings, labels, split, inputs))

    @contextmanager
    def _trainer(
        self,
        run: Run,
        sequences: Sequences,
        *,
        key: str,
        n_passes: float,
        usual_dropout: float,
        advice: str,
    ) -> Iterator[Trainer]:
        data, rows, hardware, seed, _ = run
        recipe = Recipe(
            self._batch_size(len(rows)),
            self.gradient_accumulation,
            self.schedule,
            self.weight_decay,
            usual_dropout if isinstance(self.token_dropout, str) else self.token_dropout,
            self.patience,
            self.compile,
        )
        is_first = hardware.rank == 0
        checkpoints = Checkpoints(cache_folder(self.checkpoint), key, is_first)
        is_visible = shows_progress(self.verbose) and is_first
        progress = Progress(
            n_passes * len(rows), is_visible, advice if hardware.device.type == "cpu" else None
        )
        with closing(progress):
            trainer = Trainer(data, rows, sequences, recipe, hardware, seed, progress, checkpoints)
            yield trainer
        checkpoints.remove()

    @property
    def history_(self) -> list[dict[str, Any]]:
        return self._model.history

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A fitted model moves to a new `device` at its next prediction.

        Parameters
        ----------
        **parameters
            The new values.

        Returns
        -------
        self : estimator
            The estimator.
        """
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__() and {"device", "precision"} & parameters.keys():
            check.check_parameters(self, {key: LOOP_RULES[key] for key in ("device", "precision")})
            model = replace(self._model, device=self.device, precision=self.precision)
            self.predictor_ = replace(self.predictor_, model=model)
        return self
