"""Fit an estimator with its defaults on each data set, and print its test scores."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    DATA_SETS,
    MINILM,
    Results,
    argument_parser,
    challenge_score,
    load,
    scores,
    show,
    taxonomy,
    timed,
)

import skhtc
from skhtc.metrics import hierarchical_scorer

MODELS = ["linear", "linear-lr", "semantic", "cnn", "cnn-pretrained", "peer", "peer-frozen"]
ENSEMBLES = {"ensemble": ["semantic", "peer"], "ensemble-quick": ["linear", "semantic"]}
TARGET_PRECISION = 0.95


def add_model_options(parser: Any) -> None:
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--semantic-encoder", help="another one, for SemanticClassifier alone")
    parser.add_argument("--memory", type=Path, help="where vectors are cached")


def make(model: str, options: Any) -> Any:
    if model in ENSEMBLES:
        return skhtc.HierarchicalEnsemble([(m, make(m, options)) for m in ENSEMBLES[model]])
    encoder, memory = options.encoder, options.memory or options.results / "vectors"
    return {
        "linear": skhtc.LocalPerNodeLinear(),
        "linear-lr": skhtc.LocalPerNodeLinear("lr"),
        "semantic": skhtc.SemanticClassifier(options.semantic_encoder or encoder, memory=memory),
        "cnn": skhtc.LocalPerNodeCNN(),
        "cnn-pretrained": skhtc.LocalPerNodeCNN(encoder),
        "peer": skhtc.PeerHTCClassifier(encoder),
        "peer-frozen": skhtc.PeerHTCClassifier(encoder, freeze_encoder=True),
    }[model]


def backing_off(clf: Any, texts: list[str], true: list[str]) -> dict[str, float]:
    """Compare backing off with rejecting whole predictions, at the precision that it reaches."""
    answers = clf.set_params(target_precision=TARGET_PRECISION).predict(texts)
    right = [f"{t} > ".startswith(f"{a} > ") for a, t in zip(answers, true, strict=True) if a]
    labels, probabilities = clf.predict_top_k(texts, 1)
    surest_first = (labels[:, 0] == np.array(true))[np.argsort(-probabilities[:, 0])]
    precisions = np.cumsum(surest_first) / np.arange(1, len(true) + 1)
    return {
        "precision": float(np.mean(right)),
        "answered": len(right) / len(true),
        "answered by rejecting": (np.flatnonzero(precisions >= np.mean(right)).max(initial=-1) + 1)
        / len(true),
    }


def measure(options: Any, model: str, name: str) -> dict[str, Any]:
    train, (texts, true) = (load(options.data, name, split) for split in ("train", options.split))
    clf = make(model, options)
    if options.with_hierarchy:
        clf.set_params(hierarchy=taxonomy(options.data, name))
    seconds, _ = timed(lambda: clf.fit(*train))
    predicted = clf.predict(texts)
    row = {"fit s": seconds, **scores(true, predicted)}
    if name == "mwpd_products":
        row["MWPD"] = challenge_score(true, predicted)
    for member, fitted in getattr(clf, "named_estimators_", {}).items():
        row[f"hF1 of {member}"] = fitted.score(texts, true)
    if isinstance(true[0], str):
        row["ECE"] = -hierarchical_scorer("calibration_error")(clf, texts, true)
        known = np.flatnonzero(np.isin(true, clf.classes_))
        of_known = [texts[n] for n in known], [true[n] for n in known]
        row["log loss"] = -hierarchical_scorer("log_loss")(clf, *of_known)
        row |= backing_off(clf, texts, true)
    return row


def main() -> None:
    parser = argument_parser(__doc__, DATA_SETS)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, *ENSEMBLES], default=["linear"])
    add_model_options(parser)
    parser.add_argument("--with-hierarchy", action="store_true")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    results = Results(options.results, "accuracy")
    for model in options.models:
        for name in options.sets:
            key = {"model": model, "set": name, "split": options.split}
            key["hierarchy"] = options.with_hierarchy
            key["encoders"] = [options.encoder, options.semantic_encoder]
            results.run(key, measure, options, model, name)
    show(pd.DataFrame(results.rows).drop(columns="encoders"))


if __name__ == "__main__":
    main()
