"""What the neural estimators share: parameters of the loop, and setting it up."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import joblib
import numpy as np

from .. import _validation as check
from .._base import HierarchicalClassifier, shows_progress
from .._rows import Array
from .._splitting import count_held_out
from .._training_set import TrainingSet
from .._version import __version__
from ._checkpoint import Checkpoints
from ._hardware import DEVICE, Hardware
from ._progress import Progress
from ._tokens import Sequences
from ._training import Recipe, Trainer

AUTO = check.one_of("auto")
SHARE = check.number(0, 1, closed="left")

LOOP_RULES = {
    "epochs": check.integer(1) | AUTO,
    "batch_size": check.integer(1) | AUTO,
    "gradient_accumulation": check.integer(1),
    "schedule": check.one_of("linear", "constant"),
    "weight_decay": check.number(0),
    "token_dropout": SHARE,
    "max_length": check.integer(4),
    "validation_fraction": SHARE | AUTO,
    "patience": check.NONE | check.integer(1),
    "checkpoint": check.NONE | check.FOLDER,
    "device": DEVICE,
    "precision": check.one_of("auto", "float32", "bfloat16", "float16"),
    "compile": check.BOOLEAN,
}

_LOOP_PARAMETERS = """\
batch_size : int or "auto", default="auto"
        Documents a forward pass, over all ranks. "auto" is 64, and down to 8 for small data.
    gradient_accumulation : int, default=1
        Batches an optimiser step.
    schedule : {"linear", "constant"}, default="linear"
        "linear" raises the learning rate over the first 6% of steps, then lowers it to zero.
    weight_decay : float, default=0.01
        Of AdamW.
    validation_fraction : float or "auto", default="auto"
        The share of documents held out for early stopping and calibration, unless `fit` gets
        `X_val`. "auto" is 5%, between 50 and 5,000 documents, and none of under 300.
    patience : int or None, default=5
        Stop after this many epochs without a better validation hF1. The best epoch is kept;
        of epochs within half a standard error of the best, the last.
    checkpoint : str or path, optional
        A folder for the latest epoch. Running the same fit again resumes from it.
    device : {"auto", "cpu", "cuda", "cuda:N", "mps"}, default="auto"
        "auto" is a CUDA GPU if there is one, and otherwise the CPU.
    precision : {"auto", "float32", "bfloat16", "float16"}, default="auto"
        "auto" is mixed precision on a GPU, and for training on a CPU with bfloat16 instructions.
    compile : bool, default=False
        Train through ``torch.compile``, whose set-up only a long fit repays."""

_FEWEST_STEPS = 300
_MOST_AUTO_EPOCHS = 40
# These do not change what the network learns.
_NOT_OF_TRAINING = {
    *("decoder", "threshold", "min_confidence", "target_precision", "calibrate", "verbose"),
    *("checkpoint", "memory", "hierarchy", "random_state", "encoder", "embeddings"),
}


class NeuralClassifier(HierarchicalClassifier):
    _shared_docs: ClassVar = HierarchicalClassifier._shared_docs | {"loop": _LOOP_PARAMETERS}

    epochs: int | str
    batch_size: int | str
    gradient_accumulation: int
    schedule: str
    weight_decay: float
    token_dropout: float | str
    max_length: int
    validation_fraction: float | str
    patience: int | None
    checkpoint: Any
    device: str
    precision: str
    compile: bool

    def _set_up(self, data: TrainingSet, seed: int) -> tuple[TrainingSet, Array, Hardware, int]:
        """Find the hardware and choose the validation rows. Returns the training rows too."""
        hardware = Hardware.for_training(self.device, self.precision)
        seed = hardware.gather(seed)[0]
        if self.checkpoint is not None:
            Path(self.checkpoint).expanduser().mkdir(parents=True, exist_ok=True)
        data = data.with_held_out(count_held_out(self.validation_fraction, len(data)), seed)
        assert data.held_out is not None
        rows = np.setdiff1d(data.trainable, data.held_out)
        if len(data.held_out) == 0:
            data = replace(data, held_out=None)
            if self.target_precision is not None:
                raise ValueError(
                    "target_precision needs held-out data. Set validation_fraction, or pass X_val "
                    "and y_val."
                )
        return data, rows, hardware, seed

    def _batch_size(self, n_rows: int) -> int:
        return (
            min(max(n_rows // 50, 8), 64)
            if isinstance(self.batch_size, str)
            else int(self.batch_size)
        )

    def _count_epochs(self, n_rows: int, usual: int) -> int:
        """`epochs` or, for "auto", the usual number, raised until small data gets enough steps."""
        if not isinstance(self.epochs, str):
            return int(self.epochs)
        n_steps = math.ceil(n_rows / (self._batch_size(n_rows) * self.gradient_accumulation))
        return max(usual, min(math.ceil(_FEWEST_STEPS / n_steps), _MOST_AUTO_EPOCHS))

    def _fingerprint(self, data: TrainingSet, *inputs: Any, ignore: tuple[str, ...] = ()) -> str:
        """A hash of everything that training depends on."""
        settings = {
            name: repr(value)
            for name, value in self.get_params(deep=False).items()
            if name not in _NOT_OF_TRAINING and name not in ignore
        }
        labels = data.indicator.indptr, data.indicator.indices, data.hierarchy._outline()
        split = data.weights, data.held_out, data.n_validation
        return joblib.hash((__version__, type(self).__name__, settings, labels, split, inputs))

    @contextmanager
    def _trainer(
        self,
        data: TrainingSet,
        rows: Array,
        sequences: Sequences,
        hardware: Hardware,
        seed: int,
        *,
        key: str,
        n_passes: float,
        advice: str,
    ) -> Iterator[Trainer]:
        usual_dropout = 0.4 if sequences.lengths.mean() > 50 else 0.1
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
        folder = None if self.checkpoint is None else Path(self.checkpoint).expanduser()
        checkpoints = Checkpoints(folder, key, is_first)
        is_visible = shows_progress(self.verbose) and is_first
        progress = Progress(
            n_passes * len(rows), is_visible, advice if hardware.device.type == "cpu" else None
        )
        with closing(progress):
            trainer = Trainer(data, rows, sequences, recipe, hardware, seed, progress, checkpoints)
            yield trainer
        self.history_ = trainer.history
        checkpoints.remove()

    def set_params(self, **parameters: Any) -> Any:
        """Set parameters. A fitted model moves to a new `device` at its next prediction."""
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__() and {"device", "precision"} & parameters.keys():
            check.check_parameters(
                self, {name: LOOP_RULES[name] for name in ("device", "precision")}
            )
            self._model = replace(self._model, device=self.device, precision=self.precision)
        return self
