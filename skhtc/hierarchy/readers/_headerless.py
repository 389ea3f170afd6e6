"""Files without a header: path lines, or rows whose layout must be told from their cells."""

import re

from skhtc._graph.outline import SEP, Outline, outline_edges
from skhtc.hierarchy._codes import are_codes
from skhtc.hierarchy.readers._levels import find_staircase, find_titled_staircase
from skhtc.hierarchy.readers._records import Options, Records, Rows, UnclearError
from skhtc.hierarchy.readers._relations import relate

DELIMITERS = "\t;|,"

# An id has a digit or is a URI, and a colon or a dash sets it off only between spaces.
_ID = r"[\w.-]*\d[\w.-]*|<\w+://[^\s>]+>|\w+://\S+"
_ID_THEN_PATH = re.compile(rf"(?P<id>{_ID})(\s+[-:]\s+|\s*[\t,;|]\s*)(?P<path>.+)")
_PATH_THEN_ID = re.compile(r"(?P<path>.+?)\s*[\t,;|]\s*(?P<id>\d[\w.-]*)")
_CODE_THEN_NAME = re.compile(r"(?P<id>\d[\d.-]*|[A-Z])\s+(?P<path>[\[(\"']?[^\W\d].*|[\[(].+)")
_HEADINGS = {"category", "categories", "label", "labels", "name", "taxonomy"}


def outline_headerless(
    tables: dict[str, Rows], lines: dict[int, str], options: Options, faults: dict[str, str | None]
) -> Outline:
    def share_split(delimiter: str) -> float:
        return sum(any(row[1:]) for row in tables[delimiter].values()) / len(lines)

    # Names hold commas more often than tabs, so a tab needs less evidence.
    least_shares = {"\t": 0.0, ",": 0.5}
    likely = [d for d in tables if share_split(d) > least_shares.get(d, 0.25)]
    sep = options.sep or SEP
    # Beside columns, a bare ">" is more likely part of a name.
    n_paths = sum((sep if likely else sep.strip() or sep) in line for line in lines.values())
    has_paths = 4 * n_paths >= len(lines)
    if not options.columns and (has_paths or not likely):
        if options.layout == "edges":
            options.refuse("the lines are paths or names, and not parents with children", "layout")
        return _outline_lines(lines, options, has_paths)
    delimiter = likely[0] if likely else next(iter(tables))
    if faults[delimiter]:
        raise ValueError(faults[delimiter])
    table = tables[delimiter]
    width = 1 + max(n for row in table.values() for n, cell in enumerate(row) if cell)
    records = Records([""] * width, table)
    if options.columns:
        if options.layout != "flat":
            options.refuse("the columns are given", "layout")
        return relate(records, options)
    return _outline_rows(records, options)


def _outline_lines(lines: dict[int, str], options: Options, has_paths: bool) -> Outline:
    """One path or name a line, perhaps with an id before or after it."""
    is_indented = 0 < sum(line[0].isspace() for line in lines.values()) < len(lines)
    lines = {number: line.strip() for number, line in lines.items()}
    patterns = [_ID_THEN_PATH, _PATH_THEN_ID]
    for pattern in patterns if has_paths or options.layout else [*patterns, _CODE_THEN_NAME]:
        matches = {n: match for n, line in lines.items() if (match := pattern.fullmatch(line))}
        if 2 * len({match["id"] for match in matches.values()}) > max(2, len(lines)):
            return _outline_lines_with_ids(lines, matches, options, has_paths)
    if is_indented and not has_paths and options.layout is None:
        raise UnclearError("Indented outlines are not read. Write whole paths.")
    if tabbed := [number for number, line in lines.items() if "\t" in line]:
        raise UnclearError(f"Line {tabbed[0]} has several columns, but there is no header.")
    if options.layout is None and len(lines) > 1:
        lines = _without_heading(lines, options.sep or SEP)
    header = ["name" if options.layout == "flat" else "path"]
    return relate(Records(header, {n: [_unquote(line)] for n, line in lines.items()}), options)


def _outline_lines_with_ids(
    lines: dict[int, str], matches: dict[int, re.Match[str]], options: Options, has_paths: bool
) -> Outline:
    first, sep = min(matches), options.sep or SEP  # anything above is a title
    if bare := [n for n in lines if n not in matches and (n > first or sep in lines[n])]:
        raise ValueError(f"Line {bare[0]}, {lines[bare[0]]!r}, has no id, unlike most.")
    rows = {n: [match["id"], _unquote(match["path"])] for n, match in matches.items()}
    if tabbed := [number for number, row in rows.items() if "\t" in row[1]]:
        raise UnclearError(f"Line {tabbed[0]} has several columns, but there is no header.")
    if options.layout == "flat" or (not has_paths and options.layout is None):
        return relate(Records(["code", "name"], rows), options)
    return relate(Records(["id", "path"], rows), options)


def _unquote(line: str) -> str:
    return line[1:-1].replace('""', '"') if line[:1] == line[-1:] == '"' else line


def _without_heading(lines: dict[int, str], sep: str) -> dict[int, str]:
    first, *body = lines
    title, sep = lines[first], sep.strip() or sep
    if sep in title or any(lines[n].split(sep)[0].strip() == title for n in body):
        return lines
    if title.lower() in _HEADINGS:
        return {number: lines[number] for number in body}
    is_set_off = body[0] - first > 1 and body[-1] - body[0] == len(body) - 1
    if is_set_off or len(title.split()) > 4 or re.search(r":|\d{4}|taxonomy", title.lower()):
        raise _might_be_title(first, [title])
    return lines


def _might_be_title(number: int, cells: list[str]) -> ValueError:
    return UnclearError(
        f"Row {number}, {cells}, is linked to no other row, so it may be a title or a header. "
        "If it is a title, start it with '# '."
    )


def _outline_rows(records: Records, options: Options) -> Outline:
    """Rows that each hold a parent and its children, a path, a step, or a code and its name."""
    everything = list(range(len(records.header)))
    layout = options.layout
    firsts = records.filled(0)
    are_ids = are_codes(firsts) or all(re.fullmatch(_ID, cell) and "//" in cell for cell in firsts)
    has_ids = len(everything) == 2 and are_ids and not are_codes(records.filled(1))
    if layout == "flat" and len(everything) != 2:
        options.refuse("the rows are not ids with names; say which columns are", "layout")
    if layout == "flat" or (layout is None and has_ids and len(firsts) == len(records.rows)):
        return relate(Records(["code", "name"], records.rows), options)
    if layout is None and (
        find_staircase(records, everything) or find_titled_staircase(records, [])
    ):
        return relate(records, options)
    if (layout or _tell_layout(records.rows)) == "paths":
        return relate(records, options._replace(levels=everything))
    options.refuse("the rows are parents with their children")
    edges: list[tuple[str | None, str]] = []
    for parent, *children in records.rows.values():
        if parent:
            edges.append((None, parent))
        edges += [(parent, child) for child in children if child]
    outline = outline_edges(edges)
    outline.sep = options.sep or SEP
    return outline


def _tell_layout(table: Rows) -> str:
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
    raise UnclearError("It has no usual header, and its rows could be read in several ways.")
