"""Reading a review sheet as a person returns it."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from skhtc._utils import checks as check
from skhtc._utils.ragged import object_array
from skhtc.hierarchy import Hierarchy
from skhtc.hierarchy.readers._cells import read_workbook, split_text
from skhtc.hierarchy.readers._files import check_size, read_text
from skhtc.hierarchy.readers._records import Rows
from skhtc.review._answers import Spellings, UnusableError, simplified
from skhtc.review._sheet_layout import ANSWER, ROW, SUGGESTION, read_level

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_NO_ANSWER = re.compile(r"(not? ?sure|unsure|(i )?do(n.?t| not) know|no idea|skip|n/?a)?[ .!?-]*")
_NUMBER = re.compile(r"(#|suggestion|no\.?)? ?([1-9][0-9]?)(\.0?)?")
_NUMBERS = re.compile(r"[1-9]([ ,+&]+[1-9])+")


class Line(NamedTuple):
    number: int  # in the file
    key: tuple[str, ...]
    answer: str
    suggestions: dict[int, str]


class Sheet(NamedTuple):
    id_headings: list[str]
    has_several: bool
    lines: list[Line]


def read_review_sheet(
    file: str | os.PathLike[str], hierarchy: Hierarchy, *, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Read the answers from a sheet of :func:`write_review_sheet`.

    Its rows may be sorted or deleted, and its columns moved. An answer is a suggestion's number, a
    code, a name or a path, in any letter case, and may stop at an upper level. A typo is never
    guessed at. Where a number is also a code, ``#2`` is the suggestion.

    Parameters
    ----------
    file : str or path
        A workbook, or its first tab saved as CSV.
    hierarchy : Hierarchy
        The taxonomy, such as the model's ``hierarchy_``.
    encoding : str, default="utf-8"
        The encoding of a CSV file.

    Returns
    -------
    answers : DataFrame
        It has the rows' own index. ``label`` is a node of the hierarchy, or a set of them if the
        model gives several. It is missing for a blank, for "not sure", and for an answer that could
        not be used, where ``problem`` says why and gives the nearest names.
    """
    check.instance_of("a Hierarchy", Hierarchy).check("hierarchy", hierarchy)
    file, spellings = Path(file).expanduser(), Spellings(hierarchy.graph)
    try:
        sheet = _open(file, encoding)
        found: dict[tuple[str, ...], list[frozenset[int] | str]] = {}
        for line in sheet.lines:
            if all(line.key):
                found.setdefault(line.key, []).append(_outcome(line, spellings, sheet.has_several))
            elif line.answer:
                raise ValueError(f"Row {line.number} has an answer, but its id has been deleted.")
        levels = [read_level(h, [key[n] for key in found]) for n, h in enumerate(sheet.id_headings)]
    except (ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {file.name}. {error}") from None

    labels: list[Any] = []
    problems: list[str | None] = []
    for outcome in map(_agreed, found.values()):
        nodes = () if isinstance(outcome, str) else hierarchy.graph.at(outcome)
        labels.append(pd.NA if not nodes else set(nodes) if sheet.has_several else nodes[0])
        problems.append(outcome if isinstance(outcome, str) else None)
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    columns = {"label": (object_array(labels), object), "problem": (problems, "string")}
    return pd.DataFrame({name: pd.Series(c, index, dtype) for name, (c, dtype) in columns.items()})


def has_answers(file: Path) -> bool:
    try:
        return any(line.answer for line in _open(file, "utf-8").lines)
    except (ValueError, zipfile.BadZipFile):  # it is no review sheet
        return False


def _open(file: Path, encoding: str) -> Sheet:
    check_size(file)
    is_workbook = file.suffix.lower() in _WORKBOOKS
    faults: dict[str, str | None] = {}
    if is_workbook:
        tables = read_workbook(file)
    else:
        tables, faults = split_text(read_text(file, encoding), None)
    sheets = {name: sheet for name, rows in tables.items() if (sheet := _as_sheet(rows))}
    if not sheets:
        raise ValueError(
            'No header has both a "Row number", "Row id" or "Row date" column and an "Answer" one.'
        )
    filled = [name for name, sheet in sheets.items() if any(line.answer for line in sheet.lines)]
    if is_workbook and len(filled) > 1:
        raise ValueError(f"The tabs {filled} all hold answers. Keep one of them.")
    name = (filled or list(sheets))[0]
    if fault := faults.get(name):
        raise ValueError(fault)
    return sheets[name]


def _as_sheet(rows: Rows) -> Sheet | None:
    for start, header in rows.items():
        ids = [n for n, cell in enumerate(header) if ROW.fullmatch(cell)]
        answers = {
            n: m for n, cell in enumerate(header) if (m := ANSWER.fullmatch(simplified(cell)))
        }
        if ids and answers:
            return _below(rows, start, ids, answers)
    return None


def _below(rows: Rows, start: int, ids: list[int], answers: dict[int, re.Match[str]]) -> Sheet:
    header = rows[start]
    if len(answers) > 1:
        raise ValueError(f"{[header[n] for n in answers]} all look like the answers. Rename one.")
    ((column, heading),) = answers.items()
    ranks = {
        int(m[1]): n for n, c in enumerate(header) if (m := SUGGESTION.fullmatch(simplified(c)))
    }
    lines = []
    for number, row in rows.items():
        if number > start and row != header:
            cells = row + [""] * len(header)
            suggestions = {rank: cells[n] for rank, n in ranks.items() if cells[n]}
            lines.append(Line(number, tuple(cells[n] for n in ids), cells[column], suggestions))
    return Sheet([header[n] for n in ids], bool(heading[1]), lines)


def _outcome(line: Line, spellings: Spellings, has_several: bool) -> frozenset[int] | str:
    """The nodes, or the problem."""
    text = line.answer
    is_known = bool(spellings.matches(text)) or text in line.suggestions.values()
    if not is_known and _NO_ANSWER.fullmatch(simplified(text)):
        return frozenset()
    if is_known:
        parts = [text]
    else:
        parts = re.findall(r"\d", text) if _NUMBERS.fullmatch(text) else re.split(r"[;\n]", text)
    nodes, problems = set(), []
    for part in filter(None, map(str.strip, parts)):
        try:
            nodes.add(_node(part, line.suggestions, spellings))
        except UnusableError as error:
            problems.append(str(error))
    if len(nodes) > 1 and not has_several:
        problems.append(f"{text!r:.200} gives several labels, and this sheet asks for one.")
    return " ".join(problems) or frozenset(nodes)


def _node(text: str, suggestions: dict[int, str], spellings: Spellings) -> int:
    if text in suggestions.values():  # it was copied
        return spellings.find(text.splitlines()[-1])
    number = _NUMBER.fullmatch(simplified(text))
    if number is None or int(number[2]) not in suggestions:
        if number and not spellings.matches(text) and int(number[2]) < 10:
            raise UnusableError(f"{text!r} is no code, and this row has no such suggestion.")
        return spellings.find(text)
    suggested = spellings.find(suggestions[int(number[2])].splitlines()[-1])
    if coded := spellings.matches(text) - {suggested}:
        raise UnusableError(
            f"{text!r} may be the suggestion {spellings.choices[suggested]!r} or the code of "
            f"{spellings.choices[min(coded)]!r}. Write #{number[2]}, or the name."
        )
    return suggested


def _agreed(outcomes: list[frozenset[int] | str]) -> frozenset[int] | str:
    """A row may have been copied."""
    given = set(filter(None, outcomes))
    if len(given) > 1:
        return "The row occurs more than once, with different answers."
    return given.pop() if given else frozenset()
