"""A frozen sentence encoder: on ONNX Runtime on a CPU, and on torch on a GPU."""

import json
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from skhtc._storage.parts import Part, expect_kind, pack, unpack
from skhtc._utils.files import replacing
from skhtc._utils.global_state import keeping_global_state
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array
from skhtc._version import __version__
from skhtc.text._pretrained import Pretrained
from skhtc.text._runtime import open_session, run_graph, shared
from skhtc.text._tokens import Tokenizer
from skhtc.text._vector_cache import VectorCache, fetch

_TEXTS_AT_ONCE = 4096
_NO_LIMIT = 2**20


@dataclass
class SentenceEncoder:
    """Gives each text a float16 vector of unit length, which depends on that text alone."""

    source: Pretrained
    tokenizer: Tokenizer
    device: str  # "cpu", or a torch device that is present
    graph: bytes | None  # exported when first needed, if it was fitted on a GPU
    n_jobs: int | None
    cache: VectorCache | None = None

    @classmethod
    def open(
        cls,
        source: Pretrained,
        max_length: int,
        device: str,
        n_jobs: int | None,
        folder: Path | None,
    ) -> "SentenceEncoder":
        """`folder` is where vectors are cached, if anywhere."""
        device = find_device(device, must_exist=True)
        if device == "cpu":
            tokenizer, graph = _exported(source, source.identity)
        else:
            tokenizer, graph = _load_tokenizer(source), None
        tokenizer = replace(tokenizer, max_length=min(max_length, tokenizer.max_length))
        cache = VectorCache.of(folder, (source.identity, tokenizer.max_length), graph)
        return cls(source, tokenizer, device, graph, n_jobs, cache)

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be opened on a machine without a GPU, a connection or the cache."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"graph": self._graph()}

    def _graph(self) -> bytes:
        if self.graph is None:
            self.graph = _exported(self.source, self.source.identity)[1]
        return self.graph

    @cached_property
    def _on_gpu(self) -> tuple[Any, Any] | None:
        if find_device(self.device, must_exist=False) == "cpu":
            return None
        with keeping_global_state():
            from skhtc.text._hardware import Hardware
            from skhtc.text._sentence_module import SentenceModule
        # In half precision a text's vector would depend on the shape of its batch.
        hardware = Hardware.for_predicting(self.device, "float32")
        module = SentenceModule(self.source, self.tokenizer.n_prompt_tokens)
        return module.to(hardware.device).eval(), hardware

    def __call__(self, texts: list[str], progress: Progress | None = None) -> Array:
        vectors = np.zeros((0, 0), dtype=np.float16)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = self._fetch(texts[start : start + _TEXTS_AT_ONCE], progress)
            if start == 0:
                vectors = np.empty((len(texts), len(part[0])), dtype=np.float16)
            vectors[start : start + len(part)] = part
        return vectors

    def _fetch(self, texts: list[str], progress: Progress | None) -> list[Any]:
        encoded: list[str] = []

        def encode(new: list[str]) -> list[Array]:
            encoded.extend(new)
            return list(self._encode(new, progress))

        vectors = fetch(texts, encode, self.cache)
        if progress is not None:
            progress.skip(len(texts) - len(encoded))
        return vectors

    def _encode(self, texts: list[str], progress: Progress | None) -> Array:
        tokens = self.tokenizer(texts)
        if self._on_gpu is not None:
            module, hardware = self._on_gpu
            return unit(module.encode(tokens, hardware, progress)).astype(np.float16)
        vectors = []
        for part in run_graph(self._graph(), tokens, self.n_jobs):
            vectors += part
            if progress is not None:
                progress.advance(len(part))
        return unit(np.array(vectors)).astype(np.float16)

    def to_part(self) -> Part:
        return {
            "kind": "onnx_encoder",
            "name": self.source.name,
            "revision": self.source.revision,
            "tokens": self.tokenizer.to_part(),
            "graph": np.frombuffer(self._graph(), dtype=np.uint8),
        }

    @classmethod
    def from_part(cls, part: Part, device: str, n_jobs: int | None) -> "SentenceEncoder":
        """Only the graph is saved, so a GPU, which needs the encoder again, must be asked for."""
        expect_kind(part, "onnx_encoder")
        source, graph = Pretrained(part["name"], part["revision"]), shared(part["graph"].tobytes())
        open_session(graph)
        device = "cpu" if device == "auto" else device
        return cls(source, Tokenizer.from_part(part["tokens"]), device, graph, n_jobs)


def unit(vectors: Array) -> Array:
    """Each row at length 1, unless it is 0."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def find_device(name: str, *, must_exist: bool) -> str:
    """Read `device`. It imports torch only where there may be a GPU."""
    may_have_gpu = "torch" in sys.modules or name == "mps" or _has_nvidia_driver()
    if name == "cpu" or not (may_have_gpu or (must_exist and name != "auto")):
        return "cpu"
    with keeping_global_state():
        from skhtc.text._hardware import Hardware
    device = Hardware.for_predicting(name, "float32").device
    if must_exist and name != "auto" and device.type == "cpu":
        raise ValueError(f"device={name!r} is not available on this machine. Use 'auto'.")
    return str(device)


@lru_cache
def _has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def _load_tokenizer(source: Pretrained) -> Tokenizer:
    with keeping_global_state():
        from skhtc.text._transformers import load_tokenizer

        return load_tokenizer(source, _NO_LIMIT)


@lru_cache(maxsize=2)
def _exported(source: Pretrained, identity: str) -> tuple[Tokenizer, bytes]:
    """Exporting needs torch and may be slow, so its result is kept in Hugging Face's cache."""
    from huggingface_hub import constants

    file = Path(constants.HF_ASSETS_CACHE, "skhtc", __version__, f"{identity}.safetensors")
    if file.is_file():
        arrays = safetensors.numpy.load_file(file)
        part = unpack(json.loads(arrays["tokens"].tobytes()), arrays)
        return Tokenizer.from_part(part), shared(arrays["graph"].tobytes())
    tokenizer = _load_tokenizer(source)
    with keeping_global_state():
        from skhtc.text._sentence_module import SentenceModule

        graph = SentenceModule(source, tokenizer.n_prompt_tokens).to_graph(tokenizer)
    arrays = {"graph": np.frombuffer(graph, dtype=np.uint8)}
    settings = json.dumps(pack(tokenizer.to_part(), arrays)).encode()
    arrays["tokens"] = np.frombuffer(settings, dtype=np.uint8)
    with suppress(OSError):  # with nowhere to write, each process exports anew
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as stream:
            stream.write(safetensors.numpy.save(arrays))
    return tokenizer, graph
