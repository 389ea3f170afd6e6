import io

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


def test_a_large_hierarchy_gets_few_names():
    labels = [f"{n % 12} > {n % 120} > {n}" for n in range(2000)]
    for kind in metrics.HierarchyScoreDisplay, metrics.HierarchicalConfusionDisplay:
        assert len(drawn_text(kind.from_predictions(labels, labels[::-1])).split()) < 200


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
    for kind in "HierarchyScore", "HierarchicalConfusion", "BackOff", "Reliability":
        assert drawn_text(getattr(metrics, f"{kind}Display").from_estimator(clf, *bundles(seed=1)))


def test_peers_and_history(peer, case):
    clf = peer(validation_fraction=0.2, epochs=2).fit(*case[1:])
    display = metrics.PeerRelevancyDisplay.from_estimator(clf)
    np.testing.assert_array_equal(display.relevancy, clf.relevancy_.toarray()[:3, :3])
    assert AWKWARD in drawn_text(display)
    assert "Validation hF1" in drawn_text(metrics.TrainingHistoryDisplay.from_estimator(clf))
    with pytest.raises(ValueError, match="PeerHTCClassifier"):
        metrics.PeerRelevancyDisplay.from_estimator(case[0])
