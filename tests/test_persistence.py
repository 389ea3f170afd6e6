import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import run_python, shop
from sklearn.linear_model import LogisticRegression

import skhtc

X, Y = shop()
FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = json.loads((FIXTURES / "format-1" / "expected.json").read_bytes())


@pytest.fixture
def saved(tmp_path):
    skhtc.LocalPerNodeLinear().fit(X, Y).save(tmp_path)
    return tmp_path


def edit_manifest(folder, old, new):
    text = (folder / "skhtc.json").read_text()
    assert old in text
    (folder / "skhtc.json").write_text(text.replace(old, new))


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
    edit_manifest(saved, '"format": 2', '"format": 99')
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
