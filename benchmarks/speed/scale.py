"""Time and peak memory on generated product titles. Each size runs in a new process."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

import skhtc
from benchmarks.measuring import Table, apart, peak_gigabytes, timed
from benchmarks.models import MINILM
from skhtc._encoders.sentence_encoder import SentenceEncoder

SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]


def made_up_words(rng: np.random.Generator, n_words: int) -> list[str]:
    return ["".join(word) for word in rng.choice(SYLLABLES, (n_words, 3))]


def product_titles(hierarchy: skhtc.Hierarchy, n_titles: int) -> tuple[list[str], list[Any]]:
    """A brand, two adjectives, two words of the leaf's path and a model number, for each title."""
    rng = np.random.default_rng(0)
    leaves, brands, adjectives = (
        hierarchy.leaves,
        made_up_words(rng, 20_000),
        made_up_words(rng, 2000),
    )
    words = [
        hierarchy.path(leaf).replace(" > ", " ").replace(" & ", " ").split() for leaf in leaves
    ]
    titles, labels = [], []
    for draws in np.array_split(rng.random((n_titles, 6)), 100):
        for a, b, c, d, e, f in draws.tolist():
            leaf = int(a * len(leaves))
            own = words[leaf]
            titles.append(
                f"{brands[int(b**3 * len(brands))]} {adjectives[int(c**2 * len(adjectives))]} "
                f"{adjectives[int(d**2 * len(adjectives))]} {own[int(e * len(own))]} "
                f"{' '.join(own[-2:])} x{int(f * 10_000)}"
            )
            labels.append(leaves[leaf])
    return titles, labels


def ready_vectors(encoder: Any, texts: list[str], *progress: Any) -> Any:
    """In the encoder's place, so that the rest is timed: sums of random word vectors."""
    of_words = np.random.default_rng(0).standard_normal((2**14, 384), dtype=np.float32)
    count = HashingVectorizer(n_features=len(of_words), dtype=np.float32).transform
    vectors = np.empty((len(texts), 384), dtype=np.float16)
    for start in range(0, len(texts), 10_000):
        vectors[start : start + 10_000] = normalize(count(texts[start : start + 10_000]) @ of_words)
    return vectors


def measure(clf: Any, n_titles: int) -> dict[str, Any]:
    SentenceEncoder.__call__ = ready_vectors  # in this process alone
    titles, labels = product_titles(clf.hierarchy, n_titles + 5000)
    skhtc.LocalPerNodeLinear().fit(titles[:100], ["a", "b"] * 50)  # loads the compiled code
    fit_seconds, _ = timed(lambda: clf.fit(titles[5000:], labels[5000:]))
    score_seconds, _ = timed(lambda: clf.score(titles[:5000], labels[:5000]))
    return {
        "Fit, s": fit_seconds,
        "Peak GB": peak_gigabytes(),
        "Predictions a second": 5000 / score_seconds,
    }


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", choices=["Linear", "Semantic", "PeerHTC"])
    parser.add_argument("--taxonomy", type=Path, help="by default, 10,000 generated nodes")
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--frozen", action="store_true", help="freeze PeerHTC's encoder")


def run(options: Any) -> None:
    if options.taxonomy:
        hierarchy = skhtc.Hierarchy.read(options.taxonomy)
    else:
        names = list(dict.fromkeys(made_up_words(np.random.default_rng(1), 12_000)))
        paths = [
            (names[leaf % 20], names[20 + leaf % 480], names[500 + leaf]) for leaf in range(9500)
        ]
        hierarchy = skhtc.Hierarchy.from_paths(paths)
    clf: Any = skhtc.LocalPerNodeLinear(hierarchy=hierarchy)
    if options.model == "Semantic":
        clf = skhtc.SemanticClassifier(MINILM, hierarchy=hierarchy)
    elif options.model == "PeerHTC":
        quick = {"epochs": 1, "batch_size": 256, "max_length": 10, "verbose": True}
        clf = skhtc.PeerHTCClassifier(hierarchy=hierarchy, freeze_encoder=options.frozen, **quick)
    for size in options.sizes:
        key = {"Model": options.model, "Nodes": f"{len(hierarchy):,}", "Titles": f"{size:,}"}
        Table(options, "scale").fill(key, "Fit, s", apart, measure, clf, size)
