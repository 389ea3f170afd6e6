"""Spelling every node as Y spells its labels, so that unseen nodes can be answers too."""

from itertools import compress
from typing import Any

import numpy as np

from skhtc._graph.graph import ROOT, Graph
from skhtc._graph.outline import Label, Node
from skhtc._labels.form import ParsedY
from skhtc._utils.ragged import Array


def spell_nodes(y: ParsedY, positions: Array, graph: Graph) -> list[Any]:
    """A label for each node: an id, a name, a joined path or a list of levels."""
    nodes, names, sep = graph.nodes, graph.names, y.sep or graph.sep
    if all(label == nodes[n] for n, label in zip(positions.tolist(), y.labels, strict=True)):
        return list(nodes)
    seen = _of_the_commonest_kind(y, positions, graph)
    if all(label == nodes[position] for position, label in seen.items()):
        return list(nodes)
    trails = [graph.lookup.walk(y.path(label)) for label in seen.values()]
    parent_of = graph.first_parent.copy()  # in a DAG, the parents that Y goes through
    for trail in trails:
        parent_of[trail[1:]] = trail[:-1]
    last_parts = {position: _last_part(label) for position, label in seen.items()}
    are_lists = any(isinstance(label, tuple) for label in seen.values())
    are_ids = all(str(last) == str(nodes[position]) for position, last in last_parts.items())
    are_joined = not are_ids and not are_lists and any(len(trail) > 1 for trail in trails)
    are_integers = all(isinstance(last, int) for last in last_parts.values())

    def spell_part(position: int) -> Node:
        id_is_path = are_lists and str(nodes[position]).endswith(graph.sep + names[position])
        part = str(nodes[position] if are_ids and not id_is_path else names[position])
        if are_integers and part.removeprefix("-").isdecimal() and str(int(part)) == part:
            return int(part)
        return part

    def spell_whole(position: int) -> Node:
        label = spell_part(position)
        if are_joined:
            label = sep.join(names[step] for step in graph.trail(position, parent_of))
        is_unambiguous = graph.lookup.matches(label, sep) == [position]
        return label if is_unambiguous else nodes[position]

    labels: list[Any] = []
    for position, parent in enumerate(parent_of.tolist()):
        if are_lists:
            above = [] if parent == ROOT else labels[parent]
            labels.append([*above, spell_part(position)])
        else:
            labels.append(seen[position] if position in seen else spell_whole(position))
    for position, given in seen.items():
        if isinstance(given, tuple):
            labels[position] = list(given)
    return labels


def _of_the_commonest_kind(y: ParsedY, positions: Array, graph: Graph) -> dict[int, Label]:
    """Each node's label in Y, among those that are ids, or names, or paths, as most rows' are."""
    pairs = list(zip(positions.tolist(), y.labels, strict=True))
    kinds = np.zeros((len(pairs), 3), dtype=bool)
    for kind, (position, label) in zip(kinds, pairs, strict=True):
        last = str(_last_part(label))
        kind[:2] = last == str(graph.nodes[position]), last == graph.names[position]
        kind[2] = not kind.any() or (kind[1] and graph.levels[position] == 1)
    commonest = (np.bincount(y.codes, minlength=len(pairs)) @ kinds).argmax()
    return dict(compress(pairs[::-1], kinds[::-1, commonest]))


def _last_part(label: Label) -> Node:
    return label[-1] if isinstance(label, tuple) else label
