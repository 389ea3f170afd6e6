"""Pretrained encoders as torch modules: loading them, rebuilding saved ones, and pooling."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor
from transformers import AttentionInterface, AutoConfig, AutoModel, AutoTokenizer
from transformers.initialization import no_init_weights
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.utils import logging

from skhtc._encoders.conventions import TEMPLATE, UnsupportedEncoderError
from skhtc._encoders.legibility import legible_scripts
from skhtc._encoders.pretrained import LengthLimits, Pretrained, explaining_failure
from skhtc._encoders.tokens import Sequences, Tokenizer
from skhtc._utils.ragged import Array

_UNUSED_WEIGHTS = ("pooler.", "decoder.")
# Their layers take states and a mask, and nothing else, so they can be run one at a time.
_PLAIN_STACKS = ("bert", "roberta", "xlm-roberta")
_CHANGING_GLOBALS = threading.RLock()


@contextmanager
def _loading(source: Pretrained) -> Iterator[dict[str, Any]]:
    """Hush the loader's reports for a while, and yield its arguments."""
    with _CHANGING_GLOBALS:
        verbosity, hook = logging.get_verbosity(), logging.set_tqdm_hook(_silent_bar)
        logging.set_verbosity_error()
        options = {"subfolder": source.subfolder, "trust_remote_code": False}
        try:
            with explaining_failure(source.name):
                yield options | ({"revision": source.revision} if source.revision else {})
        finally:
            logging.set_verbosity(verbosity)
            logging.set_tqdm_hook(hook)


def _silent_bar(factory: Any, args: Any, kwargs: Any) -> Any:
    return factory(*args, **kwargs | {"disable": True})


def length_limits(source: Pretrained) -> LengthLimits:
    with _loading(source) as options:
        config = AutoConfig.from_pretrained(source.name, **options)
    # RoBERTa's positions start after its padding id. XLNet has no limit, which it writes as -1.
    reserved = 2 if getattr(config, "pad_token_id", None) == 1 else 0
    positions = (getattr(config, "max_position_embeddings", None) or 0) - reserved
    of_tokenizer = source.settings(source.subfolder, "tokenizer_config.json").get(
        "model_max_length"
    )
    own = source.conventions.max_length or of_tokenizer
    return LengthLimits(own, positions if positions > 0 else None)


def load_tokenizer(source: Pretrained, max_length: int | str) -> Tokenizer:
    """An encoder's tokenizer, which adds its prompt, [CLS] and the like."""
    conventions, loaded = source.conventions, _load_tokenizer(source)
    if loaded.truncation_side != "right":
        raise UnsupportedEncoderError(source.name, f"truncation_side={loaded.truncation_side!r}")
    if loaded.chat_template and conventions.applies_template:
        raise UnsupportedEncoderError(source.name, TEMPLATE)
    backend = _backend_of(loaded, source)
    if conventions.lower_case:
        steps = filter(None, [tokenizers.normalizers.Lowercase(), backend.normalizer])
        backend.normalizer = tokenizers.normalizers.Sequence(list(steps))
    tokenizer = Tokenizer(
        backend.to_str(),
        length_limits(source).choose(max_length),
        padding=loaded.pad_token_id or 0,
        adds_special_tokens=True,
        prompt=conventions.prompt,
    )
    return replace(tokenizer, scripts=legible_scripts(backend))


def load_bare_tokenizer(source: Pretrained, max_length: int) -> Tokenizer:
    """The same for its token table alone, with nothing added to a text."""
    loaded = _load_tokenizer(source)
    definition = _backend_of(loaded, source).to_str()
    return Tokenizer(definition, max_length, loaded.pad_token_id or 0, adds_special_tokens=False)


def _load_tokenizer(source: Pretrained) -> Any:
    with _loading(source) as options:
        return AutoTokenizer.from_pretrained(source.name, **options)


def _backend_of(loaded: Any, source: Pretrained) -> tokenizers.Tokenizer:
    try:
        return tokenizers.Tokenizer.from_str(loaded.backend_tokenizer.to_str())
    except Exception as error:  # `tokenizers` raises nothing more specific
        raise ValueError(
            f"The tokenizer of {source.name!r}, a {type(loaded).__name__}, is written in Python, "
            "so it could not be saved with the model. Use an encoder that has a tokenizer.json."
        ) from error


