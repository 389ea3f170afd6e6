"""Finding a pretrained encoder and its files. This needs no torch."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from skhtc._encoders.conventions import Conventions, read_conventions
from skhtc._utils import checks as check

ENCODER = check.instance_of("a model's name or folder", str, os.PathLike)
REVISION = check.NONE | check.instance_of("a branch, tag or commit", str)
PROMPT = check.NONE | check.instance_of("a string", str)
MAX_LENGTH = check.integer(4) | check.AUTO
USUAL_LENGTH = 256

_ABSENT: set[tuple[str, str | None, str]] = set()  # so that each is asked for only once


@contextmanager
def explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise OSError(
            f"The encoder {name!r} could not be loaded. Check its name and the connection to "
            f"huggingface.co, or download it elsewhere (hf download {name} --local-dir FOLDER) "
            f"and pass the folder. The cause: {error}"
        ) from error


class LengthLimits(NamedTuple):
    """In tokens. None is no limit."""

    own: int | None  # that the encoder was trained with
    positions: int | None  # that it has embeddings for

    def choose(self, max_length: int | str) -> int:
        """Read the `max_length` parameter."""
        if isinstance(max_length, str):
            return min(filter(None, (USUAL_LENGTH, *self)))
        if self.positions is not None and max_length > self.positions:
            raise ValueError(
                f"max_length={max_length} is more than the encoder's {self.positions} positions."
            )
        return int(max_length)


@dataclass(frozen=True)
class Pretrained:
    """A folder, or one commit of a repository on the Hugging Face Hub."""

    name: str
    revision: str | None = None
    prompt: str | None = None  # in place of its own

    @classmethod
    def find(cls, name: str | os.PathLike[str], revision: str | None = None) -> "Pretrained":
        name = os.fspath(name)
        if (folder := Path(name).expanduser()).is_dir():
            if revision is not None:
                raise ValueError(f"revision is for a model on the Hub, but {name!r} is a folder.")
            return cls(str(folder))
        with explaining_failure(name):
            return cls(name, _download(name, revision, "config.json").parent.name)

    def file(self, path: str) -> Path | None:
        """A file of the encoder's, if it has that one. What is cached needs no connection."""
        if os.path.isdir(self.name):
            return file if (file := Path(self.name, path)).is_file() else None
        return _download_if_present(self.name, self.revision, path)

    def settings(self, *path: str) -> Any:
        """The content of a JSON file or the text of another, or {} if it has no such file."""
        with explaining_failure(self.name):
            file = self.file("/".join(filter(None, path)))
            if file is None:
                return {}
            return json.loads(file.read_bytes()) if file.suffix == ".json" else file.read_bytes()

    @cached_property
    def subfolder(self) -> str:
        """Of the transformer."""
        return next((module["path"] for module in self.settings("modules.json")), "")

    @cached_property
    def conventions(self) -> Conventions:
        own = read_conventions(self.name, self.settings)
        return own if self.prompt is None else own._replace(prompt=self.prompt)

    @cached_property
    def identity(self) -> str:
        """A hash that changes whenever the encoder's vectors may."""
        content: Any = self.name, self.revision
        if self.revision is None:
            files = sorted(file for file in Path(self.name).resolve().rglob("*") if file.is_file())
            content = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        return joblib.hash(repr((content, self.conventions)))


def _download(name: str, revision: str | None, path: str) -> Path:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, path, revision=revision)
    if cached is None:
        return Path(hf_hub_download(name, path, revision=revision))
    if not isinstance(cached, str):  # the cache knows that there is none
        raise errors.LocalEntryNotFoundError(f"it has no {path}.")
    return Path(cached)


def _download_if_present(name: str, revision: str | None, path: str) -> Path | None:
    """Offline, or behind a mirror, a file that does not exist looks like one out of reach.

    As in sentence-transformers, either is absent. A server's other answers are errors.
    """
    from huggingface_hub import errors

    if (name, revision, path) in _ABSENT:
        return None
    try:
        return _download(name, revision, path)
    except errors.EntryNotFoundError as error:
        response = getattr(error.__cause__, "response", None)
        if response is not None and response.status_code not in (403, 404):
            raise
        _ABSENT.add((name, revision, path))
        return None
