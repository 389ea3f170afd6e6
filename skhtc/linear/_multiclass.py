"""A multiclass scikit-learn classifier for each parent, or for each level."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.utils.parallel import Parallel, delayed

from skhtc._decisions.query import Query
from skhtc._labels.training_set import TrainingSet
from skhtc._local.branches import Branches
from skhtc._solver.classifiers import SVM_SLOPE
from skhtc._solver.foreign import as_accepted, check_no_nan, fit_or_stand_in, one_feature_each
from skhtc._storage.parts import Part, needs_pickle
from skhtc._utils.progress import with_progress
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.regression import softmax


class Choice(NamedTuple):
    """One classifier, whose class i is ``branches[i]``. It sees `columns` of X, or all of them."""

    classifier: Any
    branches: Array
    columns: Array | None

    def probabilities(self, X: Any) -> Array:
        classifier = self.classifier
        X = as_accepted(X if self.columns is None else X[:, self.columns], classifier)
        if hasattr(classifier, "predict_proba"):
            return classifier.predict_proba(X).astype(np.float64)
        if not hasattr(classifier, "decision_function"):
            return softmax(8.0 * np.eye(len(self.branches))[classifier.predict(X)])
        margins = classifier.decision_function(X).astype(np.float64)
        return softmax(
            SVM_SLOPE * (np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)
        )


@dataclass
class MulticlassClassifiers:
    branches: Branches
    choices: list[Choice]  # from the top down

    @classmethod
    def fit(
        cls,
        estimator: Any,
        X: Any,
        labels: TrainingSet,
        per: str,
        seed: int,
        n_jobs: int | None,
        verbose: bool,
    ) -> "MulticlassClassifiers":
        branches = Branches.of(labels.space)
        takers = branches.examples(labels)[1]
        tasks = [
            delayed(_fit_choice)(estimator, X, takers[:, own], labels.weights, own, parent, seed)
            for parent, own in _share_branches(branches, per)
        ]
        fitted = Parallel(n_jobs, return_as="generator")(tasks)
        return cls(
            branches, list(with_progress(fitted, len(tasks), "Fitting") if verbose else fitted)
        )

    def _logits(self, X: Any, *, is_greedy: bool = False) -> Array:
        branches, table = self.branches, np.zeros((X.shape[0], len(self.branches)))
        table[:, branches.is_certain] = 1
        is_tree = branches.space.graph.is_tree
        for choice in self.choices:
            runs, rows = branches.runs[choice.branches], np.arange(X.shape[0])
            if is_greedy and is_tree and runs[0] == runs[-1] > 0:
                # Only the documents that descend to this parent need its classifier.
                rows = np.flatnonzero(self._reaches(table, runs[0] - 1))
            if len(rows):
                found = (
                    check_no_nan(choice.probabilities(X[rows] if len(rows) < len(table) else X))
                    + 1e-12
                )
                starts = np.flatnonzero(np.diff(runs, prepend=-1))
                totals = np.repeat(
                    np.add.reduceat(found, starts, axis=1),
                    np.diff(starts, append=len(runs)),
                    axis=1,
                )
                table[np.ix_(rows, choice.branches)] = found / totals
        return logit(np.clip(table, 1e-6, 1 - 1e-6))

    def _reaches(self, table: Array, node: int) -> Array:
        """Which documents' descents lead to a node of a tree."""
        branches, reaches = self.branches, np.ones(len(table), dtype=bool)
        trail = branches.space.graph.trail(node)
        for parent, child in zip([-1, *trail], trail, strict=False):
            first, end = branches.starts[parent + 1 : parent + 3]
            best = np.clip(table[:, first:end], 1e-6, 1 - 1e-6).argmax(axis=1)
            reaches &= branches.children[first + best] == child
        return reaches

    def scores(self, X: Any, query: Query, n_jobs: int | None) -> SparseRows:
        is_greedy = query.is_greedy and query.allowed is None
        return self.branches.search_logits(self._logits(X, is_greedy=is_greedy), query)

    def branch_weights(self, branch: int, features: Array, n_features: int) -> Array:
        """How far each feature alone moves the branch's log-probability."""
        (choice,) = (choice for choice in self.choices if branch in choice.branches)
        probabilities = choice.probabilities(one_feature_each(features, n_features))
        logs = np.log(probabilities[:, choice.branches == branch].ravel() + 1e-6)
        return logs[1:] - logs[0]

    def to_part(self) -> Part:
        raise needs_pickle(self.choices[0].classifier if self.choices else self)


def _share_branches(branches: Branches, per: str) -> Iterator[tuple[int, Array]]:
    """The branches among which each classifier chooses, with the first of their parents."""
    needed = np.flatnonzero(np.diff(branches.starts)[branches.runs] > 1)
    keys = branches.runs[needed]
    if per == "level":
        levels = np.append(0, branches.space.graph.levels)[branches.runs]
        needed = np.flatnonzero(np.isin(levels, levels[needed]))
        keys = levels[needed]
    for own in np.split(needed, np.flatnonzero(np.diff(keys)) + 1) if len(needed) else []:
        yield int(branches.runs[own[0]]) - 1, own


def _fit_choice(
    estimator: Any, X: Any, takers: Any, weights: Array, branches: Array, parent: int, seed: int
) -> Choice:
    """In a DAG a document may take two branches, and is then an example of each."""
    rows, classes = takers.tocsr().nonzero()
    X, columns = X[rows], None
    # Features that none of the documents has would keep a weight of 0, and only cost time.
    is_linear = (
        type(estimator).__module__.startswith("sklearn.linear_model")
        or type(estimator).__name__ == "LinearSVC"
    )
    if is_linear and sparse.issparse(X) and X.nnz:
        columns = np.unique(X.indices)
        X = X[:, columns]
    return Choice(
        fit_or_stand_in(estimator, X, classes, weights[rows], seed, parent), branches, columns
    )
