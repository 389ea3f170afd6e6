"""Importing other libraries without their side effects."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def keeping_global_state() -> Iterator[None]:
    """Some dependencies add warning filters, or draw random numbers, when they are imported."""
    state = random.getstate()
    try:
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(state)
