"""The contract that every estimator shares: all of fitting and predicting but the model."""

import copy
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from . import _persistence
from . import _validation as check
from ._branches import Effort
from ._decoding import Decoder
from ._explanation import Evidence, Explanation, Step, strongest
from ._reading import read_targets
from ._rows import Array, Rows, object_array
from ._targets import Targets
from ._thresholds import MACRO_SHARES
from ._training_set import HeldOut, TrainingSet
from .hierarchy import Hierarchy
from .hierarchy._render import walk_depth_first
from .metrics._scorer import hierarchical_scorer

_ENTRIES_PER_CHUNK = 2_000_000
_ROWS_PER_CHUNK = 20_000

_DECISION_RULES = {
    "decoder": check.one_of("best_path", "top_down"),
    "threshold": check.one_of(*MACRO_SHARES) | check.number(0, 1, closed="neither"),
    "min_confidence": check.NONE | check.number(0, 1),
    "target_precision": check.NONE | check.number(0, 1, closed="right"),
}
_SHARED_RULES = {
    "hierarchy": check.NONE | check.instance_of("a Hierarchy", Hierarchy),
    "calibrate": check.BOOLEAN,
    "random_state": check.RANDOM_STATE,
    "verbose": check.BOOLEAN | check.integer(0) | check.one_of("auto"),
}

_SHARED_PARAMETERS = """\
hierarchy : Hierarchy, optional
        The taxonomy. By default it is inferred from the paths in `y`.
    decoder : {"best_path", "top_down"}, default="best_path"
        Score whole paths, or descend from the top and never revisit a choice.
    threshold : {"balanced", "micro", "macro"} or float, default="balanced"
        With several labels a document: the F1 score for which the nodes' thresholds are tuned on
        held-out data, or one fixed probability. "balanced" weighs both, so that rare nodes are
        predicted too. Without held-out data the threshold is 0.5.
    min_confidence : float, optional
        Predict the deepest node that is at least this probable, or no label.
    target_precision : float, optional
        Choose that confidence on held-out data, so that this share of the answers is right. This
        and the three parameters above it can be changed without refitting.
    calibrate : bool, default=True
        Calibrate the probabilities on held-out data.
    random_state : int, RandomState or None, default=0"""

_SHARED_ATTRIBUTES = """\
hierarchy_ : Hierarchy
    classes_ : ndarray of shape (n_classes,)
        The columns of `predict_proba`: the labels seen or, with several labels a document, all
        nodes."""


def shows_progress(verbose: bool | int | str) -> bool:
    """Read `verbose`; "auto" means in a terminal or a notebook."""
    if verbose != "auto":
        return bool(verbose)
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Model(Protocol):
    """A fitted model. It knows nothing of label forms, thresholds or files."""

    @property
    def entries_per_row(self) -> int:
        """About the most scores that one document gets."""

    @property
    def evidence_basis(self) -> str:
        """What the weights of `evidence` measure."""

    def scores(self, X: Any, effort: Effort) -> Rows:
        """Log-scores of at most 0, at least one a document. A missing node is impossible.

        With one label a document they are for ending at a node, and with several for being
        under it.
        """

    def evidence(self, text: str, nodes: list[int]) -> list[Evidence]:
        """For each node, the phrases of the text with their weights."""


class HierarchicalClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Base class. A subclass lists its parameters' rules and fits a `Model`."""

    _rules: ClassVar[dict[str, check.Rule]]
    # Whether the model has a classifier for each branch, on which to descend greedily.
    _is_local: ClassVar[bool] = False
    _shared_docs: ClassVar = {"parameters": _SHARED_PARAMETERS, "attributes": _SHARED_ATTRIBUTES}

    hierarchy: Hierarchy | None
    decoder: str
    threshold: str | float
    min_confidence: float | None
    target_precision: float | None
    calibrate: bool
    random_state: Any
    verbose: bool | int | str

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__:
            # Python 3.13 strips the indentation of docstrings.
            indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"
            for key, text in cls._shared_docs.items():
                cls.__doc__ = cls.__doc__.replace(
                    f"{{shared_{key}}}", text.replace("\n    ", indent)
                )

    @abstractmethod
    def _fit_model(self, data: TrainingSet, seed: int) -> tuple[Any, HeldOut | None]:
        """Fit a `Model`, and score held-out rows if there are any."""

    def _check_X(self, X: Any, name: str = "X", *, reset: bool = False) -> Any:
        return check.check_texts(X, name)

    def _as_model_input(self, X: Any) -> Any:
        """Put X, which is checked already, in the layout that the model computes on."""
        return X

    def _check_parameters(self) -> None:
        check.check_parameters(self, _SHARED_RULES | self._rules)
        self._check_decisions()
        if self.target_precision is not None and not self.calibrate:
            raise ValueError("target_precision needs held-out data, so it needs calibrate=True.")

    def _check_decisions(self) -> None:
        check.check_parameters(self, _DECISION_RULES)
        if self.min_confidence is not None and self.target_precision is not None:
            raise ValueError("Set min_confidence or target_precision, not both.")

    def _given_hierarchy(self) -> Hierarchy | None:
        return self.hierarchy

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Fit the model. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : list, array, Series or one-column frame of n_samples texts
        y : labels, in any of the five forms
            See :doc:`/labels`.
        sample_weight : array-like of shape (n_samples,), optional
        X_val, y_val : optional
            Data to validate and calibrate on, in place of a part of `X`.
        """
        return self._fit(X, y, sample_weight, X_val, y_val)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, **extra: Any
    ) -> Self:
        self._check_parameters()
        draft = copy.copy(self)
        draft.__dict__ = _persistence.unfitted_state(self)
        X = draft._check_X(X, reset=True)
        targets, indicator = read_targets(y, self._given_hierarchy())
        check.check_same_length(X=check.count_rows(X), y=indicator.shape[0])
        weights = check.check_weights(sample_weight, indicator.shape[0])
        tips = targets.hierarchy._tips(indicator)
        several = bool((np.diff(tips.indptr)[weights > 0] != 1).any())
        data = TrainingSet(X, indicator, tips, weights, targets.hierarchy, several)
        if not weights.all():
            data = data.take(np.flatnonzero(weights))
        if data.indicator.nnz == 0:
            raise ValueError("No document has both a label and a non-zero sample_weight.")
        if (X_val is None) != (y_val is None):
            raise ValueError("Pass X_val and y_val together.")
        if X_val is not None:
            data = _add_validation(data, draft._check_X(X_val, "X_val"), y_val, targets)
        draft._fit_encoded(data, targets, **extra)
        self.__dict__ = draft.__dict__
        return self

    def _fit_encoded(self, data: TrainingSet, targets: Targets, **extra: Any) -> HeldOut | None:
        self._targets, self.hierarchy_ = targets, targets.hierarchy
        self._model, held_out = self._fit_model(data, check.draw_seed(self.random_state), **extra)
        self._decoder = Decoder.fit(data.space, held_out if self.calibrate else None)
        nodes = np.arange(len(self.hierarchy_)) if data.several else data.space.ends
        labels = targets.flat_labels(nodes)
        if labels.dtype == object:
            labels = object_array([str(label) for label in labels])
        order = np.arange(len(nodes)) if data.several else np.argsort(labels)
        self._class_nodes, self.classes_ = nodes[order], labels[order]
        self._class_of = np.zeros(len(self.hierarchy_), dtype=np.int32)
        self._class_of[self._class_nodes] = np.arange(len(nodes))
        self._confidence()
        return held_out

    def _confidence(self) -> float | None:
        if self.target_precision is None:
            return self.min_confidence
        if self._decoder.precision_curve is None:
            raise ValueError(
                "target_precision needs held-out data, but this fit has none. Fit with "
                "calibrate=True on more documents or with X_val and y_val, or use min_confidence."
            )
        return self._decoder.precision_curve.confidence_for(self.target_precision)

    @property
    def confidence_(self) -> float | None:
        """The confidence that `predict` asks for, as set or as chosen for `target_precision`."""
        self._check_fitted()
        return self._confidence()

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _score_chunks(self, X: Any, effort: Effort, width: int = 0) -> Iterator[Rows]:
        """Scores for a few rows at a time, so that memory stays bounded."""
        entries = max(width, self._model.entries_per_row)
        step = min(_ROWS_PER_CHUNK, max(1, _ENTRIES_PER_CHUNK // entries))
        for start in range(0, check.count_rows(X), step):
            yield self._model.scores(check.take_rows(X, slice(start, start + step)), effort)

    def _prepare(self, X: Any) -> Any:
        self._check_fitted()
        return self._check_X(X)

    def _answers(self, X: Any) -> Rows:
        self._check_decisions()
        decoder, top_down = self._decoder, self.decoder == "top_down"
        if (confidence := self._confidence()) is not None:
            parts = [decoder.back_off(s, confidence) for s in self._score_chunks(X, "all")]
        elif decoder.space.several:
            chunks = self._score_chunks(X, decoder.least_score(self.threshold, top_down=top_down))
            parts = [decoder.cut(s, self.threshold, top_down=top_down) for s in chunks]
        elif top_down and not self._is_local:
            parts = [decoder.descend(s) for s in self._score_chunks(X, "all")]
        else:
            chunks = self._score_chunks(X, "greedy" if top_down else "best")
            parts = [Rows.one_each(self._class_nodes[s.best(self._class_of)]) for s in chunks]
        return Rows.stack(parts)

    def predict(self, X: Any) -> Any:
        """Predict labels, in the form and label type that `fit` got."""
        answers = self._answers(self._prepare(X))
        return self._targets.write(answers)

    def _probability_chunks(self, X: Any, *, by_node: bool) -> Iterator[Array]:
        decoder, n_nodes = self._decoder, len(self.hierarchy_)
        for scores in self._score_chunks(X, "all", n_nodes):
            if by_node or decoder.space.several:
                yield decoder.node_probabilities(scores).to_dense(n_nodes)
            else:
                yield decoder.calibrate(scores).to_dense(n_nodes)[:, self._class_nodes]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`. With one label a document, rows sum to 1."""
        return np.concatenate(list(self._probability_chunks(self._prepare(X), by_node=False)))

    def predict_node_proba(self, X: Any) -> Array:
        """The probability of being under each of ``hierarchy_.nodes``; none exceeds a parent's."""
        return np.concatenate(list(self._probability_chunks(self._prepare(X), by_node=True)))

    def predict_top_k(self, X: Any, k: int = 3) -> tuple[Array, Array]:
        """The `k` likeliest labels of each document, or as many as training showed.

        Returns
        -------
        labels : ndarray of shape (n_samples, k)
            Members of `classes_`, best first.
        probabilities : ndarray of shape (n_samples, k)
        """
        X = self._prepare(X)
        check.integer(1).check("k", k)
        columns = np.flatnonzero(self._decoder.space.is_end[self._class_nodes])
        labels, probabilities = [], []
        for chunk in self._probability_chunks(X, by_node=False):
            best = columns[np.argsort(-chunk[:, columns], axis=1, kind="stable")[:, :k]]
            labels.append(self.classes_[best])
            probabilities.append(np.take_along_axis(chunk, best, axis=1))
        return np.concatenate(labels), np.concatenate(probabilities)

    def explain(self, text: Any, n_words: int = 5) -> Any:
        """Show a text's predicted path, its probabilities and the words behind each step.

        Returns
        -------
        Explanation, or a list of them for a list of texts
        """
        self._check_fitted()
        check.integer(1).check("n_words", n_words)
        if not isinstance(text, str):
            return [self.explain(one, n_words) for one in check.check_texts(text, "text")]
        hierarchy, X = self.hierarchy_, self._prepare([text])
        on_path = set(hierarchy._lineage[self._answers(X).nodes].indices.tolist())
        walk = walk_depth_first(lambda node: [n for n in hierarchy._below(node) if n in on_path])
        nodes = [node for node, _, is_repeat in walk if not is_repeat]
        probabilities = self.predict_node_proba(X)[0]
        steps = [
            Step(
                hierarchy.nodes[node],
                hierarchy.names[node],
                int(hierarchy._levels[node]),
                float(probabilities[node]),
                strongest(phrases, n_words),
            )
            for node, phrases in zip(nodes, self._model.evidence(text, nodes), strict=True)
        ]
        return Explanation(text, steps, self._model.evidence_basis)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Hierarchical F1: micro-averaged F1 over the labels and their ancestors."""
        return hierarchical_scorer("f1")(self, X, y, sample_weight=sample_weight)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Save the fitted model as JSON and safetensors, for :func:`skhtc.load`.

        The folder must be new, empty or an earlier saved model, which stays whole if saving fails.
        """
        self._check_fitted()
        _persistence.save(self, folder)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def _add_validation(data: TrainingSet, X_val: Any, y_val: Any, targets: Targets) -> TrainingSet:
    """Append the user's validation rows. Labels that training lacks can only be missed."""
    indicator, is_known = targets.encode_known(y_val)
    check.check_same_length(X_val=check.count_rows(X_val), y_val=indicator.shape[0])
    if indicator.nnz == 0:
        raise ValueError("None of the labels in y_val is in the hierarchy.")
    tips = data.hierarchy._tips(indicator)
    if not data.several:
        tips = sparse.csr_array(tips.multiply(is_known[:, None]))
        tips.eliminate_zeros()
    return replace(
        data,
        X=data.X + X_val if isinstance(X_val, list) else sparse.vstack([data.X, X_val], "csr"),
        indicator=sparse.vstack([data.indicator, indicator], "csr"),
        tips=sparse.vstack([data.tips, tips], "csr"),
        weights=np.append(data.weights, np.ones(len(is_known))),
        held_out=np.arange(len(data), len(data) + len(is_known)),
        n_validation=len(is_known),
    )
