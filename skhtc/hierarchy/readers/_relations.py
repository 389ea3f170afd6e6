"""Finding how records relate. A reading is accepted only if it accounts for every record."""

import re
import warnings
from collections.abc import Callable

from skhtc._graph.outline import SEP, Node, Outline, Path
from skhtc.hierarchy._codes import are_codes, find_parents
from skhtc.hierarchy.readers import _levels
from skhtc.hierarchy.readers._columns import Columns
from skhtc.hierarchy.readers._levels import Level
from skhtc.hierarchy.readers._links import outline_links
from skhtc.hierarchy.readers._paths import outline_paths_with_ids, split_paths
from skhtc.hierarchy.readers._records import Options, Records, UnclearError


def relate(records: Records, options: Options) -> Outline:
    if not records.rows:
        raise ValueError("It holds no categories.")
    if len(options.relations) > 1:
        raise ValueError(
            f"Pass only one of {' and '.join(f'{key}=' for key in options.relations)}."
        )
    columns = Columns(records, options)
    for argument, reading in _READINGS:
        if options.relations in ([], [argument]) and (outline := reading(columns)) is not None:
            outline.sep = options.sep or SEP
            return outline
    raise UnclearError(
        f"Its columns are {records.header}, and none of them shows how the rows relate: by a "
        "parent "
        "or children, a path, levels, or codes that extend their parents'."
    )


def _by_links(columns: Columns) -> Outline | None:
    records, parent = columns.records, columns.locate(columns.options.parent)
    children = None if parent is not None else columns.first("children")
    if parent is None:
        parent = columns.first("parent", "parent name")
    if parent is None and children is None:
        return None
    if columns.id is None and columns.name is None:
        columns.name = next(iter(columns.unexplained([parent, children])), None)
    key, name = (columns.name, None) if columns.id is None else (columns.id, columns.name)
    if key is None:
        return None
    is_edge_list = re.match("child|narrower|category$|name|$", columns.headings[key].text)
    ids = records.values(key)
    outline = outline_links(
        ids,
        records.values(None) if name is None else columns.names(),
        records.lists(parent),
        records.lists(children),
        lists_all=name is not None or not is_edge_list,
    )
    columns.describe(outline, {n: key for n, key in ids.items() if key is not None}, [key, name])
    if not columns.options.relations:
        _compare_with_levels(outline, ids, columns)
    return outline


def _compare_with_levels(outline: Outline, ids: dict[int, Node | None], columns: Columns) -> None:
    levels = [Level(n) for n, heading in columns.free() if heading.depth is not None]
    try:
        paths = _levels.read_level_paths(columns.records, levels)
    except ValueError:
        return  # they are not used, so their gaps do no harm

    def agrees(key: Node, above: Node) -> bool:
        return any(str(above) in (str(p), outline.names.get(p)) for p in outline.parents[key])

    differing = [
        number
        for number, path in paths.items()
        if len(path) > 1
        and (key := ids[number]) in outline.names
        and key in outline.parents
        and not agrees(key, path[-2])
    ]
    if differing:
        warnings.warn(
            f"The parent column and the level columns disagree in rows {differing[:10]}. "
            "The parent column is used.",
            stacklevel=2,
        )


def _by_path(columns: Columns) -> Outline | None:
    records, sep = columns.records, columns.options.sep
    path = columns.locate(columns.options.path)
    if path is None:
        path = columns.first("path")
    if path is None and sep is not None:
        others = (n for n, h in columns.free() if h.role in (None, "name") and h.depth is None)
        path = next((n for n in others if _holds_paths(records.filled(n), sep)), None)
    if path is None:
        return None
    if columns.id is None and len(records.header) == 2 and are_codes(records.filled(1 - path)):
        columns.id = (
            1 - path
            if columns.headings[1 - path].role is None and _are_distinct(records.filled(1 - path))
            else None
        )
    is_certain = columns.options.layout is not None
    paths = split_paths(dict(records.cells(path)), sep, is_certain=is_certain)
    return _outline_paths(paths, columns, [path])


