"""The built-in linear classifiers of a hierarchy: fitting them, and scoring with them."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skhtc._decisions.query import Query
from skhtc._labels.space import LabelSpace
from skhtc._local.branches import Branches
from skhtc._local.products import LinearWeights
from skhtc._solver.packing import pack_weights, round_coarsely, unpack_weights
from skhtc._solver.solver import fit_jobs
from skhtc._solver.tasks import Plan, Task
from skhtc._storage.parts import Part, expect_kind, expect_shape
from skhtc._utils.kernels import count_threads, kernel, map_in_threads
from skhtc._utils.ragged import Array, SparseRows, offsets

# An SVM's margin is no log-odds, so it is stretched before paths are compared.
SVM_SLOPE = 3.5
_ENTRIES_PER_THREAD = 10_000


class SolverOptions(NamedTuple):
    multilabel: bool
    C: float | None = None  # None: each node's own
    is_balanced: bool = False
    is_logistic: bool = False
    is_bayesian: bool = False
    tol: float = 0.05
    max_iter: int = 1000
    prune: float | None = None  # None: by the length of the rows


def _class_costs(sizes: Array, options: SolverOptions) -> Array:
    """The cost of each branch's positives and negatives, from their total weights."""
    costs = sizes.mean(axis=0) / sizes if options.is_balanced else np.ones_like(sizes)
    if options.C is not None:
        return costs * options.C
    # Sets of labels are noisier than single ones, so their common nodes need a firmer penalty.
    at_500, power = (0.7, 0.6) if options.multilabel else (1.5, 0.4)
    own_c = np.minimum(at_500 * (500 / sizes.min(axis=0)) ** power, 6.0)
    return costs * own_c * (20 if options.is_logistic else 1)


def _usual_pruning(row_size: float) -> float:
    """The errors of a document's features add up, so longer rows need finer weights."""
    return float(np.clip(0.45 / max(row_size, 1), 0.005, 0.08))


def solve(task: Task, options: SolverOptions, row_size: float, seed: int) -> tuple[Any, ...]:
    X, members, positives = task.X, task.members, task.positives
    totals = np.repeat(task.costs @ members, np.diff(task.branch_indptr))
    positive = task.costs @ positives
    sizes = np.maximum([positive, totals - positive], 1e-9 * totals)
    return fit_jobs(
        x_indptr=X.indptr,
        x_columns=X.indices,
        x_values=X.data,
        n_features=X.shape[1],
        x_rows=task.x_rows,
        costs=task.costs,
        member_indptr=members.indptr.astype(np.int64),
        members=members.indices.astype(np.int32, copy=False),
        branch_indptr=task.branch_indptr,
        positive_indptr=positives.indptr.astype(np.int64),
        positives=positives.indices.astype(np.int32, copy=False),
        class_costs=_class_costs(sizes, options),
        shares=sizes / totals,
        seeds=task.branches + seed,
        is_logistic=options.is_logistic,
        is_bayesian=options.is_bayesian,
        tol=options.tol,
        max_iter=options.max_iter,
        prune=_usual_pruning(row_size) if options.prune is None else options.prune,
        is_prune_relative=options.prune is None,
    )


@kernel
def _place_columns(
    indptr: Array,
    features: Array,
    values: Array,
    starts: Array,
    all_features: Array,
    all_values: Array,
) -> None:
    for column in range(len(starts)):
        for k in range(indptr[column], indptr[column + 1]):
            place = starts[column] + k - indptr[column]
            all_features[place], all_values[place] = features[k], values[k]


