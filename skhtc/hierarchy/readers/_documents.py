"""JSON and YAML: records, nested records, objects nested by name, or a list of paths."""

import re
from collections.abc import Iterator
from typing import Any

from skhtc._graph import outline as outlines
from skhtc._graph.outline import SEP, Outline, Path, children_in, clean, clean_path
from skhtc._utils.limits import MAX_NODES
from skhtc.hierarchy._codes import are_codes
from skhtc.hierarchy.readers._columns import Columns
from skhtc.hierarchy.readers._headers import is_usual_header, read_heading, simplify
from skhtc.hierarchy.readers._records import Options, Records, UnclearError, records_of
from skhtc.hierarchy.readers._relations import relate

Record = dict[str, Any]

_CONTENTS = re.compile(
    r"categories|children|nodes|items|taxonomy|hierarchy|tree|data|terms|concepts"
)
_ABOUT_THE_FILE = re.compile(
    r"\w*version|meta\w*|schema|date|updated\w*|created\w*|source|licen[cs]e"
)
_CHILD_KEYS = re.compile(r"child\w*|sub\w+|categories|nodes|items|narrower")
_NOT_CHILDREN = re.compile(
    r"attributes|ancestors|parents?|broader|related|synonyms|examples|links|translations|images|"
    r"tags|properties|labels|names|descriptions"
)
_LANGUAGE_TAG = re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?")
_NAMES = ("name", "description")


def outline_document(data: Any, options: Options) -> Outline:
    if not isinstance(data, dict | list) or not data:
        raise ValueError("It holds no object or list of categories.")
    data = _unwrap(data, options)
    items = _as_records(data, options)
    if items is not None:
        if options.layout != "flat":
            options.refuse("the file holds records", "layout")
        return _outline_records(items, options)
    if isinstance(data, list) and not any(isinstance(item, dict) for item in data):
        return _outline_list(data, options)
    if isinstance(data, dict) and outlines.is_flat(data) and options.layout != "paths":
        children = [str(child) for value in data.values() for child in children_in(value)]
        if options.layout == "edges" or any(c in data and data[c] != [c] for c in children):
            options.refuse("the file maps parents to their children")
            return outlines.outline_adjacency(data)
    if options.layout in ("edges", "flat"):
        options.refuse("the file nests its categories", "layout")
    options.refuse("the file nests its categories", "levels", "path", "parent")
    return relate(
        records_of(list(_nested_by_name(data, options))), options._replace(layout="paths")
    )


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _unwrap(data: Any, options: Options) -> Any:
    """The categories inside a wrapper such as ``{"version": 2, "nodes": [...]}``."""
    while isinstance(data, dict):
        is_about = {key: bool(_ABOUT_THE_FILE.fullmatch(simplify(key))) for key in data}
        boxes = [
            key
            for key, value in data.items()
            if not _is_scalar(value) and value and not is_about[key]
        ]
        if len(boxes) != 1 or (_is_record(data, options) and not any(is_about.values())):
            break
        content, others = data[boxes[0]], [key for key in data if key != boxes[0]]
        holds_records = isinstance(content, list) and all(_is_record(i, options) for i in content)
        is_named_so = str(boxes[0]).islower() and _CONTENTS.fullmatch(simplify(boxes[0]))
        has_notes = any(is_about[key] and _is_scalar(data[key]) and data[key] for key in others)
        has_only_notes = all(
            is_about[key] or (data[key] and _is_scalar(data[key])) for key in others
        )
        if not (holds_records or (has_only_notes and (is_named_so or has_notes))):
            break
        data = content
    return data


def _is_record(item: Any, options: Options) -> bool:
    if not isinstance(item, dict):
        return False
    given = {simplify(column) for column in options.columns}
    fields = [key for key, value in _tag_languages(item).items() if isinstance(value, str | int)]
    roles = {read_heading(str(key)).role for key in fields}
    has_key = bool(roles & {"name", "id", "child", "path"}) or not given.isdisjoint(
        map(simplify, fields)
    )
    return has_key or (all(map(_is_scalar, item.values())) and is_usual_header(list(item)))


