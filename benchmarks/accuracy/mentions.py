"""What mentions add to hF1, in points, and how much longer they make the linear fit."""

import time
from argparse import ArgumentParser
from functools import partial
from typing import Any

import skhtc
from benchmarks.data import (
    SETS,
    load,
    taxonomy,
    train_and,
)
from benchmarks.measuring import Table, timed
from benchmarks.models import add_choices, make

SIZES = {"No labels": 0, "200": 200, "1,000": 1000, "All": None}


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SETS, ["Semantic", "Linear"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))


def measure(options: Any, model: str, name: str, size: int | None) -> str:
    train, test = train_and(options.data, name, options.split)
    clf = make(
        model, options, hierarchy=taxonomy(options.data, name), multilabel=test.is_multilabel
    )
    rows = train if size is None else train.first(size)
    off, on = (clf.set_params(mentions=flag).fit(*rows).score(*test) for flag in (False, True))
    return f"{100 * (on - off):+.1f}"


def slowing(options: Any, name: str) -> str:
    train, seconds = load(options.data, name, "train"), {False: [], True: []}
    for flag in [False, True] * 5:
        clf = skhtc.LocalPerNodeLinear(mentions=flag)
        seconds[flag].append(timed(partial(clf.fit, *train), clock=time.process_time)[0])
    return f"{min(seconds[True]) / min(seconds[False]) - 1:+.0%}"


def run(options: Any) -> None:
    table = Table(options, "mentions")
    for name in options.sets:
        for model in options.models:
            key = {"Data": name, "Model": model}
            for size in options.sizes:
                if model == "Semantic" or SIZES[size] != 0:
                    table.fill(key, size, measure, options, model, name, SIZES[size])
            if model == "Linear":
                table.fill(key, "Time to fit", slowing, options, name)
