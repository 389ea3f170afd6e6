"""Table 1 of the CNN paper on 20newsgroups: four models at up to 11 sizes, decoded top-down."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import pyplot

import skhtc
from benchmarks.data import (
    Rows,
    train_and,
)
from benchmarks.measuring import Table
from benchmarks.models import MINILM

SIZES = [1000, 2000, 3000, 4000, 5000, 6000, 7000, 8000, 9000, 10500, 11314]
PUBLISHED = {
    "h-LR": [0.659, 0.722, 0.767, 0.772, 0.777, 0.789, 0.793, 0.800, 0.801, 0.811, 0.804],
    "h-SVM": [0.761, 0.812, 0.826, 0.831, 0.839, 0.845, 0.811, 0.832, 0.844, 0.854, 0.866],
    "CNN-rand": [0.632, 0.635, 0.645, 0.685, 0.693, 0.747, 0.778, 0.798, 0.799, 0.800, 0.801],
    "CNN-stat": [0.733, 0.735, 0.745, 0.755, 0.753, 0.794, 0.799, 0.801, 0.809, 0.811, 0.808],
}


def measure(model: str, vectors: str, train: Rows, test: Rows) -> tuple[float, float]:
    if model.startswith("h-"):
        clf: Any = skhtc.LocalPerNodeLinear.from_paper(estimator=model[2:].lower())
    else:
        clf = skhtc.LocalPerNodeCNN.from_paper(embeddings=vectors if model == "CNN-stat" else None)
    return clf.fit(*train).score(*test), PUBLISHED[model][SIZES.index(len(train.texts))]


def plot(table: pd.DataFrame, file: Path) -> None:
    figure, axes = pyplot.subplots(1, 4, figsize=(11, 3), sharey=True, layout="constrained")
    for ax, (model, published) in zip(axes, PUBLISHED.items(), strict=True):
        ours = table[model].str.split(" / ").str[0].astype(float)
        ax.plot(table["Documents"].astype(int), ours, "o-", label="skhtc", markersize=4)
        ax.plot(SIZES, published, "s--", label="published", color="grey", markersize=3)
        ax.set(title=model, xlabel="Training documents")
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("Test hF1")
    axes[0].legend()
    figure.savefig(file, dpi=110)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--vectors", default=MINILM, help="CNN-stat's file of vectors, or encoder")
    parser.add_argument("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES)
    parser.add_argument("--plot", type=Path, help="such as docs/images/cnn_table.png")


def run(options: Any) -> None:
    train, test = train_and(options.data, "20newsgroups", "test")
    table = Table(options, "cnn_table")
    for size in options.sizes:
        for model in PUBLISHED:
            arguments = model, options.vectors, train.sample(size), test
            table.fill({"Documents": size}, model, measure, *arguments)
    if options.plot:
        plot(pd.DataFrame(table.read()).sort_values("Documents", key=pd.to_numeric), options.plot)
