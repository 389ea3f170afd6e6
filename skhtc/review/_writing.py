"""Writing a table so that a spreadsheet shows its text as text, and loses no digit."""

import csv
import datetime
import io
import math
import os
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from skhtc._utils.files import replacing

Rows = Iterable[list[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# The limits of xlsx.
MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_FIRST_YEAR = 1900
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_READ_AS_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


def write_table(table: Any, file: str | os.PathLike[str]) -> None:
    """Write a table with its index to an xlsx or CSV file, in which no cell becomes a formula.

    In xlsx every string is a text cell, so ``011`` and ``=A1`` stay as they are. So is what a
    spreadsheet cannot hold otherwise: a number of over 15 digits, or a time with its zone. A
    control character becomes a space. CSV has no types: strings are quoted, and one that a
    spreadsheet would compute gets an apostrophe in front.

    Parameters
    ----------
    table : DataFrame
        A pandas or polars table, such as that of :func:`prediction_table`.
    file : str or path
        Its suffix, ``.xlsx`` or ``.csv``, chooses the format. If writing fails, an earlier file
        stays as it was.
    """
    file = Path(file).expanduser()
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"The file must end in .xlsx or .csv, unlike {file.name!r}.")
    if not hasattr(table, "columns"):
        raise TypeError(f"table must be a DataFrame, not a {type(table).__name__}.")
    if isinstance(table, pd.DataFrame):
        table = table.reset_index(allow_duplicates=True)
    is_workbook = file.suffix.lower() == ".xlsx"
    if is_workbook:
        check_limit("rows", len(table) + 1, MOST_ROWS)
        check_limit("columns", len(table.columns), _MOST_COLUMNS)
    with replacing(file) as stream:
        (_write_workbook if is_workbook else _write_csv)(_rows_of(table), stream)


def check_limit(unit: str, size: int, limit: int, place: str = "The table") -> None:
    if size > limit:
        raise ValueError(
            f"{place} has {size:,} {unit}, and xlsx's limit is {limit:,}. Write it as CSV."
        )


def _rows_of(table: Any) -> Iterator[list[Any]]:
    """The header, and then each row. Every cell keeps its own type."""
    yield [
        " ".join(str(part) for part in name if part != "") if isinstance(name, tuple) else str(name)
        for name in table.columns
    ]
    is_pandas = isinstance(table, pd.DataFrame)
    for row in table.itertuples(index=False, name=None) if is_pandas else table.iter_rows():
        yield list(map(plain, row))


def plain(cell: Any) -> Any:
    """One value, or None."""
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)
    if isinstance(cell, list | tuple | np.ndarray):
        return "; ".join(map(str, cell))
    if pd.isna(cell) is True:
        return None
    return cell.item() if isinstance(cell, np.number | np.bool_) else cell


def _write_csv(rows: Rows, stream: BinaryIO) -> None:
    # The byte-order mark tells Excel that this is UTF-8.
    text = io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator=os.linesep)
    try:
        writer.writerows(map(_for_csv, row) for row in rows)
    finally:
        text.detach()


def _for_csv(cell: Any) -> Any:
    if cell is None or isinstance(cell, int | float | Decimal):
        return cell
    text = str(cell)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def _write_workbook(rows: Rows, stream: BinaryIO) -> None:
    from openpyxl import Workbook  # slow to import

    book = Workbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            if value is not None:
                fill_cell(book.active.cell(number, column), value)
    book.save(stream)


def fill_cell(cell: Any, value: Any) -> None:
    if _fits_a_cell(value):
        cell.value = value
        return
    text = _READ_AS_AN_ESCAPE.sub("_x005F_", _NOT_IN_XML.sub(" ", str(value)))
    n_characters = len(text.encode("utf-16-le")) // 2  # as a spreadsheet counts them
    check_limit("characters", n_characters, _MOST_CHARACTERS, f"The cell {cell.coordinate}")
    cell.value = text
    cell.data_type, cell.number_format = "s", "@"


def _fits_a_cell(value: Any) -> bool:
    """Whether a spreadsheet holds it unchanged as a number, a truth value or a time."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _MOST_DIGITS and math.isfinite(value)
    if isinstance(value, datetime.date | datetime.time):
        is_local = getattr(value, "tzinfo", None) is None
        return is_local and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR
    return isinstance(value, datetime.timedelta)
