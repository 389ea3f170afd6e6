"""Text files and workbooks: cutting them into cells, and finding their header."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pandas as pd

from skhtc._graph.outline import Outline
from skhtc.hierarchy._codes import are_codes
from skhtc.hierarchy.readers._headerless import DELIMITERS, outline_headerless
from skhtc.hierarchy.readers._headers import is_usual_header, simplify
from skhtc.hierarchy.readers._records import Options, Records, Rows
from skhtc.hierarchy.readers._relations import relate

_ROWS_ABOVE_HEADER = 20
_NOTE = re.compile(r"#+(\s.*)?|// .*|```\w*", re.DOTALL)
# Above the first category, a comment need not have a space. "#1 Best Sellers" is a category.
_OPENING_NOTE = re.compile(r"#+[^\d\s][^>\t]*")
_WORDS_OF_A_FOOTNOTE = 4


def split_text(text: str, delimiter: str | None) -> tuple[dict[str, Rows], dict[str, str | None]]:
    """For each possible delimiter: the cells, and what is wrong with any quotes."""
    if delimiter is not None and (len(delimiter) != 1 or delimiter not in text):
        raise ValueError(
            f"delimiter={delimiter!r} cannot apply: it must be one character of the file."
        )
    tables, faults = {}, {}
    for candidate in [d for d in delimiter or DELIMITERS if d in text] or ["\t"]:
        tables[candidate], faults[candidate] = _split(text, candidate)
    return tables, faults


def outline_text(
    text: str, tables: dict[str, Rows], faults: dict[str, str | None], options: Options
) -> Outline:
    lines = {n: line.rstrip(DELIMITERS + " ") for n, line in enumerate(text.split("\n"), 1)}
    return _outline_cells(tables, lines, options, faults)


def read_workbook(file: Path) -> dict[str, Rows]:
    engine = "openpyxl" if file.suffix.lower() in (".xlsx", ".xlsm") else None
    frames = pd.read_excel(file, None, header=None, dtype=str, na_filter=False, engine=engine)
    # pandas reads a cell that holds an error, such as #NAME?, as missing.
    tables = {name: frame.fillna("#ERROR").to_numpy().tolist() for name, frame in frames.items()}
    return {name: _tidy(dict(enumerate(table, 1))) for name, table in tables.items()}


def read_sheet(file: Path, sheet: str | None, options: Options) -> Rows:
    tables = read_workbook(file)
    filled = [name for name, table in tables.items() if table]
    # Sheets of notes often come with the one that counts.
    with_header = [name for name in filled if _find_header(tables[name], options)]
    options_left = [sheet] if sheet is not None else with_header or filled
    if len(options_left) != 1 or options_left[0] not in filled:
        raise ValueError(f"Pass sheet= to choose among its filled sheets, {with_header or filled}.")
    return tables[options_left[0]]


def outline_sheet(table: Rows, options: Options) -> Outline:
    lines = {number: "\t".join(row).strip() for number, row in table.items()}
    return _outline_cells({"\t": table}, lines, options, {"\t": None})


def first_wide_row(tables: Iterable[Rows]) -> list[str]:
    """What may be the header: the first row that is as wide as the table, below any title."""
    rows = [row for table in tables for row in islice(table.values(), _ROWS_ABOVE_HEADER)]
    return max((row for row in rows if not _NOTE.fullmatch(row[0])), key=len, default=[])


def _split(text: str, delimiter: str) -> tuple[Rows, str | None]:
    """The rows by the line on which they start, and what is wrong with any quotes."""
    lines, rows, fault, start = text.split("\n"), {}, None, 1
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if fault is None and _has_open_quote(
                lines[start - 1 : reader.line_num], row, delimiter
            ):
                fault = (
                    f"Line {start} opens a quote that it does not close: {lines[start - 1]!r:.80}."
                )
            rows[start], start = row, reader.line_num + 1
    except csv.Error as error:
        fault = f"Line {start} opens a quote that it does not close, or is too long: {error}."
    return _tidy(rows), fault


def _has_open_quote(lines: list[str], row: list[str], delimiter: str) -> bool:
    if len(lines) == 1 and lines[0].count('"') % 2 == 0:
        return False
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        return len(lines) > 1 or "end of data" in str(error)
    # A second stray quote closes the first, and the rows between them become one cell.
    cells = [line.split(delimiter) for line in lines[1:]]
    return len(row) > 1 and any(len(c) == len(row) and are_codes([c[0].strip()]) for c in cells)


def _tidy(table: Rows) -> Rows:
    """Strip the cells, and drop empty rows and empty columns on the left."""
    rows = {number: [cell.strip() for cell in row] for number, row in table.items()}
    rows = {n: row for n, row in rows.items() if "".join(row).strip(DELIMITERS)}
    margins = (row.index(next(filter(None, row))) for row in rows.values())
    margin = min(margins, default=0)
    return {n: row[margin:] for n, row in rows.items()}


def _outline_cells(
    tables: dict[str, Rows], lines: dict[int, str], options: Options, faults: dict[str, str | None]
) -> Outline:
    """Read whichever of the file's possible splits into cells makes sense."""
    headers = {d: start for d, table in tables.items() if (start := _find_header(table, options))}
    if headers:
        widest = max(headers, key=lambda d: len(tables[d][headers[d]]))
        if faults[widest]:
            raise ValueError(faults[widest])
        if options.layout != "flat":
            options.refuse(f"row {headers[widest]} is a header", "layout")
        return relate(_below_header(tables[widest], headers[widest]), options)
    lines = _without_comments(lines)
    if not lines:
        raise ValueError("It holds no categories.")
    if not all(isinstance(column, int) for column in options.columns):
        opening = next(iter(lines.values()))
        raise ValueError(
            f"No header has the columns {options.columns}. The file starts {opening!r:.200}."
        )
    tables = {d: {n: row for n, row in table.items() if n in lines} for d, table in tables.items()}
    return outline_headerless(tables, lines, options, faults)


