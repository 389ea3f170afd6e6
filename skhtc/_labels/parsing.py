"""Reading any form of Y into its distinct labels and the rows that hold them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skhtc._graph.outline import Label, clean, clean_path
from skhtc._labels.form import Form, Layout, ParsedY
from skhtc._utils.checks import materialised
from skhtc._utils.ragged import Array, object_array, offsets

_SEQUENCES = (list, tuple, np.ndarray)
_SETS = (set, frozenset)
_NUMERIC_TYPES = ("boolean", "integer", "floating", "mixed-integer-float", "mixed-integer")


def parse_y(y: Any, sep: str | None, expected: Layout | None = None) -> ParsedY:
    """Read Y. The `expected` layout settles what could be read in two ways.

    That is a row of bare names, by default a path, and a table of 0 and 1, by default an indicator.
    """
    return replace(_parse(y, sep, expected), sep=sep)


def _parse(y: Any, sep: str | None, expected: Layout | None) -> ParsedY:
    if y is None:
        raise ValueError("This method requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        return _parse_indicator(y, [])
    y, columns = materialised(y), list(getattr(y, "columns", []))
    if isinstance(y, list | tuple):
        values = object_array(y)
    elif hasattr(y, "to_list") and str(y.dtype).startswith("List"):  # polars
        values = object_array(y.to_list())
    else:
        values = np.asarray(y)
        if values.dtype.kind == "T":  # NumPy's strings of any length, which pandas cannot hash
            values = values.astype(object)
    if values.ndim not in (1, 2, 3):
        raise ValueError(f"y must hold one entry for each document, but it is {y!r:.80}.")
    if values.size == 0:
        raise ValueError(f"y is empty, with shape {values.shape}.")
    if values.ndim == 2:
        return _parse_table(values, columns, may_be_indicator=expected != "levels")
    if values.ndim == 3:
        return _parse_rows(values.tolist(), sep, are_collections=True)
    if values.dtype == object and _holds_any(values, _SEQUENCES + _SETS):
        return _parse_rows(values.tolist(), sep, are_collections=expected == "collections")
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


def _collect(form: Form, distinct: Sequence[Any], codes: Array, indptr: Array) -> ParsedY:
    """Clean each distinct label once, merge the equal ones and drop the missing ones."""
    parsed = ParsedY(form, [], codes, indptr)
    index: dict[Label, int] = {}
    recode = np.full(len(distinct), -1)
    for code, raw in enumerate(distinct):
        try:
            label = clean_path(raw) or None if isinstance(raw, tuple) else clean(raw)
        except ValueError as error:
            raise ValueError(f"{error} See {parsed.place(code)}.") from None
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
    return _collect(Form("labels", _dtype(values)), distinct, codes, np.arange(len(codes) + 1))


def _dtype(values: Array) -> str:
    return values.dtype.name if values.dtype.kind in "biuf" else "object"


def _padding(paths: Sequence[Any]) -> Any:
    """How the user fills the unused levels of short paths, if there are any."""
    for path in paths:
        if len(path) and pd.isna(last := path[-1]) is True:
            return "None" if last is None else "NA" if last is pd.NA else "NaN"
        if len(path) and isinstance(last, str) and not last.strip():
            return ""
    return None


def _holds_only_0_and_1(table: Array) -> bool:
    if (
        isinstance(table[0, 0], str)
        or pd.api.types.infer_dtype(table.ravel()) not in _NUMERIC_TYPES
    ):
        return False
    return bool(pd.Series(table.ravel()).isin([0, 1]).all())


def _parse_table(values: Array, columns: list[Any], *, may_be_indicator: bool) -> ParsedY:
    n_rows, width = values.shape
    if width == 1:
        parsed = _parse_labels(values[:, 0])
        return replace(parsed, form=replace(parsed.form, is_column=True))
    if may_be_indicator and _holds_only_0_and_1(values):
        named = columns if columns != list(range(width)) else []
        numbers = values.astype(np.int64) if values.dtype == object else values
        return _parse_indicator(numbers, named)
    codes = _number_rows(values)
    first_rows = np.empty(codes.max() + 1, dtype=np.int64)
    first_rows[codes[::-1]] = np.arange(n_rows)[::-1]
    paths = list(map(tuple, values[first_rows].tolist()))
    form = Form("levels", _dtype(values), width, _padding(paths))
    return _collect(form, paths, codes, np.arange(n_rows + 1))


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


def _parse_rows(rows: list[Any], sep: str | None, *, are_collections: bool) -> ParsedY:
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
    if not (are_collections or has_sets or has_paths):
        codes, paths = _factorize(object_array(list(map(tuple, rows))))
        if not _lists_whole_paths(paths, sep):
            padding = _padding(paths)
            is_padded_evenly = padding is not None and len(set(map(len, paths))) == 1
            form = Form(
                "paths",
                width=len(paths[0]) if is_padded_evenly else None,
                padding=padding,
                row_type="tuple" if isinstance(rows[0], tuple) else "list",
            )
            return _collect(form, paths, codes, np.arange(len(rows) + 1))
    form = Form(
        "collections",
        row_type="set" if has_sets else "list",
        path_type="tuple" if _holds_any(items, (tuple,)) else "list",
        is_bare=not (has_sets or has_paths),
    )
    if has_paths:
        items = [tuple(item) if isinstance(item, _SEQUENCES) else item for item in items]
    codes, distinct = _factorize(object_array(items))
    return _collect(form, distinct, codes, offsets(list(map(len, rows))))


def _lists_whole_paths(rows: list[Any], sep: str | None) -> bool:
    """Whether rows such as ``["A > B", "C > D"]`` list labels, unlike ``["Age", "x > 60"]``."""
    return sep is not None and any(
        row and isinstance(row[0], str) and sep in row[0] for row in rows
    )


def _parse_indicator(matrix: Any, columns: list[Any]) -> ParsedY:
    form = Form("indicator", matrix.dtype.name, matrix.shape[1])
    if sparse.issparse(matrix):
        form = replace(form, sparse_type="matrix" if sparse.isspmatrix(matrix) else "array")
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise ValueError("An indicator y may hold only 0 and 1.")
    labels = [clean_path(c) if isinstance(c, tuple) else clean(c) or c for c in columns]
    return ParsedY(form, labels, matrix.indices, matrix.indptr)
