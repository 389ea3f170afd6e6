"""Blending several estimators."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.utils import Bunch, Tags, get_tags

from skhtc._decisions.query import EVERY_LABEL, NOTHING_KNOWN, HeldOut, Query, Scores
from skhtc._graph.outline import SEP
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.parts import Part, expect_kind, expect_shape
from skhtc._utils import validation as check
from skhtc._utils.ragged import Array
from skhtc._utils.regression import fit_logistic, fit_softmax, log_odds, softmax
from skhtc.base._estimator import HierarchicalClassifier, documented
from skhtc.base._handle import Handle
from skhtc.base._model import Model, Precedents
from skhtc.base._problem import Problem
from skhtc.hierarchy import Hierarchy
from skhtc.text._inputs import Evidence, Inputs

_FEWEST_TO_LEARN_WEIGHTS = 20
_ENTRIES_AT_ONCE = 2_000_000
# Labels that no member ranks this high do not bear on the weights.
_MEMBERS_QUERY = Query(n_best=128, floor=-12.0)
_RIVALS = 64


@dataclass
class Blend(Model):
    """A weighted sum of the members' calibrated log-probabilities or log-odds."""

    space: LabelSpace
    members: list[Any]  # fitted estimators
    weights: Array
    # One member's certainty that a label is wrong should not be a veto.
    smallest_probability: float = 1e-6
    lowest_familiarity: float = -30.0
    evidence_basis: ClassVar[str] = "their share of the members' evidence"

    @property
    def _nodes(self) -> Array:
        space = self.space
        return np.flatnonzero(space.n_candidates_under) if space.multilabel else space.candidates

    def _chunks(self, n_rows: int) -> list[Array]:
        n_chunks = 1 + n_rows * len(self.space.graph) // _ENTRIES_AT_ONCE
        return np.array_split(np.arange(n_rows), min(n_chunks, n_rows))

    def scores(self, X: Inputs, query: Query) -> Scores:
        parts = []
        for rows in self._chunks(len(X)):
            chunk = X.take(rows)
            scores = [member.predictor_.scores(chunk, EVERY_LABEL) for member in self.members]
            parts.append(self._blend(scores, query.take(rows)))
        return Scores.stack(parts)

    def blend_held_out(self, scores: list[Scores], query: Query) -> Scores:
        chunks = self._chunks(scores[0].nodes.n_rows)
        return Scores.stack([self._blend([s.take(rows) for s in scores], query) for rows in chunks])

    def _blend(self, scores: list[Scores], query: Query) -> Scores:
        blended = np.tensordot(self.weights, self._line_up(scores), 1)
        table = log_expit(blended) if self.space.multilabel else np.log(softmax(blended))
        familiarities = np.array([member_scores.familiarity for member_scores in scores])
        familiarity = self.weights @ np.maximum(familiarities, self.lowest_familiarity)
        familiarity[(familiarities == NOTHING_KNOWN).all(axis=0)] = NOTHING_KNOWN
        return Scores(query.select(table, self._nodes, self.space), familiarity)

    def _line_up(self, scores: list[Scores]) -> Array:
        """Members x rows x nodes. On a node that it cannot answer, a member follows the others."""
        nodes, tables, can_answer = self._nodes, [], []
        for member, member_scores in zip(self.members, scores, strict=True):
            decisions = member.predictor_.decisions
            probabilities = decisions.probabilities(member_scores, whole=True)
            tables.append(probabilities.to_dense(len(self.space.graph))[:, nodes])
            own = decisions.space
            can_answer.append(
                (own.n_candidates_under > 0 if own.multilabel else own.is_candidate)[nodes]
            )
        logs, known = (
            np.log(np.array(tables) + self.smallest_probability),
            np.array(can_answer)[:, None],
        )
        if not known.all():
            logs = np.where(known, logs, (logs * known).sum(axis=0) / known.sum(axis=0))
        return log_odds(logs) if self.space.multilabel else logs

    def learn_weights(self, scores: list[Scores], labels: TrainingSet) -> None:
        """Minimise the held-out log loss among the true labels and their likeliest rivals."""
        truth = labels.indicator if labels.multilabel else labels.most_specific
        features, is_true = [], []
        for rows in self._chunks(len(labels)):
            table = self._line_up([member_scores.take(rows) for member_scores in scores])
            marks = truth[rows][:, self._nodes].toarray()
            rivals = np.argsort(-np.where(marks, np.inf, table.max(axis=0)), axis=1)[:, :_RIVALS]
            features.append(np.take_along_axis(table, rivals[None], axis=2))
            is_true.append(np.take_along_axis(marks, rivals, axis=1))
        table, marks, n_members = np.hstack(features), np.vstack(is_true), len(self.members)
        if labels.multilabel:
            flat, weights = table.reshape(n_members, -1), np.repeat(labels.weights, marks.shape[1])
            self.weights = fit_logistic(
                flat, marks.ravel(), weights, self.weights, n_positive=n_members
            )
        else:
            self.weights = fit_softmax(
                table, marks, labels.weights, self.weights, n_positive=n_members
            )

    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        merged: list[Evidence] = [[] for _ in nodes]
        for member, weight in zip(self.members, self.weights / self.weights.sum(), strict=True):
            for phrases, own in zip(
                merged, member.predictor_.model.evidence(X, nodes), strict=True
            ):
                total = sum(amount for _, amount in own if amount > 0) or 1.0
                phrases += [(phrase.lower(), weight * amount / total) for phrase, amount in own]
        return merged

    def precedents(self, X: Inputs, nodes: list[int]) -> Precedents:
        found = (member.predictor_.model.precedents(X, nodes) for member in self.members)
        return next(filter(any, found), Precedents())

    def to_parts(self) -> tuple[None, Part]:
        return None, {
            "kind": "blend",
            "members": [Handle(member).to_parts() for member in self.members],
            "weights": self.weights,
            "smallest_probability": self.smallest_probability,
            "lowest_familiarity": self.lowest_familiarity,
        }


