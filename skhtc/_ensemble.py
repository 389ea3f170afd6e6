"""Blending several estimators."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.utils import Bunch

from . import _validation as check
from ._base import HierarchicalClassifier
from ._branches import Effort
from ._explanation import Evidence
from ._regression import fit_logistic, fit_softmax, log_odds, softmax
from ._rows import Array, Rows, offsets
from ._splitting import count_held_out
from ._training_set import HeldOut, TrainingSet
from .hierarchy import Hierarchy

_FEWEST_HELD_OUT = 20
# One member's certainty that a label is wrong should not be a veto.
_SMALLEST_PROBABILITY = 1e-6


def _line_up(members: list[HierarchicalClassifier], scores: list[Rows]) -> tuple[Rows, Array]:
    """The nodes that any member scored, and each member's log-probability or log-odds of them."""
    space = members[0]._decoder.space
    n_nodes = len(space.hierarchy)
    keys = [rows.row_ids * n_nodes + rows.nodes for rows in scores]
    union = np.unique(np.concatenate(keys))
    probabilities = np.zeros((len(members), len(union)))
    for row, member, rows, key in zip(probabilities, members, scores, keys, strict=True):
        row[np.searchsorted(union, key)] = member._decoder.calibrate(rows).values
    logs = np.log(probabilities + _SMALLEST_PROBABILITY)
    indptr = offsets(np.bincount(union // n_nodes))
    candidates = Rows(indptr, (union % n_nodes).astype(np.int32), np.zeros(len(union)))
    return candidates, log_odds(logs) if space.several else logs


@dataclass
class Blend:
    """A weighted sum of the members' calibrated log-probabilities or log-odds."""

    members: list[HierarchicalClassifier]
    weights: Array
    evidence_basis: ClassVar[str] = "their share of the members' evidence"

    @property
    def entries_per_row(self) -> int:
        return sum(member._model.entries_per_row for member in self.members)

    def scores(self, X: Any, effort: Effort) -> Rows:
        return self.blend([m._model.scores(m._as_model_input(X), "all") for m in self.members])

    def blend(self, scores: list[Rows]) -> Rows:
        candidates, features = _line_up(self.members, scores)
        blended = candidates.with_values(self.weights @ features)
        if self.members[0]._decoder.space.several:
            return blended.with_values(log_expit(blended.values))
        return blended.with_values(np.log(softmax(blended) + 1e-300))

    def evidence(self, text: str, nodes: list[int]) -> list[Evidence]:
        merged: list[Evidence] = [[] for _ in nodes]
        for member, weight in zip(self.members, self.weights / self.weights.sum(), strict=True):
            for phrases, own in zip(merged, member._model.evidence(text, nodes), strict=True):
                total = sum(amount for _, amount in own if amount > 0) or 1.0
                phrases += [(phrase.lower(), weight * amount / total) for phrase, amount in own]
        return merged


def _learn_weights(candidates: Rows, features: Array, labels: TrainingSet, prior: Array) -> Array:
    if not labels.several:
        return fit_softmax(candidates, features, labels.tips, labels.weights, prior)
    is_true, weights = candidates.found_in(labels.indicator), candidates.repeat(labels.weights)
    return fit_logistic(features, is_true, weights, prior, len(prior))


def _are_members(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in value)
        and all(isinstance(n, str) and isinstance(e, HierarchicalClassifier) for n, e in value)
    )


class HierarchicalEnsemble(HierarchicalClassifier):
    """A blend of several estimators, with weights learned on held-out data.

    All members hold out the same documents, on which they are calibrated and weighted. Linear
    members are then refitted on every document. The members' own decision parameters, such as
    `min_confidence`, play no part.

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
        Chooses the held-out documents. The members keep their own.
    verbose : bool, default=False
        Turn on every member's progress bar.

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

    _rules: ClassVar = {
        "estimators": check.Rule("a list of (name, skhtc estimator) pairs", _are_members),
        "weights": check.NONE
        | check.Rule(
            "a list of non-negative numbers, not all zero",
            lambda value: (
                isinstance(value, list | tuple | np.ndarray)
                and all(map(check.number(0).accepts, value))
                and any(value)
            ),
        ),
        "validation_fraction": check.number(0, 1, closed="neither") | check.one_of("auto"),
    }

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        weights: Any = None,
        validation_fraction: float | str = "auto",
        hierarchy: Hierarchy | None = None,
        decoder: str = "best_path",
        threshold: str | float = "balanced",
        min_confidence: float | None = None,
        target_precision: float | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.validation_fraction = validation_fraction
        self.hierarchy = hierarchy
        self.decoder = decoder
        self.threshold = threshold
        self.min_confidence = min_confidence
        self.target_precision = target_precision
        self.calibrate = calibrate
        self.random_state = random_state
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with `deep`, also each member and its parameters."""
        parameters = super().get_params(deep=False)
        if deep and _are_members(self.estimators):
            for name, member in self.estimators:
                parameters[name] = member
                parameters |= {f"{name}__{key}": v for key, v in member.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, a member by its name, or a member's as ``name__parameter``."""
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
            member._check_parameters()

    def _given_hierarchy(self) -> Hierarchy | None:
        given = {self.hierarchy, *(m._given_hierarchy() for _, m in self.estimators)} - {None}
        if len(given) > 1:
            raise ValueError(
                "The ensemble and its members must not be given different hierarchies."
            )
        return next(iter(given), None)

    def _check_X(self, X: Any, name: str = "X", *, reset: bool = False) -> Any:
        if reset:
            self.estimators_ = [clone(member) for _, member in self.estimators]
        return [member._check_X(X, name, reset=reset) for member in self.estimators_][-1]

    def _fit_model(self, data: TrainingSet, seed: int) -> tuple[Blend, HeldOut | None]:
        members = self.estimators_
        split = data.with_held_out(count_held_out(self.validation_fraction, len(data)), seed)
        if split.held_out is not None and len(split.held_out) >= _FEWEST_HELD_OUT:
            data = split
        held_outs = []
        for member in members:
            member.set_params(min_confidence=None, target_precision=None)
            member.set_params(verbose=self.verbose or member.verbose)
            own = replace(data, X=member._as_model_input(data.X))
            held_outs.append(member._fit_encoded(own, self._targets))
        equal = np.full(len(members), 1 / len(members))
        blend = Blend(
            members, equal if self.weights is None else np.divide(self.weights, sum(self.weights))
        )
        held_out = None
        if data.held_out is not None:
            scores = [held.scores for held in held_outs if held is not None]
            labels = data.labels_of(data.held_out)
            if self.weights is None:
                blend.weights = _learn_weights(*_line_up(members, scores), labels, equal)
            held_out = HeldOut(blend.blend(scores), labels)
        self.weights_ = blend.weights / blend.weights.sum()
        return blend, held_out

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name."""
        self._check_fitted()
        return Bunch(**{n: m for (n, _), m in zip(self.estimators, self.estimators_, strict=True)})
