import shutil

import joblib
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from helpers import NETWORK_ALONE, SHOP, WORDS, bundles, deeper_encoder, make_estimator, shop
from sklearn.model_selection import GridSearchCV

from skhtc import Hierarchy, PeerHTCClassifier
from skhtc._decisions.decisions import Decisions
from skhtc._decisions.query import EVERY_LABEL
from skhtc._inputs.inputs import Texts
from skhtc.datasets import load_api_docs
from skhtc.metrics import hierarchical_scorer
from skhtc.model_selection import HierarchicalKFold
from skhtc.neural.peer import _fitting, _model
from skhtc.neural.peer.paper._label_encoder import LabelEncoder

X, Y = shop(noise=0.3)


@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
@pytest.mark.parametrize(
    "change",
    [
        {"tau": 0},
        {"gcn_strategy": "level_wise"},
        {"gcn_strategy": None},
        {"adjacency": "embedding"},
    ],
)
def test_each_part_of_the_method_changes_the_model(peer, data, change):
    plain, changed = (
        peer(epochs=2, **options | NETWORK_ALONE).fit(*data).predict_node_proba(X)
        for options in ({}, change)
    )
    assert np.abs(plain - changed).max() > 0.01


def test_the_na_model_skips_the_warm_up(peer):
    clf = peer(gcn_strategy=None, tau=0, epochs=2).fit(X, Y)
    assert [epoch["stage"] for epoch in clf.history_] == ["main", "main"]
    assert clf.adjacency_ is None and clf.confusion_ is None


def test_level_wise_peers_share_a_level(peer):
    clf = peer(gcn_strategy="level_wise", epochs=1).fit(X, Y)
    rows, columns = clf.adjacency_.nonzero()
    assert (SHOP.levels[rows] == SHOP.levels[columns]).all() and (rows != columns).any()
    assert clf.confusion_.shape == (8, 8) and clf.label_embeddings_.shape == (8, 16)


def test_unlabelled_texts_set_the_peers_and_not_the_confusion(peer):
    plain, other = (
        peer(epochs=1).fit(X, Y),
        peer(epochs=1).fit(X, Y, X_unlabeled=shop(seed=3)[0][:30]),
    )
    assert abs(plain.adjacency_ - other.adjacency_).max() > 0.01
    assert abs(plain.confusion_ - other.confusion_).max() == 0


def test_the_papers_model_learns(encoder, monkeypatch):
    monkeypatch.setattr(_model, "FLATTENED_LAYERS", (32, 16))
    rates = {"learning_rate": 0.01, "head_learning_rate": 0.01, "patience": None, "batch_size": 16}
    rates["max_length"] = 48  # the tiny encoder has no more positions
    clf = PeerHTCClassifier.from_paper(encoder=encoder, label_dim=8, warmup_epochs=2, **rates)
    assert clf.fit(*shop()).score(*shop(seed=1)) > 0.8
    # The paper's rule: each node by itself, against the threshold.
    under = clf.predict_node_proba(X)
    for threshold in 0.5, 0.97:
        answers = clf.set_params(threshold=threshold).predict(X)
        assert [answer is not None for answer in answers] == list(under.max(axis=1) >= threshold)
        assert all(
            row[SHOP.index(a)] >= threshold for a, row in zip(answers, under, strict=True) if a
        )
    assert not np.allclose(under[:, SHOP.levels == 1].sum(axis=1), 1, atol=0.01)
    assert PeerHTCClassifier.from_paper().encoder.endswith("bert-base-uncased")


def test_what_cannot_fit_is_refused_before_any_download():
    hierarchy = Hierarchy.from_paths([*Y, *map(str, range(3000))])
    for options, remedy in (
        ({"head": "flattened"}, "head='tied'"),
        ({"n_peers": None}, "Set n_peers"),
    ):
        with pytest.raises(ValueError, match=remedy):
            PeerHTCClassifier("/no/such/encoder", hierarchy=hierarchy, **options).fit(X, Y)


