"""From any form of Y to a closed node indicator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._graph.outline import SEP, Node, Outline
from skhtc._labels import misreadings
from skhtc._labels.assignment import Labels
from skhtc._labels.form import Layout, ParsedY
from skhtc._labels.parsing import parse_y
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array

SEP_RULE = check.NONE | check.SEPARATOR
_MOST_EXPLAINED, _MOST_NAMED = 10, 500


def choose_separator(sep: str | None, graph: Graph | None) -> str | None:
    """Unless another is asked for, labels are joined as a given hierarchy's paths are."""
    SEP_RULE.check("sep", sep)
    return graph.sep if graph is not None and sep == SEP else sep


def infer_graph(ys: list[ParsedY]) -> Graph:
    """The smallest hierarchy that holds the labels, unless they seem to be misread."""
    outline = Outline(sep=ys[0].sep or SEP)
    are_ids = all(isinstance(label, int) for y in ys for label in y.labels)
    for y in ys:
        for code, label in enumerate(y.labels):
            try:
                if are_ids and isinstance(label, int):
                    outline.add(None, label)
                elif isinstance(label, str) and y.sep is not None:
                    outline.add_joined(label)
                else:
                    outline.add_path(y.path(label))
            except ValueError as error:
                raise ValueError(f"{error} See {y.place(code)}.") from None
    if not outline.parents:
        outline.add(None, "(no label)")  # a hierarchy cannot be empty
    graph = Graph(outline)
    if not any(y.is_checked for y in ys):
        misreadings.check_rows_are_paths(ys)
        misreadings.check_inferred(graph, ys)
    return graph


def locate(y: ParsedY, graph: Graph) -> Array:
    """The position of each of Y's distinct labels, or of each of its columns."""
    if y.form.layout == "indicator" and not y.labels:
        if y.form.width != len(graph):
            raise ValueError(
                f"y looks like an indicator with {y.form.width} columns, but the hierarchy has "
                f"{len(graph)} nodes. Give it a column for each of hierarchy.nodes or, if its "
                "columns are levels, pass them as strings."
            )
        positions = np.arange(len(graph))
        misreadings.check_column_order(_mark(y, positions, graph), graph)
        return positions
    positions = np.empty(len(y.labels), dtype=np.int32)
    failures = {}
    for code, label in enumerate(y.labels):
        if len(found := graph.lookup.matches(label, y.sep)) == 1:
            positions[code] = found[0]
        else:
            failures[code] = found
    if failures:
        raise ValueError(_explain_failures(y, failures, graph))
    return positions


def _explain_failures(y: ParsedY, failures: dict[int, list[int]], graph: Graph) -> str:
    """Finding the nearest names is slow, so only the first labels get them."""
    codes = list(failures)
    lines = [
        graph.lookup.explain_failure(y.labels[code], failures[code], f" in {y.place(code)}")
        for code in codes[:_MOST_EXPLAINED]
    ]
    if others := [f"{y.labels[code]!r:.100}" for code in codes[_MOST_EXPLAINED:]]:
        named = ", ".join(others[:_MOST_NAMED]) + (", ..." if others[_MOST_NAMED:] else "")
        lines.append(f"{len(others):,} more labels have no place either: {named}")
    return "\n".join(lines)


def _mark(y: ParsedY, positions: Array, graph: Graph) -> sparse.csr_array:
    entries = np.ones(len(y.codes), dtype=bool), positions[y.codes], y.indptr
    return sparse.csr_array(entries, shape=(y.n_rows, len(graph)))


def encode(y: ParsedY, graph: Graph, positions: Array | None = None) -> sparse.csr_array:
    return graph.close(_mark(y, locate(y, graph) if positions is None else positions, graph))


def read_labels(y: ParsedY, graph: Graph, positions: Array | None = None) -> Labels:
    written = _mark(y, locate(y, graph) if positions is None else positions, graph)
    return Labels.of(written, graph, may_nest=y.form.layout == "collections")


def parse_together(
    ys: Sequence[Any], graph: Graph | None, sep: str | None = SEP, *, also: Sequence[Node] = ()
) -> tuple[Graph, list[ParsedY]]:
    """Parse labels that are to be compared, such as true and predicted ones, alike.

    An inferred hierarchy holds the labels in `also` too.
    """
    sep = choose_separator(sep, graph)
    parsed = [y if isinstance(y, ParsedY) else parse_y(y, sep) for y in ys]
    for number, raw in enumerate(ys):
        if not isinstance(raw, ParsedY) and (layout := _settled_layout(parsed[number], parsed)):
            parsed[number] = parse_y(raw, sep, layout)
    indicators = [y for y in parsed if y.form.layout == "indicator"]
    # Predictions for a DataFrame come as an array with the frame's columns.
    columns = next((y.labels for y in indicators if y.labels), [])
    for y in indicators:
        if not y.labels and len(columns) == y.form.width:
            y.labels = columns
        elif not y.labels and graph is None:
            if len(indicators) < len(parsed):
                misreadings.check_columns_are_named(y)
            y.labels = list(range(y.form.width or 0))
    if graph is None:
        extra = [parse_y(also, parsed[0].sep)] if also else []
        graph = infer_graph(parsed + extra)
    return graph, parsed


def _settled_layout(y: ParsedY, others: list[ParsedY]) -> Layout | None:
    """The layout that another Y shows this one to have, if it was read as something else."""
    form = y.form
    for other in (other.form for other in others):
        if form.layout == "paths" and other.is_bare:
            return "collections"
        is_dense_indicator = form.layout == "indicator" and form.sparse_type is None
        is_alike = (form.width, form.dtype) == (other.width, other.dtype)
        if is_dense_indicator and other.layout == "levels" and is_alike:
            return "levels"
    return None
