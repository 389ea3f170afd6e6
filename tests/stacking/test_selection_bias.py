"""Labelled rows that are no fair sample must not teach the stack to ignore names."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import read_data_set

from skhtc import Hierarchy, SemanticClassifier
from skhtc._labels.space import LabelSpace
from skhtc._stacking import selection_bias as bias
from skhtc._utils.vectors import unit

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("n_labels", [8, 50, 1000])
def test_close_calls_are_told_from_a_fair_sample(n_labels):
    scores = np.random.default_rng(n_labels).normal(size=(4000, n_labels))
    first, second = np.sort(scores)[:, [-1, -2]].T
    close_calls = scores[np.argsort(first - second)[:200]]
    few, many = (SimpleNamespace(candidates=range(n_labels), n_documents=n) for n in (200, 5000))
    assert bias._has_clear_rows(scores[:200], few) == 1
    assert bias._has_clear_rows(close_calls, few) == 0
    assert bias._has_clear_rows(close_calls, many) == 1
    assert bias._has_clear_rows(0 * close_calls, few) == 1


def space_with_documents_under(tops):
    graph = Hierarchy.from_paths([f"{top} > {leaf}" for top in "ABC" for leaf in "xyz"]).graph
    counts = np.array([30 * (node[0] in tops) for node in graph.nodes])
    return LabelSpace(graph, False, 90, 0, counts, counts * graph.is_leaf, graph.is_leaf)


def test_one_department_is_told_from_all():
    one, every = space_with_documents_under("A"), space_with_documents_under("ABC")
    assert (bias._covers_the_hierarchy(one), bias._covers_the_hierarchy(every)) == (0, 1)
    topics = np.arange(3000) % 3
    pool = unit(RNG.normal(size=(3, 64))[topics] + 3 * RNG.normal(size=(3000, 64)))
    assert bias._resembles_the_pool(pool[:300], pool[300:], one) == 1
    assert bias._resembles_the_pool(pool[:900:3], pool[900:], one) == 0
    assert bias._resembles_the_pool(pool[:900:3], pool[900:], every) == 1


def read(folder, split, size):
    texts, labels = read_data_set(folder / f"{split}.jsonl.xz")
    table = pd.DataFrame({"text": texts, "label": [label for (label,) in labels]})
    return table.sample(size, random_state=0)


@pytest.mark.parametrize("name", ["onet_titles", "mwpd_products"])
@pytest.mark.downloads
@pytest.mark.full_size
def test_right_labels_do_no_harm(name, data_folder, tmp_path):
    pool, dev = read(data_folder / name, "train", 2000), read(data_folder / name, "dev", 600)
    hierarchy = Hierarchy.from_paths([*pool["label"], *dev["label"]])
    clf = SemanticClassifier(hierarchy=hierarchy, memory=tmp_path).fit()
    floor = clf.score(dev["text"], dev["label"]) - 0.005
    doubtful = pool.iloc[np.argsort(clf.predict_top_k(pool["text"], 1)[1][:, 0])[:100]]
    assert clf.fit(doubtful["text"], doubtful["label"]).score(dev["text"], dev["label"]) > floor
    some = pool[pool["label"].str.startswith(hierarchy.children()[2::3])][:300]
    clf.fit(some["text"], some["label"], X_unlabeled=pool["text"].drop(some.index))
    assert clf.score(dev["text"], dev["label"]) > floor
