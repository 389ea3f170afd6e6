"""Ordinary inputs on which a model could be silently wrong."""

import importlib
import re
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import SHOP, bundles, catalogue, levels, make_estimator, precision_of, shop
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import skhtc
from skhtc import Hierarchy, LocalPerNodeLinear, metrics
from skhtc.datasets import load_api_docs

X, Y = shop(noise=0.3)
NEW = shop(seed=1, noise=0.5)[0]


def test_recalibrating_leaves_out_the_training_rows(tmp_path):
    (texts, labels), (new, true) = catalogue(4, noise=0.6), catalogue(2, seed=1, noise=0.6)
    LocalPerNodeLinear(target_precision=0.8, calibrate=True).fit(texts, labels).save(tmp_path)
    on_new = skhtc.load(tmp_path).recalibrate(new, true)
    on_both = skhtc.load(tmp_path).recalibrate([*map(str.upper, texts), *new], labels + true)
    assert on_both.confidence_ == on_new.confidence_
    later, truth = catalogue(4, seed=2, noise=0.6)
    assert precision_of(on_both.predict(later), truth) > 0.8


def test_recalibrating_on_the_training_rows_alone_is_refused(make):
    with pytest.raises(ValueError, match="trained on every row"):
        make().fit(X, Y).recalibrate(X, Y)


@pytest.mark.parametrize("label", ["Books", "Garden > Hoses"])
@pytest.mark.parametrize("data", [shop, bundles])
def test_a_warm_start_on_two_rows_keeps_the_calibration(peer, data, label, tmp_path):
    texts, labels = data(40, noise=0.3)
    clf = peer(validation_fraction=0.3, epochs=3, warm_start=True, target_precision=0.6)
    confidence, before = clf.fit(texts, labels).confidence_, clf.predict_top_k(NEW, 1)[1]
    clf.set_params(epochs=1, head_learning_rate=1e-3)
    clf.fit(["a z b", "z b a a"], [{label} if data is bundles else label] * 2).save(tmp_path)
    clf = skhtc.load(tmp_path)
    assert clf.calibrated_ and clf.confidence_ == confidence
    assert abs(clf.predict_top_k(NEW, 1)[1].mean() - before.mean()) < 0.1
    assert clf.score(["lamp", "hose"], [{"Home > Lamps"}, {"Unseen"}]) > 0
    with pytest.raises(ValueError, match="trained on every row"):
        clf.recalibrate(texts, labels)


def test_the_threshold_decoder_is_the_same_before_and_after_fit(make):
    before = make(decoder="threshold").fit(X, Y)
    after = make().fit(X, Y).set_params(decoder="threshold")
    assert before.classes_.tolist() == after.classes_.tolist()
    assert before.predict(NEW).tolist() == after.predict(NEW).tolist()


def test_per_node_trains_as_for_several_labels_and_reads_lists_as_paths(make):
    clf = make(multilabel="per_node").fit(X, [label.split(" > ") for label in Y])
    assert tuple(clf.classes_) == clf.hierarchy_.nodes and clf.hierarchy_.depth == 3


@pytest.mark.parametrize("min_depth", ["leaf", 2])
def test_a_node_whose_children_have_no_rows_is_no_leaf(min_depth):
    labels = ["Toys" if label.startswith("Toys") else label for label in Y]
    clf = LocalPerNodeLinear(hierarchy=SHOP).fit(X, labels)
    texts = ["kite ball puzzle", "novel author chapter"]
    assert clf.predict(texts).tolist() == ["Toys", "Books"]
    assert clf.set_params(min_depth=min_depth).predict(texts).tolist() == [None, "Books"]


@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize(
    ("usual", "odd"),
    [(["011", "012"], "Lamps"), (["Lamps", "Rugs"], "011"), (["011", "012"], "Home > Lamps")],
)
def test_answers_are_of_one_kind(row, usual, odd):
    hierarchy = Hierarchy.from_codes({"01": "Home", "011": "Lamps", "012": "Rugs"})
    texts, labels = ["lamp", "rug"] * 3, usual * 3
    texts.insert(row, "lamp"), labels.insert(row, odd)
    clf = LocalPerNodeLinear(hierarchy=hierarchy).fit(texts, labels)
    assert clf.predict(["lamp", "rug"]).tolist() == usual


