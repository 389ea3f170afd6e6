"""Any scikit-learn binary classifier at each node."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from skhtc._decisions.query import Query
from skhtc._graph.graph import ROOT, Graph
from skhtc._local.branches import Branches
from skhtc._solver.classifiers import SVM_SLOPE
from skhtc._solver.tasks import Plan, Task
from skhtc._storage.parts import Part, needs_pickle
from skhtc._utils.ragged import Array, SparseRows

# A parent with fewer documents gets a ridge classifier where the user's cannot cope with so few.
_SMALL_PARENT = 50


class NodeFitError(Exception):
    """A classifier failed. The arguments are its parent, and what it raised."""


def fit_clone(estimator: Any, X: Any, y: Array, weights: Array, seed: int) -> Any:
    """Fit a seeded clone, and make sure that it can predict."""
    classifier = clone(estimator)
    unseeded = [
        name
        for name, value in classifier.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    classifier.set_params(**dict.fromkeys(unseeded, seed))
    X = as_accepted(X, classifier)
    classifier.fit(X, y, **({"sample_weight": weights} if (weights != 1).any() else {}))
    # Some, such as nearest neighbours, find out only here that they had too few documents.
    if len(y) < _SMALL_PARENT and not hasattr(classifier, "coef_"):
        classifier.predict(X[:1])
    return classifier


def fit_or_stand_in(
    estimator: Any, X: Any, y: Array, weights: Array, seed: int, parent: int
) -> Any:
    try:
        return fit_clone(estimator, X, y, weights, seed)
    except Exception as error:
        if parent == ROOT or len(y) >= _SMALL_PARENT:
            raise NodeFitError(parent, f"{type(error).__name__}: {error}") from error
        return fit_clone(RidgeClassifier(), X, y, weights, seed)


@contextmanager
def explaining_failure(estimator: Any, graph: Graph) -> Iterator[None]:
    """The workers do not have the hierarchy, so the node is named here."""
    try:
        yield
    except NodeFitError as error:
        parent, cause = error.args
        place = "at the top level" if parent == ROOT else f"below the node {graph.nodes[parent]!r}"
        raise ValueError(
            f"{type(estimator).__name__} could not be fitted {place}. It gets a matrix of "
            "features, not texts, and classes numbered from 0, of which there may be only two. "
            f"It raised {cause}"
        ) from error


def check_no_nan(outputs: Array) -> Array:
    if np.isnan(outputs).any():
        raise ValueError("The classifier given as estimator returned NaN for some documents.")
    return outputs


def one_feature_each(features: Array, n_features: int) -> sparse.csr_array:
    """An empty row, and then a row for each of some features."""
    indptr = np.append(0, np.arange(len(features) + 1)).astype(np.int32)
    parts = np.ones(len(features), dtype=np.float32), features, indptr
    return sparse.csr_array(parts, (len(features) + 1, n_features))


def check_takes_weights(estimator: Any) -> None:
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight, so neither sample_weight nor "
            "class_weight can be used with it."
        )


def fit_clones(task: Task, estimator: Any, is_balanced: bool, seed: int) -> list[Any]:
    fitted = []
    for job in range(task.members.shape[1]):
        examples = task.members[:, [job]].indices
        X, costs = as_accepted(task.X[task.x_rows[examples]], estimator), task.costs[examples]
        for branch in range(*task.branch_indptr[job : job + 2]):
            y = np.isin(examples, task.positives[:, [branch]].indices).astype(int)
            weights = costs * compute_sample_weight("balanced", y) if is_balanced else costs
            fitted.append(fit_or_stand_in(estimator, X, y, weights, seed, task.parents[branch]))
    return fitted


def as_accepted(X: Any, estimator: Any) -> Any:
    is_refused = sparse.issparse(X) and not get_tags(estimator).input_tags.sparse
    return X.toarray() if is_refused else X


def _output(classifier: Any, X: Any) -> Array:
    X = as_accepted(X, classifier)
    if hasattr(classifier, "predict_proba"):
        return logit(np.clip(classifier.predict_proba(X)[:, 1], 1e-4, 1 - 1e-4))
    if hasattr(classifier, "decision_function"):
        return SVM_SLOPE * classifier.decision_function(X)
    return 8.0 * classifier.predict(X) - 4.0


@dataclass
class ForeignClassifiers:
    branches: Branches
    classifiers: dict[int, Any]

    @classmethod
    def collect(cls, plan: Plan, results: list[Any]) -> "ForeignClassifiers":
        """Put together what `fit_clones` returned for each of a plan's tasks."""
        classifiers = (classifier for result in results for classifier in result)
        return cls(plan.branches, dict(zip(plan.order.tolist(), classifiers, strict=True)))

    def scores(self, X: Any, query: Query, n_jobs: int | None) -> SparseRows:
        outputs = np.zeros((X.shape[0], len(self.branches)), dtype=np.float32)
        for branch, classifier in self.classifiers.items():
            outputs[:, branch] = _output(classifier, X)
        return self.branches.search_logits(check_no_nan(outputs), query)

    def branch_weights(self, branch: int, features: Array, n_features: int) -> Array:
        """How far each feature alone moves the classifier's output."""
        outputs = _output(self.classifiers[branch], one_feature_each(features, n_features))
        return outputs[1:] - outputs[0]

    def to_part(self) -> Part:
        raise needs_pickle(next(iter(self.classifiers.values()), self))
