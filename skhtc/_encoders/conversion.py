"""A sentence encoder as an ONNX graph. Making one needs torch, so it is kept on disk."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from skhtc._encoders.pretrained import LengthLimits, Pretrained
from skhtc._encoders.runtime import shared
from skhtc._encoders.tokens import Tokenizer
from skhtc._storage.parts import pack, unpack
from skhtc._utils.files import replacing
from skhtc._utils.global_state import keeping_global_state
from skhtc._version import __version__


class Conversion(NamedTuple):
    tokenizer: Tokenizer
    limits: LengthLimits
    graph: bytes


@lru_cache(maxsize=2)
def converted(source: Pretrained, identity: str) -> Conversion:
    from huggingface_hub import constants

    file = Path(constants.HF_ASSETS_CACHE, "skhtc", __version__, f"{identity}.safetensors")
    with suppress(OSError, SafetensorError, ValueError, LookupError):  # it is absent or damaged
        return _read(file)
    with keeping_global_state():
        from skhtc._encoders.huggingface import length_limits, load_tokenizer
        from skhtc._encoders.sentence_module import SentenceModule

        tokenizer = load_tokenizer(source, "auto")
        graph = SentenceModule(source, tokenizer.n_prompt_tokens).to_graph(tokenizer)
        conversion = Conversion(tokenizer, length_limits(source), graph)
    with suppress(OSError):  # with nowhere to write, each process converts anew
        _write(conversion, file)
    return conversion


def _read(file: Path) -> Conversion:
    arrays = safetensors.numpy.load_file(file)
    part = unpack(json.loads(arrays["settings"].tobytes()), arrays)
    tokenizer, limits = Tokenizer.from_part(part["tokens"]), LengthLimits(*part["limits"])
    return Conversion(tokenizer, limits, shared(arrays["graph"].tobytes()))


def _write(conversion: Conversion, file: Path) -> None:
    arrays = {"graph": np.frombuffer(conversion.graph, dtype=np.uint8)}
    part = {"tokens": conversion.tokenizer.to_part(), "limits": list(conversion.limits)}
    settings = json.dumps(pack(part, arrays)).encode()
    arrays["settings"] = np.frombuffer(settings, dtype=np.uint8)
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as stream:
        stream.write(safetensors.numpy.save(arrays))
