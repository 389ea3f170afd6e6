"""Where a network runs: its device, its number format and its fellow processes."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import distributed

from skhtc._utils.ragged import Array


class _WithoutCudnnAttention:
    """cuDNN builds its attention anew for each shape, and batches of texts have hundreds.

    Torch's switch is global. Its own `sdpa_kernel` would leave it off if two threads overlapped.
    """

    def __init__(self) -> None:
        self._lock, self._n_users, self._was_enabled = threading.Lock(), 0, False

    def __enter__(self) -> None:
        with self._lock:
            if self._n_users == 0:
                self._was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
                torch.backends.cuda.enable_cudnn_sdp(False)
            self._n_users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_users -= 1
            if self._n_users == 0:
                torch.backends.cuda.enable_cudnn_sdp(self._was_enabled)


_WITHOUT_CUDNN_ATTENTION = _WithoutCudnnAttention()


def _is_present(device: torch.device) -> bool:
    if device.type == "cuda":
        return (device.index or 0) < torch.cuda.device_count()
    return device.type == "cpu" or torch.backends.mps.is_available()


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)


def _choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    # Emulated bfloat16 is slower than float32, so it needs the processor's own instructions.
    is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    n_ranks: int = 1

    @classmethod
    def for_training(cls, name: str, precision: str) -> "Hardware":
        device = _choose_device(name)
        if not _is_present(device):
            raise ValueError(f"device={name!r} is not available on this machine. Use 'auto'.")
        dtype = _choose_dtype(precision, device)
        has_group = distributed.is_available() and distributed.is_initialized()
        if not has_group and "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls(device, dtype)
        if device.type == "cuda":  # NCCL exchanges objects through the current device
            torch.cuda.set_device(device)
        if not has_group:
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        return cls(device, dtype, distributed.get_rank(), distributed.get_world_size())

    @classmethod
    def for_predicting(cls, name: str, precision: str) -> "Hardware":
        """A missing device gives way to the CPU, on which predictions are always in float32."""
        device = _choose_device(name)
        if device.type == "cpu" or not _is_present(device):
            return cls(torch.device("cpu"), torch.float32)
        return cls(device, _choose_dtype(precision, device))

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """The setting of a forward pass: its number format, and its attention kernels."""
        kind, is_mixed = self.device.type, self.dtype != torch.float32
        with (
            torch.autocast(kind, self.dtype if is_mixed else None, enabled=is_mixed),
            _WITHOUT_CUDNN_ATTENTION if kind == "cuda" else nullcontext(),
        ):
            yield

    def tensor(self, array: Array) -> torch.Tensor:
        """Copy to the device, without waiting for it."""
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    @contextmanager
    def seeded(self, *seeds: int) -> Iterator[None]:
        """Seed torch's generators for a block, then put them back as they were."""
        seed = int(np.random.SeedSequence(seeds).generate_state(1)[0])
        kind = self.device.type
        devices = [] if kind == "cpu" else [self.device]
        with torch.random.fork_rng(devices, device_type="mps" if kind == "mps" else "cuda"):
            torch.default_generator.manual_seed(seed)
            if kind == "cuda":
                torch.cuda.default_generators[self.device.index].manual_seed(seed)
            elif kind == "mps":
                torch.mps.manual_seed(seed)
            yield

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, in the order of the ranks."""
        values = [value] * self.n_ranks
        if self.n_ranks > 1:
            distributed.all_gather_object(values, value)
        return values

    def agree_on(self, value: Any) -> Any:
        """The first rank's value. Sums on a GPU do not repeat exactly, so others' may differ."""
        values = [value]
        if self.n_ranks > 1:
            distributed.broadcast_object_list(values)
        return values[0]
