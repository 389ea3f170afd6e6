"""Scorers for model selection."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn.pipeline import Pipeline

from .. import _validation as check
from . import _probabilities, _scores

_METRICS: dict[str, Callable[..., Any]] = {
    "f1": _scores.hierarchical_f1_score,
    "fbeta": _scores.hierarchical_fbeta_score,
    "precision": _scores.hierarchical_precision_score,
    "recall": _scores.hierarchical_recall_score,
    "accuracy": _scores.hierarchical_accuracy_score,
    "tree_distance": _scores.tree_distance,
    "average_precision": _probabilities.hierarchical_average_precision_score,
    "log_loss": _probabilities.hierarchical_log_loss,
    "calibration_error": _probabilities.hierarchical_calibration_error,
}
_LOSSES = ("tree_distance", "log_loss", "calibration_error")


def final_estimator(estimator: Any) -> Any:
    """The classifier inside any pipelines and fitted searches."""
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator.best_estimator_
    return estimator


def metric_inputs(estimator: Any, X: Any, y: Any, *, probabilities: bool) -> dict[str, Any]:
    """The arguments with which a metric judges an estimator's predictions."""
    predictions = estimator.predict_proba(X) if probabilities else estimator.predict(X)
    final, hierarchy = final_estimator(estimator), None
    if targets := getattr(final, "_targets", None):
        # An inferred hierarchy may lack test labels, so the metric infers it again from both.
        hierarchy = targets.hierarchy if targets.is_given else None
        y = targets.read(y)
        predictions = predictions if probabilities else targets.read(predictions)
    if probabilities:
        return {
            "y_true": y,
            "y_proba": predictions,
            "labels": final.classes_,
            "hierarchy": hierarchy,
        }
    return {"y_true": y, "y_pred": predictions, "hierarchy": hierarchy}


class _Scorer:
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name, self.options = name, options

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        metric = _METRICS[self.name]
        needs_probabilities = metric.__module__ == _probabilities.__name__
        inputs = metric_inputs(estimator, X, y_true, probabilities=needs_probabilities)
        score = metric(**inputs | self.options, sample_weight=sample_weight)
        return -score if self.name in _LOSSES else score

    def _accept_sample_weight(self) -> bool:
        """Tells a search with several scorers to pass the weights on."""
        return True

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"hierarchical_scorer({self.name!r}{options})"


def hierarchical_scorer(name: str = "f1", **options: Any) -> Callable[..., float]:
    """A scorer for ``GridSearchCV``, ``cross_val_score`` and the like.

    It takes the hierarchy from the estimator, also inside a Pipeline. A test label that the
    training fold never saw counts as a miss.

    Parameters
    ----------
    name : str, default="f1"
        "f1", "fbeta", "precision", "recall", "accuracy" or "average_precision"; or one of the
        losses "tree_distance", "log_loss" and "calibration_error", which are negated so that
        higher is better, and may be written with ``neg_`` in front.
    **options
        Passed to the metric, such as ``average="macro"``.

    Examples
    --------
    >>> from skhtc.metrics import hierarchical_scorer
    >>> hierarchical_scorer("fbeta", beta=2, average="macro")
    hierarchical_scorer('fbeta', beta=2, average='macro')
    """
    check.one_of(*_METRICS, *(f"neg_{loss}" for loss in _LOSSES)).check("name", name)
    name = name.removeprefix("neg_")
    try:
        inspect.signature(_METRICS[name]).bind(None, None, **options)
    except TypeError as error:
        raise ValueError(f"Wrong options for the {name!r} scorer: {error}.") from None
    averages = check.one_of("micro", "macro", "weighted", "samples")
    averages.check("A scorer's average", options.get("average", "micro"))
    return _Scorer(name, options)
