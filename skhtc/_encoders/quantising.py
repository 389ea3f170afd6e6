"""How a linear layer's inputs are rounded to 8 bits."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from skhtc._encoders.huggingface import token_states
from skhtc._encoders.tokens import Tokenizer
from skhtc._utils.ragged import Array

_SPECIMEN = (
    "Our 3 new stainless-steel pumps (model X20) didn't arrive on Monday; can you check the order? "
    "Doctors, farmers and teachers met in Paris to discuss music, taxes and the history of science."
)
_ODD_TEXTS = 16, 8  # their number, and the tokens of each
# An input that was quiet in the specimens may be as large as the usual ones in another text.
_QUIET_SHARE = 0.9
_HEADROOM = 1.2


class Rounding(NamedTuple):
    """Of one linear layer's inputs: ``round(inputs / divisors / scale) + zero``.

    The divisors move half of an input's size into its weights, which halves the rounding error.
    This is SmoothQuant (Xiao et al., 2023).
    """

    divisors: Array
    scale: Array | None = None  # without one, each call finds its own
    zero: Array | None = None

    @classmethod
    def fixed(cls, lowest: Array, highest: Array) -> "Rounding":
        peaks = np.maximum(-lowest, highest)
        divisors = np.sqrt(np.maximum(peaks, np.quantile(peaks, _QUIET_SHARE)), dtype=np.float32)
        below, above = (-lowest / divisors).max(), (highest / divisors).max()
        scale, zero = _HEADROOM * (below + above) / 255, np.rint(255 * below / (below + above))
        return cls(divisors, np.array(scale, np.float32), np.array(zero, np.uint8))

    @classmethod
    def per_call(cls, lowest: Array, highest: Array) -> "Rounding":
        return cls(np.sqrt(np.maximum(np.maximum(-lowest, highest), np.float32(0.1))))


def choose_roundings(
    encoder: Any, tokenizer: Tokenizer, *, fixed: bool
) -> dict[nn.Module, Rounding]:
    """From how large each input gets in some specimens. The same few stand out in every text."""
    ids = tokenizer([_SPECIMEN]).items
    batches = [ids[None]]
    if fixed:  # short texts and rare tokens reach further than prose does
        odd = np.linspace(0, encoder.config.vocab_size - 1, np.prod(_ODD_TEXTS), dtype=ids.dtype)
        odd = odd.reshape(_ODD_TEXTS, order="F")
        odd[:, [0, -1]] = ids[[0, -1]]
        batches.append(odd)
    rounding = Rounding.fixed if fixed else Rounding.per_call
    return {layer: rounding(*ends) for layer, ends in _input_ranges(encoder, batches).items()}


def _input_ranges(encoder: Any, batches: list[Array]) -> dict[nn.Module, tuple[Array, Array]]:
    """Each has zero within it."""
    ranges: dict[nn.Module, tuple[Array, Array]] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        table = inputs[0].flatten(end_dim=-2).cpu().numpy()
        lowest, highest = ranges.get(layer, (-1e-9, 1e-9))
        ranges[layer] = (
            np.minimum(lowest, table.min(axis=0)),
            np.maximum(highest, table.max(axis=0)),
        )

    layers = (module for module in encoder.modules() if isinstance(module, nn.Linear))
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    try:
        for batch in batches:
            ids = torch.tensor(batch, device=encoder.device)
            with torch.no_grad():
                token_states(encoder, ids, torch.ones_like(ids, dtype=torch.bool))
    finally:
        for hook in hooks:
            hook.remove()
    return ranges