def load_encoder(source: Pretrained) -> Any:
    """A pretrained encoder, without its pooler or decoder."""
    with _loading(source) as options, torch.random.fork_rng(devices=[]):
        model, report = AutoModel.from_pretrained(
            source.name, dtype=torch.float32, output_loading_info=True, **options
        )
    if missing := sorted(k for k in report["missing_keys"] if not k.startswith(_UNUSED_WEIGHTS)):
        raise ValueError(
            f"The encoder {source.name!r} lacks {len(missing)} weights of its architecture, such "
            f"as {missing[0]!r}, which would be random. It has instead "
            f"{sorted(report['unexpected_keys'])[:3]}."
        )
    encoder = _encoding_part(model)
    encoder.config_json = model.config.to_json_string(use_diff=False)
    return encoder.eval()


def build_encoder(config: str, dropout: float | None = None) -> Any:
    """An encoder whose weights are still to be loaded. `dropout` replaces its own rates."""
    # These settings could name code to fetch, or a folder on the machine that trained it.
    settings = {
        key: value
        for key, value in json.loads(config).items()
        if not key.startswith("_") and "implementation" not in key and key != "auto_map"
    }
    for key, value in settings.items():
        is_rate = ("dropout" in key or "pdrop" in key) and isinstance(value, float)
        if dropout is not None and is_rate:
            # Dropout inside attention would keep it off the fused kernel.
            settings[key] = 0.0 if "att" in key else dropout
    with _CHANGING_GLOBALS, no_init_weights():
        model = AutoModel.from_config(AutoConfig.for_model(**settings), trust_remote_code=False)
    if layers_of(model):
        AttentionInterface.register("skhtc", _attention)
        model.config._attn_implementation = "skhtc"
    return _encoding_part(model).float()


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> Any:
    if query.device.type != "cpu":
        return sdpa_attention_forward(module, query, key, value, *args, **kwargs)
    # A CPU's bfloat16 kernel takes up to twelve times as long over the gradients of short texts.
    with torch.autocast("cpu", enabled=False):
        exact = query.float(), key.float(), value.float()
        return sdpa_attention_forward(module, *exact, *args, **kwargs)


def _encoding_part(model: Any) -> Any:
    model.config.use_cache = False  # a decoder would keep its keys and values, to go on writing
    if hasattr(model, "decoder"):
        return model.get_encoder()
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model


def layers_of(encoder: Any) -> Any:
    """The layers of an encoder that can be cut between any two, and otherwise none."""
    is_plain = encoder.config.model_type in _PLAIN_STACKS and not encoder.config.is_decoder
    return encoder.encoder.layer if is_plain else []


def token_states(encoder: Any, ids: Tensor, mask: Tensor, n_layers: int | None = None) -> Tensor:
    """The states after the first `n_layers`, or after all."""
    if layers := layers_of(encoder):
        return run_layers(layers[:n_layers], encoder.embeddings(input_ids=ids.long()), mask)
    return encoder(input_ids=ids.long(), attention_mask=mask.long()).last_hidden_state


def states_of_each(encoder: Any, tokens: Sequences, n_layers: int | None = None) -> list[Array]:
    """The same for a few texts, on the CPU and without padding."""
    ids, mask = tokens.pad(np.arange(len(tokens.lengths)))
    with torch.no_grad():
        states = token_states(encoder, torch.tensor(ids), torch.tensor(mask), n_layers)
    return [of_text[is_real] for of_text, is_real in zip(states.numpy(), mask, strict=True)]


def run_layers(layers: Any, states: Tensor, mask: Tensor) -> Tensor:
    # The whole encoder would wait for the device, to see whether the mask hides anything.
    mask = mask[:, None, None, :].expand(-1, 1, mask.shape[1], -1)
    for layer in layers:
        states = layer(states, mask)
    return states


def pool(states: Tensor, mask: Tensor, mode: str) -> Tensor:
    """One vector for each text, from the states of the tokens that `mask` marks."""
    states, weights = states.float(), mask.float()[..., None]
    positions = torch.arange(1, states.shape[1] + 1, device=states.device)[:, None]
    if mode == "max":
        return (states - 1e9 * (1 - weights)).amax(dim=1)
    if mode == "cls":  # the first token that counts
        weights = weights * (weights.cumsum(dim=1) == 1)
    elif mode == "lasttoken":
        weights = (positions == (positions * weights).amax(dim=1, keepdim=True)).float()
    elif mode == "weightedmean":
        weights = weights * positions
    totals = weights.sum(dim=1).clamp(min=1)
    return (states * weights).sum(dim=1) / (totals.sqrt() if "sqrt" in mode else totals)
