"""The job around the model: tables as X, out-of-scope texts, and planted wrong labels."""

from argparse import ArgumentParser
from typing import Any

import numpy as np
import pandas as pd

import skhtc
from benchmarks.data import (
    load,
    read_rows,
)
from benchmarks.measuring import Cells, Table
from benchmarks.models import add_choices, make


def add_arguments(parser: ArgumentParser) -> None:
    add_choices(parser, ["clinc150", "naics2012", "mwpd_products"], ["Linear", "Semantic"])


def with_columns(options: Any, columns: list[str]) -> Cells:
    def rows(split: str) -> tuple[pd.DataFrame, list[str]]:
        frame = pd.DataFrame(read_rows(options.data, "mwpd_products", split))
        return frame[columns], load(options.data, "mwpd_products", split).labels

    clf = skhtc.LocalPerNodeLinear().fit(*rows("train"))
    return {"Dev": clf.score(*rows("dev")), "Test": clf.score(*rows("test"))}


def turned_away(options: Any, model: str, split: str) -> float:
    clf = make(model, options, reject_share=0.05).fit(*load(options.data, "clinc150", "train"))
    return pd.isna(
        clf.predict([row["text"] for row in read_rows(options.data, "clinc150", split)])
    ).mean()


def planted_rows_found(options: Any, model: str, name: str) -> float:
    texts, labels = load(options.data, name, "train")
    classes, codes = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(0)
    planted = rng.permutation(len(texts))[: len(texts) // 20]
    codes[planted] += rng.integers(1, len(classes), len(planted))
    issues = skhtc.find_label_issues(make(model, options), texts, classes[codes % len(classes)])
    return issues.index[: len(planted)].isin(planted).mean()


def run(options: Any) -> None:
    table = Table(options, "columns")
    for columns in ["text"], ["text", "shop_category", "description"]:
        table.fill({"Columns": ", ".join(columns)}, "Test", with_columns, options, columns)
    table = Table(options, "review")
    for model in options.models:
        for title, split in ("Out-of-scope", "oos_test"), ("In-scope", "test"):
            key = {"Share": f"{title} queries turned away, clinc150"}
            table.fill(key, model, turned_away, options, model, split)
        for name in options.sets:
            key = {"Share": f"Planted rows found, {name}"}
            table.fill(key, model, planted_rows_found, options, model, name)
