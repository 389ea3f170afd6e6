"""Scoring a table that is too large for one machine."""

import json
import os
import signal

import pandas as pd
import pytest
from helpers import bundles, shop

from skhtc import LocalPerNodeLinear, prediction_table

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

TITLES = pd.DataFrame({"title": [*shop(40, seed=1)[0], None, " "]})


@pytest.mark.parametrize("data", [shop, bundles])
def test_a_row_without_text_gets_no_answer(data):
    table = prediction_table(LocalPerNodeLinear().fit(*data()), TITLES["title"])
    assert table["accepted"].tolist() == [True] * 240 + [False] * 2
    assert table["suggestion_1"][240:].isna().all()


@pytest.mark.parametrize("data", [shop, bundles])
def test_a_lazy_table_goes_to_parquet(data, tmp_path):
    clf = LocalPerNodeLinear().fit(*data())
    lazy = prediction_table(clf, dd.from_pandas(TITLES, chunksize=120))  # the last has no texts
    lazy.to_parquet(tmp_path)
    found, expected = pd.read_parquet(tmp_path), prediction_table(clf, TITLES)
    assert found["name"].fillna("").tolist() == expected["name"].fillna("").tolist()
    if data is bundles:
        assert list(map(json.loads, found["label"])) == list(map(list, expected["label"]))


@pytest.mark.full_size
def test_a_cluster_survives_the_death_of_a_worker(tmp_path):
    def die_once(partition):
        if partition.index[0] == 150 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    def n_threads():
        from skhtc._utils.kernels import count_threads

        return count_threads(-1)

    clf = LocalPerNodeLinear().fit(*shop())
    dd.from_pandas(TITLES, chunksize=30).to_parquet(tmp_path / "in")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None
        ) as local,
        distributed.Client(local) as client,
    ):
        assert set(client.run(n_threads).values()) == {1}
        titles = dd.read_parquet(tmp_path / "in")
        table = prediction_table(clf, titles.map_partitions(die_once, meta=titles))
        assert sum("model-" in str(key) for key in table.optimize().dask) == 1
        table.to_parquet(tmp_path / "out")
    assert (tmp_path / "died").exists()
    labels = pd.read_parquet(tmp_path / "out")["label"].sort_index()
    assert labels[:240].tolist() == clf.predict(TITLES["title"][:240]).tolist()
    assert labels[240:].isna().all()


def test_a_long_prediction_shows_its_progress(capsys):
    clf, texts = LocalPerNodeLinear().fit(*shop()), shop(400)[0]
    quiet = clf.predict(texts)
    assert capsys.readouterr().err == ""
    assert (clf.set_params(verbose=True).predict(texts) == quiet).all()
    assert "predicting" in capsys.readouterr().err
