"""What each saved model costs a new process: its size, its memory, and its time for a text."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import skhtc
from benchmarks.data import load, taxonomy
from benchmarks.measuring import Cells, Table, apart, peak_gigabytes, timed
from benchmarks.models import add_choices, make

N_TRAINED = 2000


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["mwpd_products"], ["Linear", "Semantic", "PeerHTC", "CNN"])


def save(options: Any, model: str, folder: str) -> None:
    clf = make(model, options, hierarchy=taxonomy(options.data, options.sets[0]))
    clf.fit(*load(options.data, options.sets[0], "train").first(N_TRAINED)).save(folder)


def serve(folder: str, texts: list[str]) -> Cells:
    seconds, clf = timed(lambda: skhtc.load(folder))
    seconds += timed(lambda: clf.predict(texts[:1]))[0]
    singles = iter(texts)
    return {
        "Saved MB": sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6,
        "Load and first text, s": seconds,
        "One text, ms": 1000 * timed(lambda: clf.predict([next(singles)]), repeats=300)[0],
        "In a batch, ms": 1000 * timed(lambda: clf.predict(texts))[0] / len(texts),
        "Peak GB": peak_gigabytes(),
    }


def run(options: Any) -> None:
    texts = load(options.data, options.sets[0], "test").texts
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder:
            apart(save, options, model, folder)
            Table(options, "serving").write({"Model": model}, apart(serve, folder, texts))