def _without_comments(lines: dict[int, str]) -> dict[int, str]:
    kept: dict[int, str] = {}
    for number, line in lines.items():
        text = line.strip()
        if text and not _NOTE.fullmatch(text) and (kept or not _OPENING_NOTE.fullmatch(text)):
            kept[number] = line
    return kept


def _find_header(table: Rows, options: Options) -> int | None:
    if options.header is False:
        return None
    wanted = {simplify(column) for column in options.columns if not isinstance(column, int)}
    rows = list(islice(table.items(), _ROWS_ABOVE_HEADER + 30))
    for place, (number, row) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        below = [cells for _, cells in rows[place + 1 :]]
        if wanted:
            is_header = wanted <= set(map(simplify, row))
        elif _NOTE.fullmatch(row[0]):
            is_header = False
        elif options.header:  # a title above it is narrower
            is_header = len(list(filter(None, row))) >= min(2, max(map(len, [row, *below])))
        else:
            is_header = is_usual_header(row) and not _is_like(row, below)
            is_header |= options.layout in (None, "flat") and _heads_codes(row, below)
        if is_header:
            return number
    return None


def _is_like(row: list[str], others: list[list[str]]) -> bool:
    """Whether a row that reads like a header is one of the data, since its names recur."""
    return len(row) > 1 and sum(other != row and other[0] == row[0] != "" for other in others) > 0


def _heads_codes(row: list[str], below: list[list[str]]) -> bool:
    """In any language, a header is a row of words above a column of codes."""
    words = list(filter(None, row))
    if len(words) < 2 or len(below) < 2 or any(are_codes([w]) or "://" in w for w in words):
        return False
    if len(row) < max(len(cells) for cells in below):
        return False
    if _NOTE.fullmatch(row[0]) or is_usual_header(below[0]) or _heads_codes(below[0], below[1:]):
        return False  # it is a title
    columns = (
        [cells[n] for cells in below if n < len(cells) and cells[n]] for n in range(len(row))
    )
    return any(
        word and len(column) > 1 and are_codes(column)
        for word, column in zip(row, columns, strict=True)
    )


def _below_header(table: Rows, start: int) -> Records:
    header = table[start]
    body = {
        number: row
        for number, row in table.items()
        if number > start and row != header and not (_NOTE.fullmatch(row[0]) and not any(row[1:]))
    }
    if long := [number for number, row in body.items() if any(row[len(header) :])]:
        raise ValueError(
            f"Row {long[0]} has more cells than the header. Put quotes around names that hold the "
            "delimiter."
        )
    if are_codes([row[0] for row in body.values() if row[0]][:-1] or ["no"]):
        while _is_footnote(body[last := next(reversed(body))]):
            del body[last]
    return Records(header, body)


def _is_footnote(row: list[str]) -> bool:
    return len(row[0].split()) >= _WORDS_OF_A_FOOTNOTE and not any(row[1:])