def _tag_languages(record: Record) -> Record:
    """``{"name": {"en": ..., "de": ...}}`` becomes two fields."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        is_text = read_heading(str(key)).role in (*_NAMES, "definition", "synonyms")
        if (
            is_text
            and isinstance(value, dict)
            and all(_LANGUAGE_TAG.fullmatch(str(k)) for k in value)
        ):
            flat |= {f"{key}@{language}": text for language, text in value.items()}
        else:
            flat[key] = value
    return flat


def _as_records(data: Any, options: Options) -> list[Record] | None:
    if isinstance(data, list):
        is_table = all(isinstance(i, dict) and i and i.keys() == data[0].keys() for i in data)
        is_table = (
            is_table
            and len(data) > 1
            and len(data[0]) > 1
            and all(_is_scalar(v) for v in data[0].values())
        )
        return data if is_table or all(_is_record(item, options) for item in data) else None
    if _is_record(data, options) and not any(
        isinstance(v, dict) for v in _tag_languages(data).values()
    ):
        return [data]
    values = list(data.values())
    if all(isinstance(value, str) for value in values) and options.layout in (None, "flat"):
        is_table = bool(options.layout) or (
            are_codes(list(map(str, data))) and not are_codes(values)
        )
        if is_table or any((options.sep or SEP) in value for value in values):
            return [{"id": key, "name": value} for key, value in data.items()]
    if all(isinstance(value, dict) for value in values):
        roles = {read_heading(str(key)).role for value in values for key in _tag_languages(value)}
        if roles & {"name", "parent", "children"} and all(map(_has_only_fields, values)):
            return _keyed_records(data)
    return None


def _has_only_fields(value: Record) -> bool:
    """Unlike an object whose keys are the names of its children."""
    fields = _tag_languages(value)
    is_known = [
        read_heading(str(key)).role is not None or _holds_children(key, v)
        for key, v in fields.items()
    ]
    return any(is_known) and all(
        k or _is_scalar(v) or isinstance(v, list)
        for k, v in zip(is_known, fields.values(), strict=True)
    )


def _keyed_records(data: dict[Any, Record]) -> list[Record]:
    """Records under their ids or, if they have ids and no names, under their names."""
    records = []
    for key, record in data.items():
        roles = {read_heading(str(field)).role for field in _tag_languages(record)}
        is_name = "name" not in roles and ("id" in roles or not are_codes([str(key)]))
        records.append(
            record if {"id", "name"} <= roles else {"name" if is_name else "id": key} | record
        )
    return records


def _holds_children(key: Any, value: Any) -> bool:
    """A key that says so, or any other that lists records."""
    if _NOT_CHILDREN.fullmatch(simplify(key)) or _is_scalar(value):
        return False
    if _CHILD_KEYS.fullmatch(simplify(key)):
        return True
    return isinstance(value, list) and bool(value) and all(_is_record(i, Options()) for i in value)


def _walk(items: list[Record]) -> Iterator[tuple[int | None, Record | Any]]:
    """Each record or bare child, depth first, with the number of the record that holds it."""
    stack: list[tuple[int | None, Any]] = [(None, item) for item in reversed(items)]
    number = 0
    while stack:
        holder, item = stack.pop()
        number += 1
        if number > 10 * MAX_NODES:  # YAML's aliases can repeat a part endlessly
            raise ValueError(f"The hierarchy has more than {MAX_NODES:,} nodes, the limit.")
        if not isinstance(item, dict):
            yield holder, item
            continue
        boxes = {key: value for key, value in item.items() if _holds_children(key, value)}
        yield holder, _tag_languages({k: v for k, v in item.items() if k not in boxes})
        for box in reversed(boxes.values()):
            if isinstance(box, dict):
                box = _keyed_records(
                    {k: v if isinstance(v, dict) else {"children": v or []} for k, v in box.items()}
                )
            stack += [(number, child) for child in reversed(box)]


def _outline_records(items: list[Record], options: Options) -> Outline:
    walk = list(_walk(items))
    records = records_of([item if isinstance(item, dict) else {} for _, item in walk])
    is_lone = len(records.header) == 1 and read_heading(str(records.header[0])).role == "name"
    if all(holder is None for holder, _ in walk) and not is_lone:
        return relate(records, options)
    options.refuse("the records hold their children", "levels", "path", "layout")
    columns = Columns(records, options)
    ids, names = records.values(columns.id), columns.names()
    keys = {n: names[n] if key is None else key for n, key in ids.items()}
    bare = {n: clean(item) for n, (_, item) in enumerate(walk, 1) if not isinstance(item, dict)}
    if nameless := [n for n, key in keys.items() if key is None and n not in bare]:
        raise ValueError(f"The record {walk[nameless[0] - 1][1]!r:.80} has no name or id.")
    tops = {str(keys[n]) for n, (holder, _) in enumerate(walk, 1) if holder is None}
    holders = {n: holder for n, (holder, _) in enumerate(walk, 1)}
    refers = [str(v) in tops and v != keys[holders[n] or 0] for n, v in bare.items()]
    are_stray_ids = (
        columns.id is not None and bool(bare) and are_codes([str(v) for v in bare.values()])
    )
    if (
        any(refers)
        or are_stray_ids
        or options.parent is not None
        or (columns.first("parent") is not None and columns.id is not None and not bare)
    ):
        below: dict[int, list[Any]] = {number: [] for number in records.rows}
        for number, holder in holders.items():
            if holder is not None:
                below[holder].append(bare.get(number, keys[number]))
        rows = {n: [*row, below[n]] for n, row in records.rows.items() if n not in bare}
        return relate(Records([*records.header, "children"], rows), options)
    paths: dict[int, Path] = {}
    for number, holder in holders.items():
        name = bare.get(number, keys[number] if names[number] is None else names[number])
        paths[number] = clean_path((*(() if holder is None else paths[holder]), name))
    rows = {n: [*row, list(paths[n])] for n, row in records.rows.items()}
    nested = options._replace(path=len(records.header), name=columns.name, layout="paths")
    return relate(Records([*records.header, "path"], rows), nested)


def _nested_by_name(tree: Any, options: Options) -> Iterator[Record]:
    """A key is a child, unless it is a usual field with a plain value, such as ``"id": 537``."""
    given = {simplify(column) for column in options.columns}

    def is_field(key: Any, value: Any) -> bool:
        role = read_heading(str(key)).role
        is_usual = role in ("id", *_NAMES, "definition", "synonyms", "level", "ignored")
        is_usual = is_usual or (role in ("obsolete", "active") and isinstance(value, bool))
        is_plain = isinstance(value, str | int | float) and value != ""
        return (is_usual or simplify(key) in given) and (
            is_plain or str(key) in ("synonyms", "aliases")
        )

    stack: list[tuple[Path, Any]] = [((), tree)]
    n_seen = 0
    while stack:
        path, value = stack.pop()
        if (n_seen := n_seen + 1) > 10 * MAX_NODES:
            raise ValueError(f"The hierarchy has more than {MAX_NODES:,} nodes, the limit.")
        entries = [
            pair
            for item in children_in(value)
            for pair in (item.items() if isinstance(item, dict) else [(item, None)])
        ]
        fields = {key: item for key, item in entries if path and is_field(key, item)}
        below = [(key, item) for key, item in entries if key not in fields]
        if fields and (
            plain := [key for key, item in below if _is_scalar(item) and item not in (None, "")]
        ):
            raise ValueError(
                f"Below {path[-1]!r}, the key {plain[0]!r} could be a field or a category."
            )
        if path:
            yield {"path": list(path)} | fields
        for key, item in reversed(below):
            is_box = bool(path) and str(key) in ("children", "subcategories")
            if is_box or (longer := clean_path((*path, key))) != path:
                stack.append((path if is_box else longer, item))


def _outline_list(data: list[Any], options: Options) -> Outline:
    options.refuse("the file is a plain list")
    if options.layout == "edges":
        return outlines.outline_edges(data)
    pairs = [row for row in data if isinstance(row, list) and len(row) == 2]
    is_chained = not {str(a) for a, _ in pairs}.isdisjoint(str(b) for a, b in pairs if a != b)
    if options.layout is None and len(pairs) == len(data) and is_chained:
        raise UnclearError("It lists pairs, which may be paths or parents with their children.")
    return relate(Records(["path"], {n: [item] for n, item in enumerate(data, 1)}), options)
