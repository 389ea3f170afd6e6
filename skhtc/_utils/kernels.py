"""Compiling numba kernels and running them on threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, TypeVar

import joblib
import numba
import numpy as np

from skhtc._utils.ragged import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the machine code on disk.

    numba notices changes only in the kernel's own file. After editing a helper in another file,
    delete the ``__pycache__`` folders.
    """
    options |= _OPTIONS
    try:
        compiled = numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        compiled = numba.njit(nogil=True, **options)(function)

    @wraps(compiled)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return compiled(*args, **kwargs)
        except SystemError as error:
            # A signal's handler runs while numba boxes the results, and numba hides what it raises.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None

    return run


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be added up in the order that vectorises."""
    return kernel(function, fastmath={"reassoc", "contract"})


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only kernels call. It compiles faster, having no Python entry point."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that becomes part of its caller."""
    return numba.njit(inline="always", **_OPTIONS)(function)


@helper
def grow(array: Array, at_least: int) -> Array:
    """A copy with room to spare."""
    larger = np.empty(2 * at_least, array.dtype)
    for position in range(len(array)):
        larger[position] = array[position]
    return larger


@cache
def _count_cores() -> int:
    return joblib.cpu_count()


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs`: None is one thread, -1 is every core, and -2 is all but one."""
    if n_jobs is None:
        return 1
    if n_jobs > 0:
        return n_jobs
    limit = os.environ.get("OMP_NUM_THREADS", "")  # which Dask and joblib set in their workers
    n_cores = min(_count_cores(), int(limit)) if limit.isdigit() else _count_cores()
    return max(1, n_cores + 1 + n_jobs)


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield results in order, with only a few waiting in memory at a time."""
    n_threads = min(len(items), count_threads(n_jobs)) if len(items) > 1 else 1
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
