"""Writing a table so that a spreadsheet shows its text as text."""

import csv
import os
from pathlib import Path
from typing import Any

import pandas as pd

from skhtc._utils.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(table: pd.DataFrame, file: str | os.PathLike[str]) -> None:
    """Write a table with its index to an xlsx or CSV file, in which no cell becomes a formula.

    In xlsx every string is a text cell, so ``011`` and ``=A1`` stay as they are. CSV has no types:
    strings are quoted, and one that a spreadsheet would compute gets an apostrophe in front.

    Parameters
    ----------
    table : DataFrame
        A table, such as that of :func:`prediction_table`.
    file : str or path
        Its suffix, ``.xlsx`` or ``.csv``, chooses the format.
    """
    file = Path(file).expanduser()
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"The file must end in .xlsx or .csv, unlike {file.name!r}.")
    cells = table.reset_index(allow_duplicates=True).astype(object).map(_join_labels)
    with replacing(file) as stream:
        if file.suffix.lower() == ".csv":
            cells = cells.map(_defuse).rename(columns=_defuse)
            # The byte-order mark tells Excel that this is UTF-8.
            cells.to_csv(stream, index=False, quoting=csv.QUOTE_NONNUMERIC, encoding="utf-8-sig")
        else:
            _write_workbook(cells, stream)


def _join_labels(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)
    return "; ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell


def _defuse(cell: Any) -> Any:
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        else cell
    )


def _write_workbook(cells: pd.DataFrame, stream: Any) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    with pd.ExcelWriter(stream, engine="openpyxl") as writer:
        cells.replace(ILLEGAL_CHARACTERS_RE, " ", regex=True).to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type, cell.number_format = "s", "@"
