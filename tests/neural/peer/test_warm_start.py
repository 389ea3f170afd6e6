import numpy as np
import pytest
from helpers import NETWORK_ALONE, SHOP, bundles, shop

import skhtc
from skhtc import Hierarchy
from skhtc.neural._training import Trainer
from skhtc.neural.peer import _model

X, Y = shop(noise=0.3)
NEW_LEAF = "Books"
STILL = {"learning_rate": 1e-9, "head_learning_rate": 1e-9, "weight_decay": 0}


def split(texts, labels):
    is_new = np.array(labels) == NEW_LEAF
    texts, labels = np.array(texts, dtype=object), np.array(labels, dtype=object)
    return (texts[~is_new], labels[~is_new]), (texts[is_new], labels[is_new])


@pytest.fixture
def trainers(monkeypatch):
    seen, train = [], Trainer.train
    monkeypatch.setattr(Trainer, "train", lambda self, *a: seen.append(self) or train(self, *a))
    return seen


@pytest.mark.parametrize("passes_old_rows", [True, False])
def test_a_loaded_model_learns_a_new_leaf_and_keeps_the_others(peer, tmp_path, passes_old_rows):
    old, new = split(*shop())
    peer(warm_start=True).fit(*old).save(tmp_path)
    clf = skhtc.load(tmp_path).fit(*(shop() if passes_old_rows else new))
    assert {epoch["stage"] for epoch in clf.history_} == {"main"}
    assert set(clf.classes_) == set(Y)
    for texts, labels in split(*shop(seed=1)):
        assert np.mean(clf.predict(texts) == labels) > 0.8


@pytest.mark.parametrize(
    "options",
    [{}, {"gcn_strategy": "level_wise"}, {"gcn_strategy": None, "tau": 0}, {"head": "flattened"}],
)
@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
def test_without_training_the_network_answers_as_before(peer, monkeypatch, options, data):
    monkeypatch.setattr(_model, "FLATTENED_LAYERS", (32, 16))
    clf = peer(epochs=2, warm_start=True, **options | NETWORK_ALONE).fit(*data)
    before = clf.predict_node_proba(X)
    after = clf.set_params(**STILL).fit(*data).predict_node_proba(X)
    np.testing.assert_allclose(after, before, atol=1e-4)


@pytest.mark.parametrize("head", ["tied", "flattened"])
def test_weights_follow_their_nodes_into_a_revised_hierarchy(peer, monkeypatch, head):
    monkeypatch.setattr(_model, "FLATTENED_LAYERS", (32, 16))
    clf = peer(epochs=2, warm_start=True, head=head, hierarchy=SHOP).fit(X, Y)
    before, top = clf._model.weights, "Toys"
    renamed = [label.replace(top, "Games") for label in Y]
    revised = Hierarchy.from_paths(["Aardvarks", *renamed[::-1]])
    after = clf.set_params(hierarchy=revised, **STILL).fit(X, renamed)._model.weights
    places = [revised.index(node.replace(top, "Games")) for node in SHOP]
    assert places != sorted(places)
    for name in "embeddings", "head.bias":
        np.testing.assert_allclose(after[name][places], before[name], atol=1e-5)
    if head == "flattened":
        by_node = [w["head.layers.0.weight"].reshape(32, -1, 8) for w in (before, after)]
        np.testing.assert_allclose(by_node[1][:, places], by_node[0], atol=1e-5)


def test_it_studies_what_is_new_and_never_calibrates_on_what_it_has_learned(peer, trainers):
    rng = np.random.default_rng(0)
    words = sorted({word for text in X for word in text.split()})
    texts = np.array([" ".join(rng.choice(words, 8)) for _ in range(1100)], dtype=object)
    labels = rng.choice(sorted(set(Y)), 1100).astype(object)
    clf = peer(epochs=1, batch_size=64, validation_fraction=0.1, warm_start=True)
    clf.fit(texts[:1000], labels[:1000])
    first = trainers[-1]
    labels[first.rows[0]] = next(label for label in Y if label != labels[first.rows[0]])
    clf.fit(texts[::-1], labels[::-1])
    studied, held_out = (1099 - rows for rows in (trainers[-1].rows, trainers[-1].plan.rows))
    assert set(held_out) > set(first.plan.rows) and not set(held_out) & set(first.rows)
    assert set(studied) >= {first.rows[0], *range(1000, 1100)} - set(held_out)
    assert len(studied) < 400 and clf.calibrated_


def test_a_model_that_does_not_know_its_documents_is_calibrated_only_on_validation_data(peer):
    clf = peer(epochs=1, validation_fraction=0.3, warm_start=True).fit(X, Y)
    for validation in {}, dict(zip(("X_val", "y_val"), shop(seed=2), strict=True)):
        clf._model.record = None
        assert clf.fit(X, Y, **validation).calibrated_ == bool(validation)


def test_a_few_new_rows_leave_the_encoder_alone(peer):
    old, new = split(X, Y)
    clf = peer(epochs=1, warm_start=True).fit(*old)
    name, before = "encoder.encoder.layer.0.output.dense.weight", clf._model.weights
    np.testing.assert_array_equal(clf.fit(*new)._model.weights[name], before[name])
    assert len(clf._model.record.directions) == len(X)
    assert (clf.fit(X, Y)._model.weights[name] != before[name]).any()


@pytest.mark.parametrize(
    "change", [{"label_dim": 6}, {"gcn_strategy": None}, {"loss": "bce"}, {"encoder": "other"}]
)
def test_another_shape_is_refused_and_the_model_stays(peer, change):
    clf = peer(epochs=1, warm_start=True).fit(X, Y)
    before = clf.predict_proba(X)
    with pytest.raises(ValueError, match=f"change of {next(iter(change))}"):
        clf.set_params(**change).fit(X, Y)
    np.testing.assert_array_equal(clf.predict_proba(X), before)


def test_several_labels_a_document_go_on_with_rows_of_one(peer):
    clf = peer(epochs=1, warm_start=True).fit(*bundles())
    assert clf.fit(X, [{label} for label in Y]).predictor_.decisions.space.multilabel
    with pytest.raises(ValueError, match="number of labels"):
        peer(epochs=1, warm_start=True).fit(X, Y).fit(*bundles())


def test_several_labels_are_kept_in_mind_without_their_texts(peer, tmp_path):
    texts, labels = bundles(20)
    is_new = np.array([NEW_LEAF in row for row in labels])
    clf = peer(warm_start=True)
    for rows in np.flatnonzero(~is_new), np.flatnonzero(is_new)[:12], np.flatnonzero(is_new)[12:]:
        clf.fit([texts[n] for n in rows], [labels[n] for n in rows]).save(tmp_path)
        clf = skhtc.load(tmp_path)
    assert clf.score(*bundles(seed=1)) > 0.8 and clf.explain(texts[0]).steps
