"""Fitting a classifier for each branch, for several folds in one pool of workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skhtc._inputs.inputs import Matrix
from skhtc._labels.training_set import TrainingSet
from skhtc._local.branches import Branches
from skhtc._solver.bundling import bundle_wide_parents, with_bundles
from skhtc._solver.classifiers import LinearClassifiers, SolverOptions, solve
from skhtc._solver.examples import Examples
from skhtc._solver.foreign import ForeignClassifiers, explaining_failure, fit_clones
from skhtc._solver.scaling import to_unit_scale
from skhtc._solver.tasks import Plan, run_plans
from skhtc._utils.ragged import Array


@dataclass
class BranchTrainer:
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
        examples, factors = Examples.of(rows, data, self.seed, merge=is_built_in), None
        if is_built_in and self.method.C is None:
            # Weights that are about 1 stay as they are, so that one repeated row rescales nothing.
            if not 0.75 < (usual := examples.weights.mean()) < 1.33:
                examples = examples._replace(weights=examples.weights / usual)
            if not has_unit_rows:
                rows, factors = to_unit_scale(rows, examples.rows)
        left_out = [*folds, np.zeros(0, dtype=int)]
        values = rows if is_built_in else X.values
        *of_folds, of_all = [self._labels(examples, examples.without(fold)) for fold in left_out]
        bundle_of = None
        if is_built_in and self.negatives == "siblings":
            bundle_of = bundle_wide_parents(rows, *of_all)
        plans = [self._plan(values, *pair, bundle_of) for pair in (*of_folds, of_all)]
        run = partial(run_plans, plans=plans, n_jobs=self.n_jobs, verbose=self.verbose)
        if is_built_in:
            # A task in another process has only some of the rows, so this is settled here.
            fit = partial(solve, options=self.method, row_size=rows.nnz / len(X), seed=self.seed)
            results = run(fit, prefer="threads")
            for plan, result in zip(plans, results, strict=True):
                yield LinearClassifiers.collect(plan, result, self.method, factors)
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