@dataclass
class LinearClassifiers:
    """Weights by feature, so that a document touches only its own features' rows."""

    branches: Branches
    weights: sparse.csr_array  # features x branches
    intercepts: Array
    slope: float
    n_passes: int

    def __post_init__(self) -> None:
        self._laid_out = LinearWeights.of(self.weights, self.intercepts)

    def __reduce__(self) -> tuple[Any, ...]:
        sizes = {"space": self.branches.space, "n_features": self.weights.shape[0]}
        return partial(LinearClassifiers.from_part, **sizes), (self.to_part(),)

    @classmethod
    def collect(
        cls, plan: Plan, results: list[Any], options: SolverOptions, factors: Array | None
    ) -> "LinearClassifiers":
        """Put together what `solve` returned for each of a plan's tasks.

        The solver saw each feature multiplied by its factor, if there are any.
        """
        branches, n_features = plan.branches, plan.X.shape[1]
        n_passes = max((result[4] for result in results), default=1)
        if n_passes > options.max_iter:
            warnings.warn(
                f"The solver did not converge in max_iter={options.max_iter} passes. Scale the "
                "features, lower C or raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        intercepts, lengths = (
            np.zeros(len(branches), dtype=np.float32),
            np.zeros(len(branches), dtype=int),
        )
        for share, (indptr, _, _, own_intercepts, _) in zip(plan.shares, results, strict=True):
            lengths[share], intercepts[share] = np.diff(indptr), own_intercepts
        starts = offsets(lengths).astype(np.int32 if lengths.sum() < 2**31 else np.int64)
        features, values = np.empty(starts[-1], starts.dtype), np.empty(starts[-1], np.float32)
        for share in plan.shares:
            indptr, own_features, own_values, _, _ = results.pop(0)  # so that each is freed in turn
            if options.prune != 0:
                round_coarsely(own_values)
            _place_columns(indptr, own_features, own_values, starts[share], features, values)
        if factors is not None:
            values *= factors[features]
        weights = sparse.csc_array((values, features, starts), shape=(n_features, len(branches)))
        slope = 1.0 if options.is_logistic else SVM_SLOPE
        return cls(branches, weights.tocsr(), intercepts, slope, min(n_passes, options.max_iter))

    def scores(self, X: sparse.csr_array, query: Query, n_jobs: int | None) -> SparseRows:
        n_rows = X.shape[0]
        work = len(X.data) if query.n_best else n_rows * len(self.branches)
        step = -(-n_rows // min(count_threads(n_jobs), 1 + work // _ENTRIES_PER_THREAD))

        def search(start: int) -> SparseRows:
            rows = X.indptr[start : start + step + 1], X.indices, X.data
            own = query.take(slice(start, start + step))
            return self.branches.search_linear(rows, self._laid_out, self.slope, own)

        return SparseRows.stack(list(map_in_threads(search, range(0, n_rows, step), n_jobs)))

    def branch_weights(self, branch: int, features: Array, n_features: int) -> Array:
        return self.weights[features][:, [branch]].toarray().ravel()

    def to_part(self) -> Part:
        return {
            "kind": "linear",
            "branches": self.branches.to_part(),
            "weights": pack_weights(self.weights),
            "intercepts": self.intercepts,
            "slope": self.slope,
            "passes": self.n_passes,
        }

    @classmethod
    def from_part(
        cls, part: Part, *, space: LabelSpace, n_features: int, **context: Any
    ) -> "LinearClassifiers":
        expect_kind(part, "linear")
        branches = Branches.from_part(part["branches"], space=space)
        weights = expect_shape(
            "weights", unpack_weights(part["weights"], len(branches)), n_features, len(branches)
        )
        intercepts = expect_shape("intercepts", part["intercepts"], len(branches))
        return cls(branches, weights, intercepts, part["slope"], part["passes"])


def branch_evidence(classifiers: Any, row: sparse.csr_array, nodes: list[int]) -> Array:
    """Each of one document's features' part in the score of each node."""
    amounts, branches = np.zeros((len(nodes), row.nnz)), classifiers.branches
    for amount, node in zip(amounts, nodes, strict=True):
        for branch in branches.into(node):
            if not branches.is_certain[branch]:
                amount += classifiers.branch_weights(branch, row.indices, row.shape[1]) * row.data
    return amounts
