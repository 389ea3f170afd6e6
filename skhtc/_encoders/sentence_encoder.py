"""A frozen sentence encoder: on ONNX Runtime on a CPU, and on torch on a GPU."""

import shutil
import sys
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from skhtc._encoders.cache import ArrayCache
from skhtc._encoders.conversion import converted
from skhtc._encoders.encoder import Encoder
from skhtc._encoders.operators import check_graph
from skhtc._encoders.pretrained import Pretrained
from skhtc._encoders.runtime import open_session, run_graph, shared
from skhtc._encoders.tokens import Sequences, Tokenizer
from skhtc._storage.parts import Part, expect_kind
from skhtc._utils.global_state import keeping_global_state
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array
from skhtc._utils.vectors import unit

_TEXTS_AT_ONCE = 4096


@dataclass
class SentenceEncoder:
    """Gives each text a float16 vector of unit length, which depends on that text alone."""

    source: Pretrained
    identity: str | None  # of the source, when the graph was made from it
    tokenizer: Tokenizer
    device: str  # "cpu", or a torch device
    graph: bytes
    n_jobs: int | None
    cache: ArrayCache | None = None

    @classmethod
    def open(
        cls,
        source: Pretrained,
        max_length: int | str,
        device: str,
        n_jobs: int | None,
        folder: Path | None,
    ) -> "SentenceEncoder":
        """`folder` is where vectors are cached, if anywhere."""
        device = find_device(device, must_exist=True)
        tokenizer, limits, graph = converted(source, source.identity)
        tokenizer = replace(tokenizer, max_length=limits.choose(max_length))
        settings = source.identity, tokenizer.max_length
        cache = ArrayCache.of(folder, settings, graph if device == "cpu" else None)
        return cls(source, source.identity, tokenizer, device, graph, n_jobs, cache)

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be opened on a machine without a GPU."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _on_gpu(self) -> tuple[Any, Any] | None:
        """A GPU needs the pretrained encoder. If that has changed or gone, the graph runs."""
        if find_device(self.device, must_exist=False) == "cpu":
            return None
        with keeping_global_state():
            from skhtc._encoders.hardware import Hardware
            from skhtc._encoders.sentence_module import SentenceModule
        source = replace(self.source)  # as it is now
        try:
            if source.revision is None and source.identity != self.identity:
                return None
            module = SentenceModule(source, self.tokenizer.n_prompt_tokens)
        except (OSError, ValueError):
            return None
        # In half precision a text's vector would depend on the shape of its batch.
        hardware = Hardware.for_predicting(self.device, "float32")
        return module.to(hardware.device).eval(), hardware

    def __call__(self, texts: list[str], progress: Progress | None = None) -> Array:
        # The cache of a GPU's vectors must not get the graph's, which differ slightly.
        is_as_fitted = self.device == "cpu" or self._on_gpu is not None
        encoder = Encoder(self.tokenizer, self._run, self.cache if is_as_fitted else None)
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        parts = [np.array(encoder(texts[n : n + _TEXTS_AT_ONCE], progress)) for n in starts]
        return np.vstack(parts) if parts else np.zeros((0, 0), dtype=np.float16)

    def _run(self, tokens: Sequences, progress: Progress | None) -> list[Array]:
        if self._on_gpu is None:
            return list(unit(np.array(run_graph(self.graph, self.n_jobs, tokens, progress))))
        module, hardware = self._on_gpu
        return list(unit(module.encode(tokens, hardware, progress)))

    def to_part(self) -> Part:
        return {
            "kind": "onnx_encoder",
            "name": self.source.name,
            "revision": self.source.revision,
            "prompt": self.source.prompt,
            "identity": self.identity,
            "tokens": self.tokenizer.to_part(),
            "graph": np.frombuffer(self.graph, dtype=np.uint8),
        }

    @classmethod
    def from_part(cls, part: Part, device: str, n_jobs: int | None) -> "SentenceEncoder":
        """Only the graph is saved, so a GPU, which needs the encoder again, must be asked for."""
        expect_kind(part, "onnx_encoder")
        source = Pretrained(part["name"], part["revision"], part["prompt"])
        graph = shared(part["graph"].tobytes())
        check_graph(graph)
        open_session(graph)
        device = "cpu" if device == "auto" else device
        return cls(
            source, part["identity"], Tokenizer.from_part(part["tokens"]), device, graph, n_jobs
        )


def find_device(name: str, *, must_exist: bool) -> str:
    """Read `device`. It imports torch only where there may be a GPU."""
    may_have_gpu = "torch" in sys.modules or name == "mps" or _has_nvidia_driver()
    if name == "cpu" or not (may_have_gpu or (must_exist and name != "auto")):
        return "cpu"
    with keeping_global_state():
        from skhtc._encoders.hardware import Hardware
    device = Hardware.for_predicting(name, "float32").device
    if must_exist and name != "auto" and device.type == "cpu":
        raise ValueError(f"device={name!r} is not available on this machine. Use 'auto'.")
    return str(device)


@lru_cache
def _has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None
