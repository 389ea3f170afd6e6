"""Labels at inner nodes: final, partial, or beside a narrower one."""

import warnings

import numpy as np
import pytest
from helpers import FILLERS, SHOP, catalogue, make_estimator, shop

import skhtc
from skhtc import Hierarchy, LocalPerNodeLinear, metrics
from skhtc.model_selection import cross_val_proba

LEAVES = SHOP.with_assignable("leaves")
THESAURUS = Hierarchy.from_edges(
    [("economy", "prices"), ("prices", "inflation"), ("inflation", "hyper"), ("economy", "wages")],
    names={"economy": "Economy", "prices": "Prices", "inflation": "Inflation", "hyper": "Hyper"},
).with_assignable(["inflation", "hyper", "wages"])
SUBJECTS = {"inflation": "lamp bulb", "hyper": "kite ball", "wages": "novel author"}


def legacy(n_each=24):
    """Only every fourth row has more than its top level."""
    pairs = [pair for pair in zip(*shop(n_each), strict=True) if pair[1] != "Home"]
    labels = [label if n % 4 == 0 else label.split(" > ")[0] for n, (_, label) in enumerate(pairs)]
    return [text for text, _ in pairs], labels


def records(n_rows, seed=0):
    """Each subject is on a record or not, whatever the others are."""
    rng, texts, labels = np.random.default_rng(seed), [], []
    while len(texts) < n_rows:
        if own := [subject for subject in SUBJECTS if rng.random() < 0.4]:
            texts.append(" ".join([*map(SUBJECTS.get, own), *rng.choice(FILLERS, 3)]))
            labels.append(set(own))
    return texts, labels


def test_what_is_assignable_survives_changes_and_saving(tmp_path):
    assert SHOP.assignable is None and LEAVES.assignable == SHOP.leaves and LEAVES != SHOP
    assert SHOP.with_assignable("all").assignable == SHOP.nodes
    assert LEAVES.with_descriptions({"Home": "Indoors"}).assignable == SHOP.leaves
    assert set(LEAVES.subtree("Home").assignable) == {"Home > Lamps", "Home > Other"}
    assert set(LEAVES.truncate(1).assignable) == {"Books", "Home", "Toys"}
    LocalPerNodeLinear(hierarchy=THESAURUS).fit(*records(30)).save(tmp_path)
    assert skhtc.load(tmp_path).hierarchy_ == THESAURUS


@pytest.mark.parametrize("nodes", ["leafs", [], ["Garden"], 3])
def test_unusable_assignable_nodes_are_refused(nodes):
    with pytest.raises((ValueError, TypeError), match=r"leaves|empty|Garden"):
        SHOP.with_assignable(nodes)


