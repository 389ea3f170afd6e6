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

from skhtc._storage.parts import Part, pack
from skhtc._utils.files import replacing, sync_folder
from skhtc._utils.ragged import Array
from skhtc._version import __version__

FORMAT = 3
_MANIFEST = "skhtc.json"
_WEIGHTS = re.compile(r"skhtc-[0-9a-f]{32}\.safetensors")
_OURS = re.compile(rf"{_WEIGHTS.pattern}|skhtc.*[0-9a-f]{{32}}\.part")
_DESKTOP_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def write_folder(parts: Part, folder: str | os.PathLike[str]) -> None:
    from filelock import FileLock  # slow to import

    arrays: dict[str, Array] = {}
    tree = {name: pack(part, arrays, name) for name, part in parts.items()}
    folder = Path(folder).expanduser()
    _check_replaceable(folder)
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        sync_folder(folder.parent)
    # Every rank of a distributed fit may save at once, and each removes what was there before.
    lock = f"skhtc-{zlib.crc32(os.fsencode(folder.resolve())):x}.lock"
    with FileLock(Path(tempfile.gettempdir(), lock), mode=0o666):
        _replace(folder, tree, safetensors.numpy.save(arrays))


def _replace(folder: Path, tree: dict[str, Any], content: bytes) -> None:
    earlier = [file for file in folder.iterdir() if _OURS.fullmatch(file.name)]
    weights = folder / f"skhtc-{uuid.uuid4().hex}.safetensors"
    manifest = {
        "format": FORMAT,
        "skhtc_version": __version__,
        "weights": weights.name,
        "weights_crc32": zlib.crc32(content),
        **tree,
    }
    manifest["crc32"] = checksum(manifest)
    lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in manifest.items())
    text = f"{{\n{lines}\n}}\n".encode()
    file = folder / _MANIFEST
    try:
        with replacing(weights, like=next(iter(earlier), None)) as stream:
            stream.write(content)
        with replacing(file) as stream:
            stream.write(text)
    except BaseException:
        if not file.exists() or file.read_bytes() != text:
            weights.unlink(missing_ok=True)
        raise
    for old in earlier:
        old.unlink(missing_ok=True)


def checksum(manifest: dict[str, Any]) -> int:
    """Of the content and not of its spacing, which version control may change."""
    content = {key: value for key, value in manifest.items() if key != "crc32"}
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def _check_replaceable(folder: Path) -> None:
    if folder.is_file():
        raise FileExistsError(f"{folder} is a file. A model is saved as a folder.")
    names = {file.name for file in folder.glob("*") if not _OURS.fullmatch(file.name)}
    if others := sorted(names - {_MANIFEST} - _DESKTOP_FILES):
        raise FileExistsError(
            f"{folder} holds {others[0]!r}, which is not part of a saved model. "
            "Save to a new or empty folder."
        )


def read_folder(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The manifest and the arrays of a model in any format, checked against their checksums."""
    if not (folder / _MANIFEST).is_file():
        raise FileNotFoundError(f"{folder} is not a saved model: it has no {_MANIFEST}.")
    missing = None
    while True:
        manifest = _read_manifest(folder)
        name = str(manifest.get("weights"))
        if name == missing or not _WEIGHTS.fullmatch(name):
            raise damaged(folder, f"{name} is missing")
        try:
            content = (folder / name).read_bytes()
            break
        except FileNotFoundError:
            missing = name  # another process may just have saved, and then the manifest is new
    if zlib.crc32(content) != manifest.get("weights_crc32"):
        raise damaged(folder, f"{name} is truncated or changed")
    return manifest, safetensors.numpy.load(content)


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        version = int(manifest["format"])
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(folder, f"{_MANIFEST} cannot be read ({error})") from None
    if version > FORMAT:
        raise ValueError(
            f"The model in {folder} has the newer format {version}, but skhtc {__version__} reads "
            f"formats up to {FORMAT}. Upgrade skhtc."
        )
    if version != 1 and manifest.get("crc32") != checksum(manifest):
        raise damaged(folder, f"{_MANIFEST} was changed")
    return manifest


def damaged(folder: Path, cause: str) -> ValueError:
    return ValueError(f"The model in {folder} is damaged or incomplete: {cause}.")
