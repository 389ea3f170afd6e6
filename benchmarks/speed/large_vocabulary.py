"""SemanticClassifier with 500 documents, as a generated taxonomy grows to 100,000 leaves."""

import re
import time
from argparse import ArgumentParser
from collections import Counter
from typing import Any

import numpy as np

import skhtc
from benchmarks.data import load
from benchmarks.measuring import Cells, Table, apart, peak_gigabytes, timed
from benchmarks.models import MINILM

N_DOCUMENTS, N_WORDS, GROUP_SIZE = 500, 3000, 50


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--leaves", nargs="+", type=int, default=[10_000, 100_000])


def generate(options: Any, n_leaves: int) -> tuple[list[str], list[str], list[str]]:
    """Paths, and texts with their labels. A name is two words, and a text has four more."""
    counts = Counter(
        re.findall("[a-z]{4,}", " ".join(load(options.data, "naics2012", "train").texts))
    )
    words, rng = [word for word, _ in counts.most_common(N_WORDS)], np.random.default_rng(0)
    pairs = rng.choice(N_WORDS**2, n_leaves, replace=False)
    names = [f"{words[pair // N_WORDS]} {words[pair % N_WORDS]}" for pair in pairs]
    groups = np.arange(n_leaves) // GROUP_SIZE
    paths = [
        f"{words[group // GROUP_SIZE]} > {words[-group]} > {name}"
        for group, name in zip(groups, names, strict=True)
    ]
    leaves = rng.integers(n_leaves, size=2 * N_DOCUMENTS)
    texts = [" ".join(rng.permutation([*names[n].split(), *rng.choice(words, 4)])) for n in leaves]
    return paths, texts, [paths[leaf] for leaf in leaves]


def measure(options: Any, n_leaves: int) -> Cells:
    paths, texts, labels = generate(options, n_leaves)
    small = skhtc.SemanticClassifier(MINILM).fit(texts[:50], labels[:50])  # compiles the kernels
    clf = skhtc.SemanticClassifier(MINILM, hierarchy=skhtc.Hierarchy.from_paths(paths))
    train, test = (
        (texts[rows], labels[rows]) for rows in (slice(N_DOCUMENTS), slice(N_DOCUMENTS, None))
    )
    cells = {"Fit, s": timed(lambda: clf.fit(*train), clock=time.process_time)[0]}
    cells["Peak GB"] = peak_gigabytes()
    # A sample says how long all the names would take.
    names, encode = (
        [path.rpartition(" > ")[2] for path in paths[:5000]],
        small.predictor_.model.encoder,
    )
    seconds = timed(lambda: encode(names), clock=time.process_time)[0]
    cells["Encoding the names, s"] = seconds * n_leaves / len(names)
    cells["hF1"] = clf.score(*test)
    cells["One text, ms"] = 1000 * timed(lambda: clf.predict(texts[-1:]), repeats=200)[0]
    return cells


def run(options: Any) -> None:
    table = Table(options, "large_vocabulary")
    for n_leaves in options.leaves:
        table.fill({"Leaves": f"{n_leaves:,}"}, "Fit, s", apart, measure, options, n_leaves)
