"""Encoders: the conventions that are reproduced, their caches, and what a saved one may do."""

import json
import os
import pickle
import shutil

import numpy as np
import onnx
import pytest
import torch
import transformers
from helpers import SHOP, make_estimator, run_python, shop
from onnx import TensorProto, helper

import skhtc
from skhtc import Hierarchy, SemanticClassifier
from skhtc._encoders import conversion, pretrained, sentence_module
from skhtc._encoders.language import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from skhtc._encoders.runtime import import_runtime
from skhtc._storage import folder
from skhtc._storage.parts import unpack
from skhtc._utils.vectors import unit

import_runtime()  # before sentence-transformers can import it with its telemetry on

X, Y = shop()
TEXTS = ["red lamp kite doll sofa novel chair", "bulb"]
MODULES = "sentence_transformers.models"


def with_settings(encoder, target, files, modules=("Transformer", "Pooling")):
    """A copy of the encoder in the layout of sentence-transformers. `files` are merged into its."""
    shutil.copytree(encoder, target)
    listed = [
        {"name": str(n), "path": f"{n}" * bool(n), "type": m if "." in m else f"{MODULES}.{m}"}
        for n, m in enumerate(modules)
    ]
    (target / "modules.json").write_text(json.dumps(listed))
    defaults = {"1/config.json": {"word_embedding_dimension": 16}}
    for number in [n for n, module in enumerate(modules) if module == "Dense"]:
        defaults[f"{number}/config.json"] = {"in_features": 16, "out_features": 12}
        generator = torch.Generator().manual_seed(0)
        weights = {"linear.weight": (12, 16), "linear.bias": (12,)}
        weights = {name: torch.randn(shape, generator=generator) for name, shape in weights.items()}
        (target / str(number)).mkdir()
        torch.save(weights, target / str(number) / "pytorch_model.bin")
    for name in defaults.keys() | files.keys():
        file = target / name
        file.parent.mkdir(exist_ok=True)
        content = json.loads(file.read_text()) if file.exists() else defaults.get(name, {})
        file.write_text(json.dumps(content | files.get(name, {})))
    return target


def vectors_of(encoder, texts=TEXTS, **parameters):
    clf = SemanticClassifier(encoder, hierarchy=SHOP, **parameters).fit()
    return clf.predictor_.model.encoder(texts).astype(np.float32)


def cosines_to_sentence_transformers(encoder, texts=TEXTS, prompt=None):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(str(encoder), device="cpu").encode(texts, prompt=prompt)
    return (unit(expected) * vectors_of(encoder, texts, prompt=prompt)).sum(axis=1)


PROMPTED = {"prompts": {"q": "sale new "}, "default_prompt_name": "q"}


@pytest.mark.parametrize(
    ("files", "later_modules"),
    [
        (
            {
                "config_sentence_transformers.json": PROMPTED,
                "sentence_bert_config.json": {"max_seq_length": 6},
            },
            ["Normalize"],
        ),
        (
            {
                "config_sentence_transformers.json": PROMPTED | {"truncate_dim": 90},
                "1/config.json": {
                    "include_prompt": False,
                    "pooling_mode": [
                        *("cls", "max", "mean", "mean_sqrt_len_tokens"),
                        *("weightedmean", "lasttoken"),
                    ],
                },
            },
            [],
        ),
        ({"1/config.json": {"pooling_mode_cls_token": True}}, ["Normalize", "Dense"]),
    ],
    ids=["prompt and limit", "every pooling without the prompt, cut short", "Normalize and Dense"],
)
def test_the_vectors_are_those_of_sentence_transformers(encoder, tmp_path, files, later_modules):
    modules = "Transformer", "Pooling", *later_modules
    folder = with_settings(encoder, tmp_path / "e", files, modules)
    assert cosines_to_sentence_transformers(folder).min() > 0.995


def test_a_decoder_is_pooled_by_its_last_token_and_stays_exact_if_need_be(
    encoder, tmp_path, monkeypatch
):
    shutil.copytree(encoder, tmp_path, dirs_exist_ok=True)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=100, num_hidden_layers=1, pad_token_id=0, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    monkeypatch.setattr(sentence_module, "LEAST_EIGHT_BIT_COSINE", 1.1)
    assert cosines_to_sentence_transformers(tmp_path).min() > 0.9995
    graph = SemanticClassifier(tmp_path, hierarchy=SHOP).fit().predictor_.model.encoder.graph
    assert not any("Integer" in node.op_type for node in onnx.load_from_string(graph).graph.node)


def test_peer_does_without_eight_bits_where_they_fall_short(peer, monkeypatch):
    clf = peer(epochs=1, precision="auto").fit(X, Y)
    assert clf._model._eight_bit_encoder is not None
    monkeypatch.setattr("skhtc.neural.peer._model.lowest_cosine", lambda *_: 0.9)
    exact = clf.fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(clf.set_params(precision="float32").predict_proba(X), exact)


