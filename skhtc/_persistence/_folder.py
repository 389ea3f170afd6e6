"""A saved model's folder: ``skhtc.json`` and the safetensors file that it names.

The arrays go to a new file first, and replacing the JSON is the one step that switches to them,
so a folder always holds a whole model.
"""

import json
import os
import re
import tempfile
import uuid
import zlib
from pathlib import Path
from typing import Any

import safetensors.numpy

from .._version import __version__
from ._codec import Encoder, decode

FORMAT = 1
_MANIFEST = "skhtc.json"
_WEIGHTS = re.compile(r"skhtc-[0-9a-f]{32}\.safetensors")
_OURS = re.compile(rf"{_WEIGHTS.pattern}|skhtc-[0-9a-f]{{32}}\.part")
_DESKTOP_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def save(estimator: Any, folder: str | os.PathLike[str]) -> None:
    from filelock import FileLock  # slow to import

    encoder = Encoder()
    encoder.encode(estimator)
    folder = Path(folder).expanduser()
    _check_replaceable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # Every rank of a distributed fit may save at once, and each removes what was there before.
    lock = f"skhtc-{zlib.crc32(os.fsencode(folder.resolve())):x}.lock"
    with FileLock(Path(tempfile.gettempdir(), lock), mode=0o666):
        _replace(folder, encoder)


def _replace(folder: Path, encoder: Encoder) -> None:
    earlier = [file for file in folder.iterdir() if _OURS.fullmatch(file.name)]
    weights = folder / f"skhtc-{uuid.uuid4().hex}.safetensors"
    draft = weights.with_suffix(".part")
    content = safetensors.numpy.save(encoder.arrays)
    manifest = {
        "format": FORMAT,
        "skhtc_version": __version__,
        "weights": weights.name,
        "weights_crc32": zlib.crc32(content),
        "objects": encoder.objects,
    }
    try:
        _write(weights, content)
        _write(draft, json.dumps(manifest).encode())
    except BaseException:
        weights.unlink(missing_ok=True)
        draft.unlink(missing_ok=True)
        raise
    draft.replace(folder / _MANIFEST)
    for file in earlier:
        file.unlink(missing_ok=True)


def _write(file: Path, content: bytes) -> None:
    with file.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _check_replaceable(folder: Path) -> None:
    if folder.is_file():
        raise FileExistsError(f"{folder} is a file. A model is saved as a folder.")
    names = {file.name for file in folder.glob("*") if not _OURS.fullmatch(file.name)}
    if others := sorted(names - {_MANIFEST} - _DESKTOP_FILES):
        raise FileExistsError(
            f"{folder} holds {others[0]!r}, which is not part of a saved model. "
            "Save to a new or empty folder."
        )


def load(folder: str | os.PathLike[str]) -> Any:
    """Open a model that an estimator's ``save`` wrote. No code from the folder is run.

    A neural model predicts on the device that it was given or, on a machine without that device,
    on the CPU.
    """
    folder = Path(folder).expanduser()
    if not (folder / _MANIFEST).is_file():
        raise FileNotFoundError(f"{folder} is not a saved model: it has no {_MANIFEST}.")
    damaged = f"The model in {folder} is damaged or incomplete"
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        version = int(manifest["format"])
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{damaged}: {_MANIFEST} cannot be read ({error}).") from None
    if version > FORMAT:
        raise ValueError(
            f"The model in {folder} has the newer format {version}, but skhtc {__version__} reads "
            f"formats up to {FORMAT}. Upgrade skhtc."
        )
    name = str(manifest.get("weights"))
    if not _WEIGHTS.fullmatch(name) or not (folder / name).is_file():
        raise ValueError(f"{damaged}: {name} is missing.")
    content = (folder / name).read_bytes()
    if zlib.crc32(content) != manifest.get("weights_crc32"):
        raise ValueError(f"{damaged}: {name} is truncated or changed.")
    try:
        return decode(manifest["objects"], safetensors.numpy.load(content))
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{damaged}: {error!r}.") from None
