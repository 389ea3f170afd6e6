"""Finding how records relate. A reading is accepted only if it accounts for every record."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping

from skhtc._graph.outline import SEP, Node, Outline, Path
from skhtc.hierarchy._codes import are_codes, find_parents, might_relate
from skhtc.hierarchy.readers import _levels
from skhtc.hierarchy.readers._columns import Columns
from skhtc.hierarchy.readers._headers import simplify
from skhtc.hierarchy.readers._levels import Level
from skhtc.hierarchy.readers._links import outline_links
from skhtc.hierarchy.readers._paths import (
    outline_paths_with_ids,
    refuse_other_separator,
    split_paths,
    with_own_names,
)
from skhtc.hierarchy.readers._records import Options, Records, UnclearError


def relate(records: Records, options: Options) -> Outline:
    if not records.rows:
        raise ValueError("It holds no categories.")
    if len(options.relations) > 1:
        raise ValueError(
            f"Pass only one of {' and '.join(f'{key}=' for key in options.relations)}."
        )
    columns = Columns(records, options)
    if options.layout == "flat":
        options.refuse("layout='flat' relates no rows", "levels", "path", "parent")
    for argument, reading in _READINGS[-1:] if options.layout == "flat" else _READINGS:
        if options.relations in ([], [argument]) and (outline := reading(columns)) is not None:
            outline.sep = options.sep or SEP
            return outline
    raise UnclearError(
        f"Its columns are {records.header}, and none of them shows how the rows relate: by a "
        "parent or children, a path, levels, or codes that extend their parents'."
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
    if not columns.options.relations:
        _compare_with_levels(outline, ids, columns)
    columns.annotate(outline, {n: key for n, key in ids.items() if key is not None}, [key, name])
    return outline


def _compare_with_levels(outline: Outline, ids: dict[int, Node | None], columns: Columns) -> None:
    """A level column should name only a row's own node, or those above it."""
    levels = [columns.records.lists(n) for n, h in columns.free() if h.depth is not None]
    if not levels:
        return

    def spellings(nodes: Iterable[Node]) -> set[str]:
        return {simplify(text) for node in nodes for text in (node, outline.names.get(node, node))}

    def lineage(node: Node) -> list[Node]:
        reached = [node]
        for below in reached:  # it grows
            reached += [above for above in outline.parents[below] if above not in reached]
        return reached

    known, differing = spellings(outline.parents), []
    for number, key in ids.items():
        named = {simplify(value) for level in levels for value in level[number]} & known
        if key in outline.parents and not named <= spellings(lineage(key)):
            differing.append(number)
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
    if columns.name in (None, path):
        return _outline_paths(paths, columns, [path])
    if whole := with_own_names(paths, columns.names()):
        return _outline_paths(whole, columns, [path, columns.name])
    if not columns.options.relations and not is_certain:
        _check_names_end_paths(paths, columns)
    return _outline_paths(paths, columns, [path])


def _check_names_end_paths(paths: dict[int, Path], columns: Columns) -> None:
    """Otherwise the names may be of categories below the paths, which would be lost."""
    if columns.headings[columns.name].role != "name" or columns.options.language is not None:
        return
    if are_codes([str(path[-1]) for path in paths.values() if path]):
        return
    names = {number: name for number, name in columns.names().items() if name is not None}
    odd = [n for n, name in names.items() if not simplify(name).endswith(_last_part(paths[n]))]
    if 2 * len(odd) > len(names):
        raise UnclearError(
            f"In row {odd[0]}, the name {names[odd[0]]!r} is not the end of the path. If that is "
            "the parent's path, give each parent a row too."
        )


def _last_part(path: Path) -> str:
    return simplify(path[-1]) if path else "\0"


def _are_distinct(values: list[str]) -> bool:
    return len(set(values)) == len(values) > 2


def _holds_paths(values: list[str], sep: str) -> bool:
    return 4 * sum(sep in value for value in values) > len(values)


def _pair_off(paths: dict[int, Path], ids: dict[int, Node | None]) -> bool:
    """Whether each path has one id, and each id one name."""
    pairs = {(paths[n], key) for n, key in ids.items() if key is not None}
    has_one_id = len({path for path, _ in pairs}) >= 0.98 * len(pairs)
    named = {(path[-1:], key) for path, key in pairs}
    return has_one_id and len(named) == len({key for _, key in pairs})


