"""Score against the number of labelled texts: SemanticClassifier beside its rivals."""

from argparse import ArgumentParser
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.data import (
    SETS,
    load,
    taxonomy,
    train_and,
    unseen_leaves,
)
from benchmarks.measuring import Cells, Table
from benchmarks.models import add_choices, make
from skhtc.metrics import hierarchical_f1_score

SIZES = {"No labels": 0, "Unlabelled": 0, "200": 200, "1,000": 1000, "All": None}
UNSEEN = "A tenth unseen"


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, SETS, ["Semantic", "Vectors and LR", "Linear"])
    parser.add_argument("--sizes", nargs="+", choices=[*SIZES, UNSEEN], default=[*SIZES, UNSEEN])
    parser.add_argument("--plot", type=Path, help="such as docs/images/few_labels.png")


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


def without_a_tenth(options: Any, name: str) -> Cells:
    train, (texts, true) = train_and(options.data, name, options.split)
    clf = make("Semantic", options, hierarchy=taxonomy(options.data, name))
    unseen = unseen_leaves(clf.hierarchy)
    is_unseen = np.isin(true, list(unseen))
    before, after = (
        clf.fit(*rows).predict(texts) == true for rows in (train, train.without(unseen))
    )
    loss = before[~is_unseen].mean() - after[~is_unseen].mean()
    return {"On those leaves": after[is_unseen].mean(), "Lost on the others": loss}


def measure(options: Any, model: str, name: str, size: str) -> float | None:
    whole, test = train_and(options.data, name, options.split)
    train = whole if size == "All" else whole.first(SIZES[size])
    problem = {"hierarchy": taxonomy(options.data, name), "multilabel": test.is_multilabel}
    pool = {"X_unlabeled": whole.texts} if size == "Unlabelled" else {}
    if model == "Vectors and LR" and not (test.is_multilabel or pool):
        predicted = vectors_and_lr(make("Semantic", options, **problem), train, test.texts)
        return hierarchical_f1_score(test.labels, predicted)
    if model == "Vectors and LR" or (model != "Semantic" and not train.texts):
        return None
    return make(model, options, **problem).fit(*train, **pool).score(*test)


def plot(table: pd.DataFrame, file: Path) -> None:
    from matplotlib import pyplot

    sizes, models = ["No labels", "200", "1,000", "All"], ["Semantic", "Vectors and LR", "Linear"]
    names = table.loc[table["Model"] == "Vectors and LR", "Data"].tolist()
    table = table.set_index(["Data", "Model"])[sizes].apply(pd.to_numeric)
    figure, axes = pyplot.subplots(
        1, len(names), figsize=(2.4 * len(names), 3), layout="constrained", squeeze=False
    )
    for ax, name in zip(axes[0], names, strict=True):
        for model in models:
            ax.plot(["0", *sizes[1:]], table.loc[name, model], "o-", label=model)
        ax.set(title=name, xlabel="Labelled texts")
        ax.grid(alpha=0.3)
    axes[0, 0].set_ylabel("hF1")
    axes[0, 0].legend(fontsize=8)
    figure.savefig(file, dpi=100)


def run(options: Any) -> None:
    table, of_unseen = Table(options, "few_labels"), Table(options, "unseen_labels")
    for name in options.sets:
        has_one_path = not load(options.data, name, "test").is_multilabel
        for model, size in product(options.models, options.sizes):
            if size != UNSEEN and (has_one_path or model != "Vectors and LR"):
                table.fill(
                    {"Data": name, "Model": model}, size, measure, options, model, name, size
                )
            elif size == UNSEEN and has_one_path and model == "Semantic":
                of_unseen.fill({"Data": name}, "On those leaves", without_a_tenth, options, name)
    if options.plot:
        plot(pd.DataFrame(table.read()), options.plot)
