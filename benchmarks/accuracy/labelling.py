"""200 rows that are chosen from a pool in four rounds, beside random ones and a rival's."""

import json
import subprocess
import tempfile
import warnings
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np

import skhtc
from benchmarks.accuracy.precision import precision_and_coverage
from benchmarks.baselines import active_learning
from benchmarks.baselines.environments import python_of
from benchmarks.data import POOL, SETS, SHORT_SETS, Rows, taxonomy, train_and
from benchmarks.measuring import Cells, Table
from benchmarks.models import add_choices, make

N_ROUNDS, ROUND_SIZE, N_SET_ASIDE, TARGET = 4, 50, 200, 0.8
LONG_TEST_ROWS = 1500


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", default=["loop", "rivals"])


def setting(options: Any, name: str, seed: int) -> tuple[Any, Rows, Rows, Rows]:
    """The estimator, the pool, some other training rows, and the test rows."""
    train, test = train_and(options.data, name, options.split)
    test = test if name in SHORT_SETS else test.sample(LONG_TEST_ROWS)
    rows = np.random.RandomState(seed).permutation(len(train.texts))
    pool, others = train.take(rows[:-N_SET_ASIDE][:POOL]), train.take(rows[-N_SET_ASIDE:])
    problem = {"hierarchy": taxonomy(options.data, name, described=False), "random_state": seed}
    return make("Semantic", options, multilabel=test.is_multilabel, **problem), pool, others, test


def with_the_pool(clf: Any, pool: Rows, rows: Any) -> Any:
    rest = pool.take(np.setdiff1d(range(len(pool.texts)), rows))
    return clf.fit(*pool.take(rows), X_unlabeled=rest.texts)


def loop(options: Any, name: str, seed: int) -> dict[str, float]:
    clf, pool, set_aside, test = setting(options, name, seed)
    random, chosen = np.arange(N_ROUNDS * ROUND_SIZE), np.zeros(0, dtype=int)
    found = {"Random": clf.fit(*pool.take(random)).score(*test)}
    found["Random, with the pool"] = with_the_pool(clf, pool, random).score(*test)
    clf.fit(X_unlabeled=pool.texts)
    for _ in range(N_ROUNDS):
        rows = skhtc.rows_to_label(clf, pool.texts, ROUND_SIZE, labelled=chosen, random_state=seed)
        chosen = np.append(chosen, rows)
        clf.fit(*pool.take(chosen))
    found["Chosen"] = clf.score(*test)
    found["Chosen, with the pool"] = with_the_pool(clf, pool, chosen).score(*test)
    if not test.is_multilabel:
        for column in "Right, by those rows", "Right, by a random batch":
            with warnings.catch_warnings(action="ignore"):  # that nothing can be promised
                answers = clf.set_params(target_precision=TARGET).predict(test.texts)
                found[column] = precision_and_coverage(answers, test.labels)[0]
                clf.recalibrate(*set_aside)
    return found


def rivals(options: Any, name: str, seed: int) -> dict[str, float]:
    """Their rows, twice as many, train the same model."""
    clf, pool, _, test = setting(options, name, seed)
    vectors = clf.fit().predictor_.model.encoder(pool.texts).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        file, labels = Path(folder, "pool.npz"), np.unique(pool.labels, return_inverse=True)[1]
        np.savez(file, vectors=vectors, labels=labels)
        command = [
            python_of("scikit-activeml", options.cache),
            "-P",
            active_learning.__file__,
            file,
        ]
        command += map(str, [N_ROUNDS, 2 * ROUND_SIZE, seed])
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {
        key: clf.fit(*pool.take(rows)).score(*test) for key, rows in json.loads(printed).items()
    }


def over_seeds(measure: Any, options: Any, name: str) -> Cells:
    """The mean score, and the lowest precision."""
    runs = [measure(options, name, seed) for seed in range(options.seeds)]
    cells = {k: (min if "Right" in k else np.mean)([run[k] for run in runs]) for k in runs[0]}
    return {"Seeds": options.seeds} | cells


def run(options: Any) -> None:
    for name in options.sets:
        key = {"Data": name}
        if "loop" in options.parts:
            Table(options, "labelling").fill(key, "Chosen", over_seeds, loop, options, name)
        if "rivals" in options.parts and name in SHORT_SETS:
            Table(options, "labelling_rivals").fill(
                key, "Margin", over_seeds, rivals, options, name
            )
