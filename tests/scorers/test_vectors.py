import numpy as np
import pytest
from scipy import sparse
from sklearn import kernel_ridge

from skhtc._graph.names import in_the_singular, parts_of
from skhtc._scorers.kernel_ridge import KernelRidge
from skhtc._utils.cosines import nearest_products, products
from skhtc._utils.vectors import unit


def test_the_products_equal_numpys():
    rng = np.random.default_rng(0)
    rows, others = rng.normal(size=(2, 37, 21)).astype(np.float32)
    np.testing.assert_allclose(products(rows, others), rows @ others.T, atol=1e-5)
    codes, scales = rng.integers(-9, 9, (10, 21)).astype(np.int8), rng.random(10, dtype=np.float32)
    nearest, highest = nearest_products(
        rows, np.tile([1, 0], (37, 1)), np.array([0, 4, 10]), codes, scales
    )
    exact = rows @ (codes * scales[:, None]).T
    by_label = np.column_stack([exact[:, 4:].max(axis=1), exact[:, :4].max(axis=1)])
    np.testing.assert_allclose(nearest, np.maximum(by_label, -1), atol=1e-4)
    np.testing.assert_allclose(highest, np.maximum(-np.sort(-exact)[:, :3], 0), atol=1e-4)


def test_kernel_ridge_equals_scikit_learns():
    rng = np.random.default_rng(0)
    documents, names, targets, texts = (
        unit(rng.standard_normal((n_rows, 16), dtype=np.float32)) for n_rows in (30, 5, 5, 7)
    )
    names[4] = 0  # a bare code
    columns, weights = rng.integers(5, size=30), rng.uniform(0.5, 2, 30)
    labels = sparse.csr_array((weights, columns, np.arange(31)), (30, 5))
    ridge = kernel_ridge.KernelRidge(alpha=0.1, kernel="rbf", gamma=0.75).fit(
        np.vstack([documents, names[:4]]),
        np.vstack([targets[columns], targets[:4]]),
        np.append(weights, np.ones(4)),
    )
    found = KernelRidge.fit(documents, labels, names, targets, seed=0).predict(texts)
    assert np.allclose(found, unit(ridge.predict(texts)), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "singular", "parts"),
    [
        ("Hats, Gloves & Watches", "Hat, Glove & Watch", ["Hats", "Gloves", "Watches"]),
        ("Batteries and other", "Battery and other", []),
        ("Glass boxes", "Glass box", []),
        ("Bus analysis", "Bus analysis", []),
    ],
)
def test_names_are_put_in_the_singular_and_taken_apart(name, singular, parts):
    assert (in_the_singular(name), parts_of(name)) == (singular, parts)
