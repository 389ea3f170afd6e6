"""The loop that both neural estimators share."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import NETWORK_ALONE, kill_after, run_python, shop

from skhtc._encoders.batching import training_batches
from skhtc._utils import progress

X, Y = shop(noise=0.3)


def plain(clf):
    """The network alone. The exemplars' updates depend on how a batch is divided."""
    return clf.set_params(**NETWORK_ALONE) if hasattr(clf, "n_exemplars") else clf


def test_the_seed_decides_the_model(neural):
    first, again, other = (
        neural(random_state=seed).fit(X, Y).predict_proba(X) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 0.01


def test_early_stopping_restores_the_best_epoch(neural):
    # Learning the training labels can only lower the score on these.
    wrong = Y[::-1] * 50
    clf = plain(neural(epochs=40, patience=2, schedule="constant")).fit(
        X, Y, X_val=X * 50, y_val=wrong
    )
    scores = [epoch["validation_score"] for epoch in clf.history_ if epoch["stage"] == "main"]
    assert len(scores) < 40 and scores[-3] == max(scores) > scores[-1]
    assert clf.score(X, Y[::-1]) == pytest.approx(max(scores), abs=0.005)


def test_a_perfect_score_ends_the_fit(neural):
    texts, labels = shop()
    assert (
        len(neural(epochs=40, patience=2).fit(texts, labels, X_val=texts, y_val=labels).history_)
        < 20
    )


def test_small_data_gets_more_epochs(neural):
    assert len(neural(epochs="auto", batch_size="auto").fit(*shop(2)).history_) >= 40


def test_accumulation_equals_a_larger_batch(neural):
    options = {"dropout": 0.0, "epochs": 1}
    whole = plain(neural(batch_size=24, **options)).fit(X, Y).predict_proba(X)
    parts = (
        plain(neural(batch_size=8, gradient_accumulation=3, **options)).fit(X, Y).predict_proba(X)
    )
    np.testing.assert_allclose(parts, whole, atol=2e-3)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_learns(neural, precision):
    assert neural(precision=precision).fit(*shop()).score(*shop()) > 0.85


@pytest.mark.parametrize("n_finished", [1, 2, 4])
def test_a_killed_fit_resumes_to_the_same_model(neural, n_finished, tmp_path, monkeypatch):
    options = {
        "epochs": 5,
        "validation_fraction": 0.2,
        "patience": None,
        "token_dropout": 0.2,
        "dropout": 0.2,
    }
    if hasattr(neural(), "warmup_epochs"):
        options["warmup_epochs"] = 2
    expected = neural(**options).fit(X, Y)
    epochs = kill_after(n_finished, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        neural(checkpoint=tmp_path, **options).fit(X, Y)
    resumed = neural(checkpoint=tmp_path, **options).fit(X, Y)
    np.testing.assert_array_equal(resumed.predict_proba(X), expected.predict_proba(X))
    assert len(epochs) - 1 == len(expected.history_) == len(resumed.history_)
    assert not list(tmp_path.iterdir())


@pytest.mark.full_size
def test_two_ranks_end_with_the_model_of_one(peer, cnn, encoder, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import os, pickle, sys\n"
        "from helpers import *\n"
        "options = dict(batch_size=19, epochs=2, dropout=0.0, validation_fraction=0.19)\n"
        "models = [make_estimator(kind, sys.argv[1], **options) for kind in ('peer', 'cnn')]\n"
        "options |= NETWORK_ALONE\n"
        "models.append(make_estimator('peer', sys.argv[1], **options))\n"
        "models = [model.fit(*shop()) for model in models]\n"
        "models[0].save('saved')\n"
        "pickle.dump(models, open(os.environ['RANK'], 'wb'))\n"
    )
    launch = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""}
    env |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    subprocess.run(
        [sys.executable, *launch, script, encoder], cwd=tmp_path, env=env, check=True, timeout=200
    )
    ranks = [pickle.loads((tmp_path / rank).read_bytes()) for rank in "01"]
    for first, second in zip(*ranks, strict=True):
        np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    for make, first in zip((cnn, peer), ranks[0][1:], strict=True):
        # Of the 58 training rows, the last batch holds one, so one rank has nothing to do.
        alone = plain(make(batch_size=19, epochs=2, dropout=0.0, validation_fraction=0.19)).fit(
            *shop()
        )
        np.testing.assert_allclose(first.predict_proba(X), alone.predict_proba(X), atol=0.02)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_stops_a_fit_but_not_a_prediction(neural):
    with pytest.raises(ValueError, match="not available"):
        neural(device="cuda").fit(X, Y)
    clf = neural(epochs=1).fit(X, Y)
    expected = clf.predict_proba(X)
    content = pickle.dumps(clf.set_params(device="cuda"))
    assert b"torch." not in content
    np.testing.assert_array_equal(pickle.loads(content).predict_proba(X), expected)


def test_a_slow_fit_says_so_and_the_bar_shows_the_time_left(peer, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_TO_JUDGE", 0)
    monkeypatch.setattr(progress, "_SECONDS_TOO_LONG", 0)
    with pytest.warns(UserWarning, match="hours.*freeze_encoder=True"):
        peer(verbose=True, device="cpu").fit(X, Y)
    assert "100%" in (bar := capsys.readouterr().err) and "left" in bar


def test_batches_hold_every_row_once_with_little_padding():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 200, 10_000)
    batches = training_batches(np.arange(10_000), lengths, 64, rng)
    assert sorted(np.concatenate(batches)) == list(range(10_000))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.1 * lengths.sum()


@pytest.mark.full_size
def test_a_compiled_fit_equals_a_plain_one(neural):
    compiled, plain = (
        neural(epochs=1, dropout=0.0, compile=is_compiled, **_without_warm_up(neural)).fit(X, Y)
        for is_compiled in (True, False)
    )
    np.testing.assert_allclose(compiled.predict_proba(X), plain.predict_proba(X), atol=0.002)


def _without_warm_up(make):
    return {"tau": 0, "gcn_strategy": None} if "tau" in make().get_params() else {}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_predicts(encoder):
    code = """
import os, signal, torch
from helpers import *
torch.set_num_threads(2)
models = [make_estimator(kind, sys.argv[1]).fit(*shop()) for kind in ("cnn", "peer", "semantic")]
texts = [text * 8 for text in shop(40)[0]]
def answers():
    batches = texts, [texts[0] * 4]  # one long text runs on threads of its own
    return [model.predict(batch).tolist() for model in models for batch in batches]
expected = answers()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(answers() != expected)
print(os.wait()[1])
"""
    assert run_python(code, encoder) == "0"


@pytest.mark.parametrize("capability", ["8,0", "7,5"], ids=["bfloat16", "float16"])
@pytest.mark.full_size
def test_the_cuda_branches_on_a_pretend_gpu(encoder, pretend_gpu_folder, capability, tmp_path):
    script = Path(__file__).with_name("on_a_pretend_gpu.py").read_text()
    env = os.environ | {"PYTHONPATH": str(pretend_gpu_folder)}
    assert run_python(script, encoder, capability, tmp_path, env=env) == "done"
