import functools
import json
import lzma
import os
import pickle
from collections import Counter

import joblib
import numba
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from helpers import catalogue, run_python, shop
from scipy import sparse
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import parametrize_with_checks

from skhtc import LocalClassifier, LocalPerNodeLinear, TextFeatures, load
from skhtc._solver import fitting
from skhtc.datasets import load_api_docs
from skhtc.model_selection import HierarchicalKFold

TEXTS, LABELS = map(np.array, load_api_docs(return_X_y=True))
WORDS = TextFeatures("word").fit_transform(TEXTS)


def is_under(labels, node):
    return np.array([node is None or f"{label} > ".startswith(f"{node} > ") for label in labels])


@parametrize_with_checks([LocalPerNodeLinear(), LocalPerNodeLinear("lr")])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", ["svm", "lr"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"scipy > sparse": 4.0}])
@pytest.mark.parametrize(("is_dense", "negatives"), [(False, "siblings"), (True, "all")])
def test_the_objective_equals_liblinears(loss, class_weight, is_dense, negatives):
    rng, y = np.random.default_rng(0), LABELS[::3]
    X = WORDS[::3] @ rng.normal(size=(WORDS.shape[1], 20)) / 4 if is_dense else WORDS[::3]
    weights = rng.uniform(0.2, 3, len(y))
    options = {"class_weight": class_weight, "negatives": negatives, "tol": 1e-5, "prune": 0}
    clf = LocalPerNodeLinear(loss, C=0.7, calibrate=False, **options).fit(X, y, weights)
    if isinstance(class_weight, dict):
        weights = weights * np.where(is_under(y, "scipy > sparse"), 4, 1)
    n_compared = 0
    for (parent, child), w, b in zip(
        clf.branches_, clf.coef_.toarray(), clf.intercept_, strict=True
    ):
        rows = is_under(y, parent if negatives == "siblings" else None)
        is_positive = is_under(y, child) if child else y == parent
        if is_positive[is_under(y, parent)].all():
            continue
        costs, signs = 0.7 * weights[rows], 2 * is_positive[rows] - 1
        if class_weight == "balanced":
            costs = (
                costs * costs.sum() / 2 / np.array([costs[signs == sign].sum() for sign in signs])
            )
        theirs = (
            LinearSVC(tol=1e-8)
            if loss == "svm"
            else LogisticRegression(solver="liblinear", tol=1e-8)
        )
        theirs.fit(X[rows], signs, costs)
        objectives = []
        for coef, intercept in (w, b), (theirs.coef_[0], theirs.intercept_[0]):
            margins = signs * (X[rows] @ coef + intercept)
            losses = np.maximum(0, 1 - margins) ** 2 if loss == "svm" else -log_expit(margins)
            objectives.append((coef @ coef + intercept**2) / 2 + costs @ losses)
        assert objectives[0] == pytest.approx(objectives[1], rel=1e-3)
        n_compared += 1
    assert n_compared > 30


def test_naive_bayes_equals_an_svm_on_scaled_features():
    y, X = is_under(LABELS, "sklearn"), WORDS.astype(float)
    rates = [(X[rows] != 0).sum(axis=0) / rows.mean() + 2 for rows in (y, ~y)]
    scales = 0.8 + np.abs(np.log(rates[0] / rates[1]))
    scales *= np.sqrt(X.power(2).sum() / X.multiply(scales).power(2).sum())
    expected = LinearSVC(tol=1e-8).fit(X @ sparse.diags_array(scales), y).coef_[0] * scales
    clf = LocalPerNodeLinear(C=1, naive_bayes=True, tol=1e-6, prune=0).fit(X, y)
    np.testing.assert_allclose(clf.coef_.toarray()[1], expected, atol=0.02, rtol=0.04)


