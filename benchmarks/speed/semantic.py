"""SemanticClassifier's whole predict beside sentence-transformers' encoding alone."""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from typing import Any

from sentence_transformers import SentenceTransformer

import skhtc
from benchmarks.data import (
    load,
    taxonomy,
)
from benchmarks.measuring import Cells, Table, timed
from benchmarks.models import MINILM

OURS = "import skhtc; skhtc.load({!r}).predict(['a text'])"
THEIRS = "import sentence_transformers as s; s.SentenceTransformer({!r}).encode(['a text'])"


def cold_start(program: str) -> float:
    return timed(lambda: subprocess.run([sys.executable, "-c", program], check=True))[0]


def measure(options: Any, name: str) -> Cells:
    train = load(options.data, name, "train").first(options.labelled)
    clf = skhtc.SemanticClassifier(hierarchy=taxonomy(options.data, name), device="cpu").fit(*train)
    texts, _ = load(options.data, name, "test").sample(200 if name == "20newsgroups" else 2000)
    with tempfile.TemporaryDirectory() as folder:
        clf.save(folder)
        ours = time_calls(clf.predict, OURS.format(folder), texts)
    theirs = time_calls(
        SentenceTransformer(MINILM, device="cpu").encode, THEIRS.format(MINILM), texts
    )
    return {column: (ours[column], theirs[column]) for column in ours}


def time_calls(answer: Any, program: str, texts: list[str]) -> dict[str, float]:
    answer(texts[:32])
    return {
        "Texts a second": len(texts) / timed(lambda: answer(texts))[0],
        "One text, ms": 1000 * timed(lambda: [answer([text]) for text in texts[:100]])[0] / 100,
        "Cold start, s": cold_start(program),
    }


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--sets", nargs="+", default=["clinc150", "naics2012", "20newsgroups"])
    parser.add_argument("--labelled", type=int, default=1000)


def run(options: Any) -> None:
    for name in options.sets:
        Table(options, "semantic_speed").fill(
            {"Data": name}, "Cold start, s", measure, options, name
        )
