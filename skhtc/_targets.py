"""How the training labels were written, so that answers can be written alike."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ._rows import Array, Rows, object_array
from .hierarchy import Hierarchy
from .hierarchy._forms import ParsedY, parse_y
from .hierarchy._outline import Node, split_path

_PADS = {"": "", "None": None, "NaN": np.nan, "NA": pd.NA}


def spell_nodes(y: ParsedY, positions: Array, hierarchy: Hierarchy) -> list[Any]:
    """Spell every node as Y spells its labels, so that unseen ancestors can be answers too."""
    lookup, nodes, names = hierarchy._lookup, hierarchy.nodes, hierarchy.names
    seen = dict(zip(positions.tolist()[::-1], y.labels[::-1], strict=True))
    if all(label == nodes[position] for position, label in seen.items()):
        return list(nodes)
    trails = {
        position: lookup.walk(split_path(label, hierarchy.sep)) for position, label in seen.items()
    }
    parent_of = hierarchy._first_parent.copy()
    for trail in trails.values():
        parent_of[trail[1:]] = trail[:-1]
    are_paths = any(isinstance(label, tuple) for label in y.labels)
    lasts = {p: label[-1] if isinstance(label, tuple) else label for p, label in seen.items()}
    are_ids = all(str(last) == str(nodes[position]) for position, last in lasts.items())
    are_joined = not are_ids and not are_paths and any(len(trail) > 1 for trail in trails.values())
    are_integers = all(isinstance(last, int) for last in lasts.values())

    def spell_part(position: int) -> Node:
        is_path = are_paths and str(nodes[position]).endswith(hierarchy.sep + names[position])
        part = nodes[position] if are_ids and not is_path else names[position]
        if are_integers and str(part).removeprefix("-").isdecimal() and str(int(part)) == str(part):
            return int(part)
        return str(part)

    labels: list[Any] = []
    for position in range(len(nodes)):
        if are_paths:
            parent = parent_of[position]
            labels.append([*(labels[parent] if parent >= 0 else ()), spell_part(position)])
        elif position in seen:
            labels.append(seen[position])
        else:
            trail = hierarchy._trail(position, parent_of) if are_joined else [position]
            label = (
                hierarchy.sep.join(names[n] for n in trail) if are_joined else spell_part(position)
            )
            labels.append(label if lookup.matches(label) == [position] else nodes[position])
    for position, given in seen.items():
        if isinstance(given, tuple):
            labels[position] = list(given)
    return labels


@dataclass
class Targets:
    """How the training labels were written. `labels` spells each node of the hierarchy."""

    hierarchy: Hierarchy
    is_given: bool
    form: str
    labels: list[Any]
    packaging: dict[str, Any]

    def flat_labels(self, nodes: Array) -> Array:
        """One string or number for each node, all of one type. Node -1, no label, gives None."""
        table = self._flat_labels
        if table.dtype != object and (nodes >= 0).all():
            return table[nodes]
        labels = table[nodes].astype(object)
        labels[nodes < 0] = None
        # Some ids are not integers, but those asked for may all be.
        if self._are_numbers and all(isinstance(label, int) for label in labels):
            return labels.astype(self.packaging["dtype"])
        return labels

    @property
    def _are_numbers(self) -> bool:
        return self.form == "labels" and self.packaging["dtype"] != "object"

    @cached_property
    def _flat_labels(self) -> Array:
        labels = self.hierarchy.nodes if isinstance(self.labels[0], list) else self.labels
        if all(isinstance(label, int) for label in labels):
            exact = np.array(labels)
            as_given = exact.astype(self.packaging["dtype"]) if self._are_numbers else exact
            return as_given if (as_given == exact).all() else exact
        return object_array([label if self._are_numbers else str(label) for label in labels])

    def write(self, answers: Rows) -> Any:
        """Package each document's most specific nodes as the training labels were packaged."""
        if self.form == "indicator":
            return self._write_indicator(answers)
        if self.form == "several":
            row_type = set if self.packaging["row"] == "set" else list
            order = (
                np.lexsort((answers.nodes, answers.row_ids)) if row_type is list else slice(None)
            )
            labels = [self._copy(node, "item") for node in answers.nodes[order].tolist()]
            bounds = pairwise(answers.indptr.tolist())
            return object_array([row_type(labels[start:end]) for start, end in bounds])
        nodes = answers.nodes
        if len(nodes) < answers.n_rows:
            nodes = np.full(answers.n_rows, -1)
            nodes[answers.lengths > 0] = answers.nodes
        if self.form == "labels":
            flat = self.flat_labels(nodes)
            return flat[:, None] if self.packaging.get("column") else flat
        if self.form == "paths":
            return object_array([self._copy(node, "row") for node in nodes.tolist()])
        distinct, codes = np.unique(nodes, return_inverse=True)
        return self._write_levels(distinct.tolist())[codes]

    def _copy(self, node: int, container: str) -> Any:
        label = self.labels[node] if node >= 0 else []
        if not isinstance(label, list):
            return label
        if "width" in self.packaging:
            label = self._pad(label, self.packaging["width"])
        return tuple(label) if self.packaging[container] == "tuple" else label.copy()

    def _pad(self, path: list[Any], width: int) -> list[Any]:
        usual = "" if isinstance(self.labels[0][0], str) else "None"
        return path + [_PADS[self.packaging.get("pad", usual)]] * (width - len(path))

    def _write_levels(self, nodes: list[int]) -> Array:
        paths: list[Any] = [self.labels[node] if node >= 0 else [] for node in nodes]
        width = max(self.packaging["width"], *map(len, paths))
        table = np.array([self._pad(path, width) for path in paths], dtype=object)
        is_full = all(len(path) == width for path in paths)
        dtype = self.packaging["dtype"]
        return table.astype(dtype) if is_full or dtype.startswith("float") else table

    def _write_indicator(self, answers: Rows) -> Any:
        closed = self.hierarchy._close(answers.to_csr(len(self.hierarchy)))
        matrix = closed[:, self.packaging["columns"]].astype(self.packaging["dtype"])
        if "sparse" not in self.packaging:
            return matrix.toarray()
        return sparse.csr_matrix(matrix) if "matrix" in self.packaging["sparse"] else matrix

    def read(self, y: Any) -> ParsedY:
        """Read more labels that are written like the training labels."""
        parsed = parse_y(y, self.hierarchy.sep, self.form)
        columns = self.packaging.get("columns", [])
        is_bare = parsed.form == "indicator" and not parsed.labels
        if is_bare and parsed.packaging["width"] == len(columns):
            parsed.labels = list(self.hierarchy._at(columns))
        return parsed

    def encode_known(self, y: Any) -> tuple[sparse.csr_array, Array]:
        """The indicator of the known part of each label, and which rows are known in full."""
        parsed, lookup = self.read(y), self.hierarchy._lookup
        if not parsed.labels:
            return self.hierarchy._encode(parsed), np.ones(parsed.n_rows, dtype=bool)
        is_known = np.array([len(lookup.matches(label)) == 1 for label in parsed.labels])
        trails = [
            lookup.matches(label) if known else lookup.walk(split_path(label, lookup.sep))
            for label, known in zip(parsed.labels, is_known, strict=True)
        ]
        deepest = np.array([trail[-1] if trail else -1 for trail in trails])[parsed.codes]
        marked = Rows(parsed.indptr, deepest, np.ones(len(deepest)))
        is_whole = marked.select(~is_known[parsed.codes]).lengths == 0
        known = marked.select(deepest >= 0).to_csr(len(self.hierarchy))
        return self.hierarchy._close(known), is_whole
