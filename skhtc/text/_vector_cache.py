"""What an encoder made of each text, kept on disk."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from skhtc._utils.ragged import Array

_SECONDS_TO_WAIT = 600
_PAGE_SIZE = 4096


class VectorCache(NamedTuple):
    """Float16 arrays by a hash of their input. Several processes can use one file at once."""

    file: Path

    @classmethod
    def of(cls, folder: Path | None, settings: Any, graph: bytes | None) -> "VectorCache | None":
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

    def read(self, inputs: list[Any]) -> list[Array | None]:
        found: list[Any] = [None] * len(inputs)
        with self._if_usable(), self._open() as database:
            # SQLite reads the missing end of a last page as zeros.
            if self.file.stat().st_size % _PAGE_SIZE:
                raise sqlite3.DatabaseError
            database.execute("BEGIN")  # one lock for all of them
            query = "SELECT value FROM vectors WHERE key = ?"
            found = [database.execute(query, (_key(item),)).fetchone() for item in inputs]
        return [row and np.frombuffer(row[0], dtype=np.float16) for row in found]

    def write(self, inputs: list[Any], values: list[Array]) -> None:
        rows = [(_key(item), value.tobytes()) for item, value in zip(inputs, values, strict=True)]
        with self._if_usable(), self._open() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def fetch(
    inputs: list[Any], compute: Callable[[list[Any]], list[Array]], cache: VectorCache | None
) -> list[Array]:
    """The array of each input. Only distinct inputs that the cache lacks are computed."""
    known: dict[Any, Any] = dict.fromkeys(inputs)
    if cache is not None:
        known = dict(zip(known, cache.read(list(known)), strict=True))
    if new := [item for item, array in known.items() if array is None]:
        arrays = compute(new)
        known.update(zip(new, arrays, strict=True))
        if cache is not None:
            cache.write(new, arrays)
    return [known[item] for item in inputs]


def _key(item: str | bytes) -> bytes:
    content = item.encode(errors="surrogatepass") if isinstance(item, str) else item
    return hashlib.blake2b(content, digest_size=16).digest()
