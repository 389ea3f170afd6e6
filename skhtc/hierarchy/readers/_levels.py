"""Records with a column for each level, or with one column that says their level."""

from itertools import pairwise
from typing import NamedTuple

from skhtc._graph.outline import Node, Outline, Path, clean_path
from skhtc.hierarchy._codes import are_codes
from skhtc.hierarchy.readers._columns import Columns
from skhtc.hierarchy.readers._headers import RANK, read_heading
from skhtc.hierarchy.readers._records import Records


class Level(NamedTuple):
    """The column that tells a level's nodes apart and, if that holds codes, their titles'."""

    key: int
    title: int | None = None


def find_levels(columns: Columns) -> list[Level]:
    """The level columns, from the top: by numbered headers, by their names, or by their shape."""
    records = columns.records
    by_level: dict[str, list[int]] = {}
    for position, heading in columns.free():
        if heading.level is not None:
            by_level.setdefault(heading.level, []).append(position)
    depths = {level: columns.headings[found[0]].depth for level, found in by_level.items()}
    numbered = sorted((depth, level) for level, depth in depths.items() if depth is not None)
    if len(numbered) > 1 and all(b[0] - a[0] == 1 for a, b in pairwise(numbered)):
        return [_pair_up(by_level[level], columns) for _, level in numbered]
    if len(by_level) > 1:
        levels = [_pair_up(found, columns) for found in by_level.values()]
        levels = _take_in_unnamed_titles(levels, columns)
        if all(level.key == other.key for level, other in zip(levels, sorted(levels), strict=True)):
            others = columns.unexplained(column for level in levels for column in level)
            is_titled = len(others) == 1 and columns.name is None and holds_codes(records, levels)
            if is_titled:
                columns.name = others[0]
            if is_titled or not others:  # any other column might be a level too
                return _from_the_top(levels, records)
    return find_staircase(records, columns.unexplained())


def _pair_up(found: list[int], columns: Columns) -> Level:
    if len(found) == 1:
        return Level(found[0])
    order = {"code": 0, None: 1, "title": 2}
    key, title, *_ = sorted(
        found,
        key=lambda n: (order[columns.headings[n].part], columns.headings[n].role == "description"),
    )
    is_pair = columns.headings[key].part == "code" or are_codes(columns.records.filled(key))
    return Level(key, title if is_pair else None)


def _take_in_unnamed_titles(levels: list[Level], columns: Columns) -> list[Level]:
    """A header that spans a level's code and its title leaves the second column without one."""
    free = columns.unexplained(column for level in levels for column in level)
    if all(level.title is None and level.key + 1 in free for level in levels):
        return [Level(level.key, level.key + 1) for level in levels]
    return levels


def _from_the_top(levels: list[Level], records: Records) -> list[Level]:
    """Columns may run from the leaves up. The first row shows it, or their numbers of values."""
    first, last = (next(iter(records.values(levels[n].key).values()), None) for n in (0, -1))
    if first is None and last is not None:
        return levels[::-1]
    values = [records.filled(level.key) for level in levels]
    sizes = [len(set(column)) for column in values]
    is_full = all(len(column) == len(records.rows) for column in values)
    is_upwards = (
        is_full and all(a > b for a, b in pairwise(sizes)) and sizes[0] == len(records.rows)
    )
    return levels[::-1] if is_upwards and len(records.rows) > 10 else levels


def find_staircase(records: Records, candidates: list[int]) -> list[Level]:
    """Neighbouring columns of which each row fills exactly one."""
    fills = {column: [bool(v) for v in records.lists(column).values()] for column in candidates}
    for start in range(len(candidates)):
        counts = [0] * len(records.rows)
        for end in range(start, len(candidates)):
            counts = [n + filled for n, filled in zip(counts, fills[candidates[end]], strict=True)]
            if max(counts) > 1 or not fills[candidates[start]][0]:
                break
            if min(counts) == 1 and end > start:
                return [Level(column) for column in candidates[start : end + 1]]
    return []


class Steps(NamedTuple):
    ids: dict[int, Node | None]
    names: dict[int, Node | None]
    depths: dict[int, int]
    columns: list[int]


