"""Ordinary inputs on which a model could be silently wrong."""

import re
import warnings

import pytest
from helpers import SHOP, bundles, catalogue, precision_of, shop

import skhtc
from skhtc import Hierarchy, LocalPerNodeLinear, metrics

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
