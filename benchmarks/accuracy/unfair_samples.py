"""hF1 when the labelled rows are no fair sample of a pool, beside having no labels at all."""

from argparse import ArgumentParser
from itertools import product
from typing import Any

import numpy as np

from benchmarks.data import (
    POOL,
    SHORT_SETS,
    taxonomy,
    train_and,
)
from benchmarks.measuring import Table
from benchmarks.models import ENSEMBLES, add_choices, make

SAMPLES = ["No labels", "100 least sure", "300 least sure", "300 of a third", "The same, no pool"]
TEST_ROWS, SEED_OF_THE_THIRD = 1000, 2


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, [*SHORT_SETS, "wos_sample", "20newsgroups"], ["Semantic"])
    parser.add_argument("--samples", nargs="+", choices=SAMPLES, default=SAMPLES)


def rows_of_a_third(labels: list[str], seed: int) -> np.ndarray:
    """The first 300 under a random third of the top nodes, drawn again if those have fewer."""
    tops, rng = np.array([label.split(" > ")[0] for label in labels]), np.random.default_rng(seed)
    while True:
        distinct = rng.permutation(np.unique(tops))
        rows = np.flatnonzero(np.isin(tops, distinct[: len(distinct) // 3]))
        if len(rows) >= 300:
            return rows[:300]


def measure(options: Any, model: str, name: str, chosen: str) -> float:
    train, test = train_and(options.data, name, options.split)
    pool, test, hierarchy = train.first(POOL), test.sample(TEST_ROWS), taxonomy(options.data, name)
    by_names = make("Semantic", options, hierarchy=hierarchy).fit()
    if chosen == "No labels":
        return by_names.score(*test)
    if chosen.endswith("least sure"):
        rows = np.argsort(by_names.predict_top_k(pool.texts, 1)[1][:, 0])[: int(chosen.split()[0])]
    else:
        rows = rows_of_a_third(pool.labels, SEED_OF_THE_THIRD)
    rest = pool.take(np.setdiff1d(range(len(pool.texts)), rows)).texts
    others = {"X_unlabeled": rest} if chosen == "300 of a third" and model not in ENSEMBLES else {}
    return make(model, options, hierarchy=hierarchy).fit(*pool.take(rows), **others).score(*test)


def run(options: Any) -> None:
    table = Table(options, "unfair_samples")
    for model, name, chosen in product(options.models, options.sets, options.samples):
        table.fill({"Data": name, "Model": model}, chosen, measure, options, model, name, chosen)
