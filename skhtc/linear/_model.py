"""The built-in linear classifiers of a hierarchy: fitting them, and scoring with them."""

import warnings
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .._branches import Branches, Effort, lay_out_weights
from .._compile import count_threads, map_in_threads
from .._rows import Array, Rows, offsets
from ._solver import fit_jobs
from ._tasks import Plan, Task

# An SVM's margin is no log-odds, so it is stretched before paths are compared.
SVM_SLOPE = 3.5
_ENTRIES_PER_THREAD = 10_000


class SolverOptions(NamedTuple):
    C: float | None  # None: each node's own
    several: bool
    is_balanced: bool
    is_logistic: bool
    is_bayesian: bool
    tol: float
    max_iter: int
    prune: float


def _class_costs(sizes: Array, options: SolverOptions) -> Array:
    """The cost of each branch's positives and negatives, from their total weights."""
    costs = sizes.mean(axis=0) / sizes if options.is_balanced else np.ones_like(sizes)
    if options.C is not None:
        return costs * options.C
    # Sets of labels are noisier than single ones, so their common nodes need a firmer penalty.
    at_500, power = (0.7, 0.6) if options.several else (1.5, 0.4)
    own_c = np.minimum(at_500 * (500 / sizes.min(axis=0)) ** power, 6.0)
    return costs * own_c * (20 if options.is_logistic else 1)


def solve(task: Task, options: SolverOptions, seed: int) -> tuple[Any, ...]:
    X, members, positives = task.X, task.members, task.positives
    totals = np.repeat(task.costs @ members, np.diff(task.branch_indptr))
    positive = task.costs @ positives
    sizes = np.maximum([positive, totals - positive], 1e-9 * totals)
    return fit_jobs(
        *(X.indptr, X.indices, X.data, X.shape[1]),
        *(task.x_rows, task.costs),
        *(members.indptr.astype(np.int64), members.indices.astype(np.int32, copy=False)),
        task.branch_indptr,
        *(positives.indptr.astype(np.int64), positives.indices.astype(np.int32, copy=False)),
        *(_class_costs(sizes, options), sizes / totals, task.branches + seed),
        *options[3:],
    )


@dataclass
class LinearModel:
    """Weights by feature, so that a document touches only its own features' rows."""

    branches: Branches
    weights: sparse.csr_array  # features x branches
    intercepts: Array
    slope: float
    n_passes: int

    def __post_init__(self) -> None:
        self._laid_out = lay_out_weights(self.weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinearModel, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def collect(cls, plan: Plan, results: list[Any], options: SolverOptions) -> "LinearModel":
        """Put together what `solve` returned for each of a plan's tasks."""
        branches, fitted, n_features = plan.branches, plan.order, plan.X.shape[1]
        n_passes = max((result[4] for result in results), default=1)
        if n_passes > options.max_iter:
            warnings.warn(
                f"The solver did not converge in max_iter={options.max_iter} passes. Scale the "
                "features, lower C or raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        intercepts = np.zeros(len(branches), dtype=np.float32)
        weights = sparse.csc_array((n_features, len(branches)), dtype=np.float32)
        if results:
            indptrs, features, values, parts, _ = zip(*results, strict=True)
            intercepts[fitted] = np.concatenate(parts)
            lengths = np.concatenate([*map(np.diff, indptrs), [0]])
            indptr = offsets(lengths).astype(np.int32 if lengths.sum() < 2**31 else np.int64)
            entries = np.concatenate(values), np.concatenate(features), indptr
            column_of = np.full(len(branches), len(fitted))  # the empty last column
            column_of[fitted] = np.arange(len(fitted))
            weights = sparse.csc_array(entries, shape=(n_features, len(lengths)))[:, column_of]
        slope = 1.0 if options.is_logistic else SVM_SLOPE
        return cls(branches, weights.tocsr(), intercepts, slope, min(n_passes, options.max_iter))

    def scores(self, X: sparse.csr_array, effort: Effort, n_jobs: int | None) -> Rows:
        n_rows = X.shape[0]
        step = -(-n_rows // min(count_threads(n_jobs), 1 + len(X.data) // _ENTRIES_PER_THREAD))

        def search(start: int) -> Rows:
            rows = slice(start, min(start + step, n_rows))
            return self.branches.search_linear(
                X, rows, self._laid_out, self.intercepts, self.slope, effort
            )

        return Rows.stack(list(map_in_threads(search, range(0, n_rows, step), n_jobs)))

    def branch_weights(self, branch: int, features: Array) -> Array:
        return self.weights[features][:, [branch]].toarray().ravel()
