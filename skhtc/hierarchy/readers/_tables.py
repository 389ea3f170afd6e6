"""Tables with a header: level columns, a path column, or id and parent columns."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skhtc._graph.outline import Node, Outline, Path, clean, clean_path, split_path

Table = dict[int, list[Any]]  # the cells of each row, by the row number that errors cite

_THING = r"(unique|node|category|cat|class|label|topic|term|concept|product|taxonomy)"
_PARENT = re.compile(rf"({_THING} ?)?(parent|broader)( ?{_THING})?( ?(id|code|key|name))?")
_ID = re.compile(rf"(\w* ?code|(\w+ |{_THING})?(id|key)|node|(child|narrower)( ?\w+)?)")
_NAME = re.compile(rf"(({_THING} ?)?(name|title|label)|category)")
_DESCRIPTION = re.compile(r"desc(ription)?")
_PATH = re.compile(rf"(full ?)?({_THING} ?)?(path|breadcrumbs?)")
_LEVEL = re.compile(rf"({_THING} ?)?(level|tier|lvl|l|cat|category) ?(?P<depth>\d+)( name)?")
_SUBLEVEL = re.compile(r"(?P<subs>(sub ?)*)(category|class|topic)")
_NO_PARENT = {"0", "-1", "-", "null", "none", "na", "n/a", "nan", "root"}

COLUMN_HELP = "levels=[...], or path=, or id= and parent= (and name=)"


class Columns(NamedTuple):
    """Which columns play which part: as headers or positions, and later as positions."""

    levels: Sequence[Any] | None = None
    path: Any = None
    id: Any = None
    parent: Any = None
    name: Any = None

    @property
    def given(self) -> list[Any]:
        return [c for c in (*(self.levels or ()), *self[1:]) if c is not None]

    @property
    def fix_layout(self) -> bool:
        return bool(self.levels) or self.path is not None or self.parent is not None


def _simplify(header: Any) -> str:
    return re.sub(r"[\W_]+", " ", str(header).casefold()).strip()


def match_header(header: Sequence[Any], wanted: Columns) -> Columns | None:
    """The position of each column, if this row is a header that settles the layout."""
    cells = [_simplify(cell) for cell in header]

    def locate(column: Any) -> int | None:
        if column is None or isinstance(column, int):
            return column
        return cells.index(_simplify(column))

    def like(pattern: re.Pattern[str]) -> list[int]:
        return [i for i, cell in enumerate(cells) if pattern.fullmatch(cell) and i not in taken]

    def first(given: int | None, *options: int) -> int | None:
        return given if given is not None else next(iter(options), None)

    try:
        found = Columns([locate(c) for c in wanted.levels or ()], *map(locate, wanted[1:]))
    except ValueError:
        return None
    taken = set(found.given)
    parents = sorted(like(_PARENT), key=lambda i: cells[i].endswith("name"))
    taken.update(parents)
    ids = sorted(like(_ID), key=lambda i: cells[i] != "id")
    names = like(_NAME) + like(_DESCRIPTION)
    if not found.fix_layout:
        found = found._replace(
            levels=_match_levels(cells),
            path=first(None, *like(_PATH)),
            parent=first(None, *parents),
        )
    found = found._replace(id=first(found.id, *ids), name=first(found.name, *names))
    if found.parent is not None and found.id is None:
        found = found._replace(id=found.name, name=None)
    if found.id is None:
        found = found._replace(parent=None)
    return found if found.fix_layout else None


def _match_levels(cells: list[str]) -> list[int]:
    depths = {i: int(m["depth"]) for i, cell in enumerate(cells) if (m := _LEVEL.fullmatch(cell))}
    if len(depths) < 2:
        matches = {i: _SUBLEVEL.fullmatch(cell) for i, cell in enumerate(cells)}
        depths = {i: match["subs"].count("sub") for i, match in matches.items() if match}
        if len(depths) < len(list(filter(None, cells))):
            return []  # any other column might be a level too
    steps = np.diff(sorted(depths.values()))
    return sorted(depths, key=depths.__getitem__) if len(steps) and (steps == 1).all() else []


def outline_frame(frame: Any, wanted: Columns, sep: str) -> Outline:
    if not hasattr(frame, "columns"):
        raise TypeError(f"frame must be a DataFrame, not a {type(frame).__name__}.")
    header = list(frame.columns)
    columns = match_header(header, wanted)
    if columns is None:
        if wanted.given or any(_ID.fullmatch(_simplify(cell)) for cell in header):
            raise ValueError(f"The frame's columns are {header}. Say which to use: {COLUMN_HELP}.")
        columns = Columns(path=0) if len(header) == 1 else Columns(levels=range(len(header)))
    rows = np.asarray(frame, dtype=object).tolist()
    return outline_table(dict(enumerate(rows)), header, columns, sep)


def outline_table(table: Table, header: Sequence[Any], columns: Columns, sep: str) -> Outline:
    if outside := [c for c in columns.given if not 0 <= c < len(header)]:
        raise ValueError(f"There is no column {outside[0]}: the table has {len(header)}.")
    table = {number: row + [None] * (len(header) - len(row)) for number, row in table.items()}

    def column(position: int | None) -> dict[int, Node | None]:
        return {n: None if position is None else clean(row[position]) for n, row in table.items()}

    paths: dict[int, Path] = {}
    for number, row in table.items():
        try:
            if columns.levels:
                paths[number] = clean_path(row[level] for level in columns.levels)
            elif columns.path is not None and columns.parent is None:
                paths[number] = split_path(row[columns.path], sep)
        except ValueError as error:
            raise ValueError(f"In row {number}: {error}") from None
    ids = column(columns.id)
    if columns.parent is None:
        return outline_paths_with_ids(paths, ids, sep)
    heading = _simplify(header[columns.id])
    lists_all = columns.name is not None or not re.match("child|narrower|category$|name|$", heading)
    outline = outline_links(ids, column(columns.parent), column(columns.name), lists_all)
    outline.sep = sep
    _compare_with_levels(outline, ids, paths)
    return outline


def outline_paths_with_ids(
    paths: dict[int, Path], ids: dict[int, Node | None], sep: str
) -> Outline:
    """A tree of paths, in which each path that has an id goes by it."""
    tree = Outline(sep=sep)
    id_of: dict[Node, Node] = {}
    owner: dict[Node, Node] = {}
    for number, path in paths.items():
        node, key = tree.add_path(path), ids.get(number)
        if node is None or key is None:
            continue
        if id_of.setdefault(node, key) != key:
            raise ValueError(f"Row {number} gives {node!r} a second id, {key!r}.")
        if tree.names[owner.setdefault(key, node)] != tree.names[node]:
            raise ValueError(f"Row {number} reuses the id {key!r} of {owner[key]!r}.")
    return tree.with_ids(id_of)


def outline_links(
    ids: dict[int, Node | None],
    parents: dict[int, Node | None],
    names: dict[int, Node | None],
    lists_all: bool,
) -> Outline:
    """Rows of id and parent. `lists_all` says that every node should have a row of its own."""
    known = {str(key): key for key in ids.values() if key is not None}
    # A column of integers with blanks is saved as "150.0" by pandas.
    known = {f"{key}.0": value for key, value in known.items()} | known
    unknown = {p: n for n, p in parents.items() if p is not None and str(p) not in known}
    roots = {p for p in unknown if lists_all and str(p).lower() in _NO_PARENT}
    tops = {key for n, key in ids.items() if key is not None and parents[n] in (None, key, *roots)}
    if lists_all and (strays := [p for p in unknown if p not in roots]):
        if len(strays) > 1 or tops:
            raise ValueError(
                f"The parent {strays[0]!r} in row {unknown[strays[0]]} is not among the ids. Add "
                "its row or, if the columns were mistaken, name them with id= and parent=."
            )
        roots.update(strays)
    outline = Outline()
    has_names = any(name is not None for name in names.values())
    for number, key in ids.items():
        parent, name = parents[number], names[number]
        if key is None:
            if parent is None and name is None:
                continue
            raise ValueError(f"Row {number} has no id.")
        if has_names and name is None and parent is None and key not in parents.values():
            raise ValueError(f"Row {number}, {key!r}, has no name and no relatives. Is it a note?")
        is_top = parent is None or parent == key or parent in roots
        outline.add(None if is_top else known.get(str(parent), parent), key)
        if name is not None and outline.names.setdefault(key, str(name)) != str(name):
            raise ValueError(f"Row {number} gives the id {key!r} a second name, {name!r}.")
    top = outline.top_level
    # A lone top node that is its own parent is how such tables write the root.
    is_root = len(top) == 1 < len(ids) and any(parents[n] == ids[n] == top[0] for n in ids)
    return outline.drop_root(top[0]) if is_root else outline


def _compare_with_levels(
    outline: Outline, ids: dict[int, Node | None], paths: dict[int, Path]
) -> None:
    differing = [
        number
        for number, path in paths.items()
        if len(path) > 1
        and (key := ids[number]) in outline.names
        and str(path[-2]) not in [outline.names.get(p) for p in outline.parents.get(key, [])]
    ]
    if differing:
        warnings.warn(
            f"The parent column and the level columns disagree in rows {differing[:10]}. "
            "The parent column is used; pass levels=[...] to use the others.",
            stacklevel=2,
        )
