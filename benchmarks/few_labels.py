"""Score against the number of labelled texts: SemanticClassifier beside its rivals."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    DATA_SETS,
    Results,
    argument_parser,
    challenge_score,
    first_rows,
    load,
    show,
    taxonomy,
    timed,
)
from sklearn.linear_model import LogisticRegression

import skhtc
from skhtc.metrics import hierarchical_f1_score

SIZES = ["0", "unlabelled", "200", "1000", "all", "tenth removed"]
MODELS = ["semantic", "linear", "vectors and LR", "peer-frozen"]


def vectors_and_lr(semantic: Any, train: Any, texts: list[str]) -> Any:
    """Logistic regression on the same vectors, with each leaf's name as one more document."""
    hierarchy, encode = semantic.hierarchy, semantic.fit().predictor_.model.encoder
    names = [
        hierarchy.name(leaf).lstrip("0123456789- ").replace("_", " ") for leaf in hierarchy.leaves
    ]
    X = encode([*train[0], *names]).astype(np.float32)
    return (
        LogisticRegression(C=20, max_iter=300)
        .fit(X, [*train[1], *hierarchy.leaves])
        .predict(encode(texts))
    )


def without_a_tenth(clf: Any, train: Any, texts: list[str], true: Any) -> dict[str, float]:
    leaves, true = np.array(clf.hierarchy.leaves), np.array(true)
    removed = np.random.RandomState(0).permutation(leaves)[: len(leaves) // 10]
    kept, is_removed = np.flatnonzero(~np.isin(train[1], removed)), np.isin(true, removed)
    before = clf.fit(*train).predict(texts) == true
    after = (
        clf.fit([train[0][row] for row in kept], [train[1][row] for row in kept]).predict(texts)
        == true
    )
    loss = before[~is_removed].mean() - after[~is_removed].mean()
    return {"accuracy of the removed": after[is_removed].mean(), "loss of the others": loss}


def measure(options: Any, model: str, name: str, size: str) -> dict[str, float]:
    hierarchy, train = taxonomy(options.data, name), load(options.data, name, "train")
    texts, true = load(options.data, name, options.split)
    several = isinstance(true[0], set)
    clf: Any = skhtc.SemanticClassifier(
        options.encoder, hierarchy=hierarchy, multilabel=several, memory=options.memory
    )
    if size == "tenth removed":
        return (
            without_a_tenth(clf, train, texts, true) if model == "semantic" and not several else {}
        )
    unlabelled = {"X_unlabeled": train[0]} if size == "unlabelled" else {}
    train = train if size == "all" else first_rows(*train, int(size) if size.isdigit() else 0)
    if model == "vectors and LR" and not (several or unlabelled):
        return {"hF1": hierarchical_f1_score(true, vectors_and_lr(clf, train, texts))}
    if model != "semantic" and (model == "vectors and LR" or not train[0]):
        return {}
    if model == "linear":
        clf = skhtc.LocalPerNodeLinear(hierarchy=hierarchy)
    elif model == "peer-frozen":
        clf = skhtc.PeerHTCClassifier(hierarchy=hierarchy, freeze_encoder=True)
    seconds, _ = timed(lambda: clf.fit(*train, **unlabelled))
    predicted = clf.predict(texts)
    row = {"hF1": hierarchical_f1_score(true, predicted), "fit s": seconds}
    return row | ({"MWPD": challenge_score(true, predicted)} if name == "mwpd_products" else {})


def plot(table: pd.DataFrame, options: Any) -> None:
    from matplotlib import pyplot

    sizes = ["0", "200", "1000", "all"]
    table = table[table["labels"].isin(sizes) & table["hF1"].notna()]
    names = list(dict.fromkeys(table["set"]))
    figure, axes = pyplot.subplots(
        1, len(names), figsize=(2.6 * len(names), 3), layout="constrained", squeeze=False
    )
    for ax, name in zip(axes[0], names, strict=True):
        for colour, model in enumerate(options.models):
            rows = table[(table["set"] == name) & (table["model"] == model)]
            ax.plot(
                rows["labels"].map(sizes.index), rows["hF1"], "o-", color=f"C{colour}", label=model
            )
        ax.set(title=name, xticks=range(len(sizes)), xticklabels=sizes, xlabel="Labelled texts")
        ax.grid(alpha=0.3)
    axes[0, 0].set_ylabel("hF1")
    axes[0, 0].legend(fontsize=8)
    figure.savefig(options.plot, dpi=100)


def main() -> None:
    parser = argument_parser(__doc__, DATA_SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["semantic"])
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument("--encoder", default="auto")
    parser.add_argument("--split", default="test")
    parser.add_argument("--memory", type=Path, help="where vectors are cached")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    options.memory = options.memory or options.results / "vectors"
    results = Results(options.results, "few_labels")
    for name in options.sets:
        for model in options.models:
            for size in options.sizes:
                key = {"set": name, "model": model, "labels": size}
                key |= {"encoder": options.encoder, "split": options.split}
                results.run(key, measure, options, model, name, size)
    table = pd.DataFrame(results.rows).drop(columns=["encoder", "split"])
    show(table)
    if options.plot:
        plot(table, options)


if __name__ == "__main__":
    main()
