"""The headings of a review sheet. They are all that its reader goes by, even in a CSV file."""

import re
from typing import Any

import pandas as pd

from skhtc.review._answers import simplified

ONE_ANSWER = 'Answer: a suggestion\'s number, a name, a code or "not sure"'
SEVERAL_ANSWERS = 'Answers: numbers, names or codes, with ; between them, or "not sure"'
ANSWER = re.compile(r"answer(s?)\b.*")
SUGGESTION = re.compile(r"suggestion (\d+)")
# The heading of a level of the index says its type, which a CSV file would lose, and its name.
ROW = re.compile(r"\s*row (number|date|id)(?: \((.*)\))?\s*", re.IGNORECASE | re.DOTALL)
_KINDS = {"integer": "number", "datetime64": "date", "string": "id"}


def index_columns(index: pd.Index) -> list[tuple[str, list[Any]]]:
    """The heading and the cells of each level."""
    if index.has_duplicates:
        raise ValueError(
            f"The index of X repeats {index[index.duplicated()][0]!r}, so the answers could not be "
            "matched to their rows. Call reset_index(drop=True) on the whole pool first."
        )
    columns = []
    for number in range(index.nlevels):
        level = pd.Index(index.get_level_values(number).tolist(), name=index.names[number])
        if level.hasnans or (kind := _KINDS.get(level.inferred_type)) is None:
            raise ValueError(
                "The index of X must hold only integers, only dates or only strings. Call "
                "reset_index() on the whole pool first."
            )
        cells = level.astype(str).tolist() if kind == "date" else level.tolist()
        if kind == "id" and (odd := [cell for cell in cells if cell != " ".join(cell.split())]):
            raise ValueError(f"The index of X has {odd[0]!r}, whose spaces a sheet would lose.")
        name = "" if level.name is None else f" ({level.name})"
        columns.append((f"Row {kind}{name}", cells))
    return columns


def read_level(heading: str, cells: list[str]) -> pd.Index:
    match = ROW.fullmatch(heading)
    assert match is not None
    level = pd.Index(cells, name=match[2])
    if simplified(match[1]) == "number":
        if odd := [cell for cell in cells if not re.fullmatch(r"-?\d+(\.0)?", cell)]:
            raise ValueError(f"{odd[0]!r} under {heading!r} is no row's number. Restore that cell.")
        return pd.Index([int(cell.removesuffix(".0")) for cell in cells], name=match[2])
    return pd.to_datetime(level, format="ISO8601") if simplified(match[1]) == "date" else level
