"""An ensemble beside its members, each fitted alone, and beside the mean of their probabilities."""

from argparse import ArgumentParser
from typing import Any
from unittest.mock import patch

from benchmarks.data import (
    SETS,
    taxonomy,
    train_and,
)
from benchmarks.measuring import Cells, Table
from benchmarks.models import ENSEMBLES, add_choices, make
from skhtc.metrics import f1_at_k


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, [*SETS, "finna_stw"], ["Quick ensemble"])


def measure(options: Any, model: str, name: str) -> Cells:
    """The score is hF1, or F1@5 where the labels are subjects."""
    train, (texts, true) = train_and(options.data, name, options.split)
    hierarchy = taxonomy(options.data, name)

    def score(clf: Any) -> float:
        if name != "finna_stw":
            return clf.score(texts, true)
        return f1_at_k(true, clf.predict_top_k(texts, 5), hierarchy=hierarchy)

    members = [make(member, options, hierarchy=hierarchy) for member in ENSEMBLES[model]]
    cells = {m: score(clf.fit(*train)) for m, clf in zip(ENSEMBLES[model], members, strict=True)}
    ensemble = make(model, options, hierarchy=hierarchy)
    # Unless its weights are fitted, an ensemble is the plain mean.
    with patch("skhtc.ensemble._model.EnsembleModel.fit", lambda self, *_: self):
        cells["Plain mean"] = score(ensemble.fit(*train))
    return cells | {"Ensemble": score(ensemble.fit(*train))}


def run(options: Any) -> None:
    for model in options.models:
        table = Table(options, model.lower().replace(" ", "_"))
        for name in options.sets:
            table.fill({"Data": name}, "Ensemble", measure, options, model, name)
