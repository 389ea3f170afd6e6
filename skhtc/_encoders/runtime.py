"""Running an encoder's graph on the CPU, through ONNX Runtime."""

import os
from functools import cache, lru_cache
from typing import Any

import numpy as np

from skhtc._encoders.batching import equally_long
from skhtc._encoders.tokens import Sequences
from skhtc._utils.global_state import keeping_global_state
from skhtc._utils.kernels import count_threads, map_in_threads
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array

# An 8-bit graph is used only if its output for these is this close to float32's.
SPECIMENS = [
    "Desk lamps",
    "How do I reset the password of my savings account?",
    "Men's waterproof hiking boots, brown leather, size 10.5",
    "We propose a method for estimating the age of stars from their spectra. It needs no labelled "
    "data, and halves the error on two public catalogues.",
]
LEAST_EIGHT_BIT_COSINE = 0.98

_TOKENS_A_BATCH = 128  # enough to repay reading the weights, and few enough to stay in the cache
_MOST_BATCHES_A_TASK = 16
_LONG_TEXT, _MOST_THREADS_A_TEXT = 48, 4  # in tokens; a shorter one does not repay threads
_SLOWER_FUSED = ["SkipLayerNormFusion"]  # on a CPU, it takes several times as long as its parts


@cache
def import_runtime() -> Any:
    """ONNX Runtime, without the telemetry that it would record and upload (see its Privacy.md)."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with keeping_global_state():
        import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it first
    return onnxruntime


def _start_session(graph: bytes, n_threads: int) -> Any:
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.load_model_format", "ONNX")  # as it was checked
    options.intra_op_num_threads = n_threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # rest between calls
    options.log_severity_level = 4  # its errors are raised too
    try:
        return onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
        )
    except Exception as error:  # its errors share no other base
        raise ValueError(f"the encoder's graph cannot be run: {error}") from error


@lru_cache(maxsize=2)
def shared(graph: bytes) -> bytes:
    """One object for equal graphs, which the sessions' caches then need not compare."""
    return graph


@lru_cache(maxsize=2)
def open_session(graph: bytes) -> Any:
    """On one thread, as texts side by side scale better."""
    return _start_session(graph, 1)


_threaded_session = lru_cache(maxsize=1)(_start_session)
if hasattr(os, "register_at_fork"):  # a child would wait for threads that it does not have
    os.register_at_fork(before=_threaded_session.cache_clear)


def run_graph(
    graph: bytes, n_jobs: int | None, tokens: Sequences, progress: Progress | None = None
) -> list[Array]:
    """The graph's output for each text, which does not depend on the other texts."""
    n_texts, n_threads = len(tokens.bounds) - 1, count_threads(n_jobs)
    if n_texts == 1 and n_threads > 1 and len(tokens.items) >= _LONG_TEXT:
        session = _threaded_session(graph, min(n_threads, _MOST_THREADS_A_TEXT))
    else:
        session = open_session(graph)
    name, dtype = ("ids", np.int64) if tokens.items.ndim == 1 else ("states", np.float32)
    items, lengths = tokens.items.astype(dtype), tokens.lengths
    # A graph that finds its 8-bit scales in all that it is given takes one text at a time.
    takes_batches = n_texts > 1 and session.get_inputs()[0].shape[0] != 1
    batches = equally_long(lengths, _TOKENS_A_BATCH if takes_batches else 0)
    step = max(1, min(_MOST_BATCHES_A_TASK, len(batches) // (2 * n_threads)))
    outputs: list[Any] = [None] * n_texts

    def run(start: int) -> int:
        task = batches[start : start + step]
        for rows in task:
            positions = tokens.bounds[rows, None] + np.arange(lengths[rows[0]])
            for row, output in zip(
                rows, session.run(None, {name: items[positions]})[0], strict=True
            ):
                outputs[row] = output
        return sum(map(len, task))

    for n_done in map_in_threads(run, range(0, len(batches), step), n_jobs):
        if progress is not None:
            progress.advance(n_done)
    return outputs


def lowest_cosine(graph: bytes, tokens: Sequences, exact: list[Array]) -> float:
    """Between the graph's output for each text and the `exact` one, which may be token states."""
    try:
        outputs = run_graph(graph, 1, tokens)
    except Exception:  # such as a quantised DeBERTa's; the runtime's errors share no other base
        return -1.0
    cosines = []
    for found, expected in zip(outputs, exact, strict=True):
        lengths = np.linalg.norm(found) * np.linalg.norm(expected)
        cosines.append(np.vdot(found, expected) / lengths)
    return float(np.nan_to_num(np.min(cosines), nan=-1))