def test_scoring_codes_without_their_hierarchy_warns():
    true, predicted = ["011", "012"], ["011", "011"]
    with pytest.warns(UserWarning, match="Every label.*is a top node") as caught:
        assert metrics.hierarchical_f1_score(true, predicted) == 0.5
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        hierarchy = Hierarchy.from_codes(["01", *true])
        assert metrics.hierarchical_f1_score(true, predicted, hierarchy=hierarchy) == 0.75
        assert metrics.hierarchical_f1_score(true, predicted, sep=None) == 0.5
        assert LocalPerNodeLinear().fit(["lamp", "rug"], true).score(["lamp", "rug"], true) == 1


@pytest.mark.parametrize("sep", ["--", " &gt; ", "&gt;", "__", " => ", " \u2013 ", "~"])
def test_further_separators_are_noticed(sep):
    labels = [label.replace(" > ", sep) for label in Y]
    with pytest.raises(ValueError, match="look like paths") as raised:
        LocalPerNodeLinear().fit(X, labels)
    suggested = eval(re.search(r"Pass sep=('.*?') to", str(raised.value))[1])
    assert LocalPerNodeLinear(sep=suggested).fit(X, labels).hierarchy_.names == SHOP.names


@pytest.mark.parametrize("data", [shop, bundles])
@pytest.mark.parametrize("rare", ["Zoo", "Home > Zebras"])
def test_a_lone_right_example_does_not_outrank_a_mistake(data, rare):
    texts, labels = data(30)
    wrap = (lambda label: {label}) if data is bundles else str
    labels = [wrap("Books"), *labels[1:], wrap(rare)]
    issues = skhtc.find_label_issues(LocalPerNodeLinear(), [*texts, "indoor zebra"], labels)
    assert issues.index[0] == 0 and issues["score"][len(texts)] < issues["score"][0] / 3


@pytest.fixture(scope="module")
def words():
    texts, labels = load_api_docs(return_X_y=True)
    return TfidfVectorizer().fit_transform(texts), np.array(labels), np.array(list(map(len, texts)))


def accuracy(X, y, **parameters):
    X = X.tocsr() if sparse.issparse(X) else X
    return np.mean(LocalPerNodeLinear(**parameters).fit(X[::2], y[::2]).predict(X[1::2]) == y[1::2])


@pytest.mark.parametrize("estimator", ["svm", "lr"])
def test_no_one_column_and_no_one_row_drowns_the_rest(words, estimator):
    matrix, y, lengths = words
    rng = np.random.default_rng(0)
    raw = np.column_stack([lengths, rng.lognormal(3, 2, len(y)), rng.integers(1990, 2030, len(y))])
    one_row = sparse.diags_array(np.where(np.arange(len(y)) == 8, 1e4, 1)) @ matrix
    rare = sparse.csr_array((1e6 * (rng.random((len(y), 1)) < 0.02)).astype(float))
    clean = accuracy(matrix, y, estimator=estimator)
    for parts in [matrix, raw[:, :1]], [matrix, raw, rare], [one_row], [one_row, raw]:
        awkward = sparse.hstack([sparse.csr_array(part) for part in parts])
        assert accuracy(awkward, y, estimator=estimator) > clean - 0.03


def test_pruning_is_relative_to_the_weights():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(20), 40))
    vectors = normalize(rng.normal(size=(20, 768))[y] + 4 * rng.normal(size=(800, 768)))
    assert accuracy(vectors, y, C=0.01) > accuracy(vectors, y, C=0.01, prune=0) - 0.01 > 0.2


@pytest.mark.parametrize("has_children", [False, True])
def test_a_descent_does_not_commit_to_a_hidden_parent(has_children):
    rng = np.random.default_rng(0)

    def rows(n_each):
        labels = np.repeat(np.arange(900), n_each)
        columns = np.where(rng.random((len(labels), 6)) < 0.3, 7919, 1) * np.arange(1, 7)
        columns = (labels[:, None] * 6 + columns * rng.integers(1, 2, columns.shape)) % 5400
        entries = np.ones(columns.size), columns.ravel(), np.arange(len(labels) + 1) * 6
        below = [f" > {rng.choice(['a', 'b'])}" * (has_children and n % 2) for n in labels]
        return sparse.csr_array(entries, (len(labels), 5400)), list(
            map("n{}{}".format, labels, below)
        )

    clf, (new, _) = LocalPerNodeLinear().fit(*rows(4)), rows(1)
    assert any(isinstance(parent, tuple) for parent, _ in clf.branches_)
    best, descended = clf.predict(new), clf.set_params(decoder="top_down").predict(new)
    tops = [[label.split(" > ")[0] for label in answers] for answers in (best, descended)]
    assert np.mean(np.equal(*np.array(tops))) >= (0.97 if has_children else 1)
    assert set(descended) <= set(clf.classes_)


