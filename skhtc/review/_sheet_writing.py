"""A workbook in which a person labels some rows."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skhtc._graph.graph import Graph
from skhtc._inputs.inputs import Inputs, Matrix
from skhtc._inputs.table import Table
from skhtc._utils import checks as check
from skhtc._utils.files import replacing
from skhtc.base._estimator import documented
from skhtc.review._answers import Spellings
from skhtc.review._models import columns_of, estimator_and_inputs, index_of
from skhtc.review._sheet_layout import ONE_ANSWER, SEVERAL_ANSWERS, index_columns
from skhtc.review._sheet_reading import has_answers
from skhtc.review._writing import MOST_ROWS, check_limit, fill_cell, plain

_MOST_CHARACTERS = 15_000  # of a text; a cell holds twice as many, and an emoji counts as two
_LINE_HEIGHT, _MOST_LINES = 15, 26  # in points; a row can be 409 high
_HELP = (
    "Type a suggestion's number, a name or a code, or pick from the list. If you know only an "
    "upper level, give that. The Taxonomy tab has all the categories."
)


class Column(NamedTuple):
    heading: str
    cells: list[Any]
    width: int  # in characters


@documented
def write_review_sheet(file: str | os.PathLike[str], model: Any, X: Any, k: int = 3) -> None:
    """Write a workbook in which a person can label some rows, for :func:`read_review_sheet`.

    It has the texts, the model's suggestions, an answer column with a drop-down list, and a tab
    with the taxonomy. No cell is a formula, and a text is cut after 15,000 characters.

    Parameters
    ----------
    file : str or path
        It ends in ``.xlsx``. An earlier sheet that holds answers is never overwritten.
    model : estimator
        A fitted skhtc estimator, or a Pipeline or search that ends in one.
    {X}
        The answers come back under its pandas index, or else under its positions.
    k : int, default=3
        The number of suggestions.
    """
    from openpyxl import Workbook  # slow to import

    file = Path(file).expanduser()
    if file.suffix.lower() != ".xlsx":
        raise ValueError(f"A review sheet must end in .xlsx, unlike {file.name!r}.")
    check.integer(1).check("k", k)
    if file.exists() and has_answers(file):
        raise FileExistsError(f"{file} holds answers. Choose another name, or remove it first.")
    estimator, inputs = estimator_and_inputs(model, X)
    if len(inputs) == 0:
        raise ValueError("X is empty, so there is nothing to review.")
    check_limit("rows", len(inputs) + 1, MOST_ROWS, "The sheet")
    index, space = index_of(X), estimator.predictor_.decisions.space
    ids = index_columns(pd.RangeIndex(len(inputs)) if index is None else index)
    choices = Spellings(space.graph).choices
    nodes, _ = estimator.predictor_.top_k(inputs, k, None)
    columns = [Column(heading, cells, 16) for heading, cells in ids] + _text_columns(X, inputs)
    for rank, own in enumerate(nodes.T.tolist(), 1):
        cells = [_suggestion(node, space.graph, choices) for node in own]
        columns.append(Column(f"Suggestion {rank}", cells, 28))
    heading = SEVERAL_ANSWERS if space.multilabel else ONE_ANSWER
    columns.append(Column(heading, [""] * len(inputs), 32))

    book = Workbook()
    book.active.title = "Review"
    _lay_out(book.active, columns)
    _lay_out(book.create_sheet("Taxonomy"), _taxonomy_columns(space.graph, choices))
    _ask_for_answers(book.active, len(columns), len(inputs), len(choices))
    with replacing(file) as stream:
        book.save(stream)


def _suggestion(node: int, graph: Graph, choices: list[str]) -> str:
    """The last line is what the reader goes by."""
    lines = [graph.names[node], choices[node]] if node >= 0 else []
    return "\n".join(dict.fromkeys(" ".join(line.split()) for line in lines))


def _text_columns(X: Any, inputs: Inputs) -> list[Column]:
    """As the user gave them, and not as the steps of a Pipeline left them."""
    if names := columns_of(X):
        used = [c.name for c in inputs.columns] if isinstance(inputs, Table) else names
        shown = [name for name in names if name in used] or names
        headed = [(f"Text ({name})", X[name].to_list()) for name in shown]
    elif isinstance(inputs, Matrix) and np.ndim(X[:1]) != 1:
        raise ValueError("A person needs texts to read, but X is a matrix.")
    else:
        headed = [("Text", list(X) if hasattr(X, "__len__") else inputs.texts(1))]
    columns = []
    for heading, cells in headed:
        cells = [_shortened(plain(cell)) for cell in cells]
        longest = max(len(str(cell)) for cell in cells)
        columns.append(
            Column(heading, cells, int(np.clip(longest + 2, 16, 70 if longest > 300 else 48)))
        )
    return columns


def _shortened(cell: Any) -> Any:
    is_long = isinstance(cell, str) and len(cell) > _MOST_CHARACTERS
    return f"{cell[:_MOST_CHARACTERS]} [...]" if is_long else cell


def _taxonomy_columns(graph: Graph, choices: list[str]) -> list[Column]:
    order = np.argsort(graph.depth_first_rank).tolist()
    columns = [
        Column("Category", [choices[node] for node in order], 80),
        Column("Name", [graph.names[node] for node in order], 36),
    ]
    if any(str(id) != choice for id, choice in zip(graph.nodes, choices, strict=True)):
        columns.append(Column("Code", [str(graph.nodes[node]) for node in order], 16))
    if any(graph.descriptions):
        described = [_shortened("; ".join(graph.descriptions[node])) for node in order]
        columns.append(Column("Description", described, 80))
    return columns


def _lay_out(sheet: Any, columns: list[Column]) -> None:
    from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
    from openpyxl.utils import get_column_letter

    wrapped = Alignment(wrap_text=True, vertical="top", horizontal="left", indent=1)
    ruled = Border(bottom=Side("thin", color="BFBFBF"), right=Side("thin", color="BFBFBF"))
    n_lines = np.ones(len(columns[0].cells) + 1, dtype=int)
    for number, (heading, cells, width) in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = width
        for row, value in enumerate([heading, *cells]):
            cell = sheet.cell(row + 1, number)
            if value not in (None, ""):
                fill_cell(cell, value)
                lines = str(value).split("\n")
                needed = sum(math.ceil((len(line) + 1) / (0.9 * width)) for line in lines)
                n_lines[row] = max(n_lines[row], needed)
            cell.alignment, cell.border = wrapped, ruled
        header = sheet.cell(1, number)
        header.font = Font(name="Calibri", size=11, bold=True, color="FFFFFF")
        header.fill = PatternFill("solid", fgColor="1F3864")
    for row, lines in enumerate(np.minimum(n_lines, _MOST_LINES).tolist(), 1):
        sheet.row_dimensions[row].height = _LINE_HEIGHT * lines + 4
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _ask_for_answers(sheet: Any, column: int, n_rows: int, n_nodes: int) -> None:
    from openpyxl.styles import PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    cells = [sheet.cell(row + 2, column) for row in range(n_rows)]
    tinted = PatternFill("solid", fgColor="FFF8DC")
    for cell in cells:
        cell.fill, cell.number_format = tinted, "@"  # as text, a code keeps its leading zeros
    # It refuses nothing, as a number or a name is an answer too.
    listed = DataValidation(
        type="list", formula1=f"Taxonomy!$A$2:$A${n_nodes + 1}", allowBlank=True
    )
    listed.showErrorMessage, listed.showInputMessage, listed.prompt = False, True, _HELP
    listed.add(f"{cells[0].coordinate}:{cells[-1].coordinate}")
    sheet.add_data_validation(listed)
