"""Keeping each stage's latest epoch, so that a killed fit can resume."""

from pathlib import Path
from typing import Any, NamedTuple

import torch

from skhtc._utils.files import replacing


class Checkpoints(NamedTuple):
    """The files of one fit. `key` covers its data and settings, so fits can share a folder."""

    folder: Path | None
    key: str
    is_writer: bool

    def _file(self, stage: str) -> Path | None:
        return self.folder and self.folder / f"{self.key}-{stage}.pt"

    def read(self, stage: str) -> dict[str, Any] | None:
        if (file := self._file(stage)) and file.exists():
            return torch.load(file, map_location="cpu", weights_only=True)
        return None

    def write(self, stage: str, state: dict[str, Any]) -> None:
        if (file := self._file(stage)) and self.is_writer:
            with replacing(file) as stream:
                torch.save(state, stream)

    def remove(self) -> None:
        if self.folder and self.is_writer:
            for file in self.folder.glob(f"{self.key}-*"):
                file.unlink(missing_ok=True)
