"""Fit estimators with their defaults on whole sets of long texts; predict, save, load, explain."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    MINILM,
    Results,
    argument_parser,
    load,
    peak_gigabytes,
    scores,
    show,
    taxonomy,
    timed,
)

import skhtc

SETS = ["wos_sample", "reuters21578", "20newsgroups", "arxiv2025"]
MODELS = ["peer", "cnn", "semantic", "linear"]
N_CHECKED = 50


def make(model: str, encoder: str) -> Any:
    if model == "peer":
        return skhtc.PeerHTCClassifier(encoder)
    if model == "semantic":
        return skhtc.SemanticClassifier(encoder)
    return skhtc.LocalPerNodeCNN() if model == "cnn" else skhtc.LocalPerNodeLinear()


def measure(options: Any, model: str, name: str) -> dict[str, float]:
    train, (texts, true) = (load(options.data, name, split) for split in ("train", "test"))
    clf = make(model, options.encoder).set_params(hierarchy=taxonomy(options.data, name))
    start = time.process_time()
    wall_seconds, _ = timed(lambda: clf.fit(*train))
    fitted = time.process_time()
    predicted = clf.predict(texts)
    row = scores(true, predicted) | {"fit s": wall_seconds, "fit CPU s": fitted - start}
    row["texts a CPU s"] = len(texts) / (time.process_time() - fitted)
    row["peak GB"] = peak_gigabytes()
    with tempfile.TemporaryDirectory() as folder:
        clf.save(folder)
        row["saved MB"] = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        loaded = skhtc.load(folder)
    checked = texts[:N_CHECKED]
    np.testing.assert_allclose(loaded.predict_proba(checked), clf.predict_proba(checked), atol=0.01)
    explanation = loaded.explain(texts[0])
    assert any(step.words for step in explanation.steps)
    print(explanation, flush=True)
    return row


def measure_apart(*arguments: Any) -> dict[str, float]:
    """In a new process, whose peak memory is this model's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    parser = argument_parser(__doc__, SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--encoder", default=MINILM)
    options = parser.parse_args()
    results = Results(options.results, "long_texts")
    for name in options.sets:
        for model in options.models:
            key = {"set": name, "model": model, "encoder": options.encoder}
            results.run(key, measure_apart, options, model, name)
    show(results.rows)


if __name__ == "__main__":
    main()
