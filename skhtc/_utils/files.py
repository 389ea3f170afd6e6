"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(file: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """A stream whose content becomes `file` when the block ends, and survives a power cut.

    A symbolic link stays one. The file gets the permissions of `like`, or else keeps its own.
    """
    file = Path(os.path.realpath(file))
    like = like or file
    draft = file.with_name(f"{file.name}.{uuid.uuid4().hex}.part")
    # Until it has those permissions, nobody else may open it.
    opener = partial(os.open, mode=0o600 if like.exists() else 0o666)
    try:
        with open(draft, "xb", opener=opener) as stream:
            if like.exists():
                shutil.copymode(like, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(file.parent)


def sync_folder(folder: Path) -> None:
    """A new name is on the disk only once its folder is. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