def find_titled_staircase(records: Records, levels: list[Level]) -> Steps | None:
    """Rows that hold a code in their level's column, and its title in the next level's."""
    columns = [level.key for level in levels] or list(range(len(records.header)))
    cells = [records.lists(column) for column in columns]
    lacks_titles = any(cells[-1][n] and not any(c[n] for c in cells[:-1]) for n in records.rows)
    if lacks_titles and columns[-1] + 1 not in columns:  # those of the deepest level
        columns.append(columns[-1] + 1)
        cells.append(records.lists(columns[-1]))
    steps = Steps({}, {}, {}, columns)
    for number in records.rows:
        filled = [depth for depth, column in enumerate(cells) if column[number]]
        if len(filled) != 2 or filled[1] != filled[0] + 1:
            return None
        steps.depths[number] = filled[0]
        steps.ids[number], steps.names[number] = (str(cells[n][number][0]) for n in filled)
    codes, titles = ([str(cell) for cell in part.values()] for part in (steps.ids, steps.names))
    is_staircase = {0, 1} <= set(steps.depths.values())
    return steps if is_staircase and are_codes(codes) and not are_codes(titles) else None


def holds_codes(records: Records, levels: list[Level]) -> bool:
    return are_codes([value for level in levels for value in records.filled(level.key)])


def read_level_paths(records: Records, levels: list[Level]) -> dict[int, Path]:
    """Each row's keys from the top. Empty cells on the left stand for those of the rows above."""
    keys = [records.values(level.key) for level in levels]
    paths: dict[int, Path] = {}
    above: Path = ()
    for number in records.rows:
        cells = [column[number] for column in keys]
        n_blank = next((depth for depth, cell in enumerate(cells) if cell is not None), 0)
        if n_blank <= len(above):
            cells[:n_blank] = above[:n_blank]
        try:
            paths[number] = clean_path(cells)
        except ValueError as error:
            raise ValueError(f"In row {number}: {error}") from None
        above = paths[number] or above
    return paths


def outline_coded_levels(
    records: Records, levels: list[Level], names: dict[int, Node | None]
) -> tuple[Outline, dict[int, Node]]:
    """Levels that hold codes. `names` are those of each row's deepest node."""
    paths = {n: path for n, path in read_level_paths(records, levels).items() if path}
    titles = [records.values(level.title) for level in levels]
    prefixes = {path[:depth] for path in paths.values() for depth in range(1, len(path) + 1)}
    # Where codes start afresh under each parent or at each level, only the whole run is an id.
    are_unique = len({prefix[-1] for prefix in prefixes}) == len(prefixes)

    def node_at(prefix: Path) -> Node:
        return prefix[-1] if are_unique else ".".join(map(str, prefix))

    outline = Outline()
    for number, path in paths.items():
        for depth in range(len(path)):
            node, title = node_at(path[: depth + 1]), titles[depth][number]
            if node not in outline.parents:
                outline.add(node_at(path[:depth]) if depth else None, node)
            if title is None and depth == len(path) - 1:
                title = names[number]
            if title is not None and outline.names.setdefault(node, str(title)) != str(title):
                raise ValueError(f"Row {number} gives the code {node!r} a second name, {title!r}.")
    return outline, {number: node_at(path) for number, path in paths.items()}


def find_depths(columns: Columns) -> dict[int, int] | None:
    """Each row's depth from 0, if some column gives it as a number or a word."""
    records = columns.records
    for position, heading in columns.free():
        values = [value.casefold() for value in records.filled(position)]
        distinct = list(dict.fromkeys(values))
        if len(values) != len(records.rows) or position in (columns.id, columns.name):
            continue
        are_ranks = all(RANK.fullmatch(read_heading(value).text) for value in distinct[:20])
        if len(distinct) > 1 and (heading.role == "level" or are_ranks):
            if all(value.isdecimal() for value in distinct):
                distinct.sort(key=int)
            depth_of = {value: depth for depth, value in enumerate(distinct)}
            return {n: depth_of[value] for n, value in zip(records.rows, values, strict=True)}
    return None


def parents_in_outline_order(depths: dict[int, int]) -> dict[int, int | None]:
    """The row of each row's parent: the last one above it that is a level higher."""
    values = list(depths.values())
    if values == sorted(values) and any(
        values.count(depth) > 1 for depth in set(values) - {values[-1]}
    ):
        raise ValueError(
            "The rows are sorted by level, so their order does not show their parents."
        )
    parents: dict[int, int | None] = {}
    trail: list[int] = []
    for number, depth in depths.items():
        if depth > len(trail):
            raise ValueError(
                f"Row {number} skips a level: no row of the level above comes before it."
            )
        parents[number] = trail[depth - 1] if depth else None
        trail[depth:] = [number]
    return parents
