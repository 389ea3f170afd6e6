"""PeerHTC's whole fit with its defaults, beside a plain fine-tune of the same encoder."""

from argparse import ArgumentParser
from typing import Any

import torch

import skhtc
from benchmarks.baselines.plain import fine_tune
from benchmarks.data import (
    train_and,
)
from benchmarks.measuring import Table, scores, timed
from benchmarks.models import add_choices

RIVALS = ["PeerHTC", "Plain, float32", "Plain, bfloat16"]
PLAIN_SETTINGS = {"epochs": 3, "batch_size": 16, "max_length": 256}
# A CPU without bfloat16 instructions would need hours, so there one batch is timed.
EMULATES_BFLOAT16 = not (torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported())


def measure(options: Any, name: str, model: str) -> dict[str, float]:
    train, (texts, true) = train_and(options.data, name, options.split)
    if model == "PeerHTC":
        seconds, clf = timed(lambda: skhtc.PeerHTCClassifier(options.encoder).fit(*train))
        return {"Whole fit, s": seconds, **scores(true, clf.predict(texts))}
    settings = PLAIN_SETTINGS | {"dtype": getattr(torch, model.removeprefix("Plain, "))}
    if settings["dtype"] == torch.bfloat16 and EMULATES_BFLOAT16:
        batch = train.sample(settings["batch_size"])
        clf = fine_tune(options.encoder, *batch, **settings | {"epochs": 1})
        return {"One batch, s": clf.training_seconds}
    seconds, clf = timed(lambda: fine_tune(options.encoder, *train, **settings))
    n_batches = settings["epochs"] * len(train[0]) / settings["batch_size"]
    times = {"Whole fit, s": seconds, "One batch, s": clf.training_seconds / n_batches}
    return times | scores(true, clf.predict(texts))


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["wos_sample"], RIVALS)


def run(options: Any) -> None:
    table = Table(options, "plain_fine_tune")
    for name in options.sets:
        for model in options.models:
            table.fill({"Data": name, "Model": model}, "hF1", measure, options, name, model)
