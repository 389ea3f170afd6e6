import networkx
import numpy as np
import pandas as pd
import pytest
from helpers import SHOP, bundles, shop
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from strategies import graphs, paths

from skhtc import Hierarchy, LocalPerNodeLinear, TextFeatures, metrics
from skhtc.model_selection import HierarchicalKFold

SCIENCE = Hierarchy.from_edges([("Biology", "Biophysics"), ("Physics", "Biophysics")])
SCORES = (
    metrics.hierarchical_precision_score,
    metrics.hierarchical_recall_score,
    metrics.hierarchical_f1_score,
)


@pytest.mark.parametrize(
    ("true", "predicted", "hierarchy", "expected"),
    [
        ("Home > Lamps", "Home > Rugs", None, (1 / 2, 1 / 2, 1 / 2)),
        ("Home > Lamps", "Home", None, (1, 1 / 2, 2 / 3)),
        ("Home > Other", "Toys > Other", None, (0, 0, 0)),
        ("Books > Books", "Books > Maps", None, (1 / 2, 1 / 2, 1 / 2)),
        (["Home", None], ["Toys", None], None, (0, 0, 0)),
        (["Home", np.nan], ["Home", ""], None, (1, 1, 1)),
        ("Home > Lamps", None, None, (1, 0, 0)),
        ("Biophysics", "Physics", SCIENCE, (1, 1 / 3, 1 / 2)),
        (["Home > Lamps", "Toys"], ["Home", "Toys"], None, (1, 2 / 3, 4 / 5)),
    ],
)
def test_known_scores(true, predicted, hierarchy, expected):
    scores = [score([true], [predicted], hierarchy=hierarchy, zero_division=1) for score in SCORES]
    assert scores == pytest.approx(expected)


def test_an_undefined_score_warns():
    with pytest.warns(UndefinedMetricWarning):
        assert metrics.hierarchical_precision_score(["Home"], [None]) == 0


@given(graphs(), st.data(), st.sampled_from(["micro", "macro", "weighted", "samples", None]))
def test_scores_equal_scikit_learns_on_nodes(hierarchy, data, average):
    rows = st.lists(st.sets(st.sampled_from(hierarchy.nodes), min_size=1), min_size=4, max_size=4)
    true, predicted = data.draw(rows), data.draw(rows)

    def closed(y):
        return [
            [any(n == m or n in hierarchy.ancestors(m) for m in row) for n in hierarchy]
            for row in y
        ]

    options = {"average": average, "sample_weight": [1, 2, 0.5, 3], "zero_division": 0, "beta": 2}
    ours = metrics.hierarchical_precision_recall_fscore_support(
        true, predicted, hierarchy=hierarchy, **options
    )
    theirs = reference.precision_recall_fscore_support(closed(true), closed(predicted), **options)
    np.testing.assert_allclose(ours[:3], theirs[:3])
    exact = metrics.hierarchical_accuracy_score(true, predicted, hierarchy=hierarchy)
    assert exact == reference.accuracy_score(closed(true), closed(predicted))


@given(paths, paths)
def test_tree_distance_is_the_shortest_path(true, predicted):
    graph = networkx.Graph((p[:n], p[: n + 1]) for p in (true, predicted) for n in range(len(p)))
    assert metrics.tree_distance([true], [predicted]) == networkx.shortest_path_length(
        graph, true, predicted
    )


def test_level_numbers_that_happen_to_be_0_and_1_and_no_labels_at_all():
    true, predicted = np.array([[1, 0], [2, 0]]), np.array([[1, 0], [1, 0]])
    assert metrics.hierarchical_f1_score(true, predicted) == 0.5
    assert metrics.hierarchical_f1_score([set()], [set()], zero_division=1) == 1


def test_levels():
    scores = metrics.hierarchical_recall_score(["A > x", "B > y"], ["A > x", "B"], average="levels")
    assert scores.tolist() == [1, 0.5]


