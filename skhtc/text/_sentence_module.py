"""A sentence encoder as a torch module."""

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, restoring_order
from skhtc.text._batching import split_by_size
from skhtc.text._bert_graph import bert_graph, is_plain_bert
from skhtc.text._export import export_graph
from skhtc.text._hardware import Hardware
from skhtc.text._pretrained import Pretrained
from skhtc.text._tokens import Sequences, Tokenizer
from skhtc.text._transformers import load_encoder, pool

_TOKENS_AT_ONCE = 2**15


class SentenceModule(nn.Module):
    """The encoder, its pooling and any dense layers."""

    def __init__(self, source: Pretrained, n_prompt_tokens: int) -> None:
        super().__init__()
        self.name, self.encoder = source.name, load_encoder(source)
        self.modes, skips_prompt = source.pooling
        self.n_skipped = n_prompt_tokens if skips_prompt else 0
        dense = [_load_dense(source, path) for kind, path in source.modules if kind == "Dense"]
        self.dense = nn.Sequential(*dense)

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """Without a mask, every token is real."""
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        counts = torch.arange(ids.shape[1], device=ids.device)[None] >= self.n_skipped
        counts = counts if mask is None else counts & mask.bool()
        return self.dense(torch.cat([pool(states, counts, mode) for mode in self.modes], dim=1))

    def to_graph(self, tokenizer: Tokenizer) -> bytes:
        """The same from one text's token ids, as an ONNX graph with 8-bit weights."""
        only_averages = list(self.modes) == ["mean"] and not (self.n_skipped or self.dense)
        if only_averages and is_plain_bert(self.encoder):
            return bert_graph(self.encoder, tokenizer, averages=True)
        self.encoder.set_attn_implementation("eager")
        return export_graph(self, self.name)

    def encode(self, tokens: Sequences, hardware: Hardware, progress: Progress | None) -> Array:
        groups = split_by_size(np.arange(len(tokens.lengths)), tokens.lengths, _TOKENS_AT_ONCE)
        vectors = []
        for group in groups:
            with torch.no_grad():
                vectors.append(self(*(hardware.tensor(a).long() for a in tokens.pad(group))))
            if progress is not None:
                progress.advance(len(group))
        return torch.cat(vectors).cpu().numpy()[restoring_order(groups)]


def _load_dense(source: Pretrained, subfolder: str) -> nn.Module:
    config = source.settings(subfolder, "config.json")
    if file := source.file(f"{subfolder}/model.safetensors"):
        weights = safetensors.torch.load_file(file)
    elif file := source.file(f"{subfolder}/pytorch_model.bin"):
        weights = torch.load(file, map_location="cpu", weights_only=True)
    else:
        raise ValueError(f"The encoder {source.name!r} has no weights in {subfolder}.")
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if config.get("use_residual") or activation not in (*nn.modules.activation.__all__, "Identity"):
        raise ValueError(f"The dense layer of {source.name!r} is of a kind that cannot be used.")
    sizes = config["in_features"], config["out_features"]
    linear = nn.utils.skip_init(nn.Linear, *sizes, bias=config.get("bias", True))
    linear.load_state_dict({name.removeprefix("linear."): t for name, t in weights.items()})
    return nn.Sequential(linear, getattr(nn, activation)())
