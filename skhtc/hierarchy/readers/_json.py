"""Taxonomies in JSON."""

from typing import Any

import pandas as pd

from skhtc._graph import outline as _outline
from skhtc._graph.outline import Outline, Path, clean, clean_path
from skhtc.hierarchy.readers._tables import Columns, outline_frame, outline_paths_with_ids

_CHILDREN = ("children", "subcategories", "categories", "nodes", "items")
_NAMES = ("name", "title", "label")
_IDS = ("id", "code")


def outline_json(data: Any, layout: str | None, columns: Columns, sep: str) -> Outline:
    """Read nested objects, name-and-children records, table records or a list of paths."""
    if not isinstance(data, dict | list):
        raise ValueError("A JSON taxonomy must be an object or a list.")
    if isinstance(data, dict) and not _is_record(data, columns):
        lists = [v for v in data.values() if isinstance(v, list) and v]
        if len(lists) == 1 and all(_is_record(item, columns) for item in lists[0]):
            data = lists[0]  # records inside a wrapper such as {"version": 2, "nodes": [...]}
    items = _outline.children_in(data)
    if items and all(_is_record(item, columns) for item in items):
        if any(_children(item) for item in items) or all(len(item) == 1 for item in items):
            return _outline_records(items, columns, sep)
        return outline_frame(pd.DataFrame(items, dtype=object), columns, sep)
    if isinstance(data, list) and not any(isinstance(item, dict) for item in data):
        is_edges = layout == "edges"
        return _outline.outline_edges(data) if is_edges else _outline.outline_paths(data, sep)
    if isinstance(data, dict) and _outline.is_flat(data) and layout != "paths":
        children = [str(c) for value in data.values() for c in _outline.children_in(value)]
        if layout == "edges" or any(c in data and data[c] != [c] for c in children):
            return _outline.outline_adjacency(data)
    return _outline.outline_nested(data, sep)


def _field(record: dict[str, Any], given: Any, usual: tuple[str, ...]) -> Any:
    lowered = {key.lower(): value for key, value in record.items()}
    keys = usual if given is None else (str(given).lower(),)
    return next((lowered[key] for key in keys if key in lowered), None)


def _children(record: dict[str, Any]) -> list[Any]:
    return _outline.children_in(_field(record, None, _CHILDREN))


def _is_record(item: Any, columns: Columns) -> bool:
    return isinstance(item, dict) and any(
        isinstance(value, str | int)
        for value in (_field(item, columns.name, _NAMES), _field(item, columns.id, _IDS))
    )


def _outline_records(records: list[Any], columns: Columns, sep: str) -> Outline:
    paths: dict[int, Path] = {}
    ids = {}
    stack: list[tuple[Path, Any]] = [((), record) for record in records]
    while stack:
        above, record = stack.pop()
        if not isinstance(record, dict):
            record = {str(columns.name or "name"): record}
        if not _is_record(record, columns):
            raise ValueError(f"The record {record!r:.80} has no name or id. Pass name= or id=.")
        key, name = _field(record, columns.id, _IDS), _field(record, columns.name, _NAMES)
        ids[len(paths)] = clean(key)
        paths[len(paths)] = path = clean_path((*above, key if name is None else name))
        stack += [(path, child) for child in _children(record)]
    return outline_paths_with_ids(paths, ids, sep)
