"""The contract that every estimator shares: all of fitting and predicting but the model."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import column_or_1d

from skhtc._decisions.decisions import Decisions, calibration_query
from skhtc._decisions.query import HeldOut
from skhtc._decisions.restriction import Restriction
from skhtc._decisions.thresholds import MACRO_SHARES
from skhtc._graph.outline import SEP
from skhtc._inputs.inputs import Inputs
from skhtc._inputs.schema import InputSchema
from skhtc._labels.codec import read_training_labels
from skhtc._labels.encoding import SEP_RULE
from skhtc._labels.space import LabelSpace
from skhtc._labels.stand_ins import with_stand_ins
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ValidationPlan
from skhtc._storage.folder import write_folder
from skhtc._storage.parts import Part
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.docstrings import fill_docstring
from skhtc._utils.ragged import Array, object_array
from skhtc.base._docs import SHARED_DOCS
from skhtc.base._explanation import explain_document
from skhtc.base._model import Model
from skhtc.base._parameters import parameters_to_part
from skhtc.base._policy import Policy
from skhtc.base._predictor import Predictor
from skhtc.base._problem import FitRequest, Problem, training_set, validation_set
from skhtc.hierarchy import Hierarchy
from skhtc.metrics import hierarchical_scorer

documented = fill_docstring(**SHARED_DOCS)


@dataclass(eq=False, repr=False)
class HierarchicalClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Base class. A subclass declares its parameters, and fits and restores a `Model`.

    A fitted estimator has a `predictor_`, a `label_codec_` and an `input_schema_`. They are how the
    rest of the package works with it, and are no part of the users' API.
    """

    stored_kind: ClassVar[str]
    # The parameters that a fitted model takes up at once, through its `running_with`.
    _of_predicting: ClassVar[tuple[str, ...]] = ()

    _: KW_ONLY
    hierarchy: Hierarchy | None = parameter(
        None, check.NONE | check.instance_of("a Hierarchy", Hierarchy)
    )
    sep: str | None = parameter(SEP, SEP_RULE)
    multilabel: bool | str = parameter("auto", check.BOOLEAN | check.one_of("auto", "per_node"))
    decoder: str = parameter("best_path", check.one_of("best_path", "top_down", "threshold"))
    threshold: str | float = parameter(
        "balanced", check.one_of(*MACRO_SHARES) | check.number(0, 1, closed="neither")
    )
    min_confidence: float | None = parameter(None, check.NONE | check.number(0, 1))
    target_precision: float | None = parameter(
        None, check.NONE | check.number(0, 1, closed="right")
    )
    min_depth: int | str | None = parameter(
        None, check.one_of(None, "leaf", "exact") | check.integer(1)
    )
    reject_share: float | None = parameter(None, check.NONE | check.number(0, 1, closed="left"))
    calibrate: bool = parameter(True, check.BOOLEAN)
    random_state: Any = parameter(0, check.RANDOM_STATE)
    verbose: bool | int | str = parameter(False, check.VERBOSE)

    @abstractmethod
    def _fit_model(self, request: FitRequest) -> tuple[Any, HeldOut | None]:
        """Fit a `Model`, and score held-out rows if there are any."""

    def _restore_model(self, features: Any, model: Part, space: LabelSpace) -> Model:
        """The inverse of the model's `to_parts`, for a class that has a `stored_kind`."""
        raise NotImplementedError

    def _reads_names(self) -> bool:
        """Whether the model can answer the labels of a given hierarchy that have no documents."""
        return False

    def _is_costly(self) -> bool:
        """Whether it takes too long to fit for cross-validation."""
        return False

    def _given_hierarchy(self) -> Hierarchy | None:
        return self.hierarchy

    def _check_parameters(self) -> None:
        check.check_parameters(self)
        if (name := Policy.of(self).needs_held_out) and not self.calibrate:
            raise ValueError(f"{name} needs held-out data, so it needs calibrate=True.")

    @documented
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fit the model. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        {labelled}
        {groups}
        {validation}

        Returns
        -------
        {fitted}
        """
        self._check_parameters()
        return self._fit(*self._read(X, y, sample_weight, groups, X_val, y_val))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any
    ) -> tuple[FitRequest, Problem]:
        owner, takes_matrix = type(self).__name__, get_tags(self).input_tags.two_d_array
        schema, inputs = InputSchema.of(X, owner, takes_matrix=takes_matrix)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,) and y.dtype.kind in "iuf":
            y = column_or_1d(y, warn=True)
        given = self._given_hierarchy()
        codec, labels = read_training_labels(
            y,
            None if given is None else given.graph,
            self.sep,
            lists_are_tags=self._is_told_multilabel,
        )
        data = training_set(inputs, labels, codec, self.multilabel, sample_weight, groups)
        problem = Problem(given or Hierarchy(codec.graph), codec, schema)
        return self._request(data, problem, X_val, y_val), problem

    @property
    def _is_told_multilabel(self) -> bool:
        return not isinstance(self.multilabel, str) and bool(self.multilabel)

    def _request(self, data: TrainingSet, problem: Problem, X_val: Any, y_val: Any) -> FitRequest:
        if (X_val is None) != (y_val is None):
            raise ValueError("Pass X_val and y_val together.")
        plan = None
        if X_val is not None:
            inputs = problem.schema.check(X_val, "X_val", type(self).__name__, least_rows=1)
            more = validation_set(inputs, y_val, problem.codec, data.multilabel, suffix="_val")
            plan = ValidationPlan.given(more)
        return FitRequest(data, check.draw_seed(self.random_state), plan)

    def _fit(self, request: FitRequest, problem: Problem) -> Self:
        draft = copy.copy(self)
        draft.__dict__ = {name: v for name, v in vars(self).items() if not name.endswith("_")}
        draft._fit_in_place(request, problem)
        self.__dict__ = draft.__dict__
        return self

    def _fit_in_place(self, request: FitRequest, problem: Problem) -> HeldOut | None:
        is_open = self._reads_names() and problem.codec.is_given
        data = replace(request.data, also_answers=request.data.graph.is_final if is_open else None)
        data = with_stand_ins(data)
        self._set_problem(problem)
        model, decisions, held_out = self._fit_with_decisions(replace(request, data=data))
        Policy.of(self).validate(decisions)
        self._set_model(model, decisions)
        return held_out

    def _fit_with_decisions(self, request: FitRequest) -> tuple[Model, Decisions, HeldOut | None]:
        model, held_out = self._fit_model(request)
        return model, Decisions.fit(request.data, held_out if self.calibrate else None), held_out

    def _set_problem(self, problem: Problem) -> None:
        self.hierarchy_, self.label_codec_, self.input_schema_ = problem
        schema = problem.schema
        if schema.form != "texts":
            self.n_features_in_ = schema.n_features or len(schema.columns)
        if schema.columns:
            self.feature_names_in_ = object_array(schema.given_order)

    @property
    def _model(self) -> Any:
        self._check_fitted()
        return self.predictor_.model

    def _set_model(self, model: Model, decisions: Decisions) -> None:
        space = decisions.space
        nodes, labels = self.label_codec_.classes(None if space.multilabel else space.candidates)
        self.predictor_, self.classes_ = Predictor(model, decisions, nodes, self.verbose), labels

    @documented
    def recalibrate(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Renew the calibration, thresholds and precision curve from recent data, without a refit.

        The documents should be a fair sample of those to come. Those that the model has trained on
        are left out.

        Parameters
        ----------
        {labelled}
        {groups}

        Returns
        -------
        {fitted}
        """
        self._check_fitted()
        predictor, space = self.predictor_, self.predictor_.decisions.space
        inputs = self.input_schema_.check(X, "X", type(self).__name__, least_rows=1)
        data = validation_set(
            inputs,
            y,
            self.label_codec_,
            space.multilabel,
            sample_weight=sample_weight,
            groups=groups,
        )
        is_new = ~predictor.decisions.has_trained_on(data.fingerprints)
        if not is_new.any():
            raise ValueError("The model has trained on every row of X. Recalibrate on new rows.")
        data = data.take(np.flatnonzero(is_new))
        scores = predictor.scores(data.X, calibration_query(space))
        decisions = predictor.decisions.calibrated(HeldOut(scores, ValidationPlan.given(data)))
        Policy.of(self).validate(decisions)
        self._set_model(predictor.model, decisions)
        return self

    @property
    def confidence_(self) -> float | None:
        """The confidence that `predict` asks for, as set or as chosen for `target_precision`."""
        self._check_fitted()
        return Policy.of(self).confidence(self.predictor_.decisions)

    @property
    def calibrated_(self) -> bool:
        """Whether held-out documents have calibrated the probabilities."""
        self._check_fitted()
        return self.predictor_.decisions.is_calibrated

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A fitted model predicts with a new `device` or `n_jobs` at once.

        Parameters
        ----------
        **parameters
            The new values. Reach those of features or of members as ``name__parameter``.

        Returns
        -------
        self : estimator
            The estimator.
        """
        super().set_params(**parameters)
        if "verbose" in parameters and self.__sklearn_is_fitted__():
            self.predictor_ = replace(self.predictor_, verbose=self.verbose)
        changed = {name: parameters[name] for name in self._of_predicting if name in parameters}
        if changed and self.__sklearn_is_fitted__():
            check.check_parameters(self, changed)
            self.predictor_ = replace(self.predictor_, model=self._model.running_with(**changed))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "predictor_" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _prepare(self, X: Any, within: Any, exclude: Any) -> tuple[Inputs, Restriction | None]:
        self._check_fitted()
        inputs = self.input_schema_.check(X, "X", type(self).__name__)
        space, sep = self.predictor_.decisions.space, self.label_codec_.sep
        return inputs, Restriction.read(within, exclude, len(inputs), space, sep)

    @documented
    def predict(self, X: Any, *, within: Any = None, exclude: Any = None) -> Any:
        """Predict labels.

        Parameters
        ----------
        {X}
        {restriction}

        Returns
        -------
        y : labels of n_samples rows
            The answers, in the form and the label type that `fit` got.
        """
        inputs, restriction = self._prepare(X, within, exclude)
        return self.label_codec_.write(
            self.predictor_.answers(inputs, Policy.of(self), restriction)
        )

    @documented
    def predict_proba(self, X: Any, *, within: Any = None, exclude: Any = None) -> Array:
        """Predict the probability of every label.

        Parameters
        ----------
        {X}
        {restriction}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`. With one label a document, each row sums to 1.
        """
        inputs, restriction = self._prepare(X, within, exclude)
        return self.predictor_.table(inputs, restriction, by_node=False)

    @documented
    def predict_node_proba(self, X: Any, *, within: Any = None, exclude: Any = None) -> Array:
        """Predict the probability of being at or under every node.

        Parameters
        ----------
        {X}
        {restriction}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_nodes)
            The columns follow ``hierarchy_.nodes``. No child exceeds its parent.
        """
        inputs, restriction = self._prepare(X, within, exclude)
        return self.predictor_.table(inputs, restriction, by_node=True)

    @documented
    def predict_top_k(
        self, X: Any, k: int = 3, *, within: Any = None, exclude: Any = None
    ) -> tuple[Array, Array]:
        """Suggest the labels that are likeliest to be assigned.

        Parameters
        ----------
        {X}
        k : int, default=3
            How many labels to suggest, if the model can answer so many.
        {restriction}

        Returns
        -------
        labels : ndarray of shape (n_samples, k)
            Members of `classes_`, best first. None pads a row whose restriction leaves fewer.
        probabilities : ndarray of shape (n_samples, k)
            The probability that each is the document's label, or one of its labels.
        """
        inputs, restriction = self._prepare(X, within, exclude)
        check.integer(1).check("k", k)
        nodes, probabilities = self.predictor_.top_k(inputs, k, restriction)
        width = (nodes >= 0).sum(axis=1).max() if len(nodes) else nodes.shape[1]
        labels = self.label_codec_.flat_labels(nodes[:, :width].ravel())
        return labels.reshape(len(nodes), width), probabilities[:, :width]

    def explain(self, text: Any, n_words: int = 5) -> Any:
        """Show a document's predicted path, its probabilities and the words behind each step.

        Parameters
        ----------
        text : str, one row of a table, or several documents
            One row is a dict or a Series. Several documents are given as to `predict`.
        n_words : int, default=5
            The most words to show for each step.

        Returns
        -------
        explanation : Explanation or list of Explanation
            One explanation, or one for each of several documents.
        """
        self._check_fitted()
        check.integer(1).check("n_words", n_words)
        is_row = self.input_schema_.form == "table" and isinstance(text, Mapping | pd.Series)
        is_one = is_row or isinstance(text, str)
        documents = pd.DataFrame([dict(text)]) if is_row else [text] if is_one else text
        inputs, policy = self._prepare(documents, None, None)[0], Policy.of(self)
        explanations = [
            explain_document(self.predictor_, inputs.take(slice(row, row + 1)), policy, n_words)
            for row in range(len(inputs))
        ]
        return explanations[0] if is_one else explanations

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions by hierarchical F1.

        Parameters
        ----------
        {labelled}

        Returns
        -------
        score : float
            The micro-averaged F1 over the labels and their ancestors.
        """
        return hierarchical_scorer("f1")(self, X, y, sample_weight=sample_weight)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Save the fitted model as JSON and safetensors, for :func:`skhtc.load`.

        Parameters
        ----------
        folder : str or path
            A new or empty folder, or an earlier saved model, which stays whole if saving fails.
        """
        self._check_fitted()
        shared = {
            "hierarchy": self.hierarchy_.graph.to_part(),
            "labels": self.label_codec_.to_part(),
            "inputs": self.input_schema_.to_part(),
        }
        write_folder(shared | self._own_parts(), folder)

    def _own_parts(self) -> Part:
        parameters = parameters_to_part(self, self.hierarchy_)
        features, model = self.predictor_.model.to_parts()
        return {
            "parameters": parameters,
            "features": features,
            "model": model,
            "decisions": self.predictor_.decisions.to_part(),
        }

    def _restore(self, parts: Part, problem: Problem) -> None:
        self._set_problem(problem)
        decisions = Decisions.from_part(parts["decisions"], graph=problem.codec.graph)
        model = self._restore_model(parts["features"], parts["model"], decisions.space)
        self._set_model(model, decisions)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
