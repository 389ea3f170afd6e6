"""Carrying Y, in its own form, to a revised hierarchy or to a higher level."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._graph.outline import Label, clean, clean_path
from skhtc._labels.assignment import Labels, in_columns
from skhtc._labels.codec import NO_LABEL, LabelCodec
from skhtc._labels.encoding import locate, read_labels
from skhtc._labels.form import ParsedY
from skhtc._labels.parsing import parse_y
from skhtc._utils.ragged import SparseRows
from skhtc.hierarchy._diff import HierarchyDiff, Removed

# The new position of each old label: `NO_LABEL` drops it, and None has no place.
Targets = dict[str, int | None]


def roll_up(graph: Graph, Y: Any, depth: int) -> Any:
    parsed = parse_y(Y, graph.sep)
    positions = locate(parsed, graph)
    closed, assigned = read_labels(parsed, graph, positions)
    is_kept = graph.levels <= depth
    kept = graph.most_specific(in_columns(closed, is_kept)) + in_columns(assigned, is_kept)
    codec = LabelCodec.like(parsed, positions, graph, is_given=True)
    if parsed.form.layout == "levels":
        codec.form = replace(codec.form, width=min(depth, codec.form.width or depth))
    return _like(Y, codec.write(SparseRows.from_csr(kept)), None)


def relabel(graph: Graph, Y: Any, changes: Any) -> Any:
    old = changes.old if isinstance(changes, HierarchyDiff) else None
    mapping = changes.mapping if isinstance(changes, HierarchyDiff) else changes
    if not isinstance(mapping, Mapping):
        raise TypeError(f"mapping must be a dict or a diff, not a {type(mapping).__name__}.")
    parsed = parse_y(Y, (old or graph).sep)
    is_indicator = parsed.form.layout == "indicator"
    if is_indicator and not parsed.labels:
        if old is None:
            raise ValueError(
                "A bare indicator does not say what its columns were. Pass a DataFrame whose "
                "columns name the old nodes, or old.diff(new) as the mapping."
            )
        parsed.labels = list(old.at(locate(parsed, old)))
    targets = {_key(label, graph): _target(new, graph) for label, new in mapping.items()}
    places = [_place(label, parsed, targets, graph, old) for label in parsed.labels]
    used = set(parsed.codes.tolist())
    if lost := [parsed.labels[code] for code, p in enumerate(places) if p is None and code in used]:
        raise ValueError(
            f"{len(lost)} labels have no place in this hierarchy: {lost[:50]}. Map each of them, "
            "or a node above it, to a new node, or to None to drop it."
        )
    nodes = np.array([NO_LABEL if place is None else place for place in places], dtype=int)
    marked = SparseRows(parsed.indptr, nodes[parsed.codes], np.ones(len(parsed.codes)))
    if is_indicator:  # an old ancestor must not outlast the move of what lay below it
        marked = _most_specific_columns(marked, parsed, old)
    moved = marked.select(marked.nodes != NO_LABEL).to_csr(len(graph)).astype(bool)
    closed, assigned = Labels.of(moved, graph, may_nest=parsed.form.layout == "collections")
    kept = SparseRows.from_csr(graph.most_specific(closed) + assigned)
    written = _codec_for(parsed, nodes, graph).write(kept)
    return _like(Y, written, list(graph.nodes) if is_indicator else None)


def _key(label: Any, graph: Graph) -> str:
    is_path = isinstance(label, list | tuple)
    return graph.sep.join(map(str, clean_path(label))) if is_path else str(clean(label))


def _target(label: Any, graph: Graph) -> int | None:
    if isinstance(label, Removed):
        return None
    try:
        return NO_LABEL if label is None else graph.position(label)
    except ValueError as error:
        raise ValueError(f"{error} Call relabel on the new hierarchy.") from None


def _place(
    label: Label, y: ParsedY, targets: Targets, graph: Graph, old: Graph | None
) -> int | None:
    """By its own entry in the mapping, by that of its nearest ancestor, or else where it stands."""
    if old is not None and len(found := old.lookup.matches(label)) == 1:
        node = str(old.nodes[found[0]])
        return targets.get(node, graph.lookup.by_id.get(node))
    path = y.path(label)
    for depth in range(len(path), 0, -1):
        part = path[depth - 1]
        # In a path of ids, each part names its node alone.
        keys = [
            _key(path[:depth], graph),
            *([str(part)] if isinstance(label, tuple) and _is_id(path[0], targets, graph) else []),
        ]
        if not (mapped := [targets[key] for key in keys if key in targets]):
            continue
        if (target := mapped[0]) is None:
            return None
        for step in path[depth:] if target != NO_LABEL else ():
            below = graph.lookup.by_step.get((target, str(step)), [])
            if len(below) != 1:
                return None
            target = below[0]
        return target
    found = graph.lookup.matches(label, y.sep)
    if not found and isinstance(label, tuple) and _is_id(label[-1], {}, graph):
        found = graph.lookup.matches(label[-1])
    return found[0] if len(found) == 1 else None


def _is_id(part: Any, targets: Targets, graph: Graph) -> bool:
    """Whether the hierarchy goes by ids of its own, among which this is or was."""
    has_paths = str(graph.nodes[-1]) == graph.spell(len(graph) - 1)
    return not has_paths and (str(part) in graph.lookup.by_id or str(part) in targets)


def _most_specific_columns(marked: SparseRows, y: ParsedY, old: Graph | None) -> SparseRows:
    if old is None:
        column_of = {y.path(label): code for code, label in enumerate(y.labels)}
        pairs = [
            (c, column_of[p[:n]])
            for p, c in column_of.items()
            for n in range(len(p))
            if p[:n] in column_of
        ]
        below, above = np.array(pairs, dtype=int).reshape(-1, 2).T
        ancestors = sparse.csr_array((np.ones(len(pairs)), (below, above)), (len(y.labels),) * 2)
    else:
        positions = locate(y, old)
        ancestors = old.lineage[positions][:, positions] > sparse.eye_array(len(positions))
    columns = marked._replace(nodes=y.codes)
    return marked.select(~columns.found_in(columns.to_csr(len(y.labels)) @ ancestors))


def _codec_for(y: ParsedY, nodes: Any, graph: Graph) -> LabelCodec:
    """The labels that are spelled as before show how to spell the others."""
    if y.form.layout == "indicator":
        return LabelCodec.like(y, np.arange(len(graph)), graph, is_given=True)
    same = {
        n: label
        for label, n in zip(y.labels, nodes.tolist(), strict=True)
        if graph.lookup.matches(label, y.sep) == [n]
    }
    if not same and y.labels:
        node, label = max(int(nodes.max()), 0), y.labels[0]
        trail = graph.trail(node)
        if isinstance(label, tuple):
            by_id = isinstance(label[-1], int) or _is_id(label[0], {}, graph)
            same = {node: graph.at(trail) if by_id else tuple(graph.names[n] for n in trail)}
        else:
            same = {node: graph.spell(node) if len(y.path(label)) > 1 else graph.nodes[node]}
    form = y.form
    if form.layout == "labels" and not all(isinstance(label, int) for label in same.values()):
        form = replace(form, dtype="object")
    examples = replace(y, form=form, labels=list(same.values()), codes=np.arange(len(same)))
    return LabelCodec.like(examples, np.array(list(same), dtype=int), graph, is_given=True)


def _like(Y: Any, written: Any, columns: list[Any] | None) -> Any:
    """Keep a pandas object's index and names."""
    if isinstance(Y, pd.Series):
        return pd.Series(written, Y.index, name=Y.name, dtype=written.dtype)
    if not isinstance(Y, pd.DataFrame):
        return written
    n_columns = written.shape[1]
    extra = [f"level {n + 1}" for n in range(len(Y.columns), n_columns)]
    return pd.DataFrame(written, Y.index, columns or [*Y.columns, *extra][:n_columns])
