"""Fitting a classifier for each branch, for several folds in one pool of workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._labels.training_set import TrainingSet
from skhtc._local.branches import Branches
from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array
from skhtc.linear._bundling import bundle_wide_parents, with_bundles
from skhtc.linear._examples import Examples
from skhtc.linear._foreign import ForeignClassifiers, explaining_failure, fit_clones
from skhtc.linear._model import LinearClassifiers, SolverOptions, solve
from skhtc.linear._tasks import Plan, run_plans
from skhtc.text._inputs import Matrix


@dataclass
class Trainer:
    method: Any  # `SolverOptions` for the built-in solver, or a classifier to clone
    seed: int
    n_jobs: int | None
    negatives: str = "siblings"
    is_balanced: bool = False
    node_weights: Array | None = None
    verbose: bool = False

    def fit(
        self, X: Matrix, data: TrainingSet, folds: list[Array], *, has_unit_rows: bool
    ) -> Iterator[Any]:
        """Yield classifiers that have not seen each fold, and last those that have seen all."""
        is_built_in = isinstance(self.method, SolverOptions)
        rows = X.for_search if has_unit_rows else X.for_solver
        # Another library's classifier may count rows, so it gets the repeated ones too.
        examples, scale = Examples.of(rows, data, self.seed, merge=is_built_in), 1.0
        if is_built_in and self.method.C is None:
            # Weights that are about 1 stay as they are, so that one repeated row rescales nothing.
            if not 0.75 < (usual := examples.weights.mean()) < 1.33:
                examples = examples._replace(weights=examples.weights / usual)
            if not has_unit_rows:
                rows, scale = _at_unit_length(rows, examples.rows)
        left_out = [*folds, np.zeros(0, dtype=int)]
        values = rows if is_built_in else X.values
        *of_folds, of_all = [self._labels(examples, examples.without(fold)) for fold in left_out]
        bundle_of = None
        if is_built_in and self.negatives == "siblings":
            bundle_of = bundle_wide_parents(rows, *of_all)
        plans = [self._plan(values, *pair, bundle_of) for pair in (*of_folds, of_all)]
        run = partial(run_plans, plans=plans, n_jobs=self.n_jobs, verbose=self.verbose)
        if is_built_in:
            results = run(partial(solve, options=self.method, seed=self.seed), prefer="threads")
            for plan, result in zip(plans, results, strict=True):
                yield LinearClassifiers.collect(plan, result, self.method, scale)
            return
        work = partial(
            fit_clones, estimator=self.method, is_balanced=self.is_balanced, seed=self.seed
        )
        with explaining_failure(self.method, data.graph):
            # liblinear and libsvm keep one random generator for all the threads of a process.
            yield from map(ForeignClassifiers.collect, plans, run(work, prefer="processes"))

    def _labels(self, examples: Examples, keep: Array) -> tuple[Array, TrainingSet]:
        """The rows of X and the labels of some examples."""
        labels = examples.labels(keep)
        if self.node_weights is not None:
            labels.weights = labels.weights * np.exp(labels.indicator @ np.log(self.node_weights))
        return examples.rows[keep], labels

    def _plan(self, X: Any, rows: Array, labels: TrainingSet, bundle_of: Array | None) -> Plan:
        bundles = None if bundle_of is None else with_bundles(bundle_of, labels)
        return Plan(
            X, rows, labels, Branches.of(labels.space, bundles), self.negatives, self.n_jobs
        )


def _at_unit_length(X: sparse.csr_array, rows: Array) -> tuple[sparse.csr_array, float]:
    """X times a factor that gives its filled rows about unit length, and that factor."""
    length = _typical_length(X.indptr, X.data, rows)
    if length == 0 or abs(length - 1) < 0.02:
        return X, 1.0
    scaled = sparse.csr_array((X.data / np.float32(length), X.indices, X.indptr), X.shape)
    return scaled, 1 / length


@kernel
def _typical_length(indptr: Array, values: Array, rows: Array) -> float:
    total, n_filled = 0.0, 0
    for row in rows[:2000]:  # they are shuffled already
        squares = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            squares += np.float64(values[k]) ** 2
        total += squares
        n_filled += squares > 0
    return (total / max(n_filled, 1)) ** 0.5