def test_scores_of_probabilities_match_plain_versions():
    clf = LocalPerNodeLinear().fit(*shop(noise=0.4))
    texts, true = shop(seed=1, noise=0.4)
    by_class, by_node, nodes = (
        clf.predict_proba(texts),
        clf.predict_node_proba(texts),
        SHOP.encode(true).toarray(),
    )
    area = reference.average_precision_score(nodes, by_node, average="micro")
    assert metrics.hierarchical_average_precision_score(
        true, by_node, hierarchy=SHOP
    ) == pytest.approx(area)
    assert metrics.hierarchical_scorer("average_precision")(clf, texts, true) == pytest.approx(area)
    loss = metrics.hierarchical_scorer("neg_log_loss")(clf, texts, true)
    assert loss == pytest.approx(-reference.log_loss(true, by_class))
    binary = reference.log_loss(nodes.ravel(), by_node.ravel()) * len(SHOP)
    assert metrics.hierarchical_log_loss(true, by_node, hierarchy=SHOP) == pytest.approx(binary)
    gaps = pd.Series(by_class.max(axis=1) - (clf.predict(texts) == true))
    error = gaps.groupby((by_class.max(axis=1) * 15).astype(int)).sum().abs().sum() / len(true)
    assert metrics.hierarchical_calibration_error(
        true, by_class, labels=clf.classes_
    ) == pytest.approx(error)


@pytest.mark.parametrize("final", [LocalPerNodeLinear(), LogisticRegression()])
def test_a_scorer_counts_an_unseen_label_as_a_miss(final):
    pipeline = make_pipeline(TextFeatures(), final).fit(*shop())
    texts, true = ["lamp bulb", "lamp bulb"], ["Home > Rugs", "Garden"]
    assert metrics.hierarchical_scorer("recall")(pipeline, texts, true) == pytest.approx(1 / 3)
    assert metrics.hierarchical_scorer("tree_distance")(pipeline, texts, true) == -2.5
    assert metrics.hierarchical_scorer("log_loss")(pipeline, texts, true) < -30


def test_several_scorers_with_weights_in_a_search():
    scoring = {
        name: metrics.hierarchical_scorer(name) for name in ("f1", "accuracy", "calibration_error")
    }
    texts, labels = bundles(noise=0.3)
    search = GridSearchCV(
        LocalPerNodeLinear(), {"C": [1]}, scoring=scoring, cv=HierarchicalKFold(2), refit=False
    )
    results = search.fit(texts, labels, sample_weight=np.arange(1, 61)).cv_results_
    assert (
        results["mean_test_calibration_error"]
        < 0
        < results["mean_test_accuracy"]
        < results["mean_test_f1"]
    )


def test_a_scorer_checks_its_options_at_once():
    for name, options in ("f2", {}), ("fbeta", {}), ("f1", {"average": None}), ("f1", {"avg": 1}):
        with pytest.raises(ValueError, match=r"name|options|average"):
            metrics.hierarchical_scorer(name, **options)


def test_the_report_has_names_tables_and_confusions():
    hierarchy = Hierarchy.from_edges([(1, 2), (1, 3)], names={1: "Home", 2: "Lamps", 3: "Rugs"})
    report = metrics.hierarchical_report([2, 2, 2, 3], [3, 3, 2, 2], hierarchy=hierarchy)
    assert report.by_node.loc[2].tolist() == ["Lamps", 2, 0.5, pytest.approx(1 / 3), 0.4, 3]
    assert report.by_level.f1.tolist() == [1, 0.25]
    assert report.confusions.to_numpy().tolist() == [[2, 3, 2], [3, 2, 1]]
    assert "Home > Lamps -> Home > Rugs" in report and len(report.to_frame()) == 5
    assert "2 deeper nodes" in metrics.hierarchical_report(
        [2], [3], hierarchy=hierarchy, max_nodes=2
    )
