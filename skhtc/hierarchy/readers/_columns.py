"""Which column of some records plays which part."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from skhtc._graph.outline import Node, Outline
from skhtc.hierarchy._codes import are_codes
from skhtc.hierarchy.readers._headers import Heading, language_code, read_heading, simplify
from skhtc.hierarchy.readers._records import Options, Records

_WHOLE_NUMBER = re.compile(r"\d+\.0")
# How R, databases and spreadsheets write a missing value.
_NO_TEXT = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N", "-"}
_OBSOLETE_MARKS: dict[str | None, set[str]] = {
    "obsolete": {"true", "t", "yes", "y", "x", "1", "1.0", "obsolete", "deprecated"},
    "active": {"false", "f", "no", "n", "0", "0.0"},
    "status": {"obsolete", "deprecated", "retired", "deleted", "inactive"},
}


@dataclass
class Columns:
    """The columns that the user gave or, failing that, those that the headers suggest."""

    records: Records
    options: Options

    def __post_init__(self) -> None:
        self.headings = [read_heading(str(cell)) for cell in self.records.header]
        self.given = {self.locate(column) for column in self.options.columns}
        self.language = self._choose_language()
        self.id = self.locate(self.options.id)
        self.name = self.locate(self.options.name)
        if self.id is None:
            self.id = self._guess_id()
        if self.name is None:
            self.name = self.first("name", "description")
        if self.id is not None:
            self._restore_whole_ids(self.id)

    def _restore_whole_ids(self, column: int) -> None:
        """A program that took the ids for numbers has written 1100 as 1100.0."""
        if all(_WHOLE_NUMBER.fullmatch(cell) for cell in self.records.filled(column)):
            for row in self.records.rows.values():
                if column < len(row) and isinstance(row[column], str):
                    row[column] = row[column].removesuffix(".0")

    def locate(self, column: Any) -> Any:
        header = self.records.header
        if column is None or (isinstance(column, int) and 0 <= column < len(header)):
            return column
        for position, cell in enumerate(header):
            if not isinstance(column, int) and simplify(cell) == simplify(column):
                return position
        if not isinstance(column, int):  # a format may have tagged it with languages
            tagged = [
                n
                for n, cell in enumerate(header)
                if simplify(str(cell).partition("@")[0]) == simplify(column)
            ]
            wanted = language_code(self.options.language or "en")
            if tagged:
                return min(tagged, key=lambda n: self.headings[n].language != wanted)
        raise ValueError(f"There is no column {column!r}. The columns are {header}.")

    def _choose_language(self) -> str | None:
        tagged = (h.language for h in self.headings if h.language and (h.role or h.level))
        languages = list(dict.fromkeys(tagged))
        if self.options.language is None:
            return "en" if "en" in languages else next(iter(languages), None)
        if (language := language_code(self.options.language)) not in languages:
            found = f"the languages are {languages}" if languages else "no name is tagged with one"
            raise ValueError(f"language={self.options.language!r} cannot apply: {found}.")
        return language

    def free(self) -> Iterable[tuple[int, Heading]]:
        """The columns that no argument names, and that are not in another language."""
        for position, heading in enumerate(self.headings):
            if position not in self.given and heading.language in (None, self.language):
                yield position, heading

    def with_role(self, *roles: str) -> list[int]:
        """In the order of the roles, and those in the chosen language first."""
        found = [
            (roles.index(h.role), self._remoteness(n), n) for n, h in self.free() if h.role in roles
        ]
        return [position for *_, position in sorted(found)]

    def _remoteness(self, position: int) -> int:
        """From the chosen language: its very tag, another variety, no language, any other."""
        language = self.headings[position].language
        if language != self.language:
            return 2 if language is None else 3
        tag = str(self.records.header[position]).partition("@")[2]
        return int(simplify(tag) != simplify(self.options.language or language))

    def first(self, *roles: str) -> int | None:
        return next(iter(self.with_role(*roles)), None)

    def _guess_id(self) -> int | None:
        if named := self.with_role("id", "child"):
            return min(named, key=lambda n: self.headings[n].text != "id")
        return None

    def unexplained(self, used: Iterable[int | None] = ()) -> list[int]:
        """The filled columns whose header says nothing known."""
        taken = {self.id, self.name, *used}
        return [
            n
            for n, h in self.free()
            if h.role is None and n not in taken and self.records.filled(n)
        ]

    def fill_in_from_cells(self) -> None:
        """Under unknown headers, the first column of codes is the id, and of words the name."""
        for position in self.unexplained():
            values = self.records.filled(position)
            if 2 * len(set(values)) <= len(self.records.rows):
                continue
            if are_codes(values):
                self.id = position if self.id is None else self.id
            elif self.name is None:
                self.name = position

    def names(self) -> dict[int, Node | None]:
        """A node without a name in the chosen language gets one from another."""
        names = self.records.values(self.name)
        if self.name is not None and self.language is not None:
            for other in sorted(range(len(self.headings)), key=self._remoteness):
                is_twin = self.headings[other].text == self.headings[self.name].text
                if is_twin and None in names.values():
                    spare = self.records.values(other)
                    names = {n: spare[n] if name is None else name for n, name in names.items()}
        return names

    def _obsolete_rows(self) -> set[int]:
        rows: set[int] = set()
        for column, heading in self.free():
            if marks := _OBSOLETE_MARKS.get("status" if heading.text == "status" else heading.role):
                cells = self.records.cells(column).items()
                rows |= {n for n, cell in cells if str(cell).strip().casefold() in marks}
        return rows

    def annotate(
        self, outline: Outline, node_of_row: dict[int, Node], used: Iterable[int | None]
    ) -> None:
        """Give each row's node the definitions and synonyms in the columns that are not `used`.

        The nodes of rows that are marked as obsolete are removed.
        """
        obsolete = self._obsolete_rows()
        in_use = {node for number, node in node_of_row.items() if number not in obsolete}
        outline.remove(set(node_of_row.values()) - in_use)
        columns = [self.locate(column) for column in self.options.descriptions]
        if self.options.description is None:
            usual = self.with_role("description", "definition", "synonyms")
            columns = [column for column in usual if column not in set(used)]
        for column in columns:
            is_list = self.headings[column].role == "synonyms"
            cells = self.records.cells(column)
            for number, values in self.records.lists(column).items():
                texts = [str(value) for value in values if not isinstance(value, dict)]
                texts = [text for text in texts if text.strip() not in _NO_TEXT]
                if is_list and isinstance(cells[number], str) and texts:
                    texts = re.split(r"[|;\n]", texts[0])
                if (node := node_of_row.get(number)) in outline.parents:
                    name = outline.names.get(node)
                    outline.describe(node, [text for text in texts if text.strip() != name])
