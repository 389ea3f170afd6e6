"""Fit an estimator with its defaults on each data set, and print its test scores."""

from typing import Any

import numpy as np
from common import DATA_SETS, HERE, MINILM, Results, argument_parser, load, scores, show, timed

import skhtc
from skhtc.metrics import hierarchical_scorer

ESTIMATORS = {
    "linear": lambda: skhtc.LocalPerNodeLinear(),
    "linear-lr": lambda: skhtc.LocalPerNodeLinear("lr"),
    "semantic": lambda: skhtc.SemanticClassifier(memory=HERE / "results" / "vectors"),
    "cnn": lambda: skhtc.LocalPerNodeCNN(),
    "cnn-pretrained": lambda: skhtc.LocalPerNodeCNN(MINILM),
    "peer": lambda: skhtc.PeerHTCClassifier(),
    "peer-frozen": lambda: skhtc.PeerHTCClassifier(freeze_encoder=True),
    "ensemble": lambda: skhtc.HierarchicalEnsemble(
        [("linear", skhtc.LocalPerNodeLinear()), ("peer", skhtc.PeerHTCClassifier())]
    ),
    "ensemble-quick": lambda: skhtc.HierarchicalEnsemble(
        [(name, ESTIMATORS[name]()) for name in ("linear", "semantic")]
    ),
}
TARGET_PRECISION = 0.95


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
    seconds, clf = timed(lambda: ESTIMATORS[model]().fit(*train))
    row = {"fit s": seconds, **scores(true, clf.predict(texts))}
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
    parser.add_argument("--models", nargs="+", choices=ESTIMATORS, default=["linear"])
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    results = Results(options.results, "accuracy")
    for model in options.models:
        for name in options.sets:
            results.run(
                {"model": model, "set": name, "split": options.split}, measure, options, model, name
            )
    show(results.rows)


if __name__ == "__main__":
    main()
