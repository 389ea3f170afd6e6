"""Dividing a hierarchy's classifiers into joblib tasks, each with only the rows it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from scipy import sparse

from skhtc._labels.training_set import TrainingSet
from skhtc._local.branches import Branches
from skhtc._utils.kernels import count_threads, map_in_threads
from skhtc._utils.progress import with_progress
from skhtc._utils.ragged import Array, offsets
from skhtc._utils.simd import WIDTH

_TASKS_PER_WORKER = 2
# Bounds the part of X that a task takes to another process.
_MOST_ENTRIES_PER_TASK = 100_000_000


@dataclass
class Task:
    """Some jobs. A job is a run of sibling branches, and the examples that they share."""

    X: Any
    x_rows: Array  # the row of X that each example is
    costs: Array
    members: sparse.csc_array  # examples x jobs
    branch_indptr: Array  # where each job's branches start
    positives: sparse.csc_array  # examples x branches
    branches: Array
    parents: Array  # of the branches

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads share X, but a task that leaves the process takes only its own rows."""
        is_used = np.zeros(len(self.x_rows), dtype=bool)
        is_used[self.members.indices] = True
        used, renumbered = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1
        members, positives = (
            sparse.csc_array((m.data, renumbered[m.indices], m.indptr), (len(used), m.shape[1]))
            for m in (self.members, self.positives)
        )
        examples = self.X[self.x_rows[used]], np.arange(len(used)), self.costs[used]
        return Task, (
            *examples,
            members,
            self.branch_indptr,
            positives,
            self.branches,
            self.parents,
        )


class Plan:
    """The tasks that fit one model, whose examples are the rows `x_rows` of X."""

    def __init__(
        self,
        X: Any,
        x_rows: Array,
        labels: TrainingSet,
        branches: Branches,
        negatives: str,
        n_jobs: int | None,
    ) -> None:
        self.X, self.x_rows, self.costs = X, x_rows, labels.weights
        self.branches = branches
        self.members, self.positives = self.branches.examples(labels)
        # The run whose documents each branch learns from.
        self.sources = (
            self.branches.runs if negatives == "siblings" else np.zeros(len(self.branches), int)
        )
        needed = np.flatnonzero(~self.branches.is_certain)
        row_size = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
        sizes = np.diff(self.members.indptr)[self.sources[needed]] * (row_size + 10)
        shares = _share_out(self.sources[needed], sizes, self.branches, count_threads(n_jobs))
        self.shares = [needed[share] for share in shares]

    @property
    def order(self) -> Array:
        """The branches that get a classifier, in the order of the tasks."""
        return np.concatenate([*self.shares, np.zeros(0, dtype=int)])

    def task(self, share: Array) -> Task:
        sources = self.sources[share]
        starts = np.flatnonzero(np.diff(sources, prepend=-1))
        return Task(
            self.X,
            self.x_rows,
            self.costs,
            self.members[:, sources[starts]],
            np.append(starts, len(share)),
            self.positives[:, share],
            share,
            self.branches.runs[share] - 1,
        )


def run_plans(
    work: Callable[[Task], Any],
    plans: list[Plan],
    *,
    n_jobs: int | None,
    prefer: str,
    verbose: bool,
) -> Iterator[list[Any]]:
    """Run all the plans' tasks in one pool, and yield each plan's results as they are complete."""
    tasks = [partial(plan.task, share) for plan in plans for share in plan.shares]
    if type(get_active_backend(prefer=prefer)[0]) is ThreadingBackend:
        # joblib looks for results every 10 ms, in which a small fit would be done.
        results = map_in_threads(lambda task: work(task()), tasks, n_jobs)
    else:
        pool = Parallel(n_jobs, prefer=prefer, batch_size=1, return_as="generator")
        results = pool(delayed(work)(task()) for task in tasks)
    if verbose:
        results = with_progress(results, len(tasks), "Subtrees")
    for plan in plans[:-1]:
        yield list(islice(results, len(plan.shares)))
    yield list(results)


def _share_out(sources: Array, sizes: Array, branches: Branches, n_workers: int) -> list[Array]:
    """Split the branches into tasks of about equal cost, costliest first.

    Tasks part only between the solver's blocks, so their number cannot change the result.
    """
    if len(sources) == 0:
        return []
    lineage = branches.space.graph.lineage
    bundles = np.arange(lineage.shape[0], branches.n_nodes)
    subtrees = np.concatenate([[-1], lineage.indices[lineage.indptr[:-1]], bundles])[sources]
    order = np.argsort(subtrees, kind="stable")
    sources = sources[order]
    job_starts = np.flatnonzero(np.diff(sources, prepend=-1))
    within_job = np.arange(len(order)) - np.repeat(
        job_starts, np.diff(job_starts, append=len(order))
    )
    block_starts = np.flatnonzero(within_job % WIDTH == 0)
    block_costs = sizes[order][block_starts]
    budget = min(block_costs.sum() / (_TASKS_PER_WORKER * n_workers), _MOST_ENTRIES_PER_TASK)
    # The top level reads every row, so it never shares a task with a subtree.
    bins = 2 * (offsets(block_costs.astype(np.int64))[:-1] // budget) + (sources[block_starts] > 0)
    cuts = np.flatnonzero(np.diff(bins, prepend=-1))
    shares = np.split(order, block_starts[cuts[1:]])
    return [shares[i] for i in np.argsort(-np.add.reduceat(block_costs, cuts), kind="stable")]
