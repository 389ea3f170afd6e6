"""Finding a pretrained encoder, and reading how it wants to be used. This needs no torch."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from skhtc._utils import validation as check

ENCODER = check.instance_of("a model's name or folder", str, os.PathLike)
REVISION = check.NONE | check.instance_of("a branch, tag or commit", str)

_POOLING_KEYS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_USUAL_PROMPTS = ("classification", "Classification", "query")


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


class Pooling(NamedTuple):
    """How token states become one vector."""

    modes: tuple[str, ...] = ("mean",)
    skips_prompt: bool = False


@dataclass(frozen=True)
class Pretrained:
    """A folder, or one commit of a repository on the Hugging Face Hub."""

    name: str
    revision: str | None = None

    @classmethod
    def find(cls, name: str | os.PathLike[str], revision: str | None = None) -> "Pretrained":
        name = os.fspath(name)
        if (folder := Path(name).expanduser()).is_dir():
            if revision is not None:
                raise ValueError(f"revision is for a model on the Hub, but {name!r} is a folder.")
            return cls(str(folder))
        with explaining_failure(name):
            config = cls(name, revision).file("config.json")
            if config is None:
                raise FileNotFoundError("it has no config.json.")
        return cls(name, config.parent.name)

    def file(self, path: str) -> Path | None:
        """A file of the encoder's, if it has that one. What is cached needs no connection."""
        if os.path.isdir(self.name):
            return file if (file := Path(self.name, path)).is_file() else None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        if cached := try_to_load_from_cache(self.name, path, revision=self.revision):
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(self.name, path, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            return None

    def settings(self, *path: str) -> Any:
        with explaining_failure(self.name):
            file = self.file("/".join(filter(None, path)))
            return {} if file is None else json.loads(file.read_bytes())

    @cached_property
    def identity(self) -> str:
        """A hash that changes whenever the encoder does."""
        if self.revision is not None:
            return joblib.hash((self.name, self.revision))
        files = sorted(file for file in Path(self.name).resolve().rglob("*") if file.is_file())
        return joblib.hash([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])

    @cached_property
    def modules(self) -> list[tuple[str, str]]:
        """The kind and the subfolder of each of a sentence-transformers model's steps."""
        steps = [(m["type"].rpartition(".")[2], m["path"]) for m in self.settings("modules.json")]
        if others := {kind for kind, _ in steps} - {"Transformer", "Pooling", "Dense", "Normalize"}:
            raise ValueError(
                f"The encoder {self.name!r} has a {min(others)} module. Only a transformer with "
                "pooling, dense and normalising layers can be used."
            )
        return steps

    @property
    def subfolder(self) -> str:
        return dict(self.modules).get("Transformer", "")

    @property
    def pooling(self) -> Pooling:
        if (subfolder := dict(self.modules).get("Pooling")) is None:
            return Pooling()
        config = self.settings(subfolder, "config.json")
        modes = config.get("pooling_mode") or [m for k, m in _POOLING_KEYS.items() if config.get(k)]
        modes = [modes] if isinstance(modes, str) else modes or ["mean"]
        return Pooling(tuple(modes), skips_prompt=not config.get("include_prompt", True))

    @property
    def prompt(self) -> str:
        """What goes before every text: the default prompt, or else one that suits classifying."""
        config = self.settings("config_sentence_transformers.json") if self.modules else {}
        prompts = config.get("prompts") or {}
        names = [config.get("default_prompt_name"), *_USUAL_PROMPTS]
        return next((prompts[name] for name in names if prompts.get(name)), "")

    @property
    def sentence_settings(self) -> dict[str, Any]:
        return self.settings(self.subfolder, "sentence_bert_config.json") if self.modules else {}
