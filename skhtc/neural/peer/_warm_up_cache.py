"""Keeping what a warm-up found: for other fits, other ranks, and a fit that resumes."""

from collections.abc import Callable
from typing import Any

import joblib
import torch
from filelock import FileLock
from scipy import sparse

from skhtc._utils.memory import cache_folder
from skhtc.neural._training import Trainer
from skhtc.neural.peer.paper._algorithm import PeerGraphs, WarmUp


def cached_warm_up(
    warm_up: Callable[[], WarmUp], trainer: Trainer, memory: Any, key: str, n_epochs: int
) -> WarmUp:
    """Run it, or fetch it from the `memory` parameter."""
    if (folder := cache_folder(memory)) is None:
        return warm_up()
    if not isinstance(memory, joblib.Memory):
        memory = joblib.Memory(folder, verbose=0)
    # Whoever comes second waits for the first, and then finds the result.
    with FileLock(folder / f"skhtc-{key}.lock"):
        cached = memory.cache(_by_key, ignore=["compute"])
        result, history = cached(key, lambda: (warm_up(), trainer.history))
    if not trainer.history:
        trainer.progress.skip(n_epochs * len(trainer.rows))
        trainer.history = history
    return result


def _by_key(key: str, compute: Callable[[], Any]) -> Any:
    return compute()


def agreed_graphs(graphs: PeerGraphs, trainer: Trainer) -> PeerGraphs:
    """The same on every rank, and the same again when a fit resumes."""
    if saved := trainer.checkpoints.read("peers"):
        parts = (tuple(tensor.numpy() for tensor in saved[name]) for name in graphs._fields)
        graphs = PeerGraphs(*(sparse.csr_array(part, graphs.own.shape) for part in parts))
    graphs = trainer.hardware.agree_on(graphs)
    tensors = ([torch.tensor(a) for a in (g.data, g.indices, g.indptr)] for g in graphs)
    trainer.checkpoints.write("peers", dict(zip(graphs._fields, tensors, strict=True)))
    return graphs
