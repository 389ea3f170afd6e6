"""The ensemble estimator."""

from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, Tags, get_tags

from skhtc._decisions.query import HeldOut, Query
from skhtc._labels.space import LabelSpace
from skhtc._labels.validation import ValidationPlan
from skhtc._storage.parts import Part
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.ragged import Array
from skhtc.base._estimator import HierarchicalClassifier, documented
from skhtc.base._handle import Handle
from skhtc.base._problem import FitRequest, Problem
from skhtc.ensemble._model import EnsembleModel
from skhtc.hierarchy import Hierarchy

_FEWEST_TO_LEARN_WEIGHTS = 20
# Labels that no member ranks this high do not bear on the weights.
_MEMBERS_QUERY = Query(n_best=128, floor=-12.0)


def _are_members(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in value)
        and all(isinstance(n, str) and isinstance(e, HierarchicalClassifier) for n, e in value)
    )


@documented
@dataclass(eq=False, repr=False)
class HierarchicalEnsemble(HierarchicalClassifier):
    """A blend of several estimators, with weights learned on held-out data.

    All members hold out the same documents, on which they are calibrated and weighted. Members
    that fit quickly are then refitted on every document. The members' own decision parameters,
    such as `min_confidence`, play no part.

    Parameters
    ----------
    estimators : list of (str, estimator)
        Named skhtc estimators. Reach their parameters as ``name__parameter``.
    weights : list of float, optional
        Fixed weights for the members' log-probabilities, in place of learned ones.
    validation_fraction : float or "auto", default="auto"
        The share of documents to hold out, unless `fit` gets `X_val`. "auto" is as for the neural
        estimators. With under 20 held-out documents, the members get equal weights.
    {shared_parameters}
    verbose : bool, default=False
        Whether to turn on every member's progress bar.

    Attributes
    ----------
    {shared_attributes}
    estimators_ : list of estimators
        The fitted members, also in ``named_estimators_`` by name.
    weights_ : ndarray of shape (n_estimators,)
        The members' shares, which sum to 1.

    Examples
    --------
    >>> from skhtc import HierarchicalEnsemble, LocalPerNodeLinear
    >>> from skhtc.datasets import load_api_docs
    >>> members = [("svm", LocalPerNodeLinear()), ("lr", LocalPerNodeLinear("lr"))]
    >>> ensemble = HierarchicalEnsemble(members).set_params(svm__C=0.5)
    >>> ensemble.fit(*load_api_docs(return_X_y=True)).predict(["Compute the inverse FFT."])
    array(['scipy > fft'], dtype=object)
    """

    stored_kind = "ensemble"

    estimators: list[tuple[str, Any]] = parameter(
        MISSING, check.Rule("a list of (name, skhtc estimator) pairs", _are_members)
    )
    _: KW_ONLY
    weights: Any = parameter(
        None,
        check.NONE
        | check.Rule(
            "a list of non-negative numbers, not all zero",
            lambda value: (
                isinstance(value, list | tuple | np.ndarray)
                and all(map(check.number(0).accepts, value))
                and any(value)
            ),
        ),
    )
    validation_fraction: float | str = parameter(
        "auto", check.number(0, 1, closed="neither") | check.one_of("auto")
    )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add each member by its name, and its parameters as ``name__parameter``.

        Returns
        -------
        parameters : dict
            The values by name.
        """
        parameters = super().get_params(deep=False)
        if deep and _are_members(self.estimators):
            for name, member in self.estimators:
                parameters[name] = member
                parameters |= {f"{name}__{key}": v for key, v in member.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.estimators = parameters.pop("estimators", self.estimators)
        if _are_members(self.estimators) and any(n in parameters for n, _ in self.estimators):
            self.estimators = [(n, parameters.pop(n, member)) for n, member in self.estimators]
        return super().set_params(**parameters)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        names = [name for name, _ in self.estimators]
        taken = self.get_params(deep=False)
        if bad := [n for n in names if names.count(n) > 1 or "__" in n or n in taken]:
            raise ValueError(
                f"The name {bad[0]!r} in estimators is repeated, holds '__' or is a parameter."
            )
        if self.weights is not None and len(self.weights) != len(names):
            raise ValueError(f"There are {len(self.weights)} weights for {len(names)} estimators.")
        for _, member in self.estimators:
            Handle(member).check_parameters()

    def _given_hierarchy(self) -> Hierarchy | None:
        given = {self.hierarchy, *(Handle(m).given_hierarchy() for _, m in self.estimators)} - {
            None
        }
        if len(given) > 1:
            raise ValueError(
                "The ensemble and its members must not be given different hierarchies."
            )
        return next(iter(given), None)

    def _reads_names(self) -> bool:
        return any(Handle(member).reads_names() for _, member in self.estimators)

    @property
    def _problem(self) -> Problem:
        return Problem(self.hierarchy_, self.label_codec_, self.input_schema_)

    def _is_costly(self) -> bool:
        return any(Handle(member).is_costly() for _, member in self.estimators)

    def _plan(self, request: FitRequest) -> ValidationPlan:
        if request.plan is not None:
            return request.plan
        if self.validation_fraction == "auto" and not self._is_costly():
            return ValidationPlan.cross_validation(request.data, request.seed, stratified=False)
        return ValidationPlan.hold_out(
            request.data, self.validation_fraction, request.seed, for_stacking=True
        )

    def _fit_model(self, request: FitRequest) -> tuple[EnsembleModel, HeldOut | None]:
        plan = self._plan(request)
        members, scores = [clone(member) for _, member in self.estimators], []
        for member in members:
            member.set_params(min_confidence=None, target_precision=None, reject_share=None)
            member.set_params(verbose=self.verbose or member.verbose)
            seed = check.draw_seed(member.random_state)
            own = FitRequest(request.data, seed, plan, wanted=_MEMBERS_QUERY)
            if held_out := Handle(member).fit(own, self._problem):
                scores.append(held_out.scores)
        model = EnsembleModel.of(request.data.space, members, self.weights)
        if not plan.parts:
            return model, None
        if self.weights is None and len(plan) >= _FEWEST_TO_LEARN_WEIGHTS:
            model = model.fit(scores, plan.source.labels_of(plan.rows))
        return model, HeldOut(model.blend(scores, request.query), plan)

    def _restore_model(self, features: None, model: Part, space: LabelSpace) -> EnsembleModel:
        members = [parts["estimator"] for parts in model["members"]]
        for member, parts in zip(members, model["members"], strict=True):
            Handle(member).restore(parts, self._problem)
        return EnsembleModel.from_part(model, space=space, members=members, n_members=len(members))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if _are_members(self.estimators):
            members = [get_tags(member).input_tags for _, member in self.estimators]
            tags.input_tags.two_d_array = tags.input_tags.sparse = all(m.sparse for m in members)
        return tags

    @property
    def estimators_(self) -> list[Any]:
        return self._model.members

    @property
    def weights_(self) -> Array:
        return self._model.shares

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name."""
        self._check_fitted()
        return Bunch(**{n: m for (n, _), m in zip(self.estimators, self.estimators_, strict=True)})
