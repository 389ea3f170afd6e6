"""The memory that fine-tuning an encoder needs: counted from its tensors, and on a GPU measured."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel

import skhtc
from benchmarks.data import (
    load,
)
from benchmarks.measuring import Table
from benchmarks.models import MINILM

BATCH_SIZE, LENGTH = 32, 256
# Each weight, its copy from the best epoch and, if it trains, its gradient and Adam's two moments.
BYTES_IF_FROZEN, BYTES_IF_TRAINED = 8, 20


def count(name: str, *, freezes_half: bool) -> dict[str, float]:
    encoder = AutoModel.from_pretrained(name, dtype=torch.float32)
    layers = encoder.encoder.layer
    encoder.embeddings.requires_grad_(False)
    layers[: freezes_half * len(layers) // 2].requires_grad_(False)
    weights = sum(
        p.numel() * (BYTES_IF_TRAINED if p.requires_grad else BYTES_IF_FROZEN)
        for p in encoder.parameters()
    )
    per_text = kept_for_gradients(encoder, 2) - kept_for_gradients(encoder, 1)
    return {
        "Weights and optimiser": weights / 1e9,
        "A batch of 32 x 256 tokens": BATCH_SIZE * per_text / 1e9,
    }


def kept_for_gradients(encoder: Any, n_texts: int) -> int:
    storages = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
    with hooks, torch.autocast("cpu", torch.bfloat16):
        encoder(torch.full((n_texts, LENGTH), 1000))
    return sum(storage.nbytes() for storage in storages.values())


def peak_on_gpu(options: Any, name: str, *, freezes_half: bool) -> float:
    texts, labels = load(options.data, "20newsgroups", "train").sample(1000)
    settings = {"epochs": 1, "batch_size": BATCH_SIZE, "max_length": LENGTH}
    torch.cuda.reset_peak_memory_stats()
    frozen_layers = "auto" if freezes_half else 0
    skhtc.PeerHTCClassifier(name, frozen_layers=frozen_layers, **settings).fit(texts, labels)
    return torch.cuda.max_memory_allocated() / 1e9


def measure(options: Any, name: str, half: bool) -> dict[str, float]:
    row = count(name, freezes_half=half)
    if torch.cuda.is_available():
        row["Peak"] = peak_on_gpu(options, name, freezes_half=half)
    return row


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--encoders", nargs="+", default=[MINILM])


def run(options: Any) -> None:
    table = Table(options, "encoder_memory")
    for name in options.encoders:
        for half in True, False:
            key = {"Encoder": Path(name).name, "Frozen layers": "half" if half else "0"}
            table.fill(key, "Peak", measure, options, name, half)
