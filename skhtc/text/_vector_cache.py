"""What an encoder made of each text, kept on disk."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skhtc._utils.ragged import Array

_SECONDS_TO_WAIT = 600


class VectorCache(NamedTuple):
    """Float16 arrays by a hash of their text. Several processes can use one file at once."""

    file: Path

    @classmethod
    def of(cls, folder: Path | None, encoder_key: str) -> "VectorCache | None":
        return None if folder is None else cls(folder / f"skhtc-vectors-{encoder_key}.sqlite")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.file, _SECONDS_TO_WAIT)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"
            )
            yield database

    def read(self, texts: list[str]) -> list[Array | None]:
        with self._open() as database:
            database.execute("BEGIN")  # one lock for all the texts
            query = "SELECT value FROM vectors WHERE key = ?"
            found = [database.execute(query, (_key(text),)).fetchone() for text in texts]
        return [row and np.frombuffer(row[0], dtype=np.float16) for row in found]

    def write(self, texts: list[str], values: list[Array]) -> None:
        rows = [(_key(text), value.tobytes()) for text, value in zip(texts, values, strict=True)]
        with self._open() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
