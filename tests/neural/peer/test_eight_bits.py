import pickle

import numpy as np
import pytest
import transformers
from helpers import bundles, deeper_encoder, shop
from sklearn.model_selection import GridSearchCV

import skhtc
from skhtc._encoders.runtime import run_graph
from skhtc.model_selection import HierarchicalKFold
from skhtc.neural.peer import _model

X, Y = shop(noise=0.3)


@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
@pytest.mark.parametrize("is_frozen", [False, True])
def test_predictions_stay_close_to_exact_ones_and_survive_saving(peer, tmp_path, data, is_frozen):
    clf = peer(precision="auto", epochs=3, freeze_encoder=is_frozen).fit(*data)
    quick = clf.predict_node_proba(X)
    clf.save(tmp_path)
    for copy in skhtc.load(tmp_path), pickle.loads(pickle.dumps(clf)):
        np.testing.assert_allclose(copy.predict_node_proba(X), quick, atol=1e-5)
    np.testing.assert_allclose(clf.predict_node_proba(X[3:4])[0], quick[3], atol=1e-5)
    exact = clf.set_params(precision="float32").predict_node_proba(X)
    assert 1e-5 < np.abs(quick - exact).mean() < 0.01


def test_a_frozen_grid_encodes_each_text_once(peer, tmp_path, monkeypatch):
    encoded = []

    def counted(graph, n_threads, tokens, progress):
        encoded.extend(map(tuple, np.split(tokens.items, tokens.bounds[1:-1])))
        return run_graph(graph, n_threads, tokens, progress)

    monkeypatch.setattr(_model, "run_graph", counted)

    def search(memory):
        encoded.clear()
        clf = peer(precision="auto", epochs=1, freeze_encoder=True, memory=memory)
        grid = GridSearchCV(clf, {"tau": [0, 2]}, cv=HierarchicalKFold(2)).fit(X, Y)
        return grid.predict_proba(X), len(encoded) / len(set(encoded))

    (plain, n_plain), (shared, n_shared) = search(None), search(tmp_path)
    assert n_plain > 4 and n_shared == 1
    np.testing.assert_array_equal(shared, plain)


def test_the_first_half_of_the_layers_stays(peer, encoder, tmp_path):
    folder = deeper_encoder(encoder, tmp_path)
    original = transformers.AutoModel.from_pretrained(folder).state_dict()
    for frozen_layers, expected in ("auto", [True, False]), (0, [False, False]):
        clf = peer(encoder=folder, epochs=1, frozen_layers=frozen_layers).fit(X, Y)
        names = [f"encoder.layer.{n}.output.dense.weight" for n in (0, 1)]
        weights = clf._model.weights
        assert [np.array_equal(weights[f"encoder.{n}"], original[n]) for n in names] == expected
    with pytest.raises(ValueError, match="fewer than its 2 layers"):
        peer(encoder=folder, frozen_layers=2).fit(X, Y)


@pytest.mark.parametrize("in_ensemble", [False, True])
@pytest.mark.parametrize("data", [(X, Y), bundles(noise=0.3)])
def test_a_prediction_table_encodes_each_text_once(peer, monkeypatch, data, in_ensemble):
    n_encoded = []

    def counted(graph, n_threads, tokens, progress):
        n_encoded.append(len(tokens.lengths))
        return run_graph(graph, n_threads, tokens, progress)

    clf = peer(precision="auto", epochs=1)
    if in_ensemble:
        clf = skhtc.HierarchicalEnsemble([("peer", clf), ("linear", skhtc.LocalPerNodeLinear())])
    clf.fit(*data)
    monkeypatch.setattr(_model, "run_graph", counted)
    skhtc.prediction_table(clf, X)
    assert sum(n_encoded) == len(set(X))
