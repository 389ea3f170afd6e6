"""Ordinary inputs that are easy to get wrong, for every estimator."""

import gc
import tracemalloc
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SHOP, WORDS, bundles, run_python, shop
from sklearn.exceptions import NotFittedError

import skhtc
from skhtc import Hierarchy

X, Y = shop()


@pytest.fixture(scope="module")
def fitted(make):
    return make().fit(X, Y)


def test_one_name_under_two_parents_and_stopping_at_an_inner_node(fitted):
    labels = ["Home > Other", "Toys > Other", "Home", "Books", "Toys > Dolls > Rag"]
    for decoder in "top_down", "best_path":
        assert (
            list(fitted.set_params(decoder=decoder).predict([WORDS[y] for y in labels])) == labels
        )


def test_integers_come_back(make):
    numbers = np.unique(Y, return_inverse=True)[1] * 10 + 5
    predicted = make().fit(X, numbers).predict(X)
    assert predicted.dtype == numbers.dtype
    assert np.mean(predicted == numbers) > 0.9


def test_a_node_with_one_document_and_one_with_none(make):
    hierarchy = Hierarchy.from_paths([*WORDS, "Garden > Tools", "Home > Empty > Deeper"])
    clf = make(hierarchy=hierarchy).fit([*X, "red kite kite"], [*Y, "Garden > Tools"])
    by_node = clf.predict_node_proba(X)
    assert by_node[:, hierarchy.index("Garden > Tools")].max() > 0
    reads_names = isinstance(clf, skhtc.SemanticClassifier | skhtc.PeerHTCClassifier)
    assert by_node[:, hierarchy.index("Home > Empty")].any() == reads_names
    assert set(clf.classes_) - {*Y, "Garden > Tools"} == (
        {"Home > Empty > Deeper"} if reads_names else set()
    )
    assert set(clf.set_params(decoder="top_down").predict(X)) <= set(clf.classes_)


def test_one_label_only(make):
    clf = make().fit(X, ["Home > Lamps"] * len(X))
    assert list(clf.predict(["kite"])) == ["Home > Lamps"]
    assert clf.predict_proba(["kite"]).tolist() == [[1.0]]


def test_a_node_with_two_parents(make):
    edges = [("Biology", "Biophysics"), ("Physics", "Biophysics"), ("Physics", "Optics")]
    edges += [("Biology", "Botany"), ("Optics", "Lasers"), (None, "Art"), (None, "Law")]
    names = dict(
        zip(WORDS, ["Biophysics", "Botany", "Lasers", "Art", "Law", "Physics"], strict=True)
    )
    hierarchy, y = Hierarchy.from_edges(edges), [names[label] for label in Y]
    clf = make(hierarchy=hierarchy).fit(X, y)
    assert np.mean(clf.predict(X) == y) > 0.9
    probabilities = dict(zip(hierarchy, clf.predict_node_proba(X[:1])[0], strict=True))
    assert (
        min(probabilities["Biology"], probabilities["Physics"]) >= probabilities["Biophysics"] > 0.5
    )


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (X, [*Y[:-1], "Home > Lamp"], r"'Home > Lamp' in row 71 .* nearest .*'Home > Lamps'"),
        (X[:2], [["Home", "Lamps", None], ["Home", None, "Lamps"]], "gap.*row 1"),
        (X, [*Y[:-1], None], "Row 71 of y has no label"),
        ("lamp", Y, "one bare string"),
        ([*X[:-1], None], Y, "row 71 is None"),
        (pd.Series([np.nan, *X[1:]]), Y, "row 0 is nan"),
        (np.column_stack([X, X]), Y, "one column of texts"),
        (X[1:], Y, "X has 71 and y has 72"),
        ([*X[:-1], "a" * 20_000_001], Y, "row 71 .* limit is 20,000,000"),
    ],
)
def test_bad_input_names_its_cause(make, texts, labels, message):
    with pytest.raises(ValueError, match=message):
        make(hierarchy=SHOP).fit(texts, labels)


def test_several_labels_give_at_least_one_unless_training_had_none(make):
    texts, labels = bundles()
    strangers = ["", "sale sale", "new cheap great"]
    for decoder in "best_path", "top_down":
        clf = make(decoder=decoder, threshold=0.99).fit(texts, labels)
        assert all(row and row <= set(WORDS) for row in clf.predict(strangers))
    clf = make().fit(texts + strangers * 8, labels + [set()] * 24)
    assert clf.predict(strangers).tolist() == [set()] * 3


def test_sample_weight_decides_a_conflict(make):
    texts, labels = X + ["red sale"] * 24, Y + ["Books", "Home > Lamps"] * 12
    for favourite in "Books", "Home > Lamps":
        weights = [1.0] * len(X) + [3.0 if label == favourite else 0.01 for label in labels[-24:]]
        assert make().fit(texts, labels, weights).predict(["red sale"])[0] == favourite
    with pytest.raises(ValueError, match=r"sample_weight.*row 0"):
        make().fit(X, Y, [-1] * len(X))


