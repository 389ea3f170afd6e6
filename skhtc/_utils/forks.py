"""Running OpenMP code in a forked process."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FIRST_PROCESS = os.getpid()


def fork_safe(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """In a forked child, run the function on a new thread.

    The child's main thread believes that its parent's OpenMP workers still exist, and would wait
    for them forever. A new thread starts workers of its own.
    """

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if os.getpid() == _FIRST_PROCESS:
            return function(*args, **kwargs)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *args, **kwargs).result()

    return run
