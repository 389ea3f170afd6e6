"""The `memory` parameter."""

from pathlib import Path
from typing import Any

import joblib


def cache_folder(memory: Any) -> Path | None:
    """The folder, which is made if need be."""
    location = memory.location if isinstance(memory, joblib.Memory) else memory
    if location is None:
        return None
    folder = Path(location).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
