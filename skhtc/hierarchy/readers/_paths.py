"""Records that each hold a whole path."""

import warnings

from skhtc._graph.outline import SEP, Node, Outline, Path, split_path
from skhtc._labels.misreadings import find_other_separator
from skhtc.hierarchy.readers._records import OtherSeparatorError


def split_paths(cells: dict[int, object], sep: str | None, *, is_certain: bool) -> dict[int, Path]:
    """Unless the user `is_certain`, flat names that look like paths are refused."""
    texts = [cell for cell in cells.values() if isinstance(cell, str)]
    if sep == SEP and _leaves_out_spaces(texts):
        sep = SEP.strip()
    paths = {}
    for number, cell in cells.items():
        try:
            paths[number] = split_path(cell, sep)
        except ValueError as error:
            raise ValueError(f"In row {number}: {error}") from None
    is_flat = all(len(path) <= 1 for path in paths.values())
    if is_flat and sep is not None and not is_certain:
        refuse_other_separator(list(dict.fromkeys(texts)))
    return paths


def refuse_other_separator(names: list[str]) -> None:
    if other := find_other_separator(names):
        raise OtherSeparatorError(
            f"Many names hold {other!r}. Pass sep={other!r} if it joins the parts of a path, or "
            "sep=None to keep the names whole.",
            other,
        )


def with_own_names(paths: dict[int, Path], names: dict[int, Node | None]) -> dict[int, Path] | None:
    """The whole paths, if each row holds its parent's path and its own name."""
    if any(names[number] is None for number in paths):
        return None
    whole = {number: (*map(str, path), str(names[number])) for number, path in paths.items()}
    known = {(), *whole.values()}
    return dict(whole) if all(path[:-1] in known for path in whole.values()) else None


def _leaves_out_spaces(lines: list[str]) -> bool:
    tops = [line.split(">")[0].strip() for line in lines]
    unspaced = {t for t, line in zip(tops, lines, strict=True) if ">" in line and SEP not in line}
    return sum(top in unspaced for top in tops) > len(unspaced)


def outline_paths_with_ids(
    paths: dict[int, Path], ids: dict[int, Node | None], sep: str | None
) -> tuple[Outline, dict[int, Node]]:
    """A tree of paths, in which each path that has an id goes by it, and the node of each row."""
    tree = Outline(sep=sep or SEP)
    id_of: dict[Node, Node] = {}
    owner: dict[Node, Node] = {}
    nodes, second_ids = {}, []
    for number, path in paths.items():
        if (node := tree.add_path(path)) is None:
            continue
        nodes[number] = node
        if (key := ids.get(number)) is None:
            continue
        if id_of.setdefault(node, key) != key:
            second_ids.append((number, key))
        elif tree.names[owner.setdefault(key, node)] != tree.names[node]:
            raise ValueError(f"Row {number} reuses the id {key!r} of {owner[key]!r}.")
    if second_ids:
        number, key = second_ids[0]
        message = f"Row {number} gives {nodes[number]!r} a second id, {key!r}"
        # So many are no slips: the ids belong to something below the paths.
        if len(second_ids) > max(1, len(paths) // 50) or len(paths) < 4:
            raise ValueError(f"{message}.")
        others = [key for _, key in second_ids[:10]]
        warnings.warn(
            f"{message}. A node keeps its first id, so {others} are not ids.", stacklevel=2
        )
    return tree.with_ids(id_of), {number: id_of.get(node, node) for number, node in nodes.items()}
