import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_estimator, run_python, shop
from sklearn.linear_model import LogisticRegression

import skhtc
from skhtc._storage import folder
from skhtc._storage.parts import unpack

X, Y = shop()
FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1, FORMAT_2 = (
    json.loads((FIXTURES / f"format-{n}" / "expected.json").read_bytes()) for n in (1, 2)
)


@pytest.fixture
def saved(tmp_path):
    skhtc.LocalPerNodeLinear().fit(X, Y).save(tmp_path)
    return tmp_path


def edit_manifest(path, old, new):
    text = (path / "skhtc.json").read_text()
    assert old in text
    (path / "skhtc.json").write_text(text.replace(old, new))


def plain(predictions):
    return [sorted(row) if isinstance(row, set) else row for row in predictions.tolist()]


@pytest.mark.parametrize("name", FORMAT_1)
def test_format_1_predicts_as_it_did(name):
    clf, expected = skhtc.load(FIXTURES / "format-1" / name), FORMAT_1[name]
    rows = expected["X"]
    assert clf.classes_.tolist() == expected["classes"]
    assert plain(clf.predict(rows)) == expected["predict"]
    np.testing.assert_allclose(clf.predict_node_proba(rows), expected["node_proba"], atol=1e-4)
    assert plain(clf.set_params(target_precision=0.8).predict(rows)) == expected["backed_off"]


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_predicts_as_it_did(name, is_saved_again, tmp_path):
    clf, expected = skhtc.load(FIXTURES / "format-2" / name), FORMAT_2[name]
    if is_saved_again:
        clf.save(tmp_path)
        clf = skhtc.load(tmp_path)
    rows = pd.DataFrame(expected["X"]) if "table" in name else expected["X"]
    # In 8 bits, another processor's last digit can round an activation the other way.
    tolerance = 1e-5 if name.startswith(("svm", "lr", "cnn", "peer-float32")) else 1e-3
    assert clf.classes_.tolist() == expected["classes"]
    assert plain(clf.predict(rows)) == expected["predict"]
    by_node = clf.predict_node_proba(rows)[:, :40]
    np.testing.assert_allclose(by_node, expected["node_proba"], atol=tolerance)
    np.testing.assert_allclose(clf.predict_top_k(rows, 2)[1], expected["top_k"], atol=tolerance)
    assert clf.calibrated_ == ("backed_off" in expected)
    if clf.calibrated_:
        assert plain(clf.set_params(target_precision=0.6).predict(rows)) == expected["backed_off"]
        clf.set_params(target_precision=None, reject_share=0.3)
        assert plain(clf.predict(rows)) == expected["rejected"]


def test_a_format_2_peer_model_goes_on_in_a_warm_start():
    clf = skhtc.load(FIXTURES / "format-2" / "peer-warm-start")
    assert clf.fit(*shop(30)).score(X, Y) > 0.9 and clf.calibrated_


def test_a_folder_is_whole_offline_in_another_process(peer, encoder, tmp_path):
    clf = peer(encoder=shutil.copytree(encoder, tmp_path / "encoder")).fit(X, Y)
    clf.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "encoder")
    assert sorted(file.suffix for file in (tmp_path / "model").iterdir()) == [
        ".json",
        ".safetensors",
    ]
    code = "import skhtc; print(skhtc.load(sys.argv[1]).predict_proba(['red lamp']).tolist())"
    printed = run_python(code, tmp_path / "model", env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert json.loads(printed) == clf.predict_proba(["red lamp"]).tolist()


def test_saving_again_replaces_the_model(saved):
    skhtc.LocalPerNodeLinear().fit(X, ["new"] * 72).save(saved)
    assert skhtc.load(saved).classes_ == ["new"] and len(list(saved.iterdir())) == 2


@pytest.mark.parametrize("failing_call", [0, 1, 2])
def test_a_full_disk_leaves_the_earlier_model(saved, monkeypatch, failing_call):
    before, calls = set(saved.iterdir()), iter(range(9))

    def sync(descriptor):
        if next(calls) == failing_call:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match="No space"):
        skhtc.LocalPerNodeLinear().fit(X, ["new"] * 72).save(saved)
    assert set(saved.iterdir()) == before and skhtc.load(saved).score(X, Y) == 1


