"""A million titles: scoring them from Parquet to Parquet on Dask, and choosing 200 to label."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import skhtc
from benchmarks.data import load
from benchmarks.measuring import Cells, Table, apart, peak_gigabytes, timed

PARTITION_SIZE = 50_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=1_000_000)


def model_and_titles(options: Any) -> tuple[Any, pd.Series]:
    """mwpd_products' test titles again and again, each with a number of its own."""
    clf = skhtc.LocalPerNodeLinear().fit(*load(options.data, "mwpd_products", "train"))
    titles = load(options.data, "mwpd_products", "test").texts
    return clf, pd.Series([f"{titles[n % len(titles)]} {n}" for n in range(options.rows)])


def on_dask(clf: Any, titles: pd.Series, n_workers: int, folder: Path) -> Cells:
    parts = dd.from_pandas(titles.to_frame("title"), chunksize=PARTITION_SIZE)
    parts.to_parquet(folder / "in", overwrite=True)
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        table = skhtc.prediction_table(clf, dd.read_parquet(folder / "in")["title"])
        client.run(skhtc.precompile)  # so that no worker's imports are timed
        seconds, _ = timed(lambda: table.to_parquet(folder / "out", overwrite=True), repeats=3)
        peak = max(client.run(peak_gigabytes).values())
    labels = dd.read_parquet(folder / "out", columns=["label"])["label"].compute().sort_index()
    np.testing.assert_array_equal(labels.to_numpy(object), clf.predict(titles))
    return {"Seconds": seconds, "Peak GB": peak}


def choosing(options: Any) -> Cells:
    clf, titles = model_and_titles(options)
    seconds, _ = timed(lambda: skhtc.rows_to_label(clf, titles, 200))
    return {"Seconds": seconds, "Peak GB": peak_gigabytes()}


def run(options: Any) -> None:
    table = Table(options, "large_tables")
    table.fill(
        {"Work": "rows_to_label", "Rows": f"{options.rows:,}"}, "Seconds", apart, choosing, options
    )
    clf, titles = model_and_titles(options)
    with tempfile.TemporaryDirectory() as folder:
        for n_workers, rows in (1, titles[: options.rows // 4]), (1, titles), (2, titles):
            key = {"Work": f"Dask, {n_workers} of 2 workers", "Rows": f"{len(rows):,}"}
            table.fill(key, "Seconds", on_dask, clf, rows, n_workers, Path(folder))