def test_a_partial_label_is_never_an_answer(make):
    clf = make(hierarchy=LEAVES).fit(*legacy())
    pairs = [pair for pair in zip(*shop(8, seed=1), strict=True) if pair[1] != "Home"]
    texts, true = map(list, zip(*pairs, strict=True))
    assert set(clf.classes_) == set(SHOP.leaves) and clf.score(texts, true) > 0.85
    np.testing.assert_allclose(clf.predict_proba(texts).sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("kind", ["svm", "semantic"])
def test_partial_labels_add_to_the_full_ones(kind, encoder):
    (texts, labels), test = catalogue(4), catalogue(1, seed=1)
    hierarchy = Hierarchy.from_paths(labels).with_assignable("leaves")
    clf = make_estimator(kind, encoder, hierarchy=hierarchy)
    mixed = [label if n % 12 == 0 else label.rpartition(" > ")[0] for n, label in enumerate(labels)]
    alone = clf.fit(texts[::12], labels[::12]).score(*test)
    assert clf.fit(texts, mixed).score(*test) > alone + 0.05


def test_a_subtree_with_only_partial_labels_is_still_found(make):
    texts, labels = legacy()
    labels = ["Toys" if label.startswith("Toys") else label for label in labels]
    clf = make(hierarchy=LEAVES).fit(texts, labels)
    assert clf.predict(["kite ball puzzle"])[0].startswith("Toys > ")


def test_many_inner_labels_are_ambiguous_until_the_user_says():
    with pytest.warns(UserWarning, match=r"read as final.*partial"):
        assert "Home" in LocalPerNodeLinear(hierarchy=SHOP).fit(*legacy()).classes_
    with warnings.catch_warnings(action="error"):
        LocalPerNodeLinear(hierarchy=SHOP).fit(*shop())
        LocalPerNodeLinear(hierarchy=LEAVES).fit(*legacy())
        clf = LocalPerNodeLinear(hierarchy=SHOP.with_assignable("all")).fit(*legacy())
    assert "Home" in clf.classes_


def test_a_label_with_nothing_assignable_under_it_is_refused():
    with pytest.raises(ValueError, match=r"nothing assignable.*Books"):
        LocalPerNodeLinear(hierarchy=SHOP.with_assignable(SHOP.leaves[1:2])).fit(*shop())


def test_scores_do_not_punish_an_answer_below_a_partial_label():
    true, below, beside = ["Home", "Books"], ["Home > Lamps", "Books"], ["Toys > Other", "Books"]
    for score in metrics.hierarchical_f1_score, metrics.hierarchical_accuracy_score:
        assert score(true, below, hierarchy=LEAVES) == 1 > score(true, below, hierarchy=SHOP)
        assert score(true, beside, hierarchy=LEAVES) == score(true, beside, hierarchy=SHOP)
    ranked = [["Home > Lamps", "Home > Other"], ["Home > Lamps", "Books"]]
    assert metrics.recall_at_k(true, ranked, hierarchy=LEAVES) == 1


def test_calibration_does_not_punish_an_answer_below_a_partial_label():
    clf = LocalPerNodeLinear(hierarchy=LEAVES, target_precision=0.8, min_depth="exact")
    clf.fit(*legacy(200))
    assert clf.predict_proba(["lamp bulb shade"]).max() > 0.9
    assert clf.predict(["lamp bulb shade"]).tolist() == ["Home > Lamps"]
    for name in "log_loss", "calibration_error":
        assert metrics.hierarchical_scorer(name)(clf, *legacy()) > -0.1


def test_out_of_fold_work_takes_partial_labels():
    clf = LocalPerNodeLinear(hierarchy=LEAVES)
    assert set(cross_val_proba(clf, *legacy())[1]) == set(SHOP.leaves)
    texts, labels = legacy()
    labels[1] = "Toys"
    assert skhtc.find_label_issues(clf, texts, labels).index[0] == 1


def test_a_concept_and_its_narrower_term_are_both_kept(make):
    clf = make(hierarchy=THESAURUS).fit(*records(160))
    texts, true = records(40, seed=1)
    assert {"inflation", "hyper"} in true
    assert np.mean(clf.predict(texts) == np.array(true)) > 0.8
    assert metrics.recall_at_k(true, clf.predict_top_k(texts, 3), hierarchy=THESAURUS) == 1
    assert metrics.ndcg_at_k(true, clf.predict_top_k(texts, 3), hierarchy=THESAURUS) > 0.95
    under = clf.predict_node_proba(texts)
    assert (under[:, THESAURUS.index("prices")] >= under[:, THESAURUS.index("hyper")]).all()


def test_ranking_scores_count_a_concept_beside_its_narrower_term():
    true, ranked = [{"inflation", "hyper"}, {"hyper"}], [["inflation", "wages"]] * 2
    assert metrics.recall_at_k(true, ranked, hierarchy=THESAURUS) == 0.25
    assert metrics.f1_at_k(true, ranked, hierarchy=THESAURUS) == 0.25


def test_relabelling_keeps_a_concept_beside_its_narrower_term():
    y = [{"inflation", "hyper"}, {"hyper", "wages"}]
    assert THESAURUS.relabel(y, {}).tolist() == y
    assert THESAURUS.roll_up(y, 4).tolist() == y
    assert THESAURUS.roll_up(y, 3).tolist() == [{"inflation"}, {"inflation", "wages"}]


@pytest.mark.parametrize("kind", ["semantic", "peer"])
def test_an_inner_concept_without_documents_can_be_answered(kind, encoder):
    texts, labels = records(60)
    clf = make_estimator(kind, encoder, hierarchy=THESAURUS)
    clf.fit(texts, [own - {"inflation"} for own in labels])
    assert set(clf.predict_top_k(["inflation"], 5)[0][0]) == set(THESAURUS.assignable)


def test_exact_answers_hold_their_precision_and_are_never_groups():
    def noisy(seed):
        texts, labels = records(1500, seed)
        rng = np.random.default_rng(seed)
        return texts, [
            {"hyper"} if y == {"inflation"} and rng.random() < 0.5 else y for y in labels
        ]

    clf = LocalPerNodeLinear(hierarchy=THESAURUS, target_precision=0.9, min_depth="exact")
    texts, true = noisy(1)
    answers = clf.fit(*noisy(0)).predict(texts)
    hits = [label in own for given, own in zip(answers, true, strict=True) for label in given]
    assert np.mean(hits) >= 0.9 and len(hits) > len(texts) / 2
    assert set().union(*answers) <= set(THESAURUS.assignable)


def test_answers_are_not_padded_with_unlikely_labels():
    clf, texts = LocalPerNodeLinear(threshold=0.5), [f"novel author toy {n}" for n in range(200)]
    # Which of the toys is anybody's guess.
    toys = ["Toys > Other", "Toys > Dolls > Rag", "Toys > Cars", "Toys > Balls"]
    clf.fit(texts, [{"Books", toys[n % 4]} for n in range(200)])
    assert clf.predict(["novel author toy"]).tolist() == [{"Books"}]
    assert clf.predict_node_proba(["novel author toy"])[0, clf.hierarchy_.index("Toys")] > 0.5


@pytest.mark.downloads
def test_without_training_texts_a_document_can_get_several_labels():
    shop = Hierarchy.from_paths(["Home > Lamps", "Home > Rugs", "Toys > Kites", "Food > Cheese"])
    clf = skhtc.SemanticClassifier(hierarchy=shop, multilabel=True).fit()
    assert clf.predict(["rugs and lamps", "cheddar"]).tolist() == [
        {"Home > Lamps", "Home > Rugs"},
        {"Food > Cheese"},
    ]


@pytest.mark.downloads
def test_without_training_texts_a_concept_beats_its_narrower_terms():
    narrower = ["Hyperinflation", "Core inflation", "Inflation rate"]
    terms = Hierarchy.from_dict({"Inflation": narrower, "Work": ["Wages", "Strikes"]})
    clf = skhtc.SemanticClassifier(hierarchy=terms.with_assignable("all"), multilabel=True).fit()
    assert clf.predict_top_k(["Inflation", "Work"], 1)[0].ravel().tolist() == ["Inflation", "Work"]
