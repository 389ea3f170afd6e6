"""Loading encoders from the Hugging Face Hub or a folder, and rebuilding saved ones."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from ._tokens import Tokenizer

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_UNKNOWN = 0.4


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Hush the loader's reports for a while, and say what to do if it fails."""
    verbosity, hook = logging.get_verbosity(), logging.set_tqdm_hook(_silent_bar)
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError) as error:
        raise OSError(
            f"The encoder {name!r} could not be loaded. Check its name and the connection to "
            f"huggingface.co, or download it elsewhere (hf download {name} --local-dir FOLDER) "
            f"and pass the folder. The cause: {error}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _silent_bar(factory: Any, args: Any, kwargs: Any) -> Any:
    return factory(*args, **kwargs | {"disable": True})


def load_tokenizer(
    name: str | os.PathLike[str], max_length: int, texts: list[str], *, special: bool
) -> Tokenizer:
    """An encoder's tokenizer, if it can represent the texts. `special` adds [CLS] and the like."""
    name = os.path.expanduser(name)
    with _loading(name):
        loaded = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        positions = getattr(
            AutoConfig.from_pretrained(name, trust_remote_code=False),
            "max_position_embeddings",
            None,
        )
    if special:
        # RoBERTa's positions start after its padding id.
        reserved = 2 * (loaded.pad_token_id == 1)
        max_length = min(max_length, loaded.model_max_length, (positions or np.inf) - reserved)
    tokenizer = Tokenizer(
        loaded.backend_tokenizer.to_str(), int(max_length), loaded.pad_token_id or 0, special
    )
    share = tokenizer.share_unknown(texts[:: 1 + len(texts) // 1000], loaded.unk_token_id)
    if share > _MOST_UNKNOWN:
        raise ValueError(
            f"The vocabulary of {name!r} cannot represent {share:.0%} of the characters in these "
            f"texts. Use a multilingual encoder, such as {MULTILINGUAL_ENCODER!r}."
        )
    return tokenizer


def load_encoder(name: str | os.PathLike[str]) -> tuple[str, dict[str, torch.Tensor]]:
    """A pretrained encoder's configuration as JSON, and its weights."""
    name = os.path.expanduser(name)
    with _loading(name):
        model = AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
    return model.config.to_json_string(use_diff=False), _encoding_part(model).state_dict()


def load_token_table(name: str | os.PathLike[str]) -> torch.Tensor:
    config, weights = load_encoder(name)
    encoder = build_encoder(config)
    encoder.load_state_dict(weights)
    return encoder.get_input_embeddings().weight.detach()


def build_encoder(config: str, dropout: float | None = None) -> Any:
    """An encoder with fresh weights. `dropout` replaces its own rates."""
    # These settings could name code to fetch, or a folder on the machine that trained it.
    settings = {
        key: value
        for key, value in json.loads(config).items()
        if not key.startswith("_") and "implementation" not in key and key != "auto_map"
    }
    for key, value in settings.items():
        if (
            dropout is not None
            and ("dropout" in key or "pdrop" in key)
            and isinstance(value, float)
        ):
            # Dropout inside attention would keep it off the fused kernel.
            settings[key] = 0.0 if "att" in key else dropout
    model = AutoModel.from_config(AutoConfig.for_model(**settings), trust_remote_code=False)
    return _encoding_part(model).float()


def _encoding_part(model: Any) -> Any:
    if hasattr(model, "decoder"):
        return model.get_encoder()
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model
