"""The branches that only a long, slow or large fit reaches, with a fake clock or lowered limits."""

import io
import itertools
import shutil
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from helpers import NETWORK_ALONE, SHOP, bundles, deeper_encoder, kill_after, make_estimator, shop

from skhtc._encoders.hardware import Hardware
from skhtc._encoders.tokens import SampledTokens, Sequences
from skhtc._utils import progress
from skhtc._utils.ragged import offsets
from skhtc.neural._network import Network
from skhtc.neural.peer._network import PeerNetwork

X, Y = shop()
LONG = [" ".join([text] * 20) for text in X]


@pytest.fixture(scope="module")
def two_layers(encoder, tmp_path_factory):
    return deeper_encoder(encoder, tmp_path_factory.mktemp("deeper"))


@pytest.fixture(params=["peer", "peer-frozen", "cnn", "semantic"])
def slow(request, two_layers):
    """Builds each estimator that reports its progress. Its PeerHTC has a frozen layer."""
    kind, _, variant = request.param.partition("-")
    options = {"freeze_encoder": True} if variant else {}
    if kind == "peer":
        options |= {"learning_rate": 0.003, "precision": "auto"}
    return lambda **more: make_estimator(kind, two_layers, device="cpu", **options | more)


@pytest.fixture
def every_step_takes_hours(monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(step=36_000).__next__)
    monkeypatch.setattr(progress, "time", clock)


def test_a_slow_fit_warns_once_and_finishes(slow, every_step_takes_hours):
    with pytest.warns(UserWarning, match="more hours") as caught:
        clf = slow().fit(X, Y)
    assert sum("more hours" in str(warning.message) for warning in caught) == 1
    assert clf.score(X, Y) > 0.8


def test_the_estimate_is_the_work_left_at_the_pace_so_far(every_step_takes_hours):
    meter = progress.Progress(100, visible=False, advice="Wait.")
    meter.advance(0)
    with pytest.warns(UserWarning, match=r"about 80\.0 more hours\. Wait\."):
        meter.advance(20)


def test_warnings_that_raise_do_not_end_a_fit(slow, every_step_takes_hours):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "On this CPU")
        assert slow().fit(X, Y).score(X, Y) > 0.8


@pytest.mark.parametrize("n_writes", [0, 1])
def test_a_broken_terminal_does_not_end_a_fit(make, monkeypatch, n_writes):
    class Pipe(io.StringIO):
        def write(self, text):
            if next(writes) >= n_writes:
                raise BrokenPipeError

    writes = itertools.count()
    monkeypatch.setattr(sys, "stderr", Pipe())
    assert make(verbose=True).fit(X, Y).score(X, Y) > 0.8 and next(writes) > n_writes


def test_a_closed_terminal_shows_no_bar(monkeypatch):
    with open(__file__) as closed:
        monkeypatch.setattr(sys, "stderr", closed)
    assert not progress.shows_progress("auto")


def test_the_bar_ends_where_the_work_does(slow, monkeypatch):
    meters, close = [], progress.Progress.close
    monkeypatch.setattr(progress.Progress, "close", lambda self: meters.append(self) or close(self))
    slow().fit(LONG, Y)
    assert meters and all(abs(meter._left) < 1e-6 * meter._done for meter in meters)


def test_a_sample_keeps_its_ends_and_its_order_and_is_drawn_evenly():
    tokens = Sequences(offsets([100, 5]), np.arange(105))
    sampled, rng = SampledTokens(tokens, np.array([12, 5])), np.random.default_rng(0)
    draws = np.array([sampled.pad(np.arange(2), 0.0, rng)[0] for _ in range(1000)])
    assert draws.shape == (1000, 2, 12) and (draws[:, 1, :5] == np.arange(100, 105)).all()
    long = draws[:, 0]
    assert (long[:, 0] == 0).all() and (long[:, -1] == 99).all() and (np.diff(long) > 0).all()
    np.testing.assert_allclose(np.bincount(long.ravel())[1:-1] / 1000, 10 / 98, atol=0.04)


@pytest.mark.parametrize(("token_dropout", "longest"), [("auto", 8), (0.0, 102)])
def test_the_upper_layers_train_on_a_sample_and_predict_on_all(
    peer, two_layers, monkeypatch, token_dropout, longest
):
    widths, forward = {True: set(), False: set()}, PeerNetwork.forward

    def watched(self, items, mask):
        widths[self.training].add(items.shape[1])
        return forward(self, items, mask)

    monkeypatch.setattr(PeerNetwork, "forward", watched)
    monkeypatch.setattr("skhtc.neural.peer._settings.TOKENS_A_TEXT", 8)
    clf = peer(encoder=two_layers, token_dropout=token_dropout, **NETWORK_ALONE)
    clf.set_params(learning_rate=0.003, validation_fraction=0.2).fit(LONG, Y)
    assert max(widths[True]) == longest and max(widths[False]) == 102
    assert clf.score(LONG, Y) > 0.8


@pytest.mark.parametrize("is_frozen", [False, True])
def test_states_on_disk_train_the_same_model(peer, two_layers, monkeypatch, is_frozen):
    clf = peer(encoder=two_layers, freeze_encoder=is_frozen, epochs=2, token_dropout="auto")
    in_memory, files = clf.fit(LONG, Y).predict_proba(X), []
    memmap = np.memmap
    monkeypatch.setattr(np, "memmap", lambda *a, **k: files.append(1) or memmap(*a, **k))
    monkeypatch.setattr("skhtc.neural.peer._states.MAX_BYTES_IN_MEMORY", 0)
    np.testing.assert_array_equal(clf.fit(LONG, Y).predict_proba(X), in_memory)
    assert files


