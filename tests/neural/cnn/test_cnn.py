import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors
from helpers import FILLERS, WORDS, shop
from torch.nn import functional

import skhtc
from skhtc._encoders.hardware import Hardware
from skhtc._local.branches import Branches
from skhtc.neural.cnn._estimator import local_loss

CPU = Hardware(torch.device("cpu"), torch.float32)
X, Y = shop()
KEYS = [*" ".join(WORDS.values()).title().split(), *FILLERS, *(f"unused{n}" for n in range(500))]
VECTORS = dict(
    zip(KEYS, np.random.default_rng(0).normal(size=(len(KEYS), 12)).astype("f"), strict=True)
)


@pytest.mark.parametrize("few_words", [0, 600])
def test_outputs_and_gradients_equal_a_plain_wide_convolution(cnn, few_words, monkeypatch):
    monkeypatch.setattr("skhtc.neural.cnn._network._FEW_WORDS", few_words)
    model = cnn(filter_sizes=(1, 3, 5), epochs=1).fit(X, Y)._model
    network, tokens = (
        model.running[0],
        model.tokenizer(["lamp", "red kite zzz ball sale doll new", "blue sofa"]),
    )

    def plain(row):
        ids = torch.tensor(tokens.pad(np.array([row]))[0][0]).long()
        vectors = (network.table[ids] * (ids != 0)[:, None]).T[None]
        maps = [
            functional.conv1d(vectors, f.permute(1, 2, 0), padding=len(f) - 1)
            for f in network.filters
        ]
        return network.heads(
            (torch.cat([m.max(dim=2).values for m in maps], dim=1) + network.bias).relu()
        )

    results = []
    for logits in (
        network(*network.inputs(*tokens.pad(np.arange(3)), CPU)),
        torch.cat([*map(plain, range(3))]),
    ):
        results.append(
            [logits, *torch.autograd.grad(logits.sin().sum(), list(network.parameters()))]
        )
    torch.testing.assert_close(*results)


def test_a_head_learns_only_from_its_parents_documents():
    from test_peer_formulas import training_set

    hierarchy = skhtc.Hierarchy.from_paths(["A > x", "A > y", "B"])
    data = training_set(hierarchy, ["A > x", "A > y", "B"])
    logits = torch.zeros(3, 4, requires_grad=True)
    local_loss(Branches.of(data.space), data, 0.0, CPU)(logits, np.arange(3)).sum().backward()
    assert logits.grad.sign().tolist() == [[-1, 1, -1, 1], [-1, 1, 1, -1], [1, -1, 0, 0]]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("w2v.bin", {"binary": True}),
        ("fast.vec", {}),
        ("glove.txt", {"write_header": False}),
        ("w2v.bin.gz", {"binary": True}),
    ],
)
def test_files_of_vectors_equal_a_mapping_and_are_not_needed_again(cnn, tmp_path, name, options):
    vectors = KeyedVectors(12)
    vectors.add_vectors(KEYS, list(VECTORS.values()))
    vectors.save_word2vec_format(str(tmp_path / name), **options)
    clf = cnn(embeddings=tmp_path / name).fit(X, Y)
    (tmp_path / name).unlink()
    np.testing.assert_array_equal(
        clf.predict_proba(X), cnn(embeddings=VECTORS).fit(X, Y).predict_proba(X)
    )
    assert clf.score(X, Y) > 0.85
    assert len(clf._model.weights["table"]) == len(set(" ".join(X).split())) + 1


@pytest.mark.parametrize("freeze", [True, False])
def test_vectors_train_only_if_asked(cnn, freeze, tmp_path):
    cnn(embeddings=VECTORS, freeze_embeddings=freeze).fit(X, Y).save(tmp_path)
    model = skhtc.load(tmp_path)._model
    vector = model.weights["table"][model.tokenizer.backend.token_to_id("lamp")]
    assert (np.corrcoef(vector, VECTORS["Lamp"])[0, 1] > 0.99999) == freeze


def test_an_encoders_token_table(cnn, encoder):
    assert cnn(embeddings=encoder).fit(X, Y).score(X, Y) > 0.85


def test_bad_vectors_are_named(cnn, tmp_path):
    (tmp_path / "notes.txt").write_text("these are not vectors\n")
    for source, message in [
        (tmp_path / "missing.vec", "does not exist"),
        (tmp_path / "notes.txt", "not a word2vec"),
        ({"zebra": [1.0]}, "no vector"),
        ({"lamp": [1.0], "kite": [1.0, 2.0]}, "one length"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            cnn(embeddings=source).fit(X, Y)


def test_scripts_without_spaces(cnn):
    clf = cnn().fit(
        ["今天的足球比赛", "股票市场下跌了", "ฉันชอบกินข้าวผัด"] * 20, ["sport", "money", "food"] * 20
    )
    assert clf.predict(["足球赛", "买股票", "ข้าวผัด"]).tolist() == ["sport", "money", "food"]


def test_the_papers_model_learns_with_the_papers_shape():
    clf = skhtc.LocalPerNodeCNN.from_paper(epochs=40, precision="float32").fit(X, Y)
    shapes = [clf._model.weights[f"filters.{n}"].shape for n in range(3)]
    assert shapes == [(3, 128, 128), (4, 128, 128), (5, 128, 128)]
    assert clf.score(*shop(seed=1)) > 0.85 and not clf.calibrated_


def test_odd_words_in_files_of_vectors(cnn, tmp_path):
    lines = [f"{key} {' '.join(map(str, vector))}" for key, vector in VECTORS.items()]
    (tmp_path / "glove.txt").write_text("\n".join([". . . " + lines[0].partition(" ")[2], *lines]))
    entries = [key.encode() + b" " + vector.tobytes() for key, vector in VECTORS.items()]
    cut = "é".encode()[:1] + b" " + VECTORS["Lamp"].tobytes()
    (tmp_path / "w2v.bin").write_bytes(
        b"\n".join([f"{len(entries) + 1} 12".encode(), cut, *entries])
    )
    expected = cnn(embeddings=VECTORS).fit(X, Y).predict_proba(X)
    for name in "glove.txt", "w2v.bin":
        np.testing.assert_array_equal(
            cnn(embeddings=tmp_path / name).fit(X, Y).predict_proba(X), expected
        )
