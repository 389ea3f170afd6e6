"""A table of text, category and number columns."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from skhtc._inputs.inputs import Evidence, Inputs, take_items
from skhtc._inputs.sketch import sketch_texts
from skhtc._labels.copies import Sketch
from skhtc._utils.limits import MAX_TEXT_LENGTH
from skhtc._utils.ragged import Array

Role = Literal["text", "category", "boolean", "number"]

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_TEXTS = {"string", "mixed", "mixed-integer", "empty"}
# About the fewest bytes of UTF-8 that a token takes, in any script.
BYTES_PER_TOKEN = 3
_TRUTH_VALUES = dict.fromkeys(["true", "1", "1.0", "yes", "t", "y"], "True")
_TRUTH_VALUES |= dict.fromkeys(["false", "0", "0.0", "no", "f", "n"], "False") | {"": ""}


class Column(NamedTuple):
    name: Any
    role: Role


def role_of(name: Any, series: Any) -> Role:
    """What a pandas or polars column holds, judged by its type."""
    values = series.to_numpy()
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind == "boolean" or (kind == "string" and _are_truth_values(values)):
        return "boolean"
    if str(series.dtype).lower().startswith(("categor", "enum")):
        return "category"
    if kind in _NUMBERS and not pd.isna(values).all():
        return "number"
    if kind in _TEXTS | _NUMBERS:
        return "text"
    raise ValueError(
        f"The column {name!r} holds {kind} values, and not text, categories or numbers. "
        "Convert it, or leave it out."
    )


def _are_truth_values(values: Array) -> bool:
    """As a spreadsheet writes them."""
    words = {cell[:9].strip().casefold() for cell in values if isinstance(cell, str)}
    return any(words) and all(word in ("true", "false", "") for word in words)


def read_cells(column: Column, series: Any) -> list[Any]:
    """Strings, with "" for a missing one, or floats, with NaN."""
    readers: dict[str, Any] = {"number": _read_number, "boolean": _read_truth_value}
    read = readers.get(column.role, _read_text)
    cells = series.to_list()
    for row, cell in enumerate(cells):
        try:
            cells[row] = read(cell)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Row {row} of the column {column.name!r} is faulty: {error}"
            ) from None
    return cells


def _read_number(cell: Any) -> float:
    return np.nan if pd.isna(cell) is True or cell == "" else float(cell)


def _read_truth_value(cell: Any) -> str:
    if (word := _read_text(cell).strip().casefold()) not in _TRUTH_VALUES:
        raise ValueError(f"it is {cell!r:.60}, but in fit the column held truth values.")
    return _TRUTH_VALUES[word]


def _read_text(cell: Any) -> str:
    if isinstance(cell, str):
        if len(cell) > MAX_TEXT_LENGTH:
            raise ValueError(f"it has {len(cell):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
        return cell
    if not pd.api.types.is_scalar(cell) or isinstance(cell, bytes):
        raise TypeError(f"it is a {type(cell).__name__}, and not a string.")
    if pd.isna(cell):
        return ""
    # A missing cell turns a column of integers into floats, which must not rename its categories.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


@dataclass
class Table(Inputs):
    """`columns` go from the shortest cells to the longest, as they were in training."""

    columns: list[Column]
    cells: list[list[Any]]  # by column
    bytes_per_token: int = BYTES_PER_TOKEN

    def __len__(self) -> int:
        return len(self.cells[0])

    def take(self, rows: Array | slice) -> "Table":
        return replace(self, cells=[take_items(cells, rows) for cells in self.cells])

    def append(self, other: "Table") -> "Table":
        return replace(self, cells=[a + b for a, b in zip(self.cells, other.cells, strict=True)])

    def _spelled(self, *, with_numbers: bool = True) -> list[tuple[str, ...]]:
        """Each row's cells as text. A number or a truth value needs its column's name."""
        spelled = []
        for (name, role), cells in zip(self.columns, self.cells, strict=True):
            if role == "number":
                is_read = with_numbers & ~np.isnan(cells)
                cells = [
                    f"{name} {c:g}" if ok else "" for c, ok in zip(cells, is_read, strict=True)
                ]
            elif role != "text":
                cells = [f"{name} {c}" if c in ("True", "False") else c for c in cells]
            spelled.append(cells)
        return list(zip(*spelled, strict=True))

    def is_blank(self) -> Array:
        return np.array([not any(map(str.strip, row)) for row in self._spelled()], dtype=bool)

    def sketch(self, *, with_pieces: bool = True) -> Sketch:
        return sketch_texts(list(map(" ".join, self._spelled())), with_pieces=with_pieces)

    def texts(self, max_tokens: int, *, with_numbers: bool = True) -> list[str]:
        room = self.bytes_per_token * max_tokens
        return [_join_fairly(row, room) for row in self._spelled(with_numbers=with_numbers)]

    def imitate(self, texts: list[str]) -> "Table":
        missing: dict[str, list[Any]] = {
            "category": [""] * len(texts),
            "boolean": [""] * len(texts),
            "number": [np.nan] * len(texts),
        }
        return replace(self, cells=[missing.get(column.role, texts) for column in self.columns])

    def describe(self) -> str:
        pairs = zip(self.columns, self.take(slice(0, 1))._spelled()[0], strict=True)
        return " | ".join(
            cell if column.role == "number" else f"{column.name}: {cell}"
            for column, cell in pairs
            if cell
        )

    def trace(self, evidence: Evidence) -> Evidence:
        cells = [cell.casefold() for cell in self.take(slice(0, 1))._spelled()[0]]

        def locate(phrase: str) -> str:
            for part in phrase.casefold(), *phrase.casefold().split():
                for column, cell in zip(self.columns, cells, strict=True):
                    if part and part in cell:
                        return f"{column.name}: {phrase}"
            return ""

        return [(locate(phrase), weight) for phrase, weight in evidence]


def _join_fairly(cells: tuple[str, ...], room: int) -> str:
    """Give each cell an equal share of the room, and what short ones leave to the longer ones."""
    encoded = [cell[:room].strip().encode(errors="replace") for cell in cells]
    encoded = [cell for cell in encoded if cell]
    share = room
    for n_done, size in enumerate(sorted(map(len, encoded))):
        share = room // (len(encoded) - n_done)
        if size > share:
            break
        room -= size
    return ". ".join(cell[:share].decode(errors="ignore") for cell in encoded)
