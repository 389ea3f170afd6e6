"""Runs the CUDA branches on CPU tensors that are labelled as a GPU's. See test_training.py."""

import shutil
import sys
from collections import Counter
from unittest import mock

import pretend_gpu  # before torch

# isort: split
import numpy as np
import torch
from helpers import bundles, deeper_encoder, make_estimator, shop

import skhtc
from skhtc.neural._training import _Stepper

encoder, capability, folder = sys.argv[1:]
pretend_gpu.CAPABILITY[:] = map(int, capability.split(","))
dtype = torch.bfloat16 if capability == "8,0" else torch.float16
step, waits = _Stepper.__call__, Counter()


def watched_step(self, *arguments):
    assert (self.trainer.hardware.dtype, self.trainer.hardware.device.index) == (dtype, 1)
    before = pretend_gpu.syncs.copy()
    loss = step(self, *arguments)
    waits.update(pretend_gpu.syncs - before)
    return loss


def watched_attention(query, *arguments, **options):
    assert query.device.type == "cpu" or query.dtype == torch.float32 or not is_cudnn_enabled()
    return attention(query, *arguments, **options)


attention = torch.nn.functional.scaled_dot_product_attention
is_cudnn_enabled = torch.backends.cuda.cudnn_sdp_enabled
torch.nn.functional.scaled_dot_product_attention = watched_attention
_Stepper.__call__ = watched_step
quick = {"precision": "auto", "validation_fraction": 0.1, "epochs": 6}
for kind, options, (X, y) in [
    ("cnn", quick, shop()),
    ("peer", quick, shop()),
    ("peer", quick | {"freeze_encoder": True, "gcn_strategy": "level_wise"}, bundles()),
    ("semantic", {}, shop()),
]:
    with pretend_gpu.gpu():
        clf = make_estimator(kind, encoder, device="cuda:1", **options).fit(X, y)
        assert clf.score(X, y) > 0.7, kind
        assert clf.explain(X[0]).steps
        on_gpu = clf.predict_proba(X)
    clf.set_params(device="cpu").save(folder)
    assert np.abs(skhtc.load(folder).predict_proba(X) - on_gpu).mean() < 0.02, kind
# A model that is saved for a GPU needs nothing but its folder.
copy = shutil.copytree(encoder, f"{folder}-encoder")
with pretend_gpu.gpu():
    clf = make_estimator("semantic", copy, device="cuda:1").fit(X, y)
    on_gpu = clf.predict_proba(X)
    clf.save(folder)
    np.testing.assert_array_equal(skhtc.load(folder).predict_proba(X), on_gpu)
for spoil in lambda: deeper_encoder(encoder, copy), lambda: shutil.rmtree(copy):
    with mock.patch("torch.cuda.is_available", lambda: False):
        spoil()
    with pretend_gpu.gpu():
        assert np.abs(skhtc.load(folder).predict_proba(X) - on_gpu).mean() < 0.02
# Float16 has to ask the device whether its gradients overflowed.
assert dtype == torch.float16 or not waits, waits
assert is_cudnn_enabled()
print("done")
