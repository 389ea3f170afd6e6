"""What the neural estimators share: parameters of the loop, and setting it up."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

from skhtc._decisions.precision import check_enough_rows
from skhtc._decisions.query import HeldOut
from skhtc._encoders.hardware import Hardware
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ValidationPlan
from skhtc._storage.parts import Part
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.docstrings import fill_docstring
from skhtc.base._docs import SHARED_DOCS
from skhtc.base._estimator import HierarchicalClassifier
from skhtc.base._problem import FitRequest
from skhtc.neural._network import NeuralModel
from skhtc.neural._settings import LoopSettings, Run

SHARE = check.number(0, 1, closed="left")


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
    `X_val`. "auto" is 5%, between 50 and 5,000 documents, or 15% up to 1,500 if that is more and
    they also weigh scorers. Under 300, it trains on all of them, and calibrates on an extra model
    that leaves out a third.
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

# These do not change what the network learns.
_NOT_OF_TRAINING = {
    *("decoder", "threshold", "min_confidence", "target_precision", "calibrate", "verbose"),
    *("checkpoint", "memory", "hierarchy", "random_state", "encoder", "embeddings"),
    *("min_depth", "reject_share", "sep", "multilabel", "revision", "warm_start"),
    *("word_model", "mentions"),
}

Training = Callable[[Run], tuple[Any, HeldOut | None]]


@dataclass(eq=False, repr=False)
class NeuralClassifier(HierarchicalClassifier):
    _model_type: ClassVar[type[NeuralModel]]
    _of_predicting = "device", "precision"

    _: KW_ONLY
    epochs: int | str = parameter("auto", check.integer(1) | check.AUTO)
    token_dropout: float | str = parameter("auto", SHARE | check.AUTO)
    batch_size: int | str = parameter("auto", check.integer(1) | check.AUTO)
    gradient_accumulation: int = parameter(1, check.integer(1))
    schedule: str = parameter("linear", check.one_of("linear", "constant"))
    weight_decay: float = parameter(0.01, check.number(0))
    validation_fraction: float | str = parameter("auto", SHARE | check.AUTO)
    patience: int | None = parameter(5, check.NONE | check.integer(1))
    checkpoint: str | os.PathLike[str] | None = parameter(None, check.NONE | check.FOLDER)
    device: str = parameter("auto", check.DEVICE)
    precision: str = parameter("auto", check.one_of("auto", "float32", "bfloat16", "float16"))
    compile: bool = parameter(False, check.BOOLEAN)
    verbose: bool | int | str = parameter("auto", check.VERBOSE)

    def _is_costly(self) -> bool:
        return True

    def _settings(self, kind: Any, **others: Any) -> Any:
        """A dataclass with these fields, and the parameters of the same names in the rest."""
        names = (field.name for field in fields(kind) if field.name not in others)
        return kind(**others, **{name: getattr(self, name) for name in names})

    @property
    def _loop(self) -> LoopSettings:
        parameters = self.get_params(deep=False).items()
        of_training = {name: repr(v) for name, v in parameters if name not in _NOT_OF_TRAINING}
        return self._settings(LoopSettings, of_training=of_training)

    def _plan(self, data: TrainingSet, seed: int, *, for_stacking: bool = False) -> ValidationPlan:
        plan = ValidationPlan.hold_out(
            data, self.validation_fraction, seed, for_stacking=for_stacking
        )
        return ValidationPlan(data, []) if plan.scheme == "folds" and not self.calibrate else plan

    def _train_by_plan(
        self,
        request: FitRequest,
        choose_plan: Callable[[TrainingSet, int], ValidationPlan],
        train: Training,
        *,
        has_calibration: bool = False,
    ) -> tuple[Any, HeldOut | None]:
        """`train` gives a `NeuralModel`, and the scores of a run's held-out rows if it has any."""
        hardware = Hardware.for_training(self.device, self.precision)
        data, seed = request.data, hardware.agree_on(request.seed)
        plan = choose_plan(data, seed) if request.plan is None else request.plan
        if self.target_precision is not None and not has_calibration:  # before hours of training
            check_enough_rows(self.target_precision, len(plan))
        run = Run(data, plan, hardware, seed, request.query)
        model, held_out = train(run)
        if plan.scheme != "folds" or not plan.parts:
            return model, held_out
        final, _ = train(run._replace(plan=ValidationPlan(data, [])))
        return final.validated_by(model), held_out

    def _restore_model(self, features: Part, model: Part, space: LabelSpace) -> NeuralModel:
        context = {"space": space, "device": self.device, "precision": self.precision}
        return self._model_type.from_parts(features, model, **context)

    @property
    def history_(self) -> list[dict[str, Any]]:
        return self._model.history
