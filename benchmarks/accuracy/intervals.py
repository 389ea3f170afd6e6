"""How often score_interval covers the score of a whole test set, in samples drawn from it."""

from argparse import ArgumentParser
from typing import Any

import numpy as np

from benchmarks.data import taxonomy, train_and
from benchmarks.measuring import Table
from benchmarks.models import add_choices, make
from skhtc.metrics import hierarchical_f1_score, score_interval

SIZES, N_SAMPLES = (100, 400), 1000


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["mwpd_products", "reuters21578"])


def run(options: Any) -> None:
    for name in options.sets:
        train, (texts, true) = train_and(options.data, name, options.split)
        hierarchy, rng = taxonomy(options.data, name), np.random.default_rng(0)
        clf, true = make("Linear", options, hierarchy=hierarchy), np.array(true, dtype=object)
        better, worse = (clf.fit(*train.first(size)).predict(texts) for size in (2000, 500))
        scores = [hierarchical_f1_score(true, y) for y in (better, worse)]
        for size in SIZES:
            covered = np.zeros(2)
            for rows in rng.integers(len(true), size=(N_SAMPLES, size)):
                own = score_interval(true[rows], better[rows], hierarchy=hierarchy)
                gain = score_interval(
                    true[rows], better[rows], baseline=worse[rows], hierarchy=hierarchy
                )
                covered += (
                    own.low <= scores[0] <= own.high,
                    gain.low <= scores[0] - scores[1] <= gain.high,
                )
            cells = dict(zip(["Score", "Difference"], covered / N_SAMPLES, strict=True))
            Table(options, "intervals").write({"Data": name, "Rows": size}, cells)
