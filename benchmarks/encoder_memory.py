"""The memory that fine-tuning an encoder needs: counted from its tensors, and on a GPU measured."""

from typing import Any

import torch
from common import MINILM, Results, argument_parser, load, sample, show
from transformers import AutoModel

import skhtc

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
    return {"weights GB": weights / 1e9, "batch GB": BATCH_SIZE * per_text / 1e9}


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
    texts, labels = sample(*load(options.data, "20newsgroups", "train"), 1000)
    settings = {"epochs": 1, "batch_size": BATCH_SIZE, "max_length": LENGTH}
    torch.cuda.reset_peak_memory_stats()
    frozen_layers = "auto" if freezes_half else 0
    skhtc.PeerHTCClassifier(name, frozen_layers=frozen_layers, **settings).fit(texts, labels)
    return torch.cuda.max_memory_allocated() / 1e9


def measure(options: Any, name: str, half: bool) -> dict[str, float]:
    row = count(name, freezes_half=half)
    if torch.cuda.is_available():
        row["peak GB"] = peak_on_gpu(options, name, freezes_half=half)
    return row


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--encoders", nargs="+", default=[MINILM])
    options = parser.parse_args()
    results = Results(options.results, "encoder_memory")
    for name in options.encoders:
        for half in True, False:
            key = {"encoder": name, "half frozen": half, "GPU": torch.cuda.is_available()}
            results.run(key, measure, options, name, half)
    show(results.rows)


if __name__ == "__main__":
    main()