def test_both_decoders_match_scoring_every_path():
    clf = LocalPerNodeLinear("lr", calibrate=False).fit(WORDS[::2], LABELS[::2])
    scores = (WORDS[1::2] @ clf.coef_.T).toarray() + clf.intercept_
    below = {}
    for number, (parent, child) in enumerate(clf.branches_):
        below.setdefault(parent, []).append((number, child))

    def ends(row, node=None):
        if node not in below:
            return {node: 0.0}
        return {
            end: rest + (log_expit(row[number]) if len(below[node]) > 1 else 0)
            for number, child in below[node]
            for end, rest in (ends(row, child) if child else {node: 0.0}).items()
        }

    def descend(row, node=None):
        child = max(below.get(node, [(0, None)]), key=lambda branch: row[branch[0]])[1]
        return descend(row, child) if child else node

    best = [max(totals, key=totals.get) for totals in map(ends, scores)]
    greedy = list(map(descend, scores))
    assert clf.predict(WORDS[1::2]).tolist() == best != greedy
    assert clf.set_params(decoder="top_down").predict(WORDS[1::2]).tolist() == greedy


@pytest.mark.parametrize("estimator", ["svm", "lr", LinearSVC()])
def test_workers_and_row_order_change_nothing(estimator):
    results = [
        LocalPerNodeLinear(estimator, n_jobs=n_jobs)
        .fit(WORDS[::step], LABELS[::step])
        .predict_proba(WORDS)
        for n_jobs, step in [(1, 1), (2, -1)]
    ]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(C=10), LinearSVC(), GaussianNB(), KNeighborsClassifier(3)]
)
def test_any_classifier_at_the_nodes(estimator):
    clf = LocalPerNodeLinear(estimator, n_jobs=1).fit(*shop())
    assert clf.score(*shop(seed=1)) > 0.85
    assert clf.explain("lamp bulb shade").steps[-1].name == "Lamps"


def test_options_that_a_classifier_cannot_use_are_refused():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        LocalPerNodeLinear(KNeighborsClassifier()).fit(
            *shop(), compute_sample_weight({"Books": 2}, shop()[1])
        )
    with pytest.raises(ValueError, match="estimator__C"):
        LocalPerNodeLinear(LinearSVC(), C=2).fit(*shop())


def test_repeated_entries_of_a_row_are_added_up():
    repeated = sparse.csr_array((np.ones(12), [0] * 6 + [1] * 6, [0, 6, 12]), shape=(2, 2))
    models = [LocalPerNodeLinear().fit(X, ["a", "b"]) for X in (repeated, repeated.toarray())]
    np.testing.assert_array_equal(*(model.coef_.toarray() for model in models))


def test_text_and_matrices_are_not_mixed_up():
    X, y = make_classification(random_state=0)
    with pytest.raises(ValueError, match="fitted on a matrix"):
        LocalPerNodeLinear().fit(X, y).predict(["lamp"])
    with pytest.raises(ValueError, match="raw text"):
        LocalPerNodeLinear().fit(*shop()).predict(WORDS)


def test_a_subtrees_task_gets_only_its_rows(monkeypatch):
    tasks, solve = [], fitting.solve
    monkeypatch.setattr(
        fitting,
        "solve",
        lambda task, **kw: tasks.append(pickle.loads(pickle.dumps(task))) or solve(task, **kw),
    )
    clf = LocalPerNodeLinear(calibrate=False).fit(WORDS, LABELS)
    assert len(tasks) > 2
    for task in tasks:
        parents = {clf.branches_[branch][0] for branch in task.branches}
        assert (
            task.X.shape[0]
            <= np.any([is_under(LABELS, parent) for parent in parents], axis=0).sum()
        )


@pytest.mark.full_size
def test_a_dask_cluster_gives_the_same_model():
    search = GridSearchCV(LocalPerNodeLinear(), {"C": [0.01, 1]}, cv=HierarchicalKFold(2))
    expected = search.fit(TEXTS, LABELS).predict_proba(TEXTS)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        with get_task_stream() as stream:
            alone = LocalPerNodeLinear(C=1).fit(TEXTS, LABELS)
        search.fit(TEXTS, LABELS)
    assert len(stream.data) > 2
    np.testing.assert_array_equal(alone.predict_proba(TEXTS), expected)
    np.testing.assert_array_equal(search.predict_proba(TEXTS), expected)


