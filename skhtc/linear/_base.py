"""What the estimators that work on a matrix of features share."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.base import clone, is_classifier
from sklearn.utils import Tags

from skhtc._decisions.query import HeldOut
from skhtc._inputs.inputs import Inputs, Matrix
from skhtc._labels.validation import ValidationPlan
from skhtc._stacking.reranker import N_BEST, fit_reranker
from skhtc._stacking.scorer import Corpus, Documents, Scorer
from skhtc._tfidf.features import Features
from skhtc._tfidf.text_features import TextFeatures, settings_of
from skhtc._tfidf.tfidf import TfIdf
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.ragged import Array
from skhtc.base._estimator import HierarchicalClassifier
from skhtc.base._problem import FitRequest
from skhtc.linear._model import FeatureModel

CLASSIFIER = check.Rule(
    "a scikit-learn classifier",
    lambda value: hasattr(value, "fit") and not isinstance(value, type) and is_classifier(value),
)


@dataclass(eq=False, repr=False)
class FeatureClassifier(HierarchicalClassifier):
    """It fits so quickly that it calibrates on extra models, and trains on every row itself."""

    _of_predicting = ("n_jobs",)

    _: KW_ONLY
    features: TextFeatures | None = parameter(
        None, check.NONE | check.instance_of("a TextFeatures", TextFeatures)
    )
    n_jobs: int | None = parameter(-1, check.N_JOBS)

    @abstractmethod
    def _fit_classifiers(self, corpus: Corpus, folds: list[Array]) -> Iterator[Any]:
        """Yield classifiers that have not seen each fold, and last those that have seen all."""

    def _scorers(self) -> list[type[Scorer]]:
        """What reranks the classifiers' best labels, where X has texts."""
        return []

    def _fit_model(self, request: FitRequest) -> tuple[FeatureModel, HeldOut | None]:
        data, plan = request.data, request.plan
        if plan is None:
            plan = ValidationPlan(data, [])
            plan = ValidationPlan.cross_validation(data, request.seed) if self.calibrate else plan
        corpus = Corpus(data, self._vectorise(data.X), request.seed, self.n_jobs)
        kinds = self._scorers() if corpus.features is not None and plan.parts else []
        classifiers = self._fit_classifiers(corpus, plan.folds)
        models = (FeatureModel(corpus.features, fitted, self.n_jobs) for fitted in classifiers)
        query = request.query.with_best(N_BEST) if kinds else request.query
        # Each fold's model is dropped as soon as it has scored its rows.
        documents = list(map(corpus.documents.held_out, plan.folds))
        scores = [next(models).scores(own, query) for own in documents]
        (model,) = models
        if request.validation is not None:
            documents = [model.prepare(request.validation)]
            scores = [model.scores(documents[0], query)]
        if kinds:
            model.reranker, scores = fit_reranker(corpus, kinds, plan, documents, scores)
        return model, HeldOut.of(scores, plan)

    def _vectorise(self, X: Inputs) -> Documents:
        if isinstance(X, Matrix):
            return Documents(X)
        has_own_jobs = self.features is not None and self.features.n_jobs != -1
        n_jobs = self.features.n_jobs if self.features and has_own_jobs else self.n_jobs
        return Documents(X, *Features.fit(X, settings_of(self.features), n_jobs))

    @property
    def features_(self) -> Any:
        if (features := self._model.features) is None:
            return None

        def as_transformer(tfidf: TfIdf) -> TextFeatures:
            transformer = clone(self.features or TextFeatures(n_jobs=self.n_jobs))
            transformer.tfidf_ = tfidf
            return transformer

        if self.input_schema_.form == "texts":
            return as_transformer(features.blocks[0])
        pairs = zip(self.input_schema_.columns, features.blocks, strict=True)
        return {column.name: as_transformer(b) for column, b in pairs if isinstance(b, TfIdf)}

    def set_params(self, **parameters: Any) -> Self:
        sets_features = any(name.startswith("features__") for name in parameters)
        if sets_features and parameters.get("features", self.features) is None:
            parameters["features"] = TextFeatures()
        return super().set_params(**parameters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = True
        return tags
