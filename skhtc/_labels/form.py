"""The form in which a user writes Y."""

from dataclasses import dataclass
from typing import Any, Literal

from skhtc._graph.outline import Label, Path, split_path
from skhtc._storage.fields import Stored, stored
from skhtc._utils.ragged import Array

Layout = Literal["labels", "levels", "paths", "collections", "indicator"]


@dataclass(frozen=True)
class Form(Stored):
    """All that is needed to write answers as Y was written.

    The layouts are one label a row, one column a level, one list of levels a row, a set or list of
    labels a row, and a 0/1 matrix.
    """

    layout: Layout = stored("kind")
    dtype: str = stored("dtype", default="object")
    # Of a table, or of paths that are padded to one length.
    width: int | None = stored("width", default=None)
    padding: Literal["", "None", "NaN", "NA"] | None = stored("padding", default=None)
    row_type: Literal["list", "tuple", "set"] = stored("row_type", default="list")
    path_type: Literal["list", "tuple"] = stored("path_type", default="list")  # in a collection
    is_column: bool = stored("one_column", default=False)  # labels in a table of one column
    # Collections that are lists of names, and so look like paths.
    is_bare: bool = stored("bare_lists", default=False)
    sparse_type: Literal["array", "matrix"] | None = stored("sparse_type", default=None)
    columns: tuple[int, ...] = stored("columns", default=())  # the nodes of an indicator


@dataclass
class ParsedY:
    """Y without its packaging: row i holds ``labels[c] for c in codes[indptr[i]:indptr[i + 1]]``.

    An indicator's labels are its column names; it has none if it is a bare matrix.
    """

    form: Form
    labels: list[Label]
    codes: Array
    indptr: Array
    sep: str | None = None  # what joins the parts of a path in one string
    is_checked: bool = False  # for misreadings, beside the labels of a fitted model

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def path(self, label: Any) -> Path:
        return split_path(label, self.sep)

    def place(self, code: int) -> str:
        """Where a label first occurs, for an error message."""
        if self.form.layout == "indicator":
            return f"column {code} of y"
        entry = (self.codes == code).argmax()
        return f"row {self.indptr.searchsorted(entry, side='right') - 1} of y"
