"""Scores, times and memory, and the tables that keep them."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from skhtc.metrics import hierarchical_f1_score, hierarchical_precision_recall_fscore_support

Cells = dict[str, Any]


class Table:
    """A CSV file that the manual shows as it is. A run rewrites only the cells that it measures."""

    def __init__(self, options: Any, name: str) -> None:
        split = getattr(options, "split", "test")
        self.file = options.results / (f"{name}.csv" if split == "test" else f"{name}_{split}.csv")
        self.resumes, self.lock = options.resume, options.cache / f"{name}.lock"
        for folder in options.results, options.cache:
            folder.mkdir(parents=True, exist_ok=True)

    def read(self) -> list[dict[str, str]]:
        if not self.file.exists():
            return []
        return pd.read_csv(self.file, dtype=str, keep_default_na=False).to_dict("records")

    def fill(self, key: Cells, column: str, measure: Callable[..., Any], *arguments: Any) -> None:
        """Write what `measure` returns: the cell in this column, or a dict of cells with it."""
        if not (self.resumes and _find(self.read(), key).get(column)):
            found = measure(*arguments)
            self.write(key, found if isinstance(found, dict) else {column: found})

    def write(self, key: Cells, cells: Cells) -> None:
        cells = {column: formatted(value) for column, value in cells.items()}
        print(key | cells, flush=True)
        with FileLock(self.lock):
            rows = self.read()
            _find(rows, key).update(cells)
            pd.DataFrame(rows).to_csv(self.file, index=False)


def _find(rows: list[dict[str, str]], key: Cells) -> dict[str, str]:
    """The row with this key, which is added if there is none."""
    wanted = {column: str(value) for column, value in key.items()}
    if not any(wanted.items() <= row.items() for row in rows):
        rows.append(wanted)
    return next(row for row in rows if wanted.items() <= row.items())


def formatted(value: Any) -> str:
    """A number to about three digits. The parts of a tuple stand between slashes."""
    if isinstance(value, tuple):
        return " / ".join(map(formatted, value))
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    return f"{value:,.{3 if abs(value) < 1 else 1 if abs(value) < 100 else 0}f}"


def scores(true: Any, predicted: Any) -> dict[str, float]:
    """hF1, and the mean F1 of the nodes that occur in the true labels."""
    *_, f1, support = hierarchical_precision_recall_fscore_support(true, predicted, zero_division=0)
    return {"hF1": hierarchical_f1_score(true, predicted), "Macro-F1": f1[support > 0].mean()}


def timed(
    function: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The median seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = function()
        seconds.append(clock() - start)
    return statistics.median(seconds), result


def peak_gigabytes() -> float:
    """On Linux. getrusage would count the memory of the process that started this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
