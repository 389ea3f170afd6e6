import io
import itertools

import matplotlib
import numpy as np
import pytest
from helpers import bundles, shop
from matplotlib import pyplot
from sklearn.metrics import confusion_matrix

from skhtc import LocalPerNodeLinear, metrics

matplotlib.use("agg")
AWKWARD = r"$\x$ <&>"  # not valid mathematics, so drawing fails if it is read as such


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn_text(display):
    display.figure_.savefig(io.BytesIO(), format="png")
    return " ".join(text.get_text() for text in display.figure_.findobj(matplotlib.text.Text))


@pytest.fixture(scope="module")
def case():
    texts, labels = shop(noise=0.3)
    labels = [label.replace("Books", AWKWARD) for label in labels]
    return LocalPerNodeLinear(C=0.1).fit(texts, labels), texts, labels


def test_tree(case):
    clf, texts, labels = case
    display = metrics.HierarchyScoreDisplay.from_estimator(*case)
    assert AWKWARD in drawn_text(display)
    np.testing.assert_array_equal(
        display.scores, metrics.hierarchical_f1_score(labels, clf.predict(texts), average=None)
    )
    zoomed = drawn_text(display.plot(root="Toys", max_depth=2))
    assert "Dolls" in zoomed and "Rag" not in zoomed and "Lamps" not in zoomed


def test_confusion(case):
    clf, texts, labels = case
    display = metrics.HierarchicalConfusionDisplay.from_estimator(*case)
    order = [clf.hierarchy_.nodes[node] for node in display.nodes]
    np.testing.assert_array_equal(
        display.confusion_matrix, confusion_matrix(labels, clf.predict(texts), labels=order)
    )
    assert AWKWARD in drawn_text(display)
    assert len(metrics.HierarchicalConfusionDisplay.from_estimator(*case, level=1).nodes) == 3


def test_a_large_hierarchy_gets_few_names_and_lists_its_mistakes():
    true = [f"t{n % 12} > g{n % 120} > l{n}" for n in range(2000)]
    predicted = [true[77] if " g5 " in label else label for label in true]
    tree, confusion = (
        drawn_text(kind.from_predictions(true, predicted))
        for kind in (metrics.HierarchyScoreDisplay, metrics.HierarchicalConfusionDisplay)
    )
    assert "1. g5: f1 0.00, 17 documents" in tree and "1. g5 → g77: 17 of 17" in confusion
    assert len(tree.split()) < 200 and len(confusion.split()) < 200


def test_curves_agree_with_the_estimator(case):
    _, texts, labels = case
    display = metrics.BackOffDisplay.from_estimator(*case, against="depth", name=AWKWARD)
    assert AWKWARD in drawn_text(display)
    answers = (
        LocalPerNodeLinear(C=0.1, min_confidence=display.confidence[300])
        .fit(texts, labels)
        .predict(texts)
    )
    right = [
        label.startswith(answer) for answer, label in zip(answers, labels, strict=True) if answer
    ]
    assert (display.precision[300], display.coverage[300]) == pytest.approx(
        (np.mean(right), len(right) / 72)
    )
    error = -metrics.hierarchical_scorer("calibration_error")(*case)
    assert f"{error:.3f}" in drawn_text(metrics.ReliabilityDisplay.from_estimator(*case))


def test_several_labels():
    clf = LocalPerNodeLinear().fit(*bundles(noise=0.3))
    texts, true = bundles(seed=1, noise=0.3)
    tree, confusion, curve, reliability = (
        getattr(metrics, f"{kind}Display").from_estimator(clf, texts, true)
        for kind in ("HierarchyScore", "HierarchicalConfusion", "BackOff", "Reliability")
    )
    pairs = list(zip(true, clf.predict(texts), strict=True))
    expected = metrics.hierarchical_f1_score(true, clf.predict(texts), average=None)
    np.testing.assert_array_equal(tree.scores, expected)
    order = [clf.hierarchy_.nodes[node] for node in confusion.nodes]
    for (row, a), (column, b) in itertools.product(enumerate(order), repeat=2):
        count = sum(a in t & p if a == b else a in t - p and b in p - t for t, p in pairs)
        assert confusion.confusion_matrix[row, column] == count
    answers = clf.set_params(min_confidence=curve.confidence[300]).predict(texts)
    assert curve.coverage[300] == np.mean(list(map(bool, answers)))
    assert reliability.sizes.sum() == len(texts)


def test_peers_and_history(peer, case):
    clf = peer(validation_fraction=0.2, epochs=2).fit(*case[1:])
    display = metrics.PeerRelevancyDisplay.from_estimator(clf)
    np.testing.assert_array_equal(display.relevancy, clf.relevancy_.toarray()[:3, :3])
    assert AWKWARD in drawn_text(display)
    assert "Validation hF1" in drawn_text(metrics.TrainingHistoryDisplay.from_estimator(clf))
    with pytest.raises(ValueError, match="PeerHTCClassifier"):
        metrics.PeerRelevancyDisplay.from_estimator(case[0])
