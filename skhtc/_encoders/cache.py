"""What an encoder made of each text, kept on disk."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from skhtc._utils.ragged import Array

_SECONDS_TO_WAIT = 600
_PAGE_SIZE = 4096


class ArrayCache(NamedTuple):
    """Float16 arrays by a hash of their text. Several processes can use one file at once."""

    file: Path

    @classmethod
    def of(cls, folder: Path | None, settings: Any, graph: bytes | None) -> "ArrayCache | None":
        """The cache of an encoder with these settings, and this graph unless it runs on torch."""
        if folder is None:
            return None
        key = joblib.hash((settings, graph and (zlib.crc32(graph), zlib.adler32(graph))))
        return cls(folder / f"skhtc-vectors-{key}.sqlite")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.file, _SECONDS_TO_WAIT)) as database, database:
            database.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"
            )
            yield database

    @contextmanager
    def _if_usable(self) -> Iterator[None]:
        """A cache only saves time. One out of reach is done without, and a damaged one rebuilt."""
        with suppress(OSError):
            try:
                yield
            except sqlite3.OperationalError:
                pass
            except sqlite3.DatabaseError:
                self.file.unlink(missing_ok=True)

    def read(self, texts: list[str]) -> dict[str, Array]:
        """Of those that it has."""
        found = {}
        with self._if_usable(), self._open() as database:
            # SQLite reads the missing end of a last page as zeros.
            if self.file.stat().st_size % _PAGE_SIZE:
                raise sqlite3.DatabaseError
            database.execute("BEGIN")  # one lock for all of them
            query = "SELECT value FROM vectors WHERE key = ?"
            found = {text: database.execute(query, (_key(text),)).fetchone() for text in texts}
        return {text: np.frombuffer(row[0], np.float16) for text, row in found.items() if row}

    def write(self, arrays: dict[str, Array]) -> None:
        rows = [(_key(text), array.tobytes()) for text, array in arrays.items()]
        with self._if_usable(), self._open() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
