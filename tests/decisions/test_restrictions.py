"""`within=` and `exclude=`, against masking and rescaling the whole probabilities."""

import copy

import numpy as np
import pandas as pd
import pytest
from helpers import bundles, catalogue, shop
from hypothesis import given
from hypothesis import strategies as st
from strategies import graphs

from skhtc import LocalPerNodeLinear

TEXTS = shop(2, seed=1, noise=0.3)[0]


def conditional(clf, X, withins, excludes):
    def is_under(label, tops):
        return bool({label, *clf.hierarchy_.ancestors(label)} & tops)

    allowed = [
        [(not within or is_under(c, within)) and not is_under(c, exclude) for c in clf.classes_]
        for within, exclude in zip(withins, excludes, strict=True)
    ]
    masked = clf.predict_proba(X) * allowed
    return masked / np.maximum(masked.sum(axis=1, keepdims=True), 1e-300)


@pytest.fixture(scope="module")
def fitted(make):
    return make().fit(*shop(noise=0.2))


@pytest.mark.parametrize(
    ("within", "exclude"),
    [({"Home"}, set()), (set(), {"Home", "Books"}), ({"Toys", "Home"}, {"Toys > Dolls"})],
)
def test_for_all_rows(fitted, within, exclude):
    options = {"within": within or None, "exclude": exclude or None}
    expected = conditional(fitted, TEXTS, [within] * 12, [exclude] * 12)
    np.testing.assert_allclose(fitted.predict_proba(TEXTS, **options), expected, atol=1e-9)
    best = fitted.classes_[expected.argmax(axis=1)].tolist()
    assert fitted.predict(TEXTS, **options).tolist() == best
    labels, probabilities = fitted.predict_top_k(TEXTS, 9, **options)
    assert labels[:, 0].tolist() == best and labels.shape[1] == (expected[0] > 0).sum()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    greedy = copy.copy(fitted).set_params(decoder="top_down").predict(TEXTS, **options)
    assert set(greedy) <= set(fitted.classes_[expected[0] > 0])


def test_for_each_row(fitted):
    within = pd.Series(["Toys", None, "Lamps", {"Books", "Toys"}] * 3, index=range(12, 0, -1))
    sets = [{"Toys"}, set(), {"Home > Lamps"}, {"Books", "Toys"}] * 3
    expected = conditional(fitted, TEXTS, sets, [set()] * 12)
    np.testing.assert_allclose(fitted.predict_proba(TEXTS, within=within), expected, atol=1e-9)
    assert fitted.predict(TEXTS, within=within).tolist() == list(
        fitted.classes_[expected.argmax(1)]
    )
    assert fitted.predict_top_k(TEXTS, 2, within=within)[0][2].tolist() == ["Home > Lamps", None]


def test_backing_off_stays_within(fitted):
    clf = copy.copy(fitted).set_params(min_confidence=0.999)
    assert all(answer.startswith("Toys") for answer in clf.predict(TEXTS, within="Toys"))
    np.testing.assert_allclose(clf.predict_node_proba(TEXTS, within="Toys")[:, 2], 1)


def test_several_labels(make):
    clf = make().fit(*bundles())
    whole, toys = clf.predict_proba(TEXTS), clf.hierarchy_.index("Toys")
    given = clf.predict_proba(TEXTS, within="Toys")
    is_toy = np.array([node.startswith("Toys") for node in clf.hierarchy_])
    assert not given[:, ~is_toy].any() and (given[:, is_toy] >= whole[:, is_toy] - 1e-9).all()
    np.testing.assert_allclose(given[:, toys], 1)
    for row in clf.predict(TEXTS, within="Toys", exclude="Rag"):
        assert row == {"Toys > Other"}


def test_a_subtree_far_from_the_best_labels():
    clf, texts = LocalPerNodeLinear().fit(*catalogue(4)), catalogue(1, seed=1)[0][:40]
    expected = conditional(clf, texts, [{"t5 > g5.7"}] * 40, [set()] * 40)
    assert clf.predict(texts, within="t5 > g5.7").tolist() == list(clf.classes_[expected.argmax(1)])


@given(graphs(), st.data())
def test_on_any_graph(hierarchy, data):
    y = list(hierarchy.nodes) * 3
    X = np.random.default_rng(0).normal(size=(2, len(y), 5))
    clf = LocalPerNodeLinear(hierarchy=hierarchy, n_jobs=1).fit(X[0], y)
    within, exclude = (data.draw(st.sets(st.sampled_from(y), max_size=2)) for _ in range(2))
    expected = conditional(clf, X[1], [within] * len(y), [exclude] * len(y))
    if not expected.any():
        with pytest.raises(ValueError, match="leave row 0 no label"):
            clf.predict(X[1], within=within, exclude=exclude)
    else:
        predicted = clf.predict(X[1], within=within, exclude=exclude)
        assert predicted.tolist() == list(clf.classes_[expected.argmax(axis=1)])


def test_a_faulty_restriction_names_its_cause(fitted):
    with pytest.raises(ValueError, match=r"'Hom' in row 0 of within .* nearest"):
        fitted.predict(TEXTS, within="Hom")
    with pytest.raises(ValueError, match="exclude has 2 entries, but X has 12 rows"):
        fitted.predict(TEXTS, exclude=["Home", "Toys"])