@pytest.mark.skipif(numba.version_info.short < (0, 62), reason="it cannot be denied its cache")
@pytest.mark.full_size
def test_it_compiles_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
        "XDG_CACHE_HOME": str(tmp_path / "file"),
    }
    code = """
from skhtc import TextFeatures
from skhtc._tfidf.weighting import _weigh
print(TextFeatures("word").fit_transform(["red lamp"]).nnz, _weigh.__wrapped__.stats.cache_path)
"""
    assert run_python(code, env=os.environ | nowhere) == "2 None"


@pytest.mark.parametrize(
    ("name", "least"), [("clinc150", 0.94), ("naics2012", 0.80), ("arxiv2025", 0.80)]
)
@pytest.mark.full_size
def test_real_data(data_folder, name, least):
    def read(split):
        with lzma.open(data_folder / name / f"{split}.jsonl.xz") as lines:
            return zip(
                *((row["text"], row["paths"]) for row in map(json.loads, lines)), strict=True
            )

    assert LocalPerNodeLinear().fit(*read("train")).score(*read("dev")) > least


def test_the_papers_model_equals_a_loop_of_liblinear():
    clf = LocalPerNodeLinear.from_paper(tol=1e-5, prune=0).fit(TEXTS[::2], LABELS[::2])
    X, X_test = (clf.features_.transform(texts) for texts in (TEXTS[::2], TEXTS[1::2]))
    assert clf.features_.analyzer_ == "word" and not clf.calibrated_
    y, answers = LABELS[::2], [None] * X_test.shape[0]
    for parent in dict.fromkeys(parent for parent, _ in clf.branches_):
        children, rows = [c for p, c in clf.branches_ if p == parent], is_under(y, parent)
        margins = [
            LinearSVC()
            .fit(X[rows], (is_under(y, c) if c else y == parent)[rows])
            .decision_function(X_test)
            if len(children) > 1
            else np.zeros(len(answers))
            for c in children
        ]
        best = [children[n] or parent for n in np.argmax(margins, axis=0)]
        answers = [new if old == parent else old for old, new in zip(answers, best, strict=True)]
    assert np.mean(clf.predict(TEXTS[1::2]) == answers) > 0.995


def test_ctrl_c_is_a_keyboard_interrupt():
    code = """
import os, signal, threading, numpy as np, skhtc
rng = np.random.default_rng(0)
X, y = rng.normal(size=(3000, 50)), rng.integers(20, size=3000)
clf = skhtc.LocalPerNodeLinear(C=1e4, n_jobs=1, max_iter=2, calibrate=False).fit(X, y)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    while True:
        clf.set_params(max_iter=500).fit(X, y)
except BaseException as error:
    print(type(error).__name__)
"""
    assert run_python(code) == "KeyboardInterrupt"


@pytest.mark.parametrize("column", [10**8, -5])
def test_a_damaged_sparse_matrix_is_refused(column):
    X = WORDS.copy()
    X.indices[7] = column
    with pytest.raises(ValueError, match="index outside its shape"):
        LocalPerNodeLinear().fit(X, LABELS)
    with pytest.raises(ValueError, match="index outside its shape"):
        LocalPerNodeLinear().fit(WORDS, LABELS).predict(X)


@pytest.mark.parametrize("kind", [LocalPerNodeLinear, LocalClassifier])
def test_a_node_classifier_that_cannot_cope(kind):
    texts, labels = shop()
    texts, labels = [*texts, "oak", "elm tree", "ash"], [*labels, "T > oak", "T > elm", "T > ash"]
    clf = kind(KNeighborsClassifier(5), n_jobs=1).fit(texts, labels)
    assert clf.predict(["elm tree"], within="T")[0] == "T > elm"
    with pytest.raises(ValueError, match=r"Pipeline could not be fitted at the top.*not texts"):
        kind(make_pipeline(TfidfVectorizer(), LinearSVC()), n_jobs=1).fit(texts, labels)
    X, y = make_classification(random_state=0)
    assert kind(GaussianNB(), n_jobs=1).fit(X[:50], y[:50], X_val=X[50:], y_val=y[50:]).calibrated_