def test_a_model_without_the_optional_settings_and_with_a_prompt():
    texts = ["Persian wool carpet", "My card was charged twice for one order."]
    assert cosines_to_sentence_transformers("intfloat/e5-small-v2", texts, "query: ").min() > 0.99
    code = """
import skhtc
shop = skhtc.Hierarchy.from_paths(["Rugs", "Kites"])
print(skhtc.SemanticClassifier("intfloat/e5-small-v2", hierarchy=shop).fit().predict(["carpet"]))
"""
    assert run_python(code, env=os.environ | {"HF_HUB_OFFLINE": "1"}) == "['Rugs']"


@pytest.mark.parametrize("kind", ["semantic", "peer"])
def test_a_prompt_goes_before_each_text_and_is_saved(kind, encoder, tmp_path):
    make_estimator(kind, encoder, prompt="sale ").fit(X, Y).save(tmp_path)
    model = skhtc.load(tmp_path)._model
    tokenizer = model.tokenizer if kind == "peer" else model.encoder.tokenizer
    assert tokenizer.backend.decode(tokenizer(["lamp"]).items.tolist()) == "sale lamp"


@pytest.mark.parametrize("kind", ["semantic", "peer"])
@pytest.mark.parametrize(
    ("files", "modules", "named"),
    [
        ({"tokenizer_config.json": {"chat_template": "{{ messages }}"}}, None, "chat_template"),
        ({"tokenizer_config.json": {"truncation_side": "left"}}, None, "truncation_side"),
        ({"config.json": {"auto_map": {"AutoModel": "own.Model"}}}, None, "auto_map"),
        ({}, ["custom_st.Transformer", "Pooling"], "custom_st.Transformer"),
        ({}, ["Transformer", "Pooling", "LayerNorm"], "LayerNorm"),
        ({}, ["Transformer"], "no Pooling"),
        ({"1/config.json": {"pooling_mode": "attention"}}, None, "pooling_mode"),
        ({"sentence_bert_config.json": {"model_args": {"a": 1}}}, None, "model_args"),
        ({"config_sentence_transformers.json": {"model_type": "ColBERT"}}, None, "model_type"),
    ],
)
def test_any_other_setting_is_refused_by_name(kind, encoder, tmp_path, files, modules, named):
    folder = with_settings(encoder, tmp_path / "e", files, modules or ["Transformer", "Pooling"])
    with pytest.raises(ValueError, match=named):
        make_estimator(kind, folder).fit(X, Y)


@pytest.mark.parametrize(
    ("files", "later_modules", "named"),
    [
        ({}, ["Dense"], "Dense"),
        ({"1/config.json": {"pooling_mode": ["cls", "max"]}}, [], "several pooling modes"),
    ],
)
def test_peer_refuses_what_it_would_drop(peer, encoder, tmp_path, files, later_modules, named):
    modules = "Transformer", "Pooling", *later_modules
    with pytest.raises(ValueError, match=named):
        peer(encoder=with_settings(encoder, tmp_path / "e", files, modules)).fit(X, Y)


@pytest.mark.parametrize("kind", ["semantic", "peer"])
def test_max_length_is_honoured_up_to_the_positions(kind, encoder, tmp_path):
    files = {
        "sentence_bert_config.json": {"max_seq_length": 6},
        "1/config.json": {"pooling_mode": "max" if kind == "peer" else "mean"},
    }
    clf = make_estimator(kind, with_settings(encoder, tmp_path / "e", files))
    for max_length, expected in ("auto", 6), (48, 48):
        model = clf.set_params(max_length=max_length).fit(X, Y)._model
        tokenizer = model.tokenizer if kind == "peer" else model.encoder.tokenizer
        assert tokenizer(["lamp " * 99]).lengths == [expected]
        assert len(clf.predict(["lamp " * 99])) == 1 and getattr(model, "pooling", "max") == "max"
    with pytest.raises(ValueError, match="max_length=49 is more than the encoder's 48 positions"):
        clf.set_params(max_length=49).fit(X, Y)


FOREIGN = ["โคมไฟตั้งโต๊ะ", "พรมขนสัตว์", "Настольная лампа", "Шерстяной ковёр", "台灯和地毯", "😀🪁"]


@pytest.mark.downloads
def test_text_that_the_encoder_cannot_read_gets_no_confident_answer(tmp_path):
    hierarchy = Hierarchy.from_paths(["Lamps", "Rugs", "Kites"])
    SemanticClassifier(hierarchy=hierarchy, min_confidence=0.7).fit().save(tmp_path)
    clf = skhtc.load(tmp_path)
    assert clf.encoder_ == ENGLISH_ENCODER and set(clf.predict(FOREIGN)) == {None}
    assert clf.predict(["Café desk lamp 💡"]).tolist() == ["Lamps"]
    clf.set_params(encoder=MULTILINGUAL_ENCODER).fit()
    assert clf.predict(FOREIGN[:4]).tolist() == ["Lamps", "Rugs"] * 2