def test_processes_fit_the_same_model_as_threads():
    texts, labels = catalogue(2)
    texts = [
        text + text[::-1] * 3 * label.startswith("t0")
        for text, label in zip(texts, labels, strict=True)
    ]
    on_threads = LocalPerNodeLinear(n_jobs=2).fit(texts, labels).predict_proba(texts)
    with joblib.parallel_config(backend="loky"):
        clf = LocalPerNodeLinear(n_jobs=2).fit(texts, labels)
    np.testing.assert_array_equal(clf.predict_proba(texts), on_threads)


@pytest.mark.parametrize("trained", [[True, False], ["TRUE", "FALSE"]])
@pytest.mark.parametrize("asked", [[1, 0], [1.0, 0.0], ["TRUE", "false"], [True, False]])
def test_truth_values_are_read_as_in_training(trained, asked, tmp_path):
    table = pd.DataFrame({"title": "lamp", "used": trained * 10})
    LocalPerNodeLinear().fit(table, ["Used", "New"] * 10).save(tmp_path)
    clf = skhtc.load(tmp_path)
    assert clf.predict(pd.DataFrame({"title": "lamp", "used": asked})).tolist() == ["Used", "New"]
    with pytest.raises(ValueError, match=r"Row 0 of the column 'used'.*'maybe'"):
        clf.predict(pd.DataFrame({"title": ["lamp"], "used": "maybe"}))


def test_another_single_column_is_refused_and_names_keep_their_order(make):
    table = pd.DataFrame({"title": X, "seller": "a"})
    clf = make().fit(table[["title"]], Y)
    assert clf.predict(table).tolist() == clf.predict(X).tolist()
    with pytest.raises(ValueError, match=r"lacks the columns \['title'\]"):
        clf.predict(table[["seller"]])
    assert clf.fit(table, Y).feature_names_in_.tolist() == ["title", "seller"]


def test_views_of_a_dict_and_numpys_own_strings():
    expected = LocalPerNodeLinear().fit(X, Y).predict_proba(X)
    texts, labels = dict(enumerate(X)).values(), dict(enumerate(Y)).values()
    strings = np.dtypes.StringDType()
    for data in (texts, labels), (np.array(X, strings), np.array(levels(Y, ""), strings)):
        np.testing.assert_array_equal(
            LocalPerNodeLinear().fit(*data).predict_proba(data[0]), expected
        )


MODULES_WITH_CONSTANTS = [
    *("semantic._interpolation", "semantic._signals", "semantic._blend", "semantic._prototypes"),
    *("semantic._glossary", "neural.peer._words", "neural.peer._aids", "neural.peer._exemplars"),
    *("neural.peer._fitting", "neural.peer._starting", "linear._model", "text._table", "ensemble"),
    *("text._schema", "_decisions.temperature", "_decisions.sigmoid", "_decisions.thresholds"),
]


@pytest.mark.parametrize(
    ("kind", "options"), [("semantic", {}), ("peer", {"freeze_encoder": True}), ("svm", {})]
)
@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
def test_a_saved_model_does_not_follow_the_constants_in_the_code(
    kind, options, data, encoder, tmp_path, monkeypatch
):
    table = pd.DataFrame({"title": data[0], "more": [text * 9 for text in data[0]]})
    clf = make_estimator(kind, encoder, **options).fit(table, data[1])
    expected = clf.predict_proba(table)
    clf.save(tmp_path)
    for name in MODULES_WITH_CONSTANTS:
        module = importlib.import_module(f"skhtc.{name}")
        for key, value in list(vars(module).items()):
            if key.isupper() and type(value) in (int, float) and np.isfinite(value):
                monkeypatch.setattr(module, key, type(value)(value / 3) or 1)
    np.testing.assert_allclose(skhtc.load(tmp_path).predict_proba(table), expected, atol=1e-5)