def _are_members(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in value)
        and all(isinstance(n, str) and isinstance(e, HierarchicalClassifier) for n, e in value)
    )


@documented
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
        sep: str | None = SEP,
        multilabel: bool | str = "auto",
        decoder: str = "best_path",
        threshold: str | float = "balanced",
        min_confidence: float | None = None,
        target_precision: float | None = None,
        min_depth: int | str | None = None,
        reject_share: float | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.validation_fraction = validation_fraction
        self.hierarchy = hierarchy
        self.sep = sep
        self.multilabel = multilabel
        self.decoder = decoder
        self.threshold = threshold
        self.min_confidence = min_confidence
        self.target_precision = target_precision
        self.min_depth = min_depth
        self.reject_share = reject_share
        self.calibrate = calibrate
        self.random_state = random_state
        self.verbose = verbose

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
        """Set parameters.

        Parameters
        ----------
        **parameters
            The ensemble's own, a member by its name, or a member's as ``name__parameter``.

        Returns
        -------
        self : HierarchicalEnsemble
            The ensemble.
        """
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

    def _answers_every_leaf(self) -> bool:
        return any(Handle(member).answers_every_leaf() for _, member in self.estimators)

    @property
    def _problem(self) -> Problem:
        return Problem(self.hierarchy_, self.label_codec_, self.input_schema_)

    def _fit_model(
        self, data: TrainingSet, seed: int, query: Query
    ) -> tuple[Blend, HeldOut | None]:
        rows = data.hold_out(self.validation_fraction, seed)
        if rows is None:
            rows = data.hold_out_for_an_extra_fit(seed)
        data = replace(data, held_out=rows)
        members, held_outs = [clone(member) for _, member in self.estimators], []
        for member in members:
            member.set_params(min_confidence=None, target_precision=None, reject_share=None)
            member.set_params(verbose=self.verbose or member.verbose)
            held_outs.append(Handle(member).fit(data, self._problem, _MEMBERS_QUERY))
        weights = np.ones(len(members)) if self.weights is None else np.array(self.weights, float)
        blend = Blend(data.space, members, weights / weights.sum())
        if rows is None:
            return blend, None
        scores = [held_out.scores for held_out in held_outs if held_out is not None]
        if self.weights is None and len(rows) >= _FEWEST_TO_LEARN_WEIGHTS:
            blend.learn_weights(scores, data.labels_of(rows))
        return blend, HeldOut(blend.blend_held_out(scores, query), rows)

    def _restore_model(self, features: None, model: Part, space: LabelSpace) -> Blend:
        expect_kind(model, "blend")
        members = [parts["estimator"] for parts in model["members"]]
        for member, parts in zip(members, model["members"], strict=True):
            Handle(member).restore(parts, self._problem)
        weights = expect_shape("weights", model["weights"], len(members))
        constants = model["smallest_probability"], model["lowest_familiarity"]
        return Blend(space, members, weights, *constants)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if _are_members(self.estimators):
            members = [get_tags(member).input_tags for _, member in self.estimators]
            tags.input_tags.two_d_array = tags.input_tags.sparse = all(m.sparse for m in members)
        return tags

    @property
    def _blend(self) -> Any:
        self._check_fitted()
        return self.predictor_.model

    @property
    def estimators_(self) -> list[Any]:
        return self._blend.members

    @property
    def weights_(self) -> Array:
        return self._blend.weights / self._blend.weights.sum()

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name."""
        self._check_fitted()
        return Bunch(**{n: m for (n, _), m in zip(self.estimators, self.estimators_, strict=True)})