def _are_distinct(values: list[str]) -> bool:
    return len(set(values)) == len(values) > 2


def _holds_paths(values: list[str], sep: str) -> bool:
    return 4 * sum(sep in value for value in values) > len(values)


def _outline_paths(paths: dict[int, Path], columns: Columns, used: list[int | None]) -> Outline:
    ids = columns.records.values(None if columns.id in used else columns.id)
    if lost := [number for number, path in paths.items() if not path and ids[number] is not None]:
        raise ValueError(f"Row {lost[0]} has the id {ids[lost[0]]!r}, but no path.")
    outline, nodes = outline_paths_with_ids(paths, ids, columns.options.sep)
    # The parts of a path may be codes, or in another language than the one asked for.
    is_asked = columns.options.name is not None or columns.options.language is not None
    has_codes = are_codes([str(path[-1]) for path in paths.values() if path])
    if columns.name not in (None, *used) and (is_asked or has_codes):
        outline.rename({nodes[n]: name for n, name in columns.names().items() if n in nodes})
        used = [*used, columns.name]
    columns.describe(outline, nodes, used)
    return outline


def _by_level_columns(columns: Columns) -> Outline | None:
    records, given = columns.records, columns.options.levels
    levels = [Level(columns.locate(c)) for c in given] if given else _levels.find_levels(columns)
    if not levels:
        return None
    used: list[int | None] = [column for level in levels for column in level if column is not None]
    holds_codes = _levels.holds_codes(records, levels)
    if holds_codes and columns.name in (None, *used):
        names = [n for n in columns.with_role("name", "description") if n not in used]
        columns.name = next(iter(names + columns.unexplained(used)), None)
    is_titled = any(level.title is not None for level in levels)
    has_own_ids = columns.id not in (None, *used)
    if is_titled or (holds_codes and columns.name is not None and not has_own_ids):
        is_named = columns.name not in used and not all(level.title is not None for level in levels)
        names_of_rows = columns.names() if is_named else records.values(None)
        outline, nodes = _levels.outline_coded_levels(records, levels, names_of_rows)
        columns.describe(outline, nodes, [*used, columns.name] if is_named else used)
        return outline
    return _outline_paths(_levels.read_level_paths(records, levels), columns, used)


def _by_depth_or_code(columns: Columns) -> Outline | None:
    depths = _levels.find_depths(columns)
    columns.fill_in_from_cells()
    ids, names = columns.records.values(columns.id), columns.names()
    by_code = None
    if None not in ids.values():
        by_code = find_parents([str(key) for key in ids.values()])
    parents = None if by_code is None else {n: by_code[str(key)] for n, key in ids.items()}
    if depths is not None and (columns.id is not None or columns.name is not None):
        try:
            above = _levels.parents_in_outline_order(depths)
        except ValueError:
            if parents is None:
                raise
        else:
            if columns.id is None:
                return _outline_paths(_paths_of(above, names), columns, [columns.name])
            in_order = {n: None if row is None else str(ids[row]) for n, row in above.items()}
            # Codes have exceptions that the order gets right, but rows may also be shuffled.
            if parents is None or 2 * sum(parents[n] == in_order[n] for n in ids) > len(ids):
                parents = in_order
    if parents is None:
        return None
    listed = {number: [] if parent is None else [parent] for number, parent in parents.items()}
    outline = outline_links(ids, names, listed, columns.records.lists(None), lists_all=True)
    nodes = {number: key for number, key in ids.items() if key is not None}
    columns.describe(outline, nodes, [columns.id, columns.name])
    return outline


def _paths_of(above: dict[int, int | None], names: dict[int, Node | None]) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for number, parent in above.items():
        if (name := names[number]) is None:
            raise ValueError(f"Row {number} has no name.")
        paths[number] = (name,) if parent is None else (*paths[parent], name)
    return paths


# In order of how sure they are, each with the argument that asks for it.
_READINGS: list[tuple[str | None, Callable[[Columns], Outline | None]]] = [
    ("parent", _by_links),
    ("path", _by_path),
    ("levels", _by_level_columns),
    (None, _by_depth_or_code),
]