@pytest.mark.parametrize("kind", ["semantic", "peer"])
def test_a_script_that_training_had_is_answered_by_its_words(kind, encoder):
    clf = make_estimator(kind, encoder, min_confidence=0.6).fit(X, Y)
    assert set(clf.predict(FOREIGN)) == {None}
    clf.fit([*X, *(f"настольная лампа {n}" for n in range(6))], [*Y, *["Home > Lamps"] * 6])
    assert clf.predict(["Настольная лампа", FOREIGN[0]]).tolist() == ["Home > Lamps", None]


def test_onnx_runtime_records_nothing(tmp_path):
    code = f"import skhtc; skhtc.load({str(FIXTURE)!r}).predict(['lamp'])"
    env = {key: value for key, value in os.environ.items() if not key.startswith(("ORT", "XDG"))}
    env.pop("CI", None)  # on which it may turn itself off
    run_python(code, env=env | {"HOME": str(tmp_path)})
    assert not [file for file in tmp_path.rglob("*") if "Microsoft" in str(file)]


FIXTURE = os.path.join(os.path.dirname(__file__), "..", "fixtures", "format-2", "semantic")


def reading_a_file():
    tensor = TensorProto(name="secret", data_type=TensorProto.UINT8, dims=[4])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="notes.txt")
    return tensor


def in_a_branch(node):
    branch = helper.make_graph([node], "branch", [], [])
    return helper.make_node("If", ["ids"], ["x"], then_branch=branch, else_branch=branch)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda graph: graph.initializer.append(reading_a_file()), "external data"),
        (
            lambda graph: graph.node.append(
                in_a_branch(helper.make_node("Constant", [], ["c"], value=reading_a_file()))
            ),
            "external data",
        ),
        (lambda graph: graph.node.append(helper.make_node("Loop", [], ["x"])), "Loop"),
        (lambda graph: graph.node.append(in_a_branch(helper.make_node("Scan", [], []))), "Scan"),
        (lambda graph: graph.node.append(helper.make_node("Add", [], [], domain="own")), "Add"),
    ],
)
def test_a_saved_graph_may_only_compute(encoder, tmp_path, change, named):
    SemanticClassifier(encoder, hierarchy=SHOP).fit().save(tmp_path)
    parts = unpack(*folder.read_folder(tmp_path))
    parts = {name: part for name, part in parts.items() if isinstance(part, dict)}
    vectors = parts["features"]["vectors"]
    model = onnx.load_from_string(vectors["graph"].tobytes())
    change(model.graph)
    vectors["graph"] = np.frombuffer(model.SerializeToString(), np.uint8)
    folder.write_folder(parts, tmp_path)
    with pytest.raises(ValueError, match=f"(refers to|forbidden operator) '?{named}"):
        skhtc.load(tmp_path)


@pytest.mark.parametrize("kind", ["semantic", "peer"])
def test_a_cache_that_cannot_be_written_never_stops_a_prediction(kind, encoder, tmp_path):
    frozen = {"freeze_encoder": True, "precision": "auto"} if kind == "peer" else {}
    clf = make_estimator(kind, encoder, memory=tmp_path / "a" / "cache", **frozen).fit(X, Y)
    expected = clf.predict_proba(TEXTS)
    shutil.rmtree(tmp_path / "a")
    (tmp_path / "a").write_text("in the way")
    for model in clf, pickle.loads(pickle.dumps(clf)):
        np.testing.assert_allclose(model.predict_proba(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize("n_lost", [10, 4096, 10_000])
def test_truncated_caches_are_rebuilt(encoder, tmp_path, monkeypatch, n_lost):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "assets")
    conversion.converted.cache_clear()
    clf = SemanticClassifier(encoder, memory=tmp_path / "vectors")
    expected = clf.fit(X, Y).predict_proba(X)
    sizes = {file: file.stat().st_size for file in tmp_path.rglob("*.s*")}
    for file, size in sizes.items():
        os.truncate(file, size - n_lost)
    conversion.converted.cache_clear()
    np.testing.assert_array_equal(clf.fit(X, Y).predict_proba(X), expected)
    assert len(sizes) == 2 and {file: file.stat().st_size for file in sizes} == sizes


def test_a_server_error_is_not_taken_for_an_absent_file(monkeypatch):
    from huggingface_hub import errors

    class ServerError(Exception):
        response = type("Response", (), {"status_code": 503})

    def fail(*arguments, **options):
        raise errors.LocalEntryNotFoundError("out of reach") from ServerError()

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(OSError, match="could not be loaded"):
        pretrained.Pretrained("some/model", "0" * 40).settings("modules.json")
