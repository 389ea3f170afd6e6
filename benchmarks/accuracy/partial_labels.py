"""hF1 with 500 full labels alone, and with 3,500 more that give only the top level."""

from argparse import ArgumentParser
from itertools import product
from typing import Any

from benchmarks.data import POOL, SHORT_SETS, taxonomy, train_and
from benchmarks.measuring import Cells, Table
from benchmarks.models import add_choices, make

N_FULL = 500


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SHORT_SETS, ["Semantic", "Linear", "PeerHTC", "CNN"])


def measure(options: Any, model: str, name: str) -> Cells:
    train, test = train_and(options.data, name, options.split)
    texts, labels = train.first(POOL)
    labels[N_FULL:] = [label.split(" > ")[0] for label in labels[N_FULL:]]
    hierarchy = taxonomy(options.data, name, described=False).with_assignable("leaves")
    clf = make(model, options, hierarchy=hierarchy)
    return {
        "Full labels alone": clf.fit(texts[:N_FULL], labels[:N_FULL]).score(*test),
        "With the partial ones": clf.fit(texts, labels).score(*test),
    }


def run(options: Any) -> None:
    table = Table(options, "partial_labels")
    for model, name in product(options.models, options.sets):
        key = {"Model": model, "Data": name}
        table.fill(key, "With the partial ones", measure, options, model, name)
