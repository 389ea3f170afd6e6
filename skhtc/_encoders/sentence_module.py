"""A sentence encoder as a torch module."""

from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from skhtc._encoders.batching import split_by_size
from skhtc._encoders.bert_graph import bert_graph, is_plain_bert
from skhtc._encoders.conventions import UnsupportedEncoderError, checked
from skhtc._encoders.export import export_graph
from skhtc._encoders.hardware import Hardware
from skhtc._encoders.huggingface import load_encoder, pool
from skhtc._encoders.operators import check_graph
from skhtc._encoders.pretrained import Pretrained
from skhtc._encoders.runtime import LEAST_EIGHT_BIT_COSINE, SPECIMENS, lowest_cosine
from skhtc._encoders.tokens import Sequences, Tokenizer
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, restoring_order

_TOKENS_AT_ONCE = 2**15
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


class SentenceModule(nn.Module):
    """The encoder, its pooling and any later modules."""

    def __init__(self, source: Pretrained, n_prompt_tokens: int) -> None:
        super().__init__()
        self.name, self.conventions = source.name, source.conventions
        self.encoder = load_encoder(source)
        self.n_skipped = 0 if self.conventions.pools_prompt else n_prompt_tokens
        self.later = nn.Sequential()
        for kind, subfolder in self.conventions.later_modules:
            config = checked(source.name, kind, source.settings(subfolder, "config.json"))
            is_dense = kind == "Dense"
            self.later.append(_load_dense(source, subfolder, config) if is_dense else _Normalize())

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """Without a mask, every token is real."""
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        counts = torch.arange(ids.shape[1], device=ids.device)[None] >= self.n_skipped
        counts = counts if mask is None else counts & mask.bool()
        pooled = [pool(states, counts, mode) for mode in self.conventions.pooling]
        return self.later(torch.cat(pooled, dim=1))[:, : self.conventions.n_dimensions]

    def to_graph(self, tokenizer: Tokenizer) -> bytes:
        """The same from token ids, as an ONNX graph: in 8 bits if that is close."""
        tokens = tokenizer(SPECIMENS)
        exact = list(self.encode(tokens, Hardware.for_predicting("cpu", "float32"), None))

        def is_close_enough(graph: bytes) -> bool:
            return lowest_cosine(graph, tokens, exact) >= LEAST_EIGHT_BIT_COSINE

        only_averages = (
            self.conventions.pooling == ("mean",) and not self.conventions.beyond_pooling
        )
        if only_averages and is_plain_bert(self.encoder):
            graph = bert_graph(self.encoder, tokenizer, averages=True)
            if is_close_enough(graph):
                return graph
        self.encoder.set_attn_implementation("eager")
        graph = export_graph(self, self.name, is_close_enough)
        try:
            check_graph(graph)  # or it could be saved, and never loaded
        except ValueError as error:
            raise UnsupportedEncoderError(self.name, f"an unusual architecture ({error})") from None
        return graph

    def encode(self, tokens: Sequences, hardware: Hardware, progress: Progress | None) -> Array:
        groups = split_by_size(np.arange(len(tokens.lengths)), tokens.lengths, _TOKENS_AT_ONCE)
        vectors = []
        for group in groups:
            with torch.no_grad():
                vectors.append(self(*(hardware.tensor(a).long() for a in tokens.pad(group))))
            if progress is not None:
                progress.advance(len(group))
        return torch.cat(vectors).cpu().numpy()[restoring_order(groups)]


def _load_dense(source: Pretrained, subfolder: str, config: dict[str, Any]) -> nn.Module:
    if file := source.file(f"{subfolder}/model.safetensors"):
        weights = safetensors.torch.load_file(file)
    elif file := source.file(f"{subfolder}/pytorch_model.bin"):
        weights = torch.load(file, map_location="cpu", weights_only=True)
    else:
        raise ValueError(f"The encoder {source.name!r} has no weights in {subfolder}.")
    function = config.get("activation_function", "torch.nn.Tanh")
    activation = function.rpartition(".")[2]
    if not function.startswith("torch.nn.") or activation not in _ACTIVATIONS:
        raise UnsupportedEncoderError(source.name, f"activation_function={function!r}")
    sizes = config["in_features"], config["out_features"]
    linear = nn.utils.skip_init(nn.Linear, *sizes, bias=config.get("bias", True))
    linear.load_state_dict({name.removeprefix("linear."): t for name, t in weights.items()})
    return nn.Sequential(linear, getattr(nn, activation)())