def test_without_room_for_its_states(peer, two_layers, monkeypatch):
    clf = peer(encoder=two_layers, epochs=1, learning_rate=1e-3)
    kept = clf.fit(X, Y).predict_proba(X)
    monkeypatch.setattr("skhtc.neural.peer._states.MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    assert 0 < np.abs(clf.fit(X, Y).predict_proba(X) - kept).mean() < 0.005
    with pytest.raises(OSError, match="TMPDIR"):
        clf.set_params(freeze_encoder=True).fit(X, Y)


def test_a_fit_on_sampled_tokens_resumes_to_the_same_model(peer, two_layers, tmp_path, monkeypatch):
    options = {"encoder": two_layers, "epochs": 2, "token_dropout": "auto", "precision": "auto"}
    expected = peer(**options).fit(LONG, Y)
    epochs = kill_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        peer(checkpoint=tmp_path, **options).fit(LONG, Y)
    resumed = peer(checkpoint=tmp_path, **options).fit(LONG, Y)
    np.testing.assert_array_equal(resumed.predict_proba(X), expected.predict_proba(X))
    assert len(epochs) == 4


@pytest.mark.parametrize("data", [(X, Y), bundles()])
def test_a_batch_that_is_split_takes_the_same_step(neural, data, monkeypatch):
    clf = neural(epochs=1, dropout=0.0)
    if hasattr(clf, "n_exemplars"):  # their updates depend on how a batch is divided
        clf.set_params(n_exemplars=0)
    whole = clf.fit(*data).predict_proba(X)
    monkeypatch.setattr(Network, "most_tokens", 20)
    np.testing.assert_allclose(clf.fit(*data).predict_proba(X), whole, atol=2e-3)


CHUNKS = {
    "base._predictor._ROWS_PER_CHUNK": 25,
    "_encoders.tokens._TEXTS_AT_ONCE": 7,
    "_encoders.sentence_encoder._TEXTS_AT_ONCE": 7,
    "_encoders.batching._MOST_TEXTS": 3,
    "_inputs.sketch._TEXTS_AT_ONCE": 7,
    "_stacking.stack._ENTRIES_AT_ONCE": 40,
    "_tfidf.tfidf._CHARACTERS_PER_BATCH": 100,
    "neural.peer._model._TOKENS_A_TURN": 30,
    "neural.peer._model._ENTRIES_A_TURN": 20,
    "base._predictor._FEWEST_ROWS_FOR_A_BAR": 1,
}
CAPS = {
    "_labels.exemplars._MOST_EXEMPLARS": 20,
    "_labels.validation.MAX_HELD_OUT": 8,
    "_scorers.corpus.MAX_POOL": 10,
    "_scorers.kernel_ridge.MAX_NAMES": 3,
    "_scorers.linear.MAX_VECTORS_PER_LABEL": 5,
    "_scorers.prototypes.MAX_EXEMPLARS_PER_LABEL": 3,
    "_scorers.prototypes.MAX_LANDMARKS": 15,
    "_scorers.prototypes.MAX_ROWS_TO_WHITEN": 30,
    "_scorers.prototypes._ROWS_AT_ONCE": 11,
    "_stacking.weighing.N_RIVALS": 3,
    "neural.cnn._network._FEW_WORDS": 1,
    "neural.cnn._vectors._MOST_WORDS": 20,
    "neural.peer.paper._relevancy._ENTRIES_AT_ONCE": 16,
    "neural.peer._stages.DOCUMENTS_FOR_PEERS": 4,
    "neural.peer._stages.MAX_NODES_CONFUSED": 7,
    "neural.peer._stages.MAX_TO_RANK": 10,
    "neural.peer._stages.MIN_RANKED_DOCUMENTS": 10,
    "neural.peer._stages.TEXTS_FOR_A_MEAN": 10,
}


def test_predicting_in_chunks_changes_nothing(slow, monkeypatch):
    clf = slow(verbose=True).fit(X, Y)
    whole = clf.predict_proba(X)
    for name, size in CHUNKS.items():
        monkeypatch.setattr(f"skhtc.{name}", size)
    np.testing.assert_allclose(clf.predict_proba(X), whole, atol=1e-4)


@pytest.mark.parametrize("data", [shop, bundles])
def test_a_fit_that_reaches_every_sampling_cap_still_learns(slow, data, monkeypatch):
    for name, size in CAPS.items():
        monkeypatch.setattr(f"skhtc.{name}", size)
    clf = slow(hierarchy=SHOP)
    if hasattr(clf, "validation_fraction"):
        clf.set_params(validation_fraction=0.15, patience=None)
    unlabelled = {"X_unlabeled": shop(seed=2)[0]} if hasattr(clf, "encoder") else {}
    assert clf.fit(*data(20), **unlabelled).score(*data(seed=1)) > 0.75 and clf.calibrated_


@pytest.mark.parametrize("kind", ["peer", "semantic"])
def test_a_float16_copy_of_an_encoder_does_as_well(kind, encoder, tmp_path):
    shutil.copytree(encoder, tmp_path, dirs_exist_ok=True)
    transformers.AutoModel.from_pretrained(encoder).half().save_pretrained(tmp_path)
    exact, half = (make_estimator(kind, e).fit(X, Y).predict_proba(X) for e in (encoder, tmp_path))
    assert np.abs(half - exact).mean() < 0.02


def test_overlapping_passes_on_a_gpu_leave_cudnn_attention_as_it_was():
    hardware = Hardware(torch.device("cuda"), torch.float32)
    first, second = hardware.autocast(), hardware.autocast()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    second.__exit__(None, None, None)
    assert torch.backends.cuda.cudnn_sdp_enabled()
