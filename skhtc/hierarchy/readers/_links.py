"""Records that name their parents or their children."""

import re
from typing import Any

from skhtc._graph.outline import Node, Outline, clean

_NO_PARENT = {"0", "-1", "-", "null", "none", "na", "n/a", "nan", "root"}


def outline_links(
    ids: dict[int, Node | None],
    names: dict[int, Node | None],
    parents: dict[int, list[Any]],
    children: dict[int, list[Any]],
    *,
    lists_all: bool,
) -> Outline:
    """`lists_all` says that every node should have a row of its own."""
    known = _ways_to_name(ids, names)
    parents, children = (_resolve(cells, known) for cells in (parents, children))
    own = set(ids.values())
    if lists_all:
        for number, below in children.items():
            if strays := [child for child in below if child not in own]:
                raise ValueError(f"The child {strays[0]!r} in row {number} is not among the ids.")
    has_names = any(name is not None for name in names.values())
    roots = _find_roots(ids, parents, has_names=has_names) if lists_all else set()
    related = {node for cells in (parents, children) for nodes in cells.values() for node in nodes}
    outline = Outline()
    for number, key in ids.items():
        name, is_linked = names[number], parents[number] or children[number]
        if key is None:
            if is_linked or name is not None:
                raise ValueError(f"Row {number} has no id.")
            continue
        if has_names and name is None and not is_linked and key not in related:
            raise ValueError(f"Row {number}, {key!r}, has no name and no relatives. Is it a note?")
        outline.add(None, key)
        for parent in parents[number]:
            outline.add(None if parent == key or parent in roots else parent, key)
        for child in children[number]:
            outline.add(key, child)
        if name is not None and outline.names.setdefault(key, str(name)) != str(name):
            raise ValueError(f"Row {number} gives the id {key!r} a second name, {name!r}.")
    top = outline.top_level
    # A lone top node that is its own parent is how such tables write the root.
    is_root = len(top) == 1 < len(ids) and any(parents[n] == top == [ids[n]] for n in ids)
    return outline.drop_root(top[0]) if is_root else outline


def _ways_to_name(ids: dict[int, Node | None], names: dict[int, Node | None]) -> dict[str, Node]:
    keys = [key for key in ids.values() if key is not None]
    by_name: dict[str, set[Node]] = {}
    for number, name in names.items():
        if name is not None and (key := ids[number]) is not None:
            by_name.setdefault(str(name), set()).add(key)
    unshared = {name: min(owners) for name, owners in by_name.items() if len(owners) == 1}
    unshared = {name: key for name, key in unshared.items() if name.lower() not in _NO_PARENT}
    # A column of integers with blanks is saved as "150.0" by pandas.
    return unshared | {f"{key}.0": key for key in keys} | {str(key): key for key in keys}


def _resolve(cells: dict[int, list[Any]], known: dict[str, Node]) -> dict[int, list[Any]]:
    """Turn references into ids. A cell that lists several known ones is split."""

    def references(value: Any) -> list[Any]:
        value = clean(value)
        if str(value) in known:
            return [known[str(value)]]
        for separator in r"[|;]", ",", r"\s":
            parts = [part.strip(" []'\"") for part in re.split(separator, str(value))]
            if all(part in known for part in parts if part) and (any(parts) or value == "[]"):
                return [known[part] for part in parts if part]
        return [value]

    return {
        n: [key for value in values for key in references(value)] for n, values in cells.items()
    }


def _find_roots(
    ids: dict[int, Node | None], parents: dict[int, list[Any]], *, has_names: bool
) -> set[Node]:
    """The parents without a row of their own, which may only be ways of writing the root."""
    own = set(ids.values())
    unknown = {p: n for n, above in parents.items() for p in above if p not in own}
    roots = {parent for parent in unknown if str(parent).lower() in _NO_PARENT}
    strays = [parent for parent in unknown if parent not in roots]
    has_tops = any(key is not None and set(parents[n]) <= {key, *roots} for n, key in ids.items())
    if len(strays) > 1 and not has_tops and not has_names:
        return roots  # it lists edges, so the top nodes have no rows
    if len(strays) > 1 or (strays and has_tops):
        raise ValueError(
            f"The parent {strays[0]!r} in row {unknown[strays[0]]} is not among the ids. Add its "
            "row."
        )
    return roots | set(strays)
