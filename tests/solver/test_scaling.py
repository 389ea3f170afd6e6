import joblib
import numpy as np
import pytest
from helpers import catalogue, shop
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from skhtc import LocalPerNodeLinear
from skhtc.datasets import load_api_docs

X, Y = shop(noise=0.3)
NEW = shop(seed=1, noise=0.5)[0]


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