def test_a_missing_encoder_and_a_foreign_script_say_what_to_do(peer, tmp_path):
    with pytest.raises(OSError, match="pass the folder"):
        peer(encoder=tmp_path / "missing").fit(X, Y)
    with pytest.raises(ValueError, match="multilingual"):
        peer().fit(["今天的足球比赛很精彩"] * len(Y), Y)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("distilbert", {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2}),
        (
            "roberta",
            {
                "hidden_size": 16,
                "intermediate_size": 16,
                "num_hidden_layers": 1,
                "num_attention_heads": 2,
            },
        ),
        ("xlnet", {"d_model": 16, "d_inner": 16, "n_layer": 1, "n_head": 2}),
        ("t5", {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2}),
    ],
)
def test_other_architectures(peer, encoder, tmp_path, kind, sizes):
    shutil.copytree(encoder, tmp_path, dirs_exist_ok=True)
    config = transformers.AutoConfig.for_model(kind, vocab_size=100, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    assert peer(encoder=tmp_path, **NETWORK_ALONE).fit(*shop()).score(*shop()) > 0.7


@pytest.mark.full_size
def test_a_grid_shares_its_warm_ups(peer, tmp_path, monkeypatch):
    calls, warm_up = [], _fitting.warm_up
    monkeypatch.setattr(_fitting, "warm_up", lambda *a, **k: calls.append(1) or warm_up(*a, **k))
    grid = {"tau": [0, 1.2, 2.4], "gcn_strategy": ["level_wise", "whole_hierarchy"]}

    def search(memory, n_jobs=None):
        calls.clear()
        options = {
            "scoring": hierarchical_scorer("log_loss"),
            "cv": HierarchicalKFold(2),
            "refit": False,
        }
        results = GridSearchCV(peer(epochs=2, memory=memory), grid, n_jobs=n_jobs, **options).fit(
            X, Y
        )
        return results.cv_results_["mean_test_score"], len(calls)

    (plain, n_plain), (shared, n_shared) = search(None), search(tmp_path / "a")
    assert (n_plain, n_shared) == (12, 4)
    assert plain.tolist() == shared.tolist() and len(set(plain)) == 6
    np.testing.assert_allclose(search(tmp_path / "b", n_jobs=2)[0], plain, rtol=1e-3)
    assert len(list((tmp_path / "b").rglob("output.pkl"))) == 4


def test_the_cache_misses_when_anything_relevant_changes(peer, tmp_path):
    changes = [({}, X, Y), ({}, X[::-1], Y), ({}, X, Y[::-1]), ({"learning_rate": 0.02}, X, Y)]
    changes += [({"random_state": 1}, X, Y), ({}, X, Y, np.arange(1, 73))]
    for options, *data in changes:
        cached, plain = (peer(epochs=1, memory=m, **options).fit(*data) for m in (tmp_path, None))
        np.testing.assert_array_equal(cached.predict_proba(X), plain.predict_proba(X))


def test_a_frozen_encoder_stays(peer, encoder):
    clf = peer(freeze_encoder=True).fit(*shop())
    assert clf.score(*shop()) > 0.85
    name = "encoder.layer.0.output.dense.weight"
    original = transformers.AutoModel.from_pretrained(encoder).state_dict()[name]
    np.testing.assert_array_equal(clf._model.weights[f"encoder.{name}"], original)


@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
def test_it_has_the_semantic_models_signals_and_explains_by_all_of_them(peer, encoder, data):
    clf = peer(epochs=2, validation_fraction=0.3).fit(*data)
    assert set(clf.weights_) == {
        "network",
        *make_estimator("semantic", encoder).fit(*data).weights_,
    }
    explanation = clf.explain("lamp bulb shade lamps")
    assert set(explanation.signals) == set(clf.weights_) and sum(explanation.signals.values()) > 0
    assert explanation.mentions and explanation.neighbours and explanation.match
    assert clf.set_params(**NETWORK_ALONE).fit(*data).weights_ == {}


def test_held_out_rows_score_as_they_will_in_predicting(peer, encoder, tmp_path, monkeypatch):
    seen, fit = [], Decisions.fit
    monkeypatch.setattr(Decisions, "fit", lambda *a: seen.append(a[1]) or fit(*a))
    texts, labels = shop(seed=4, noise=0.3)
    clf = peer(encoder=deeper_encoder(encoder, tmp_path), precision="auto", epochs=1)
    clf.fit(X, Y, X_val=texts, y_val=labels)
    later = clf.predictor_.scores(Texts(texts), EVERY_LABEL).nodes.to_dense(len(SHOP))
    # A fit keeps the frozen layers' states in float16, which flips a few 8-bit codes. That moves
    # the scores by 0.007 on average, and scoring in float32 would move them by 0.04 or more.
    assert np.abs(seen[0].scores.nodes.to_dense(len(SHOP)) - later).mean() < 0.015


@pytest.mark.parametrize("has_validation", [False, True])
def test_the_word_model_knows_codes_that_the_encoder_cannot_read(peer, has_validation):
    texts = [f"the the the the qq{list(WORDS).index(label)}zx" for label in Y]
    validation = {"X_val": texts, "y_val": Y} if has_validation else {}
    with_it, without = (
        peer(epochs=3, max_length=4, n_exemplars=0, word_model=flag).fit(texts, Y, **validation)
        for flag in (True, False)
    )
    assert with_it.score(texts, Y) > 0.9 and without.score(texts, Y) < 0.5


def test_a_large_hierarchys_label_encoder_skips_batches_and_still_trains(peer, monkeypatch):
    calls, forward = [], LabelEncoder.forward
    monkeypatch.setattr(LabelEncoder, "forward", lambda *a: calls.append(1) or forward(*a))
    peer(**NETWORK_ALONE).fit(*shop())
    n_of_every_batch = len(calls)
    monkeypatch.setattr("skhtc.neural.peer._network.NODES_A_STEP", 1)
    clf = peer(**NETWORK_ALONE).fit(*shop())
    assert len(calls) - n_of_every_batch < n_of_every_batch / 2 and clf.score(*shop()) > 0.95


def test_the_label_encoder_runs_once_for_all_predictions(peer, monkeypatch):
    clf, calls, forward = peer(epochs=1).fit(X, Y), [], LabelEncoder.forward
    monkeypatch.setattr(LabelEncoder, "forward", lambda *a: calls.append(1) or forward(*a))
    clf.predict(X * 20)
    assert len(calls) == 1


@pytest.mark.downloads
@pytest.mark.full_size
def test_minilm_learns_real_texts_from_few_examples():
    texts, labels = load_api_docs(return_X_y=True)
    clf = PeerHTCClassifier(epochs=2, max_length=24).fit(texts[::5], labels[::5])
    assert clf.score(texts[1::5], labels[1::5]) > 0.7
    with pytest.raises(ValueError, match="multilingual"):
        PeerHTCClassifier(clf.encoder_).fit(["ฉันชอบกินข้าวผัด", "这款洗衣液很便宜"], ["food", "home"])


@pytest.mark.parametrize("kind", ["peer", "semantic"])
def test_an_encoder_that_would_be_random_or_cannot_be_saved_is_refused(kind, encoder, tmp_path):
    renamed, in_python = (shutil.copytree(encoder, tmp_path / name) for name in "ab")
    weights = safetensors.torch.load_file(renamed / "model.safetensors")
    safetensors.torch.save_file(
        {f"other.{k}": v for k, v in weights.items()}, renamed / "model.safetensors"
    )
    with pytest.raises(ValueError, match=r"lacks \d+ weights"):
        make_estimator(kind, renamed).fit(X, Y)
    for file in in_python.glob("tokenizer*"):
        file.unlink()
    transformers.ByT5Tokenizer().save_pretrained(in_python)
    with pytest.raises(ValueError, match="written in Python"):
        make_estimator(kind, in_python).fit(X, Y)
    with pytest.raises(ValueError, match="revision is for a model on the Hub"):
        make_estimator(kind, encoder, revision="main").fit(X, Y)


def test_a_cache_under_the_home_folder(peer, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    peer(epochs=1, memory=joblib.Memory("~/cache", verbose=0)).fit(X, Y)
    assert [folder.name for folder in tmp_path.iterdir()] == ["home"]


@pytest.mark.parametrize("options", [{}, NETWORK_ALONE])
def test_a_leaf_without_documents_is_learned_from_its_description(peer, options):
    texts, labels = shop()
    missing = "Books"
    rows = [row for row, label in enumerate(labels) if label != missing]
    described = SHOP.with_descriptions({missing: WORDS[missing].split()})
    clf = peer(hierarchy=described, **options).fit(
        [texts[n] for n in rows], [labels[n] for n in rows]
    )
    others = [text for text, label in zip(texts, labels, strict=True) if label == missing]
    assert np.mean(clf.predict(others) == missing) > 0.5
