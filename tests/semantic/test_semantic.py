import os
import shutil

import numpy as np
import pytest
from helpers import SHOP, run_python, shop
from sklearn.model_selection import GridSearchCV

import skhtc
from skhtc import Hierarchy, SemanticClassifier
from skhtc._encoders.encoder import Encoder
from skhtc._encoders.language import ENGLISH_ENCODER
from skhtc._graph.names import readable_names
from skhtc.datasets import load_api_docs
from skhtc.model_selection import HierarchicalKFold

X, Y = shop()
STORE = [
    "Home > Lamps",
    "Home > Rugs",
    "Toys > Kites",
    "Toys > Dolls",
    "Food > Tea",
    "Food > Cheese",
]
GOODS = [
    "LED desk light",
    "Persian carpet",
    "stunt glider on a string",
    "Barbie",
    "Earl Grey",
    "Gouda",
]


@pytest.mark.downloads
def test_names_alone_answer_and_say_that_they_are_uncalibrated():
    clf = SemanticClassifier(hierarchy=Hierarchy.from_paths(STORE)).fit()
    assert clf.predict(GOODS).tolist() == STORE and clf.encoder_ == ENGLISH_ENCODER
    assert not clf.calibrated_ and "uncalibrated" in str(clf.explain("Gouda"))
    with pytest.raises(ValueError, match=r"no labelled documents.*uncalibrated"):
        clf.set_params(target_precision=0.9).predict(GOODS)
    with pytest.raises(ValueError, match="uncalibrated"):
        clf.fit()
    with pytest.raises(ValueError, match="hierarchy="):
        SemanticClassifier().fit()


@pytest.mark.downloads
def test_codes_underscores_and_catch_alls_do_no_harm():
    names = {"1": "1 - home_goods", "11": "11 - desk_lamps", "12": "12 - rugs", "19": "19 - Other"}
    names |= {"2": "2 - food", "21": "21 - cheese", "9": "9 - Uncategorized"}
    hierarchy = Hierarchy.from_codes(names)
    assert readable_names(hierarchy.graph)[:4] == [
        "home goods",
        "food",
        "Uncategorized",
        "desk lamps",
    ]
    texts = ["LED desk light", "Persian carpet", "Gouda"]
    for data in (), (["wool rug"], ["12"]):
        assert SemanticClassifier(hierarchy=hierarchy).fit(*data).predict(texts).tolist() == [
            "11",
            "12",
            "21",
        ]


@pytest.mark.downloads
def test_bare_codes_need_descriptions_or_documents():
    codes = Hierarchy.from_codes(["1", "11", "12"])
    with pytest.raises(ValueError, match=r"bare codes.*with_descriptions"):
        SemanticClassifier(hierarchy=codes).fit()
    described = codes.with_descriptions(
        {"11": ["cheese", "bicycles"], "12": "Things that fly in the wind."}
    )
    clf = SemanticClassifier(hierarchy=described).fit()
    assert clf.predict(["Gouda", "a mountain bike", "a kite"]).tolist() == ["11", "11", "12"]
    assert clf.explain("a mountain bike").match == "bicycles"
    fitted = SemanticClassifier(hierarchy=codes).fit(["Gouda", "a kite"], ["11", "12"])
    assert fitted.predict(["cheddar"]) == ["11"]


@pytest.mark.downloads
def test_a_leaf_without_documents_is_answered_and_neighbours_are_rows_of_x():
    texts, labels = (
        ["ignored", "floor lamp", "wool rug", "green tea"],
        [STORE[n] for n in (0, 0, 1, 4)],
    )
    clf = SemanticClassifier(hierarchy=Hierarchy.from_paths(STORE)).fit(texts, labels, [0, 1, 1, 1])
    assert clf.predict(["cheddar cheese", "rag doll"]).tolist() == ["Food > Cheese", "Toys > Dolls"]
    explanation = clf.explain("a <b>woollen</b> rug")
    assert explanation.match == "Rugs" and explanation.neighbours[0][0] == 2
    assert "Nearest training rows: 2" in explanation._repr_html_()


@pytest.mark.downloads
def test_more_labels_help_without_a_cliff_and_unlabelled_texts_help_too(tmp_path):
    data = load_api_docs()
    order = np.random.default_rng(0).permutation(len(data.data))
    texts, labels = np.array(data.data, dtype=object)[order], np.array(data.target)[order]
    clf = SemanticClassifier(hierarchy=data.hierarchy, memory=tmp_path, max_length=32)
    scores = [
        clf.fit(texts[:n], labels[:n]).score(texts[-500:], labels[-500:]) for n in (0, 3, 30, 300)
    ]
    assert np.diff(scores).min() > -0.01 and scores[-1] > scores[0] + 0.15
    linear = skhtc.LocalPerNodeLinear().fit(texts[:300], labels[:300])
    assert scores[-1] > linear.score(texts[-500:], labels[-500:])
    assert clf.fit(X_unlabeled=texts[:-500]).score(texts[-500:], labels[-500:]) > scores[0] + 0.01


@pytest.mark.downloads
def test_a_text_does_not_depend_on_its_batch_or_the_threads():
    clf = SemanticClassifier(hierarchy=SHOP).fit(X, Y)
    texts = [*GOODS, "a much longer text about a lamp " * 30]
    together = clf.predict_proba(texts)
    for n_jobs in 1, 2:
        alone = np.vstack([clf.set_params(n_jobs=n_jobs).predict_proba([text]) for text in texts])
        np.testing.assert_allclose(alone, together, rtol=1e-6)


def test_memory_encodes_each_text_once(encoder, tmp_path, monkeypatch):
    encoded, encode = [], Encoder._encode

    def counting(self, texts, progress):
        encoded.extend(texts)
        return encode(self, texts, progress)

    expected = SemanticClassifier(encoder).fit(X, Y).predict_proba(X)
    monkeypatch.setattr(Encoder, "_encode", counting)
    clf = SemanticClassifier(encoder, memory=tmp_path)
    search = GridSearchCV(clf, {"min_confidence": [None, 0.5]}, cv=HierarchicalKFold(2)).fit(X, Y)
    np.testing.assert_array_equal(search.predict_proba(X), expected)
    assert len(encoded) == len(set(encoded)) > len(set(X))
    encoded.clear()
    clf.set_params(max_length=4).fit(X, Y)
    assert set(X) <= set(encoded)


def test_a_saved_model_predicts_offline_without_torch(encoder, tmp_path):
    clf = SemanticClassifier(shutil.copytree(encoder, tmp_path / "encoder")).fit(X, Y)
    clf.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "encoder")
    code = """
import skhtc
clf = skhtc.load(sys.argv[1])
print(clf.predict_proba(["red lamp"]).tolist(), clf.explain("lamp").match, "torch" in sys.modules)
"""
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    assert (
        run_python(code, tmp_path / "model", env=env)
        == f"{clf.predict_proba(['red lamp']).tolist()} Lamps False"
    )
