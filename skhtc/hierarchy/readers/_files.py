"""Opening a taxonomy file in its format."""

import codecs
import os
import re
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skhtc._graph.outline import Outline
from skhtc._utils.limits import MAX_FILE_BYTES
from skhtc.hierarchy.readers import _libraries
from skhtc.hierarchy.readers._advice import Reader, read_or_advise
from skhtc.hierarchy.readers._cells import (
    first_wide_row,
    outline_sheet,
    outline_text,
    read_sheet,
    split_text,
)
from skhtc.hierarchy.readers._documents import outline_document
from skhtc.hierarchy.readers._headers import read_heading
from skhtc.hierarchy.readers._records import Options, Records, UnclearError
from skhtc.hierarchy.readers._relations import relate

_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    **dict.fromkeys([".yaml", ".yml"], "yaml"),
    **dict.fromkeys([".ttl", ".nt"], "turtle"),
    **dict.fromkeys([".rdf", ".owl", ".xml", ".skos"], "by content"),
    ".json": "json",
    ".jsonl": "jsonl",
    ".obo": "obo",
}
_UNSUPPORTED = (
    ".xls .xlsb .ods .numbers .pdf .doc .docx .html .htm .zip .gz .parquet .jsonld .n3 .sql"
)
# What a file starts with, for those whose name does not say.
_OPENINGS = {
    "turtle": re.compile(r"(\s*#.*\n)*\s*(@prefix|@base|PREFIX \S*:|<\w+://\S*>\s+<)"),
    "xml": re.compile(r"\s*<(\?xml|rdf:|!DOCTYPE|html)"),
    "obo": re.compile(r"\s*(format-version:|\[Term\])"),
    "json": re.compile(r'\s*(\{\s*"|\[\s*[\[{"])'),
}
_SUPPORTED = "Save it as CSV, TSV, text, xlsx, JSON, YAML, OBO, or SKOS in Turtle or RDF/XML."


def read_outline(
    file: str | os.PathLike[str],
    options: Options,
    *,
    delimiter: str | None,
    sheet: str | None,
    encoding: str,
) -> Outline:
    file = Path(file).expanduser()
    check_size(file)
    try:
        return read_or_advise(*_open(file, delimiter, sheet, encoding, options), options)
    except (ValueError, zipfile.BadZipFile, RecursionError) as error:
        raise ValueError(f"Cannot read {file.name}. {error}") from None


def check_size(file: Path) -> None:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{file} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")


def outline_frame(frame: Any, options: Options) -> Outline:
    """A frame without any usual header has one column a level."""
    if not hasattr(frame, "columns"):
        raise TypeError(f"frame must be a DataFrame, not a {type(frame).__name__}.")
    header = list(frame.columns)
    records = Records(header, dict(enumerate(np.asarray(frame, dtype=object).tolist())))
    try:
        return read_or_advise(partial(relate, records), header, options)
    except UnclearError:
        if options.columns or any(
            read_heading(str(cell)).role in ("id", "path") for cell in header
        ):
            raise
    only = {"path": 0} if len(header) == 1 else {"levels": range(len(header))}
    return relate(records, options._replace(**only))  # type: ignore[arg-type]


def _open(
    file: Path, delimiter: str | None, sheet: str | None, encoding: str, options: Options
) -> tuple[Reader, list[Any]]:
    """A function that reads the file under some options, and the cells that may be its header."""
    suffix = file.suffix.lower()
    if suffix in _UNSUPPORTED.split():
        raise ValueError(f"The {suffix} format is not supported. {_SUPPORTED}")
    kind = _FORMATS.get(suffix, "text")
    text = "" if kind == "xlsx" else read_text(file, encoding)
    if kind in ("text", "by content"):
        kind = next((k for k, opening in _OPENINGS.items() if opening.match(text[:5000])), kind)
    if kind == "by content" or (kind == "xml" and "rdf-syntax-ns" not in text):
        raise ValueError(f"XML and HTML are not supported, other than SKOS. {_SUPPORTED}")
    unusable = {
        "delimiter": delimiter is not None and kind != "text",
        "sheet": sheet is not None and kind != "xlsx",
        "header": options.header is not None and kind not in ("text", "xlsx"),
        "encoding": encoding != "utf-8" and kind == "xlsx",
    }
    for name in filter(unusable.get, unusable):
        raise ValueError(f"{name}= cannot apply to a file in the {kind} format.")
    if kind == "xlsx":
        table = read_sheet(file, sheet, options)
        return partial(outline_sheet, table), first_wide_row([table])
    if kind == "text":
        tables, faults = split_text(text, delimiter)
        return partial(outline_text, text, tables, faults), first_wide_row(tables.values())
    if kind in ("turtle", "xml", "obo"):
        records = _libraries.read_obo(text) if kind == "obo" else _libraries.read_skos(text, kind)
        return partial(_relate_concepts, records), []
    if kind == "jsonl":
        data = [_libraries.read_json(line) for line in text.split("\n") if line.strip()]
    else:
        data = _libraries.read_json(text) if kind == "json" else _libraries.read_yaml(text)
    if isinstance(data, dict) and {"@context", "@graph"} & data.keys():
        raise ValueError(f"JSON-LD is not supported. {_SUPPORTED}")
    is_table = isinstance(data, list) and data and isinstance(data[0], dict)
    return partial(outline_document, data), list(data[0]) if is_table else []


def _relate_concepts(records: Records, options: Options) -> Outline:
    options.refuse(
        "the format says how its concepts relate", "layout", "levels", "path", "id", "parent"
    )
    return relate(records, options)


def read_text(file: Path, encoding: str) -> str:
    try:
        text = file.read_text("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f"It is not {encoding} text. Pass encoding=, such as 'cp1252' or 'utf-16'."
        )
    return text.replace("\xa0", " ")
