"""Fit with the defaults and the hierarchy on whole sets; predict, save, load and explain."""

import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np

import skhtc
from benchmarks.data import (
    SETS,
    taxonomy,
    train_and,
)
from benchmarks.measuring import Cells, Table, apart, peak_gigabytes, scores, timed
from benchmarks.models import add_choices, make

N_CHECKED = 50


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SETS, ["PeerHTC", "Semantic", "Linear", "CNN"])
    parser.add_argument(
        "--cached", action="store_true", help="use cached vectors, and leave the times as they are"
    )


def measure(options: Any, model: str, name: str) -> Cells:
    train, (texts, true) = train_and(options.data, name, options.split)
    clf = make(model, options, hierarchy=taxonomy(options.data, name))
    if model == "Semantic" and not options.cached:
        clf.set_params(memory=None)
    fit_seconds, _ = timed(lambda: clf.fit(*train), clock=time.process_time)
    seconds, predicted = timed(lambda: clf.predict(texts), clock=time.process_time)
    costs = {
        "Fit, s": fit_seconds,
        "Texts a second": len(texts) / seconds,
        "Peak GB": peak_gigabytes(),
    }
    cells = scores(true, predicted) | ({} if options.cached else costs)
    with tempfile.TemporaryDirectory() as folder:
        clf.save(folder)
        cells["Saved MB"] = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        loaded = skhtc.load(folder)
    checked = texts[:N_CHECKED]
    np.testing.assert_allclose(loaded.predict_proba(checked), clf.predict_proba(checked), atol=0.01)
    explanation = loaded.explain(texts[0])
    assert any(step.words for step in explanation.steps)
    print(explanation, getattr(clf, "weights_", ""), sep="\n", flush=True)
    return cells


def run(options: Any) -> None:
    table = Table(options, "defaults")
    for name in options.sets:
        for model in options.models:
            table.fill({"Data": name, "Model": model}, "hF1", apart, measure, options, model, name)
