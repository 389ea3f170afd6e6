"""Data, scores and stored results, for all the benchmarks."""

import argparse
import json
import lzma
import os
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from skhtc import Hierarchy
from skhtc.metrics import hierarchical_f1_score, hierarchical_precision_recall_fscore_support

DATA_SETS = ["20newsgroups", "clinc150", "naics2012", "reuters21578", "arxiv2025"]
DATA_SETS += ["onet_titles", "mwpd_products"]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
HERE = Path(__file__).parent


def argument_parser(
    description: str | None, data_sets: list[str] | None = None
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    folder = os.environ.get("SKHTC_DATA")
    parser.add_argument(
        "--data", type=Path, default=folder, required=not folder, help="or $SKHTC_DATA"
    )
    parser.add_argument(
        "--results", type=Path, default=HERE / "results", help="where runs are kept"
    )
    if data_sets:
        parser.add_argument("--sets", nargs="+", default=data_sets)
    return parser


def read_rows(folder: Path, name: str, split: str) -> list[dict[str, Any]]:
    with lzma.open(folder / name / f"{split}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def splits_of(folder: Path, name: str) -> list[str]:
    return [s for s in ("train", "dev", "test") if (folder / name / f"{s}.jsonl.xz").exists()]


def taxonomy(folder: Path, name: str) -> Hierarchy:
    """The hierarchy of all labels in any split, with the definitions if the set has them."""
    rows = [row for split in splits_of(folder, name) for row in read_rows(folder, name, split)]
    hierarchy = Hierarchy.from_paths(path for row in rows for path in row["paths"])
    if not (folder / name / "nodes.jsonl.xz").exists():
        return hierarchy
    definitions = {
        " > ".join(n["path"]): n["description"] for n in read_rows(folder, name, "nodes")
    }
    return hierarchy.with_descriptions({node: definitions[node] for node in hierarchy})


def first_rows(texts: list[str], labels: list[Any], size: int) -> tuple[list[str], list[Any]]:
    """The subsets on which few labels are measured."""
    rows = np.random.RandomState(0).permutation(len(texts))[:size]
    return [texts[row] for row in rows], [labels[row] for row in rows]


def load(folder: Path, name: str, split: str) -> tuple[list[str], list[Any]]:
    """Texts with a path string each or, if some document has other than one, a set of them."""
    documents = read_rows(folder, name, split)
    labels: list[Any] = [{" > ".join(path) for path in d["paths"]} for d in documents]
    if all(len(row) == 1 for row in labels):
        labels = [row.pop() for row in labels]
    return [document["text"] for document in documents], labels


def sample(
    texts: list[str], labels: list[Any], size: int, seed: int = 0
) -> tuple[list[str], list[Any]]:
    rows = np.random.default_rng(seed).permutation(len(texts))[:size]
    return [texts[row] for row in rows], [labels[row] for row in rows]


def scores(true: Any, predicted: Any) -> dict[str, float]:
    """hF1, and the mean F1 of the nodes that occur in the true labels."""
    *_, f1, support = hierarchical_precision_recall_fscore_support(true, predicted, zero_division=0)
    return {
        "hF1": hierarchical_f1_score(true, predicted),
        "macro-F1": float(f1[support > 0].mean()),
    }


def challenge_score(true: Any, predicted: Any) -> float:
    """MWPD 2020's measure: the mean over the levels of the weighted F1 of the names, times 100."""
    levels = [np.array([label.split(" > ") for label in y]).T for y in (true, predicted)]
    return 100 * np.mean([f1_score(a, b, average="weighted") for a, b in zip(*levels, strict=True)])


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


class Results:
    """Finished runs, one JSON object a line, so that a benchmark resumes where it stopped."""

    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / f"{name}.jsonl"
        self.rows: list[dict[str, Any]] = []

    def run(self, key: dict[str, Any], measure: Callable[..., dict[str, Any]], *args: Any) -> None:
        stored = map(json.loads, self.file.read_text().splitlines() if self.file.exists() else [])
        row = next((row for row in stored if key.items() <= row.items()), None)
        if row is None:
            row = key | measure(*args)
            with self.file.open("a") as stream:
                print(json.dumps(row), file=stream)
        self.rows.append(row)


def show(rows: Any) -> None:
    print(
        pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.4g}".format),
        flush=True,
    )
