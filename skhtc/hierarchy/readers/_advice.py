"""Where a reading is unclear: trying other arguments, and naming those that read the whole file."""

import warnings
from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any

from skhtc._graph.graph import Graph
from skhtc._graph.outline import Outline
from skhtc.hierarchy.readers._headers import read_heading
from skhtc.hierarchy.readers._records import Options, OtherSeparatorError, UnclearError

Reader = Callable[[Options], Outline]

_MOST_LEVELS_TO_TRY = 10
_MOST_SUGGESTIONS = 6
# A column with one of these roles says nothing of how the rows relate.
_ASIDES = ("description", "definition", "synonyms", "ignored", "obsolete", "active")


def read_or_advise(read: Reader, first_row: list[Any], options: Options) -> Outline:
    """`first_row` may be the header."""
    try:
        return read(options)
    except OtherSeparatorError as error:
        problem = f"Many names hold {error.args[1]!r}, which may join the parts of paths."
        trials: Any = [{"sep": error.args[1]}, {"sep": None}]
    except UnclearError as error:
        problem, trials = str(error), [] if options.relations else _arguments_to_try(first_row)
    advice = []
    for arguments in trials:
        if graph := _try(read, options, arguments):
            call = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
            advice.append(f"{call} ({len(graph):,} nodes, depth {graph.depth})")
    if advice:
        problem += f" These arguments read it: {'; or '.join(advice[:_MOST_SUGGESTIONS])}."
    raise UnclearError(problem)


def _try(read: Reader, options: Options, arguments: dict[str, Any]) -> Graph | None:
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            graph = Graph(read(options._replace(**arguments)))
    except (ValueError, UserWarning):
        return None
    return graph if "parent" not in arguments or graph.depth > 1 else None


def _arguments_to_try(first_row: list[Any]) -> Iterator[dict[str, Any]]:
    """Only those that give every column a part."""
    roles = {cell: read_heading(str(cell)).role for cell in first_row}
    can_be_header = all(isinstance(cell, str) and cell[:1].isalpha() for cell in first_row)
    names = [cell for cell, role in roles.items() if role not in _ASIDES] if can_be_header else []
    yield {"layout": "edges"}
    yield {"layout": "paths"}
    if len(names or first_row) == 2:
        yield {"layout": "flat"}
    if 1 < len(names) <= _MOST_LEVELS_TO_TRY and {roles[n] for n in names} <= {None, "name"}:
        yield {"levels": names}
    for columns in names, range(len(first_row)):
        if len(columns) in (2, 3):
            for order in permutations(columns):
                yield dict(zip(("id", "parent", "name"), order, strict=False))