def test_small_conveniences():
    texts, labels = shop()
    clf = LocalPerNodeLinear().set_params(features__analyzer="word")
    assert clf.fit(iter(texts), labels).features_.analyzer_ == "word"
    with pytest.raises(ValueError, match=r"X is empty|0 sample"):
        clf.fit([], [])
    assert len(clf.explain("lamp" * 500_000).steps[0].words) <= 1


@pytest.mark.parametrize("n_labels_each", [1, 2])
def test_a_wide_parents_bundles_stay_unseen(n_labels_each, monkeypatch, tmp_path):
    def flat(n_each, seed):
        texts, labels = catalogue(n_each, seed, noise=0.2)
        labels = [f"All > {label.replace(' > ', '_')}" for label in labels]
        if n_labels_each == 1:
            return texts, labels
        pairs = list(
            zip(range(len(texts)), np.random.default_rng(seed).permutation(len(texts)), strict=True)
        )
        return [f"{texts[a]} {texts[b]}" for a, b in pairs], [
            {labels[a], labels[b]} for a, b in pairs
        ]

    train, (texts, true) = flat(6, 0), flat(1, 1)
    plain = LocalPerNodeLinear().fit(*train)
    monkeypatch.setattr("skhtc._solver.bundling.WIDEST_PARENT", 100)
    LocalPerNodeLinear().fit(*train).save(tmp_path)
    clf = load(tmp_path)
    assert max(Counter(parent for parent, _ in clf.branches_).values()) < 40
    assert clf.classes_.tolist() == plain.classes_.tolist() and clf.hierarchy_ == plain.hierarchy_
    assert clf.score(texts, true) > plain.score(texts, true) - 0.03
    assert clf.predict_proba(texts[:9]).min() > 0 and clf.explain(texts[0]).steps[-1].words
    assert np.ravel(clf.predict_top_k(texts[:1], within="t5_g5.7_l7")[0]).tolist() == [
        "All > t5_g5.7_l7"
    ]


@pytest.mark.parametrize("per", ["parent", "level"])
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(C=10), LinearSVC(), MultinomialNB(alpha=0.1)]
)
def test_a_local_classifier_descends_as_a_loop_does(per, estimator):
    paths = [[*label.split(" > "), "stop"] for label in LABELS[::2]]
    options = {"decoder": "top_down", "calibrate": False, "n_jobs": 1}
    predicted = (
        LocalClassifier(estimator, per, **options).fit(WORDS[::2], LABELS[::2]).predict(WORDS[1::2])
    )

    @functools.cache
    def scores_below(above):
        depth = len(above)
        rows = [
            n
            for n, p in enumerate(paths)
            if len(p) > depth and (per == "level" or tuple(p[:depth]) == above)
        ]
        # At a level, the documents of a leaf one level up take no part.
        parents = {tuple(p[:depth]) for p in paths if len(p) > depth + 1}
        rows = [n for n in rows if tuple(paths[n][:depth]) in parents]
        y = [" > ".join(paths[n][: depth + 1]) for n in rows]
        if above not in parents or len(set(y)) == 1:
            return {
                y[0] if above in parents else " > ".join([*above, "stop"]): np.zeros(len(predicted))
            }
        model = clone(estimator).fit(WORDS[::2][rows], y)
        scores = getattr(model, "predict_proba", getattr(model, "decision_function", None))(
            WORDS[1::2]
        )
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return {
            c: s
            for c, s in zip(model.classes_, scores.T, strict=True)
            if tuple(c.split(" > ")[:-1]) == above
        }

    def descend(row, above=()):
        options = scores_below(above)
        *path, last = max(options, key=lambda label: options[label][row]).split(" > ")
        return " > ".join(path) if last == "stop" else descend(row, (*path, last))

    assert np.mean(predicted == [descend(row) for row in range(len(predicted))]) > 0.995
