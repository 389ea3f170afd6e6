"""Files without a header: path lines, or rows whose layout must be told from their cells."""

import re

from skhtc._graph.outline import SEP, Outline, Path, outline_edges, split_path
from skhtc.hierarchy.readers._tables import (
    COLUMN_HELP,
    Columns,
    Table,
    outline_paths_with_ids,
    outline_table,
)

_ID_THEN_PATH = re.compile(r"(?P<id>[\w.-]*\d[\w.-]*)(\s+-\s+|\s*[\t,;|]\s*)(?P<path>.+)")
_PATH_THEN_ID = re.compile(r"(?P<path>.+?)\s*[\t,;|]\s*(?P<id>\d[\w.-]*)")
_HEADINGS = {"category", "categories", "label", "labels", "name", "taxonomy"}

LAYOUT_HELP = (
    'Pass layout="edges" if a row is a parent and its children, layout="paths" if it is a path '
    f"from the top, or name the columns by header or position: {COLUMN_HELP}."
)


def outline_path_lines(lines: dict[int, str], sep: str, is_certain: bool) -> Outline:
    """One path a line, perhaps with an id before or after it."""
    numbers = list(lines)
    body = numbers[1:] if len(numbers) > 1 else numbers
    ids = {}
    for pattern in (_ID_THEN_PATH, _PATH_THEN_ID):
        matches = {n: match for n, line in lines.items() if (match := pattern.fullmatch(line))}
        if 2 * len({match["id"] for match in matches.values()}) > max(2, len(lines)):
            first = min(matches)  # anything above is a title
            if bare := [n for n in lines if n not in matches and (n > first or sep in lines[n])]:
                raise ValueError(f"Line {bare[0]}, {lines[bare[0]]!r}, has no id, unlike most.")
            ids = {n: match["id"] for n, match in matches.items()}
            lines = {n: _unquote(match["path"]) for n, match in matches.items()}
            break
    paths: dict[int, Path] = {}
    splitter = _choose_splitter(list(lines.values()), sep, is_certain)
    for number, line in lines.items():
        try:
            if "\t" in line:
                raise ValueError(f"It has several columns. Add a header, or pass {COLUMN_HELP}.")
            paths[number] = split_path(_unquote(line), splitter)
        except ValueError as error:
            raise ValueError(f"In line {number}: {error}") from None
    if not ids and not is_certain and body != numbers:
        title = lines[numbers[0]]
        is_alone = len(paths[numbers[0]]) == 1 and all(paths[n][:1] != (title,) for n in body)
        is_set_off = body[0] - numbers[0] > 1 and body[-1] - body[0] == len(body) - 1
        is_wordy = len(title.split()) > 4 or re.search(r":|\d{4}|taxonomy", title.lower())
        if is_alone and title.lower() in _HEADINGS:
            del paths[numbers[0]]
        elif is_alone and (is_set_off or is_wordy):
            raise _might_be_title(numbers[0], [title])
    return outline_paths_with_ids(paths, dict(ids), sep)


def _unquote(line: str) -> str:
    return line[1:-1].replace('""', '"') if line[:1] == line[-1:] == '"' else line


def _choose_splitter(lines: list[str], sep: str, is_certain: bool) -> str:
    if sep != SEP:
        return sep
    tops = [line.split(">")[0].strip() for line in lines]
    unspaced = {t for t, line in zip(tops, lines, strict=True) if ">" in line and sep not in line}
    if sum(top in unspaced for top in tops) > len(unspaced):
        return ">"
    if not is_certain and not any(sep in line for line in lines):
        for other in (">", "/", "::", "\\", "."):
            if 2 * sum(other in line for line in lines) >= len(lines):
                raise ValueError(
                    f"Many lines hold {other!r}. Pass sep={other!r} if it joins the parts of a "
                    'path, or layout="paths" if the lines are plain names.'
                )
    return sep


def _might_be_title(number: int, cells: list[str]) -> ValueError:
    return ValueError(
        f"Row {number}, {cells}, is linked to no other row, so it may be a title or a header. "
        f"If it is a title, start it with '#'. Otherwise: {LAYOUT_HELP}"
    )


def outline_cells(table: Table, layout: str | None, sep: str) -> Outline:
    """Rows that each hold a parent and its children, or a path."""
    if (layout or _tell_layout(table)) == "paths":
        width = max(map(len, table.values()))
        return outline_table(table, range(width), Columns(levels=range(width)), sep)
    edges = []
    for parent, *children in table.values():
        edges += [(None, parent)] * bool(parent) + [(parent, child) for child in children if child]
    outline = outline_edges(edges)
    outline.sep = sep
    return outline


def _tell_layout(table: Table) -> str:
    rows = [tuple(filter(None, row)) for row in table.values()]
    if len(rows) > 1 and set(rows[0]).isdisjoint(cell for row in rows[1:] for cell in row):
        raise _might_be_title(next(iter(table)), list(rows[0]))
    has_gaps = any(not all(r[: len(cells)]) for r, cells in zip(table.values(), rows, strict=True))
    rows = [row for row in dict.fromkeys(rows) if len(row) > 1]
    firsts = [row[0] for row in rows]
    others = [cell for row in rows for cell in row[1:]]
    firsts_repeat, others_repeat = len(set(firsts)) < len(firsts), len(set(others)) < len(others)
    # Only a list of edges starts a row with a node that another row lists as a child.
    is_chained = not set(firsts).isdisjoint(c for row in rows for c in row[1:] if c != row[0])
    has_loops = any(row[0] in row[1:] for row in rows)
    widths = set(map(len, rows))
    if not has_gaps:
        if widths == {2}:
            if firsts_repeat and not has_loops and (is_chained or not others_repeat):
                return "edges"
        elif is_chained and not firsts_repeat and (len(widths) > 1 or not others_repeat):
            return "edges"
        elif firsts_repeat and not is_chained:
            return "paths"
    raise ValueError(f"The file has no usual header, and its layout is ambiguous. {LAYOUT_HELP}")
