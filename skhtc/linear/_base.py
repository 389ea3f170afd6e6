"""What the estimators that work on a matrix of features share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags

from skhtc._decisions.query import HeldOut, Query, Scores
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.parts import Part
from skhtc._utils import validation as check
from skhtc._utils.ragged import Array
from skhtc.base._estimator import HierarchicalClassifier
from skhtc.base._model import Model
from skhtc.linear._model import LinearClassifiers
from skhtc.text._features import Features
from skhtc.text._inputs import Evidence, Inputs, Matrix
from skhtc.text._matrix import NewRows
from skhtc.text._tfidf import TfIdf
from skhtc.text._transformer import TextFeatures, settings_of

_N_FOLDS = 5
_ENOUGH_HELD_OUT = 1500

CLASSIFIER = check.Rule(
    "a scikit-learn classifier",
    lambda value: hasattr(value, "fit") and not isinstance(value, type) and is_classifier(value),
)
FEATURE_RULES = {
    "features": check.NONE | check.instance_of("a TextFeatures", TextFeatures),
    "n_jobs": check.N_JOBS,
}


@dataclass
class FeatureModel(Model):
    """Features, unless X is a matrix already, and the classifiers on top of them."""

    features: Features | None
    classifiers: Any  # with `scores`, `branches`, `branch_weights` and `to_part`
    n_jobs: int | None
    evidence_basis: ClassVar[str] = "their part in each node's score"
    is_local: ClassVar[bool] = True

    def _vectorise(self, X: Any) -> Matrix:
        return X if self.features is None else Matrix(self.features.transform(X, self.n_jobs))

    def scores(self, X: Inputs, query: Query) -> Scores:
        return self.score_matrix(self._vectorise(X), query)

    def score_matrix(self, X: Matrix, query: Query) -> Scores:
        values = X.for_search if isinstance(self.classifiers, LinearClassifiers) else X.values
        is_unknown = self.features is not None and values.indptr[1:] == values.indptr[:-1]
        return Scores.of(self.classifiers.scores(values, query, self.n_jobs), is_unknown)

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        assert self.features is not None  # a matrix has no text to explain
        row = self._vectorise(X).values
        return self.features.trace(X, row.indices, branch_evidence(self.classifiers, row, nodes))

    def to_parts(self) -> tuple[Part | None, Part]:
        features = None if self.features is None else self.features.to_part()
        return features, self.classifiers.to_part()


def branch_evidence(classifiers: Any, row: sparse.csr_array, nodes: list[int]) -> Array:
    """Each of one document's features' part in the score of each node."""
    amounts, branches = np.zeros((len(nodes), row.nnz)), classifiers.branches
    for amount, node in zip(amounts, nodes, strict=True):
        for branch in branches.into(node):
            if not branches.is_certain[branch]:
                amount += classifiers.branch_weights(branch, row.indices, row.shape[1]) * row.data
    return amounts


def vectorise(data: TrainingSet, template: TextFeatures | None, n_jobs: int | None) -> Any:
    """Features that are fitted on the trainable rows alone, and the matrix of all rows."""
    if isinstance(data.X, Matrix):
        return None, data.X
    n_training = len(data.trainable)
    features, X = Features.fit(data.X.take(slice(n_training)), settings_of(template), n_jobs)
    if data.n_validation:
        more = features.transform(data.X.take(slice(n_training, None)), n_jobs)
        X = sparse.vstack([X, more], format="csr")
    return features, Matrix(X)


class FeatureClassifier(HierarchicalClassifier):
    """It fits so quickly that it calibrates on extra models, and trains on every row itself."""

    features: TextFeatures | None
    n_jobs: int | None

    def _vectorise(self, data: TrainingSet) -> tuple[Features | None, Matrix]:
        has_own_jobs = self.features is not None and self.features.n_jobs != -1
        n_jobs = self.features.n_jobs if self.features and has_own_jobs else self.n_jobs
        return vectorise(data, self.features, n_jobs)

    def _folds(self, data: TrainingSet, seed: int) -> list[Array]:
        """The rows that each extra model leaves out."""
        if data.n_validation:  # the final model has not seen these, so it can score them itself
            return []
        if data.held_out is not None:
            return [data.held_out]
        return data.folds(_N_FOLDS, _ENOUGH_HELD_OUT, seed) if self.calibrate else []

    def _score_folds(
        self,
        classifiers: Iterator[Any],
        features: Features | None,
        X: Matrix,
        data: TrainingSet,
        folds: list[Array],
        query: Query,
    ) -> tuple[FeatureModel, HeldOut | None]:
        """`classifiers` are those of each fold and then the final ones, as they become ready."""
        models = (FeatureModel(features, fitted, self.n_jobs) for fitted in classifiers)
        held_out = map(X.take, folds)
        if folds and features is not None:
            held_out = map(Matrix, map(NewRows(X.values).take, folds))
        scores = [next(models).score_matrix(rows, query) for rows in held_out]
        (model,) = models
        if data.n_validation and data.held_out is not None:
            folds, scores = [data.held_out], [model.score_matrix(X.take(data.held_out), query)]
        return model, HeldOut(Scores.stack(scores), np.concatenate(folds)) if folds else None

    @property
    def features_(self) -> Any:
        if (features := self._model.features) is None:
            return None

        def as_transformer(tfidf: TfIdf) -> TextFeatures:
            transformer = clone(self.features or TextFeatures(n_jobs=self.n_jobs))
            transformer.tfidf_ = tfidf
            return transformer

        if self.input_schema_.kind == "texts":
            return as_transformer(features.blocks[0])
        pairs = zip(self.input_schema_.columns, features.blocks, strict=True)
        return {column.name: as_transformer(b) for column, b in pairs if isinstance(b, TfIdf)}

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A fitted model predicts with a new `n_jobs` at once.

        Parameters
        ----------
        **parameters
            The estimator's own, or those of its features as ``features__parameter``.

        Returns
        -------
        self : estimator
            The estimator.
        """
        sets_features = any(name.startswith("features__") for name in parameters)
        if sets_features and parameters.get("features", self.features) is None:
            parameters["features"] = TextFeatures()
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__() and "n_jobs" in parameters:
            check.N_JOBS.check("n_jobs", self.n_jobs)
            self.predictor_ = replace(
                self.predictor_, model=replace(self._model, n_jobs=self.n_jobs)
            )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = True
        return tags
