"""What every format is turned into, and what the user may say about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from skhtc._graph.outline import SEP, Node, clean

Rows = dict[int, list[Any]]  # the cells of each row, by the row number that errors cite


class UnclearError(ValueError):
    """Nothing is wrong with the file, but it takes an argument to say how to read it."""


class OtherSeparatorError(UnclearError):
    """Flat names look like paths under another separator, which is its second argument."""

    def __str__(self) -> str:
        return self.args[0]


class Options(NamedTuple):
    """The arguments of `Hierarchy.read` that bear on records. Columns are headers or positions."""

    layout: str | None = None
    levels: Sequence[Any] | None = None
    path: Any = None
    id: Any = None
    parent: Any = None
    name: Any = None
    description: Any = None
    language: str | None = None
    sep: str | None = SEP
    header: bool | None = None

    @property
    def descriptions(self) -> list[Any]:
        if isinstance(self.description, list | tuple):
            return list(self.description)
        return [] if self.description is None else [self.description]

    @property
    def columns(self) -> list[Any]:
        named = *(self.levels or ()), self.path, self.id, self.parent, self.name
        return [column for column in (*named, *self.descriptions) if column is not None]

    @property
    def relations(self) -> list[str]:
        """The given arguments that say how records relate."""
        return [key for key in ("levels", "path", "parent") if getattr(self, key) is not None]

    def refuse(self, reason: str, *names: str) -> None:
        """No argument may be ignored."""
        for name in names or ("levels", "path", "id", "parent", "name", "description", "language"):
            if getattr(self, name) is not None:
                raise ValueError(f"{name}={getattr(self, name)!r} cannot apply: {reason}.")


@dataclass
class Records:
    """A table with a row for each node or link. A cell is a value, a list of them, or missing."""

    header: list[Any]
    rows: Rows

    def cells(self, column: int) -> dict[int, Any]:
        return {n: row[column] if column < len(row) else None for n, row in self.rows.items()}

    def values(self, column: int | None) -> dict[int, Node | None]:
        """The one value of each row, or None."""
        if column is None:
            return dict.fromkeys(self.rows)
        values = {}
        for number, cell in self.cells(column).items():
            try:
                values[number] = clean(cell)
            except ValueError as error:
                raise ValueError(
                    f"In row {number}, column {self.header[column]!r}: {error}"
                ) from None
        return values

    def lists(self, column: int | None) -> dict[int, list[Any]]:
        """All the values of each row, as they stand."""
        if column is None:
            return {number: [] for number in self.rows}
        lists = (
            cell if isinstance(cell, list | tuple) else [cell]
            for cell in self.cells(column).values()
        )
        return {
            n: [v for v in values if _is_filled(v)]
            for n, values in zip(self.rows, lists, strict=True)
        }

    def filled(self, column: int) -> list[str]:
        """The column's values as text, without the missing ones."""
        return [str(value).strip() for values in self.lists(column).values() for value in values]


def _is_filled(value: Any) -> bool:
    try:
        return clean(value) is not None
    except ValueError:
        return True


def records_of(items: list[dict[Any, Any]]) -> Records:
    header = list(dict.fromkeys(key for item in items for key in item))
    return Records(
        header, {n: [item.get(key) for key in header] for n, item in enumerate(items, 1)}
    )
