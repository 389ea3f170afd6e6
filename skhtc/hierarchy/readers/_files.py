"""Opening a taxonomy file and finding its layout."""

import codecs
import csv
import io
import json
import os
import re
import zipfile
from itertools import islice
from pathlib import Path

import pandas as pd

from skhtc._graph.outline import Outline
from skhtc._utils.limits import MAX_FILE_BYTES
from skhtc._utils.validation import one_of
from skhtc.hierarchy.readers._headerless import outline_cells, outline_path_lines
from skhtc.hierarchy.readers._json import outline_json
from skhtc.hierarchy.readers._tables import Columns, Table, match_header, outline_table

_DELIMITERS = "\t;|,"
_ROWS_ABOVE_HEADER = 20
# "#1 Best Sellers" and "#tags > #food" are categories.
_COMMENT = re.compile(r"#+(\s.*|[^\d\s][^>\t]*)?|// .*|```\w*", re.DOTALL)


def read_outline(
    file: str | os.PathLike[str],
    layout: str | None,
    columns: Columns,
    sep: str,
    delimiter: str | None,
    sheet: str | None,
    encoding: str,
) -> Outline:
    one_of("paths", "edges", None).check("layout", layout)
    file = Path(file).expanduser()
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{file} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    try:
        if file.suffix.lower() in (".xlsx", ".xlsm"):
            table = _read_sheet(file, sheet)
            lines = {n: "\t".join(row).strip() for n, row in table.items()}
            return _outline_rows({"\t": table}, lines, layout, columns, sep)
        text = _read_text(file, encoding)
        if file.suffix.lower() == ".json":
            return outline_json(json.loads(text), layout, columns, sep)
        tables = {d: _split(text, d) for d in delimiter or _DELIMITERS if d in text}
        lines = {n: line.rstrip(_DELIMITERS + " ") for n, line in enumerate(text.split("\n"), 1)}
        return _outline_rows(tables or {"\t": _split(text, "\t")}, lines, layout, columns, sep)
    except (ValueError, csv.Error, zipfile.BadZipFile, RecursionError) as error:
        raise ValueError(f"Cannot read {file.name}. {error}") from None


def _read_text(file: Path, encoding: str) -> str:
    try:
        text = file.read_text("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f"It is not {encoding} text. Pass encoding=, such as 'cp1252' or 'utf-16'."
        )
    return text.replace("\xa0", " ")


def _read_sheet(file: Path, sheet: str | None) -> Table:
    frames = pd.read_excel(file, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    filled = [name for name, frame in frames.items() if not frame.empty]
    if sheet not in filled and (sheet is not None or len(filled) != 1):
        raise ValueError(f"Pass sheet= to choose among its filled sheets, {filled}.")
    return _tidy(dict(enumerate(frames[sheet or filled[0]].to_numpy().tolist(), 1)))


def _split(text: str, delimiter: str) -> Table:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return _tidy(dict(enumerate(reader, 1)))


def _tidy(table: Table) -> Table:
    """Strip the cells, and drop comments, empty rows and empty columns on the left."""
    rows = {number: [cell.strip() for cell in row] for number, row in table.items()}
    rows = {
        n: row
        for n, row in rows.items()
        if "".join(row).strip(_DELIMITERS) and not _COMMENT.fullmatch(row[0])
    }
    margin = min((row.index(next(filter(None, row))) for row in rows.values()), default=0)
    return {n: row[margin:] for n, row in rows.items()}


def _outline_rows(
    tables: dict[str, Table], lines: dict[int, str], layout: str | None, wanted: Columns, sep: str
) -> Outline:
    """Read whichever of the file's possible splits into cells makes sense."""
    lines = {n: s for n, s in lines.items() if s.strip() and not _COMMENT.fullmatch(s.strip())}
    if not lines:
        raise ValueError("It holds no categories.")
    by_position = wanted.fix_layout and all(isinstance(c, int) for c in wanted.given)
    if not by_position and (outline := _outline_with_header(tables, wanted, sep)):
        return outline
    if wanted.given and not by_position:
        start = next(iter(lines.values()))
        raise ValueError(f"No header has the columns {wanted.given}. The file starts {start!r}.")

    def share_split(delimiter: str) -> float:
        return sum(any(row[1:]) for row in tables[delimiter].values()) / len(lines)

    # Names hold commas more often than tabs, so a tab needs less evidence.
    likely = [d for d in tables if share_split(d) > (0.5 if d == "," else 0.25 * (d != "\t"))]
    # Beside columns, a bare ">" is more likely part of a name.
    n_paths = sum((sep if likely else sep.strip()) in line for line in lines.values())
    has_paths = layout != "edges" and 4 * n_paths >= len(lines)
    if not by_position and (has_paths or not likely):
        is_indented = 0 < sum(line[0].isspace() for line in lines.values()) < len(lines)
        if is_indented and not has_paths and layout is None:
            raise ValueError(
                "Indented outlines are not read. Write whole paths, or pass "
                'layout="paths" if the lines are plain names.'
            )
        return outline_path_lines({n: s.strip() for n, s in lines.items()}, sep, bool(layout))
    table = tables[likely[0] if likely else next(iter(tables))]
    if by_position:
        return outline_table(table, [""] * max(map(len, table.values())), wanted, sep)
    return outline_cells(table, layout, sep)


def _outline_with_header(tables: dict[str, Table], wanted: Columns, sep: str) -> Outline | None:
    for table in tables.values():
        for start, header in islice(table.items(), _ROWS_ABOVE_HEADER):
            if columns := match_header(header, wanted):
                body = {n: row for n, row in table.items() if n > start and row != header}
                if long := [n for n, row in body.items() if any(row[len(header) :])]:
                    raise ValueError(
                        f"Row {long[0]} has more cells than the header. Put quotes around names "
                        "that hold the delimiter."
                    )
                return outline_table(body, header, columns, sep)
    return None