def test_containers_and_indexes_change_nothing(make, fitted):
    index = np.random.default_rng(0).permutation(len(X))
    expected = fitted.predict_proba(X)
    for texts in (
        np.array(X),
        tuple(X),
        pd.Series(X, index),
        pl.Series(X),
        pl.DataFrame({"text": X}),
    ):
        np.testing.assert_array_equal(fitted.predict_proba(texts), expected)
    again = make().fit(
        pd.DataFrame({"text": X}, index), pd.Series(Y, index[::-1], dtype="category")
    )
    np.testing.assert_array_equal(again.predict_proba(X), expected)


def test_odd_texts_alone_and_in_a_batch(fitted):
    texts = ["", " ", "zzzz qqqq", "lamp", "\ud800 \0 lamp", "灯", "kite ball " * 1_000_000, X[0]]
    together = fitted.predict_node_proba(texts)
    assert np.isfinite(together).all()
    alone = np.vstack([fitted.predict_node_proba([text]) for text in texts])
    np.testing.assert_allclose(alone, together, atol=1e-5)


def test_a_second_fit_forgets_the_first(make, fitted):
    clf = make().fit(*bundles(seed=1))
    clf.predict(X)
    np.testing.assert_array_equal(clf.fit(X, Y).predict_proba(X), fitted.predict_proba(X))
    assert list(clf.predict(X)) == list(fitted.predict(X))


def test_an_interrupted_fit_leaves_the_estimator_as_it_was(make, monkeypatch):
    new, old = make(), make().fit(X, Y)
    expected = old.predict_proba(X)

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("skhtc._decisions.decisions.Decisions.fit", interrupt)
    for clf in new, old:
        with pytest.raises(KeyboardInterrupt):
            clf.fit(*bundles())
    with pytest.raises(NotFittedError):
        new.predict(X)
    np.testing.assert_array_equal(old.predict_proba(X), expected)


def test_spaces_and_normal_forms_make_one_label_but_case_is_questioned(make):
    spellings = ["Café > Crème", " Café  >  Crème ", unicodedata.normalize("NFD", "Café > Crème")]
    clf = make().fit(X, [spellings[n % 3] if y == "Books" else y for n, y in enumerate(Y)])
    assert [label for label in clf.classes_ if "Caf" in label] == ["Café > Crème"]
    with pytest.raises(ValueError, match="letter case"):
        make().fit(X, [*Y[:-1], "home"])


def test_threads_can_predict_at_once(make, fitted):
    fresh = make().fit(X, Y)  # its first prediction happens in the threads
    batches = [X[start : start + 9] for start in range(0, 72, 3)]
    with ThreadPoolExecutor(6) as pool:
        for batch, result in zip(batches, pool.map(fresh.predict_proba, batches), strict=True):
            np.testing.assert_allclose(result, fitted.predict_proba(batch), atol=1e-6)


@pytest.mark.full_size
def test_memory_does_not_grow_from_fit_to_fit(make):
    sizes = []
    tracemalloc.start()
    for _ in range(4):
        make().fit(X, Y).predict(X)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 100_000


def test_validation_data_may_hold_unseen_labels(make):
    texts, labels = shop(seed=1)
    clf = make(target_precision=0.9).fit(
        X, Y, X_val=[*texts, "kite"], y_val=[*labels, "Toys > Kites"]
    )
    assert clf.hierarchy_ == SHOP
    assert clf.score(texts, labels) > 0.8


def test_global_state_is_left_alone(encoder):
    code = """
import logging, random, warnings
import numpy as np, pandas, polars, sklearn.base, torch, transformers
def state():
    return repr((
        warnings.filters, logging.root.level, logging.root.handlers, random.getstate(),
        np.random.get_state()[1].tolist(), np.random.get_state()[2], torch.get_rng_state().tolist(),
        torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype(),
        transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled(),
    ))
before = state()
from helpers import *
for kind in ESTIMATORS:
    make_estimator(kind, sys.argv[1], random_state=None).fit(*shop()).predict(["lamp"])
print(state() == before)
"""
    assert run_python(code, encoder) == "True"


def test_the_linear_path_never_imports_torch(tmp_path):
    code = """
import skhtc
skhtc.LocalPerNodeLinear().fit(["lamp", "kite"], ["a", "b"]).save(sys.argv[1])
print(*skhtc.load(sys.argv[1]).predict(["kite"]), {"torch", "matplotlib"} & set(sys.modules))
"""
    assert run_python(code, tmp_path) == "b set()"
