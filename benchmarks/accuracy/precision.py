"""How often target_precision holds, over random re-splits of each data set."""

import warnings
from argparse import ArgumentParser
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

import skhtc
from benchmarks.data import (
    SETS,
    load,
    splits_of,
)
from benchmarks.measuring import Cells, Table
from benchmarks.models import MODELS, add_choices, make

TARGETS = (0.90, 0.95)


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, [name for name in SETS if name != "wos_sample"])
    parser.add_argument("--model", choices=MODELS, default="Linear")
    parser.add_argument("--repeats", type=int, default=20)


def near_copy(text: str, rng: np.random.Generator) -> str:
    """The text without its last word, with one more, with a typing error, or in capitals."""
    words, place = text.split(), rng.integers(len(text) + 1)
    variants = " ".join(words[:-1] or words), f"{text} (new)", text[:place] + text[place + 1 :]
    return (*variants, text.upper())[rng.integers(4)]


def precision_and_coverage(answers: Any, true: list[Any]) -> tuple[float, float]:
    """An ancestor of a true label counts as right."""
    right, n_answered = [], 0
    for given, labels in zip(answers, true, strict=True):
        given = given if isinstance(given, set) else {given} - {None}
        labels = labels if isinstance(labels, set) else {labels}
        right += [any(f"{t} > ".startswith(f"{a} > ") for t in labels) for a in given]
        n_answered += bool(given)
    return float(np.mean(right)) if right else 1.0, n_answered / len(true)


def resplit(options: Any, texts: list[str], labels: list[Any], copied: bool, seed: int) -> Cells:
    rng = np.random.default_rng(seed)
    test, train = np.split(rng.permutation(len(texts)), [len(texts) // 4])
    copies = train[: len(train) // 5] if copied else []
    X = [texts[row] for row in train] + [near_copy(texts[row], rng) for row in copies]
    clf = make(options.model, options).fit(X, [labels[row] for row in (*train, *copies)])
    result = {}
    for target in TARGETS:
        with warnings.catch_warnings(action="ignore"):  # an unreachable target shows as no answers
            answers = clf.set_params(target_precision=target).predict([texts[row] for row in test])
        pair = precision_and_coverage(answers, [labels[row] for row in test])
        result[f"right {target}"], result[f"answered {target}"] = pair
    return result


def after_drift(options: Any) -> Cells:
    """20newsgroups' test texts are of later dates than its training texts."""
    clf = skhtc.LocalPerNodeLinear(target_precision=0.95)
    clf.fit(*load(options.data, "20newsgroups", "train"))
    texts, labels = (
        np.array(part, dtype=object) for part in load(options.data, "20newsgroups", "test")
    )
    before, shares = precision_and_coverage(clf.predict(texts), labels)[0], []
    for seed in range(options.repeats):
        recent, rest = np.split(
            np.random.default_rng(seed).permutation(len(texts)), [len(texts) // 4]
        )
        answers = clf.recalibrate(texts[recent], labels[recent]).predict(texts[rest])
        shares.append(precision_and_coverage(answers, labels[rest])[0])
    n_reached = sum(share >= 0.95 for share in shares)
    return {"Right as fitted": before, "Right after": np.mean(shares), "Reached 0.95": n_reached}


def measure(options: Any, name: str) -> Cells:
    parts = [load(options.data, name, split) for split in splits_of(options.data, name)]
    texts, labels = (list(chain(*side)) for side in zip(*parts, strict=True))
    runs = [
        pd.DataFrame(resplit(options, texts, labels, copied, n) for n in range(options.repeats))
        for copied in (False, True)
    ]
    cells = {f"Reached {t:.2f}": tuple((r[f"right {t}"] >= t).sum() for r in runs) for t in TARGETS}
    return cells | {"Answered at 0.95": tuple(r["answered 0.95"].mean() for r in runs)}


def run(options: Any) -> None:
    table = Table(options, f"precision_{options.model.lower()}")
    for name in options.sets:
        table.fill({"Data": name}, "Reached 0.95", measure, options, name)
    if options.model == "Linear" and "20newsgroups" in options.sets:
        Table(options, "drift").fill({"Data": "20newsgroups"}, "Right after", after_drift, options)