def _outline_paths(paths: dict[int, Path], columns: Columns, used: list[int | None]) -> Outline:
    ids = columns.records.values(None if columns.id in used else columns.id)
    if columns.options.relations and columns.options.id is None and not _pair_off(paths, ids):
        ids = columns.records.values(None)  # they were only guessed, and are of something else
    if columns.name not in (None, *used) and columns.headings[columns.name].role == "name":
        names = columns.names()
        if lost := [n for n, path in paths.items() if not path and names[n] is not None]:
            raise ValueError(f"Row {lost[0]} has the name {names[lost[0]]!r}, but no path.")
    if lost := [number for number, path in paths.items() if not path and ids[number] is not None]:
        raise ValueError(f"Row {lost[0]} has the id {ids[lost[0]]!r}, but no path.")
    outline, nodes = outline_paths_with_ids(paths, ids, columns.options.sep)
    # The parts of a path may be codes, or in another language than the one asked for.
    is_asked = columns.options.name is not None or columns.options.language is not None
    has_codes = are_codes([str(path[-1]) for path in paths.values() if path])
    if columns.name not in (None, *used) and (is_asked or has_codes):
        outline.rename({nodes[n]: name for n, name in columns.names().items() if n in nodes})
        used = [*used, columns.name]
    columns.annotate(outline, nodes, used)
    return outline


def _by_level_columns(columns: Columns) -> Outline | None:
    records, given = columns.records, columns.options.levels
    levels = [Level(columns.locate(c)) for c in given] if given else _levels.find_levels(columns)
    if steps := _levels.find_titled_staircase(records, levels):
        ids, names, depths, used_columns = steps
        above = _levels.parents_in_outline_order(depths)
        parents = {number: None if row is None else ids[row] for number, row in above.items()}
        return _outline_ids(columns, ids, names, parents, used_columns)
    if not levels:
        return None
    used: list[int | None] = [column for level in levels for column in level if column is not None]
    holds_codes = _levels.holds_codes(records, levels)
    if holds_codes and columns.name in (None, *used):
        titles = [n for n in columns.with_role("name", "description") if n not in used]
        columns.name = next(iter(titles + columns.unexplained(used)), None)
    is_titled = any(level.title is not None for level in levels)
    has_own_ids = columns.id not in (None, *used)
    if is_titled or (holds_codes and columns.name is not None and not has_own_ids):
        is_named = columns.name not in used and not all(level.title is not None for level in levels)
        names_of_rows = columns.names() if is_named else records.values(None)
        outline, nodes = _levels.outline_coded_levels(records, levels, names_of_rows)
        columns.annotate(outline, nodes, [*used, columns.name] if is_named else used)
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
    if parents is None or _another_column_differs(columns, ids, parents):
        return None
    return _outline_ids(columns, ids, names, parents, [columns.id, columns.name])


def _another_column_differs(
    columns: Columns, ids: dict[int, Node | None], parents: Mapping[int, Node | None]
) -> bool:
    """Whether a column under an unknown header holds other parents than the codes show."""
    known = set(map(str, ids.values()))
    for column in columns.unexplained():
        cells = {n: str(values[0]) for n, values in columns.records.lists(column).items() if values}
        references = {number: cell for number, cell in cells.items() if cell in known}
        agree = (c == parents[n] or str(ids[n]).startswith(c) for n, c in references.items())
        if 2 * len(references) > len(cells) and not all(agree):
            return True
    return False


def _as_a_flat_list(columns: Columns) -> Outline | None:
    """Ids with names, if nothing in the table might relate them, or the user has said so."""
    options = columns.options
    columns.fill_in_from_cells()
    is_told = options.layout == "flat" or None not in (options.id, options.name)
    key = columns.name if columns.id is None and is_told else columns.id
    if key is None or (columns.name is None and not is_told):
        return None
    others = [n for n, h in columns.free() if h.level or h.role in (None, "level")]
    has_others = any(n not in (key, columns.name) and columns.records.filled(n) for n in others)
    if not is_told and (has_others or might_relate(columns.records.filled(key))):
        return None
    ids, names = columns.records.values(key), columns.names()
    if options.layout is None and options.sep is not None:
        refuse_other_separator([str(name) for name in names.values() if name is not None])
    return _outline_ids(columns, ids, names, dict.fromkeys(ids), [key, columns.name])


def _outline_ids(
    columns: Columns,
    ids: dict[int, Node | None],
    names: dict[int, Node | None],
    parents: Mapping[int, Node | None],
    used: Iterable[int | None],
) -> Outline:
    listed = {number: [] if parent is None else [parent] for number, parent in parents.items()}
    outline = outline_links(ids, names, listed, columns.records.lists(None), lists_all=True)
    columns.annotate(outline, {n: key for n, key in ids.items() if key is not None}, list(used))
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
    (None, _as_a_flat_list),
]
