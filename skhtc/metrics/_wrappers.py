"""Reaching the classifier inside pipelines and searches."""

from typing import Any

from sklearn.pipeline import Pipeline


def final_estimator(estimator: Any) -> Any:
    """The classifier inside any pipelines and fitted searches."""
    return unwrap(estimator)[0]


def unwrap(estimator: Any) -> tuple[Any, list[Any]]:
    """That classifier, and the transformers that X passes on its way there."""
    transformers = []
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        if isinstance(estimator, Pipeline):
            transformers += [estimator[:-1]] if len(estimator) > 1 else []
            estimator = estimator[-1]
        else:
            estimator = estimator.best_estimator_
    return estimator, transformers


def final_estimator_and_input(estimator: Any, X: Any) -> tuple[Any, Any]:
    """For the methods that pipelines and searches do not pass on."""
    final, transformers = unwrap(estimator)
    for transformer in transformers:
        X = transformer.transform(X)
    return final, X
