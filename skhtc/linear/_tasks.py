"""Dividing a hierarchy's classifiers into joblib tasks, each with only the rows it needs."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from scipy import sparse
from tqdm.auto import tqdm

from .._branches import Branches
from .._rows import Array, offsets
from .._training_set import TrainingSet
from ._lanes import WIDTH

_TASKS_PER_WORKER = 3
# Caps the copies of X that are alive at once.
_MOST_ENTRIES_PER_TASK = 100_000_000


class Task(NamedTuple):
    """Some jobs. A job is a run of sibling branches, and the examples that they share."""

    X: Any
    x_rows: Array  # the row of X that each example is
    costs: Array
    members: sparse.csc_array  # examples x jobs
    branch_indptr: Array  # where each job's branches start
    positives: sparse.csc_array  # examples x branches
    branches: Array


def run_tasks(
    work: Callable[[Task], Any],
    X: Any,
    x_rows: Array,
    labels: TrainingSet,
    branches: Branches,
    *,
    negatives: str,
    n_jobs: int | None,
    prefer: str,
    verbose: bool,
) -> tuple[Array, list[Any]]:
    """Run `work` on the branches that need a classifier. Returns them, and the results."""
    members, positives = branches.examples(labels)
    needed = np.flatnonzero(~branches.is_certain)
    sources = branches.groups[needed] * (negatives == "siblings")
    row_size = X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]
    costs = np.diff(members.indptr)[sources] * (row_size + 10) / WIDTH
    shares = _share_out(needed, sources, costs, labels, effective_n_jobs(n_jobs))

    def tasks() -> Iterator[Task]:
        for share in shares:
            source = sources[share]
            starts = np.flatnonzero(np.diff(source, prepend=-1))
            task = Task(
                X,
                x_rows,
                labels.weights,
                members[:, source[starts]],
                np.append(starts, len(share)),
                positives[:, needed[share]],
                needed[share],
            )
            yield task if source[0] == 0 else _without_unused_rows(task)

    parallel = Parallel(
        n_jobs, prefer=prefer, batch_size=1, return_as="generator" if verbose else "list"
    )
    results = parallel(delayed(work)(task) for task in tasks())
    if verbose:
        results = list(tqdm(results, "Subtrees", total=len(shares), leave=False))
    return needed[np.concatenate([*shares, needed[:0]])], results


def _share_out(
    needed: Array, sources: Array, costs: Array, labels: TrainingSet, n_workers: int
) -> list[Array]:
    """Split the branches into tasks of about equal cost, costliest first.

    Tasks part only between the solver's blocks, so their number cannot change the result.
    """
    if len(needed) == 0:
        return []
    hierarchy = labels.hierarchy
    lineage = hierarchy._lineage
    subtrees = np.append(-1, lineage.indices[lineage.indptr[:-1]])[sources]
    order = np.argsort(subtrees, kind="stable")
    subtrees, sources = subtrees[order], sources[order]
    job_starts = np.flatnonzero(np.diff(sources, prepend=-1))
    within_job = np.arange(len(order)) - np.repeat(
        job_starts, np.diff(job_starts, append=len(order))
    )
    block_starts = np.flatnonzero(within_job % WIDTH == 0)
    block_costs = costs[order][block_starts] * WIDTH
    budget = min(block_costs.sum() / (_TASKS_PER_WORKER * n_workers), _MOST_ENTRIES_PER_TASK)
    # The top level reads every row, so it never shares a task with a subtree.
    bins = 2 * (offsets(block_costs.astype(np.int64))[:-1] // budget) + (sources[block_starts] > 0)
    cuts = np.flatnonzero(np.diff(bins, prepend=-1))
    shares = np.split(order, block_starts[cuts[1:]])
    return [shares[i] for i in np.argsort(-np.add.reduceat(block_costs, cuts), kind="stable")]


def _without_unused_rows(task: Task) -> Task:
    is_used = np.zeros(len(task.x_rows), dtype=bool)
    is_used[task.members.indices] = True
    used, renumbered = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1

    def renumber(matrix: sparse.csc_array) -> sparse.csc_array:
        parts = matrix.data, renumbered[matrix.indices], matrix.indptr
        return sparse.csc_array(parts, shape=(len(used), matrix.shape[1]))

    return task._replace(
        X=task.X[task.x_rows[used]],
        x_rows=np.arange(len(used)),
        costs=task.costs[used],
        members=renumber(task.members),
        positives=renumber(task.positives),
    )
