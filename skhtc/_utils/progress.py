"""A progress bar for a whole fit, and a warning when it will take hours."""

import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")

_SECONDS_TO_JUDGE = 20.0
_SECONDS_TOO_LONG = 3600.0
_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"


def shows_progress(verbose: bool | int | str) -> bool:
    """Read `verbose`; "auto" means in a terminal or a notebook."""
    if verbose != "auto":
        return bool(verbose)
    with suppress(AttributeError, ValueError):  # there is no stream, or it is closed
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    return False


class Progress:
    """Counts work in training documents. `advice` is what to suggest if the fit is slow."""

    def __init__(self, total: float, visible: bool, advice: str | None) -> None:
        self._left, self._advice = total, advice
        self._done, self._started = 0.0, time.monotonic()
        self._bar = tqdm(total=total, disable=True)
        with _harmlessly():
            self._bar = tqdm(total=total, disable=not visible, bar_format=_LAYOUT, smoothing=0.05)

    def describe(self, activity: str, result: str | None = None) -> None:
        self._bar.set_description_str(activity, refresh=False)
        if result is not None:
            self._bar.set_postfix_str(result, refresh=False)

    def add(self, amount: float) -> None:
        self._left += amount
        self._bar.total += amount

    def skip(self, amount: float) -> None:
        """Take away work that a cache, a checkpoint or early stopping has saved."""
        self.add(-amount)

    def advance(self, amount: float) -> None:
        with _harmlessly():
            self._bar.update(max(0, min(amount, self._left - 1e-6)))
        self._left -= amount
        self._done += amount
        elapsed = time.monotonic() - self._started
        if self._advice and self._done > 0 and elapsed > _SECONDS_TO_JUDGE:
            self._advise(seconds_left=self._left * elapsed / self._done)

    def _advise(self, seconds_left: float) -> None:
        if seconds_left > _SECONDS_TOO_LONG:
            advice, self._advice = self._advice, None
            message = f"On this CPU the fit needs about {seconds_left / 3600:.1f} more hours."
            with _harmlessly():
                warnings.warn(f"{message} {advice}", stacklevel=2)

    def close(self) -> None:
        with _harmlessly():
            self._bar.close()


def with_progress(items: Iterable[Item], total: int, activity: str) -> Iterator[Item]:
    with closing(Progress(total, visible=True, advice=None)) as progress:
        progress.describe(activity)
        for item in items:
            progress.advance(1)
            yield item


def _harmlessly() -> suppress:
    """A fit outlives a broken or closed terminal, and warnings that are set to raise."""
    return suppress(OSError, ValueError, UserWarning)
