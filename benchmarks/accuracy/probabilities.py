"""How good the probabilities are, and what backing off gives, without a given hierarchy."""

from argparse import ArgumentParser
from typing import Any

import numpy as np

from benchmarks.accuracy.precision import precision_and_coverage
from benchmarks.data import (
    SHORT_SETS,
    train_and,
)
from benchmarks.measuring import Cells, Table
from benchmarks.models import add_choices, make
from skhtc.metrics import hierarchical_scorer

TARGET_PRECISION = 0.95


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, [*SHORT_SETS, "20newsgroups"], ["Linear", "Semantic"])


def measure(options: Any, model: str, name: str) -> Cells:
    train, test = train_and(options.data, name, options.split)
    clf = make(model, options).fit(*train)
    known = test.take(np.flatnonzero(np.isin(test.labels, clf.classes_)))
    cells = {
        "ECE": -hierarchical_scorer("calibration_error")(clf, *test),
        "Log loss": -hierarchical_scorer("log_loss")(clf, *known),
    }
    answers = clf.set_params(target_precision=TARGET_PRECISION).predict(test.texts)
    cells["Right"], cells["Answered"] = precision_and_coverage(answers, test.labels)
    return cells


def run(options: Any) -> None:
    table = Table(options, "probabilities")
    for model in options.models:
        for name in options.sets:
            table.fill({"Model": model, "Data": name}, "ECE", measure, options, model, name)
