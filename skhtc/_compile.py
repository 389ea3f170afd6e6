"""Compiling numba kernels and running them on threads."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
import numpy as np

from ._rows import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

_count_cores = cache(joblib.cpu_count)


_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the machine code on disk.

    numba notices changes only in the kernel's own file. After editing a helper in another file,
    delete the ``__pycache__`` folders.
    """
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return numba.njit(nogil=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only kernels call. It compiles faster, having no Python entry point."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return numba.njit(**options)(function)


@helper
def grow(array: Array, at_least: int) -> Array:
    """A copy with room to spare."""
    larger = np.empty(2 * at_least, array.dtype)
    for position in range(len(array)):
        larger[position] = array[position]
    return larger


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, and -1 is every core."""
    n_jobs = n_jobs or 1
    return n_jobs if n_jobs > 0 else max(1, _count_cores() + 1 + n_jobs)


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
