"""Reading any form of Y into its distinct labels and the rows that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from .._rows import Array, object_array, offsets
from ._outline import Node, Path, clean, clean_path

Label = Node | Path
Form = Literal["labels", "levels", "paths", "several", "indicator"]

_SEQUENCES = (list, tuple, np.ndarray)
_SETS = (set, frozenset)


@dataclass
class ParsedY:
    """Y without its packaging: row i holds ``labels[c] for c in codes[indptr[i]:indptr[i + 1]]``.

    An indicator's labels are its column names; it has none if it is a bare matrix.
    """

    form: Form
    labels: list[Label]
    codes: Array
    indptr: Array
    packaging: dict[str, Any] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def first_row(self, code: int) -> int:
        return int(np.searchsorted(self.indptr, np.argmax(self.codes == code), side="right")) - 1


def parse_y(y: Any, sep: str, expected: str | None = None) -> ParsedY:
    """Read Y. The `expected` form settles what could be read in two ways.

    That is a row of bare names, by default a path, and a table of 0 and 1, by default an indicator.
    """
    if y is None:
        raise ValueError("This method requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        return _parse_indicator(y, [], {"sparse": type(y).__name__})
    columns = list(getattr(y, "columns", []))
    if isinstance(y, list | tuple):
        values = object_array(y)
    elif hasattr(y, "to_list") and str(y.dtype).startswith("List"):  # polars
        values = object_array(y.to_list())
    else:
        values = np.asarray(y)
    if values.ndim not in (1, 2, 3):
        raise ValueError(f"y must hold one entry for each document, but it is {y!r:.80}.")
    if values.size == 0:
        raise ValueError(f"y is empty, with shape {values.shape}.")
    if values.ndim == 2:
        return _parse_table(values, columns, expected != "levels")
    if values.ndim == 3:
        return _parse_rows(values.tolist(), sep, several=True)
    if values.dtype == object and _holds_any(values, _SEQUENCES + _SETS):
        return _parse_rows(values.tolist(), sep, expected == "several")
    return _parse_labels(values)


def _holds_any(values: Any, types: tuple[type, ...]) -> bool:
    return any(issubclass(kind, types) for kind in set(map(type, values)))


def _factorize(values: Array) -> tuple[Array, list[Any]]:
    """Codes and distinct values; a missing value is a value too."""
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise ValueError(f"Unknown label type in y: {error}.") from None
    distinct = distinct.tolist()
    if (missing := codes < 0).any():
        codes[missing] = len(distinct)
        distinct.append(values[np.argmax(missing)])
    return codes, distinct


def _collect(
    form: Form, distinct: Sequence[Any], codes: Array, indptr: Array, **packaging: Any
) -> ParsedY:
    """Clean each distinct label once, merge the equal ones and drop the missing ones."""
    parsed = ParsedY(form, [], codes, indptr, packaging)
    index: dict[Label, int] = {}
    recode = np.full(len(distinct), -1)
    for code, raw in enumerate(distinct):
        try:
            label = clean_path(raw) or None if isinstance(raw, tuple) else clean(raw)
        except ValueError as error:
            raise ValueError(f"{error} See row {parsed.first_row(code)} of y.") from None
        if label is not None:
            recode[code] = index.setdefault(label, len(index))
    parsed.labels, parsed.codes = list(index), recode[codes]
    if (recode < 0).any():
        present = parsed.codes >= 0
        parsed.codes, parsed.indptr = parsed.codes[present], offsets(present)[indptr]
    return parsed


def _parse_labels(values: Array) -> ParsedY:
    codes, distinct = _factorize(values)
    if values.dtype == object and pd.api.types.infer_dtype(distinct) != "string":
        values = np.array(distinct) if len(set(map(type, distinct))) == 1 else values
    return _collect("labels", distinct, codes, np.arange(len(codes) + 1), dtype=_dtype(values))


def _dtype(values: Array) -> str:
    return values.dtype.name if values.dtype.kind in "biuf" else "object"


def _padding(paths: Sequence[Any]) -> dict[str, Any]:
    """How the user fills the unused levels of short paths, if there are any."""
    for path in paths:
        if len(path) and pd.isna(last := path[-1]) is True:
            return {"pad": "None" if last is None else "NA" if last is pd.NA else "NaN"}
        if len(path) and isinstance(last, str) and not last.strip():
            return {"pad": ""}
    return {}


def _parse_table(values: Array, columns: list[Any], may_be_indicator: bool) -> ParsedY:
    n_rows, width = values.shape
    is_numeric = not isinstance(values[0, 0], str) and pd.api.types.infer_dtype(values.ravel()) in (
        "boolean",
        "integer",
        "floating",
        "mixed-integer-float",
        "mixed-integer",
    )
    if (
        may_be_indicator
        and is_numeric
        and width > 1
        and pd.Series(values.ravel()).isin([0, 1]).all()
    ):
        named = columns if columns != list(range(width)) else []
        numbers = values.astype(np.int64) if values.dtype == object else values
        return _parse_indicator(numbers, named, {})
    if width == 1:
        parsed = _parse_labels(values[:, 0])
        parsed.packaging["column"] = True
        return parsed
    codes = _number_rows(values)
    first_rows = np.empty(codes.max() + 1, dtype=np.int64)
    first_rows[codes[::-1]] = np.arange(n_rows)[::-1]
    paths = list(map(tuple, values[first_rows].tolist()))
    packaging = {"width": width, "dtype": _dtype(values), **_padding(paths)}
    return _collect("levels", paths, codes, np.arange(n_rows + 1), **packaging)


def _number_rows(table: Array) -> Array:
    """Give equal rows the same code."""
    if table.dtype != object:
        packed = np.ascontiguousarray(table).view(f"V{table.itemsize * table.shape[1]}")
        return pd.factorize(packed.ravel().astype(object))[0]
    codes = np.zeros(len(table), dtype=np.int64)
    for column in table.T:
        cells, distinct = _factorize(column)
        codes = pd.factorize(codes * len(distinct) + cells)[0]
    return codes


def _parse_rows(rows: list[Any], sep: str, several: bool) -> ParsedY:
    has_sets = _holds_any(rows, _SETS)
    if not all(issubclass(kind, _SEQUENCES + _SETS) for kind in set(map(type, rows))):
        for number, row in enumerate(rows):
            if not isinstance(row, _SEQUENCES + _SETS):
                if clean(row) is not None:
                    raise ValueError(
                        f"y mixes lists and single labels: row {number} is {row!r}. "
                        "Make every row a list, or every row one label."
                    )
                rows[number] = []
    items = list(chain.from_iterable(rows))
    has_paths = _holds_any(items, _SEQUENCES)
    if not (several or has_sets or has_paths):
        codes, paths = _factorize(object_array(list(map(tuple, rows))))
        if not _lists_whole_paths(paths, sep):
            packaging = _padding(paths)
            if packaging and len(set(map(len, paths))) == 1:
                packaging["width"] = len(paths[0])
            row_type = "tuple" if isinstance(rows[0], tuple) else "list"
            indptr = np.arange(len(rows) + 1)
            return _collect("paths", paths, codes, indptr, row=row_type, **packaging)
    item_type = "tuple" if _holds_any(items, (tuple,)) else "list"
    if has_paths:
        items = [tuple(item) if isinstance(item, _SEQUENCES) else item for item in items]
    codes, distinct = _factorize(object_array(items))
    indptr = offsets(list(map(len, rows)))
    packaging = {"row": "set" if has_sets else "list", "item": item_type}
    is_bare = not (has_sets or has_paths)  # such rows could be mistaken for paths
    return _collect("several", distinct, codes, indptr, bare=is_bare, **packaging)


def _lists_whole_paths(rows: list[Any], sep: str) -> bool:
    """Whether rows such as ``["A > B", "C > D"]`` list labels, unlike ``["Age", "x > 60"]``."""
    return any(row and isinstance(row[0], str) and sep in row[0] for row in rows)


def _parse_indicator(matrix: Any, columns: list[Any], packaging: dict[str, Any]) -> ParsedY:
    packaging |= {"dtype": matrix.dtype.name, "width": matrix.shape[1]}
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise ValueError("An indicator y may hold only 0 and 1.")
    labels = [clean_path(c) if isinstance(c, tuple) else clean(c) or c for c in columns]
    return ParsedY("indicator", labels, matrix.indices, matrix.indptr, packaging)
