"""Scorers for model selection."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from skhtc._utils import checks as check
from skhtc.metrics import _probabilities, _ranking, _scores
from skhtc.metrics._wrappers import final_estimator, final_estimator_and_input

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
    "precision_at_k": _ranking.precision_at_k,
    "recall_at_k": _ranking.recall_at_k,
    "f1_at_k": _ranking.f1_at_k,
    "ndcg_at_k": _ranking.ndcg_at_k,
}
_LOSSES = ("tree_distance", "log_loss", "calibration_error")
_USUAL_K = 3


def _true_labels(estimator: Any, y: Any) -> dict[str, Any]:
    """Y as the estimator reads it, and the arguments that say how."""
    final = final_estimator(estimator)
    if (codec := getattr(final, "label_codec_", None)) is None:
        return {"y_true": y}
    # An inferred hierarchy may lack test labels, so the metric infers it again from both.
    hierarchy = final.hierarchy_ if codec.is_given else None
    return {"y_true": codec.read(y), "hierarchy": hierarchy, "sep": codec.sep}


def label_inputs(estimator: Any, X: Any, y: Any) -> dict[str, Any]:
    """The arguments with which a metric judges an estimator's predictions."""
    predictions = estimator.predict(X)
    if codec := getattr(final_estimator(estimator), "label_codec_", None):
        predictions = codec.read(predictions)
    return _true_labels(estimator, y) | {"y_pred": predictions}


def probability_inputs(estimator: Any, X: Any, y: Any) -> dict[str, Any]:
    probabilities, labels = estimator.predict_proba(X), final_estimator(estimator).classes_
    return _true_labels(estimator, y) | {"y_proba": probabilities, "labels": labels}


def _ranking_inputs(estimator: Any, X: Any, y: Any, k: int) -> dict[str, Any]:
    final, X = final_estimator_and_input(estimator, X)
    if hasattr(final, "predict_top_k"):
        ranked = {"y_ranked": final.predict_top_k(X, k)[0]}
    else:
        ranked = {"y_ranked": final.predict_proba(X), "labels": final.classes_}
    return _true_labels(estimator, y) | ranked | {"k": k}


class _Scorer:
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name, self.options = name, options
        self._weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        metric = _METRICS[self.name]
        if metric.__module__ == _ranking.__name__:
            inputs = _ranking_inputs(estimator, X, y_true, self.options.get("k", _USUAL_K))
        elif metric.__module__ == _probabilities.__name__:
            inputs = probability_inputs(estimator, X, y_true)
        else:
            inputs = label_inputs(estimator, X, y_true)
        score = metric(**inputs | self.options, sample_weight=sample_weight)
        return -score if self.name in _LOSSES else score

    def set_score_request(self, *, sample_weight: bool | str | None) -> "_Scorer":
        """Say whether, or under which name, metadata routing should pass the weights."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("This needs sklearn.set_config(enable_metadata_routing=True).")
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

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
        "f1", "fbeta", "precision", "recall", "accuracy" or "average_precision"; "precision_at_k",
        "recall_at_k", "f1_at_k" or "ndcg_at_k", with ``k=3`` by default; or one of the losses
        "tree_distance", "log_loss" and "calibration_error", which are negated so that higher is
        better, and may be written with ``neg_`` in front.
    **options
        They are passed to the metric, such as ``average="macro"``.

    Returns
    -------
    scorer : callable
        A function of an estimator, X and y. It uses any ``sample_weight`` that it is given or,
        with metadata routing, that ``set_score_request`` does not turn down.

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
