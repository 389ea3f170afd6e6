"""SemanticClassifier beside SetFit, on a few labelled texts."""

from argparse import ArgumentParser
from functools import partial
from typing import Any

import skhtc
from benchmarks.baselines.setfit_model import fit_setfit
from benchmarks.data import (
    taxonomy,
    train_and,
)
from benchmarks.measuring import Table, scores, timed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--sets", nargs="+", default=["clinc150"])
    parser.add_argument("--labelled", type=int, default=200)
    # The SetFit paper's number. The library's default, all pairs, takes five times as long here.
    parser.add_argument("--pairs", type=int, default=20, help="of each sign, for each text")


def run(options: Any) -> None:
    for name in options.sets:
        train, (texts, true) = train_and(options.data, name, "test")
        train = train.first(options.labelled)
        ours = skhtc.SemanticClassifier(hierarchy=taxonomy(options.data, name), device="cpu")
        fits = {
            "skhtc": partial(ours.fit, *train),
            "SetFit": partial(fit_setfit, *train, options.pairs),
        }
        for library, fit in fits.items():
            seconds, model = timed(fit)
            cells = {"Fit, s": seconds, "hF1": scores(true, list(model.predict(texts)))["hF1"]}
            Table(options, "setfit").write({"Data": name, "Library": library}, cells)
