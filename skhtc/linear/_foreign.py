"""Any scikit-learn binary classifier at each node."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight

from .._branches import Branches, Effort
from .._rows import Array, Rows
from ._model import SVM_SLOPE
from ._tasks import Plan, Task


def fit_clones(task: Task, estimator: Any, is_balanced: bool, seed: int) -> list[Any]:
    fitted = []
    for job in range(task.members.shape[1]):
        examples = task.members[:, [job]].indices
        X, costs = _as_accepted(task.X[task.x_rows[examples]], estimator), task.costs[examples]
        for branch in range(*task.branch_indptr[job : job + 2]):
            y = np.isin(examples, task.positives[:, [branch]].indices).astype(int)
            weights = costs * compute_sample_weight("balanced", y) if is_balanced else costs
            classifier = clone(estimator)
            unseeded = [
                name
                for name, value in classifier.get_params().items()
                if name.endswith("random_state") and value is None
            ]
            classifier.set_params(**dict.fromkeys(unseeded, seed))
            classifier.fit(X, y, **({"sample_weight": weights} if (weights != 1).any() else {}))
            fitted.append(classifier)
    return fitted


def _as_accepted(X: Any, estimator: Any) -> Any:
    is_refused = sparse.issparse(X) and not get_tags(estimator).input_tags.sparse
    return X.toarray() if is_refused else X


def _output(classifier: Any, X: Any) -> Array:
    X = _as_accepted(X, classifier)
    if hasattr(classifier, "predict_proba"):
        return logit(np.clip(classifier.predict_proba(X)[:, 1], 1e-4, 1 - 1e-4))
    if hasattr(classifier, "decision_function"):
        return SVM_SLOPE * classifier.decision_function(X)
    return 8.0 * classifier.predict(X) - 4.0


@dataclass
class ForeignModel:
    branches: Branches
    classifiers: dict[int, Any]

    @classmethod
    def collect(cls, plan: Plan, results: list[Any]) -> "ForeignModel":
        """Put together what `fit_clones` returned for each of a plan's tasks."""
        classifiers = (classifier for result in results for classifier in result)
        return cls(plan.branches, dict(zip(plan.order.tolist(), classifiers, strict=True)))

    def scores(self, X: Any, effort: Effort, n_jobs: int | None) -> Rows:
        outputs = np.zeros((X.shape[0], len(self.branches)), dtype=np.float32)
        for branch, classifier in self.classifiers.items():
            outputs[:, branch] = _output(classifier, X)
        if np.isnan(outputs).any():
            raise ValueError("The classifier given as estimator returned NaN for some documents.")
        return self.branches.search_scores(outputs, effort)

    def branch_weights(self, branch: int, features: Array) -> Array:
        """How far each feature alone moves the classifier's output."""
        classifier = self.classifiers[branch]
        n_features = len(features)
        indptr = np.append(0, np.arange(n_features + 1)).astype(np.int32)
        parts = np.ones(n_features, dtype=np.float32), features, indptr
        outputs = _output(
            classifier, sparse.csr_array(parts, (n_features + 1, classifier.n_features_in_))
        )
        return outputs[1:] - outputs[0]