def test_a_killed_save_leaves_the_earlier_model(saved):
    code = """
import os, pathlib, skhtc
replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os._exit(0) if b.suffix == ".json" else replace(a, b)
skhtc.LocalPerNodeLinear().fit(["lamp"], ["new"]).save(sys.argv[1])
"""
    run_python(code, saved)
    assert len(list(saved.iterdir())) == 4
    clf = skhtc.load(saved)
    assert clf.score(X, Y) == 1
    clf.save(saved)
    assert len(list(saved.iterdir())) == 2


def test_other_files_are_never_replaced(saved):
    (saved / "notes.txt").write_text("mine")
    for target in saved, saved / "notes.txt":
        with pytest.raises(FileExistsError, match=r"notes\.txt"):
            skhtc.load(saved).save(target)
    assert (saved / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
def test_a_damaged_folder(saved, pattern):
    (file,) = saved.glob(pattern)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged or incomplete"):
        skhtc.load(saved)
    file.unlink()
    with pytest.raises((ValueError, FileNotFoundError), match=r"missing|has no"):
        skhtc.load(saved)


def test_a_newer_format_and_a_foreign_type_are_refused(saved):
    edit_manifest(saved, '"kind": "linear"', '"kind": "os.system"')
    with pytest.raises(ValueError, match="damaged"):
        skhtc.load(saved)
    edit_manifest(saved, '"format": 3', '"format": 99')
    with pytest.raises(ValueError, match="Upgrade skhtc"):
        skhtc.load(saved)


def test_a_users_own_classifier_needs_pickle(tmp_path):
    clf = skhtc.LocalPerNodeLinear(LogisticRegression(), n_jobs=1).fit(X, Y)
    with pytest.raises(ValueError, match="LogisticRegression cannot be saved without pickle"):
        clf.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(clf)).predict_proba(X), clf.predict_proba(X)
    )


def test_one_changed_digit_is_refused_but_other_line_ends_are_not(saved):
    edit_manifest(saved, "\n", "\r\n")
    assert skhtc.load(saved).score(X, Y) == 1
    edit_manifest(saved, '"slope": 3.5', '"slope": 3.6')
    with pytest.raises(ValueError, match="was changed"):
        skhtc.load(saved)


def test_the_format_names_no_class_or_private_attribute(make, tmp_path):
    clf = make().fit(X, Y)
    if not isinstance(clf, skhtc.LocalClassifier):
        clf.save(tmp_path)
        text = (tmp_path / "skhtc.json").read_text()
        assert {"hierarchy", "labels", "features", "model", "decisions", "parameters"} < json.loads(
            text
        ).keys()
        assert not re.findall(r'(?<!\\)"_\w+":|"[A-Z][a-z]+[A-Z]\w*"', text)


@pytest.mark.parametrize("kind", ["svm", "semantic", "cnn", "peer"])
def test_weights_that_do_not_fit_show_on_loading(kind, encoder, tmp_path):
    make_estimator(kind, encoder).fit(X, Y).save(tmp_path)
    manifest, arrays = folder.read_folder(tmp_path)
    parts = {
        name: part for name, part in unpack(manifest, arrays).items() if isinstance(part, dict)
    }
    model = parts["model"]
    owner, key = {
        "svm": (model, "intercepts"),
        "semantic": (model.get("scorers", [None])[0], "directions"),
        "cnn": (model.get("weights"), "heads.bias"),
        "peer": (model.get("weights"), "head.bias"),
    }[kind]
    owner[key] = owner[key][:-1]
    folder.write_folder(parts, tmp_path)
    with pytest.raises(ValueError, match=r"damaged.*(shape|do not fit)"):
        skhtc.load(tmp_path)


def test_loading_while_another_process_saves(saved, monkeypatch):
    read, saves = folder._read_manifest, [1]

    def read_and_then_save(path):
        manifest = read(path)
        if saves and saves.pop():
            skhtc.LocalPerNodeLinear().fit(X, ["new"] * 72).save(saved)
        return manifest

    monkeypatch.setattr(folder, "_read_manifest", read_and_then_save)
    assert skhtc.load(saved).classes_ == ["new"]


@pytest.mark.parametrize("name", FORMAT_1)
def test_a_migrated_model_saves_again_whole(name, tmp_path):
    clf, rows = skhtc.load(FIXTURES / "format-1" / name), FORMAT_1[name]["X"]
    clf.save(tmp_path)
    again = skhtc.load(tmp_path)
    np.testing.assert_array_equal(again.predict_proba(rows), clf.predict_proba(rows))
    assert repr(again) == repr(clf)
    if isinstance(rows[0], str):
        assert again.explain(rows[0]) == clf.explain(rows[0])
