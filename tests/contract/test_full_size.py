"""Every estimator with its defaults on real long texts. Run them with ``pytest -m full_size``."""

import numpy as np
import pytest
from helpers import read_data_set

import skhtc

pytestmark = [pytest.mark.full_size, pytest.mark.downloads]

# The hF1 that each must reach on all of wos_sample, and on a part of reuters21578.
FLOORS = {
    "peer": (skhtc.PeerHTCClassifier, 0.8, 0.88),
    "semantic": (skhtc.SemanticClassifier, 0.8, 0.87),
    "cnn": (skhtc.LocalPerNodeCNN, 0.57, 0.78),
    "linear": (skhtc.LocalPerNodeLinear, 0.78, 0.85),
    "local": (skhtc.LocalClassifier, 0.6, 0.7),
    "ensemble": (
        lambda: skhtc.HierarchicalEnsemble(
            [("linear", skhtc.LocalPerNodeLinear()), ("semantic", skhtc.SemanticClassifier())]
        ),
        0.8,
        0.87,
    ),
}
# The most training and test documents.
SIZES = {"wos_sample": (2000, 500), "reuters21578": (1000, 500)}


def read(file, size):
    texts, labels = read_data_set(file)
    rows = np.random.default_rng(0).permutation(len(texts))[:size]
    return [texts[row] for row in rows], [labels[row] for row in rows]


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("kind", FLOORS)
def test_the_defaults_reach_their_floor(kind, name, data_folder, tmp_path):
    make, *floors = FLOORS[kind]
    train, (texts, true) = (
        read(data_folder / name / f"{split}.jsonl.xz", size)
        for split, size in zip(("train", "test"), SIZES[name], strict=True)
    )
    clf = make().fit(*train)
    score = clf.score(texts, true)
    print(f"hF1 {score:.3f}")
    assert score > dict(zip(SIZES, floors, strict=True))[name]
    assert clf.calibrated_ and clf.explain(texts[0]).steps
    if kind != "local":
        clf.save(tmp_path)
        assert skhtc.load(tmp_path).predict(texts[:20]).tolist() == clf.predict(texts[:20]).tolist()
