"""The scorer that docs/contributing.rst adds."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import make_estimator

import skhtc
from skhtc._scorers.corpus import SCORERS
from skhtc.linear._estimator import RERANKING_SCORERS

Lengths = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "example_scorer.py"))["Lengths"]


def dotted(seed):
    """Only the number of dots, which no other scorer sees, tells the labels apart."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=240)
    words = [" ".join(rng.choice(["red", "new", "blue", "sale"], 8)) for _ in labels]
    return [f"{w} {'.' * 50 * 6**n}" for w, n in zip(words, labels, strict=True)], labels


@pytest.mark.parametrize("kind", ["svm", "semantic", "peer"])
def test_each_model_weighs_it_in_and_saves_it(kind, encoder, tmp_path):
    options = {"svm": {}, "semantic": {"max_length": 8}, "peer": {"max_length": 8, "epochs": 1}}
    clf = make_estimator(kind, encoder, **options[kind])
    assert clf.fit(*dotted(0)).score(*dotted(1)) < 0.5
    scorers = RERANKING_SCORERS if kind == "svm" else SCORERS
    scorers.append(Lengths)
    try:
        clf.fit(*dotted(0)).save(tmp_path)
    finally:
        scorers.pop()
    assert skhtc.load(tmp_path).score(*dotted(1)) > 0.9
