"""PeerHTC's warm_start beside a fresh fit, after a tenth more rows and some new leaves."""

import copy
import time
from argparse import ArgumentParser
from typing import Any

import numpy as np

import skhtc
from benchmarks.data import (
    train_and,
)
from benchmarks.measuring import Cells, Table, timed
from benchmarks.models import add_choices

NEW_LEAVES, NEW_ROWS = 0.03, 0.1


def earlier_rows(labels: list[str]) -> Any:
    """Without the rows of some leaves, and without others until a tenth more makes the whole."""
    rng, leaves = np.random.default_rng(0), np.unique(labels)
    new_leaves = rng.choice(leaves, round(NEW_LEAVES * len(leaves)), replace=False)
    others = np.flatnonzero(~np.isin(labels, new_leaves))
    return np.sort(rng.permutation(others)[: round(len(labels) / (1 + NEW_ROWS))])


def measure(options: Any, name: str) -> Cells:
    (texts, labels), test = train_and(options.data, name, options.split)
    rows = earlier_rows(labels)
    earlier = skhtc.PeerHTCClassifier().fit([texts[n] for n in rows], [labels[n] for n in rows])
    result = {"hF1 before": earlier.score(*test)}
    for title, is_warm in ("Warm start", True), ("Fresh fit", False):
        clf = copy.copy(earlier).set_params(warm_start=is_warm)
        seconds, _ = timed(lambda clf=clf: clf.fit(texts, labels), clock=time.process_time)
        result[title] = seconds, clf.score(*test)
    return result


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["onet_titles", "clinc150", "mwpd_products"])


def run(options: Any) -> None:
    for name in options.sets:
        Table(options, "warm_start").fill({"Data": name}, "Fresh fit", measure, options, name)
