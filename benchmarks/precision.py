"""How often target_precision holds, over random re-splits of each data set."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from accuracy import MODELS, add_model_options, make
from common import DATA_SETS, Results, argument_parser, load, show, splits_of

import skhtc

TARGETS = (0.90, 0.95)


def near_copy(text: str, rng: np.random.Generator) -> str:
    """The text without its last word, with one more, with a typing error, or in capitals."""
    words, place = text.split(), rng.integers(len(text) + 1)
    variants = " ".join(words[:-1] or words), f"{text} (new)", text[:place] + text[place + 1 :]
    return (*variants, text.upper())[rng.integers(4)]


def precision_and_coverage(answers: Any, true: list[Any]) -> tuple[float, float]:
    """An ancestor of a true label counts as right."""
    right, n_answered = [], 0
    for given, labels in zip(answers, true, strict=True):
        given = given if isinstance(given, set) else {given} - {None}
        labels = labels if isinstance(labels, set) else {labels}
        right += [any(f"{t} > ".startswith(f"{a} > ") for t in labels) for a in given]
        n_answered += bool(given)
    return float(np.mean(right)) if right else 1.0, n_answered / len(true)


def measure(options: Any, texts: list[str], labels: list[Any], copied: bool, seed: int) -> dict:
    rng = np.random.default_rng(seed)
    test, train = np.split(rng.permutation(len(texts)), [len(texts) // 4])
    copies = train[: len(train) // 5] if copied else []
    X = [texts[row] for row in train] + [near_copy(texts[row], rng) for row in copies]
    clf = make(options.model, options).fit(X, [labels[row] for row in (*train, *copies)])
    result = {}
    for target in TARGETS:
        with warnings.catch_warnings(action="ignore"):  # an unreachable target shows as no answers
            answers = clf.set_params(target_precision=target).predict([texts[row] for row in test])
        pair = precision_and_coverage(answers, [labels[row] for row in test])
        result[f"right {target}"], result[f"answered {target}"] = pair
    return result


def after_drift(options: Any) -> None:
    """20newsgroups' test texts are of later dates than its training texts."""
    clf = skhtc.LocalPerNodeLinear(target_precision=0.95)
    clf.fit(*load(options.data, "20newsgroups", "train"))
    texts, labels = (
        np.array(part, dtype=object) for part in load(options.data, "20newsgroups", "test")
    )
    rows = [("as fitted", *precision_and_coverage(clf.predict(texts), labels))]
    for seed in range(options.repeats):
        recent, rest = np.split(
            np.random.default_rng(seed).permutation(len(texts)), [len(texts) // 4]
        )
        answers = clf.recalibrate(texts[recent], labels[recent]).predict(texts[rest])
        rows.append(("recalibrated", *precision_and_coverage(answers, labels[rest])))
    table = pd.DataFrame(rows, columns=["20newsgroups", "right", "answered"])
    table["reached"] = table["right"] >= 0.95
    summary = {"reached": "sum", "right": "mean", "answered": "mean"}
    show(table.groupby("20newsgroups").agg(summary).reset_index())


def main() -> None:
    parser = argument_parser(__doc__, DATA_SETS)
    parser.add_argument("--model", choices=MODELS, default="linear")
    add_model_options(parser)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    results = Results(options.results, "precision")
    for name in options.sets:
        parts = [load(options.data, name, split) for split in splits_of(options.data, name)]
        texts, labels = (
            [item for part in side for item in part] for side in zip(*parts, strict=True)
        )
        for copied in False, True:
            for seed in range(options.repeats):
                key = {"model": options.model, "set": name, "copies": copied, "seed": seed}
                results.run(key, measure, options, texts, labels, copied, seed)
    table = pd.DataFrame(results.rows).drop(columns=["model", "seed"])
    for target in TARGETS:
        table[f"reached {target}"] = options.repeats * (table[f"right {target}"] >= target)
    show(table.groupby(["set", "copies"]).mean().reset_index())
    if options.model == "linear" and "20newsgroups" in options.sets:
        after_drift(options)


if __name__ == "__main__":
    main()
