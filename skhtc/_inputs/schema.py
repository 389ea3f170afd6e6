"""Checking X: finding what it holds at `fit`, and asking for the same afterwards."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skhtc._inputs.inputs import Inputs, Matrix, Texts
from skhtc._inputs.matrix import check_indices
from skhtc._inputs.table import BYTES_PER_TOKEN, Column, Table, read_cells, role_of
from skhtc._storage.fields import Stored, stored
from skhtc._utils.checks import materialised
from skhtc._utils.limits import MAX_TEXT_LENGTH


@dataclass
class InputSchema(Stored):
    """What X holds. `columns` are empty unless they had names."""

    form: Literal["texts", "table", "matrix"] = stored("kind", default="texts")
    columns: list[Column] = stored("columns", default_factory=list)
    n_features: int | None = stored("width", default=None)
    given_order: list[Any] = stored("given_order", default_factory=list)  # of the names in X
    bytes_per_token: int = stored("bytes_per_token", default=BYTES_PER_TOKEN)

    @classmethod
    def of(cls, X: Any, owner: str, *, takes_matrix: bool) -> tuple["InputSchema", Inputs]:
        """Check the training inputs of the estimator called `owner`."""
        X = materialised(X)
        schema = cls._infer(X, takes_matrix)
        schema.given_order = [column.name for column in schema.columns]
        inputs = schema.check(X, "X", owner, least_rows=1)
        if isinstance(inputs, Table):
            order = np.argsort(
                [sum(len(str(c)) for c in cells) for cells in inputs.cells], stable=True
            )
            inputs = Table([inputs.columns[i] for i in order], [inputs.cells[i] for i in order])
            schema.columns = inputs.columns
        elif isinstance(inputs, Matrix):
            schema.n_features = inputs.values.shape[1]
        return schema, inputs

    @classmethod
    def _infer(cls, X: Any, takes_matrix: bool) -> "InputSchema":
        names = list(getattr(X, "columns", []))
        is_named = bool(names) and all(isinstance(name, str) for name in names)
        has_categories = (
            any("categor" in str(kind).lower() for kind in getattr(X, "dtypes", []))
            if names
            else False
        )
        if len(names) > 1 and (has_categories or _holds_text(X)):
            _check_unique(names, names)
            return cls("table", [Column(name, role_of(name, X[name])) for name in names])
        if takes_matrix and not _holds_text(X):
            is_usable = is_named and len(set(names)) == len(names)
            return cls("matrix", [Column(name, "number") for name in names] if is_usable else [])
        return cls("texts", [Column(names[0], "text")] if is_named else [])

    def check(self, X: Any, name: str, owner: str, *, least_rows: int = 0) -> Inputs:
        """Check more inputs. A frame's columns are found by name, and any others are ignored."""
        X = materialised(X)
        if self.form == "matrix":
            return self._check_matrix(X, name, owner, least_rows)
        inputs: Inputs
        if self.form == "table":
            frame = self._select_columns(X, name)
            cells = [read_cells(column, frame[column.name]) for column in self.columns]
            inputs = Table(self.columns, cells, self.bytes_per_token)
        elif sparse.issparse(X):
            raise ValueError(f"This model takes raw text, but {name} is a matrix.")
        else:
            is_named = self.columns and any(isinstance(c, str) for c in getattr(X, "columns", []))
            inputs = Texts(check_texts(self._select_columns(X, name) if is_named else X, name))
        if len(inputs) < least_rows:
            raise ValueError(f"{name} is empty: at least one document is needed.")
        return inputs

    def _select_columns(self, X: Any, name: str) -> Any:
        wanted = [column.name for column in self.columns]
        if not hasattr(X, "columns"):
            raise ValueError(f"{name} must be a DataFrame with the columns {wanted}, as in fit.")
        present = set(X.columns)
        if missing := [column for column in wanted if column not in present]:
            raise ValueError(
                f"{name} lacks the columns {missing}, which fit had. It has {list(X.columns)[:20]}."
            )
        _check_unique(wanted, list(X.columns))
        return X[wanted]

    def _check_matrix(self, X: Any, name: str, owner: str, least_rows: int) -> Matrix:
        if self.columns and hasattr(X, "columns"):
            X = self._select_columns(X, name)
        if _holds_text(X):
            raise ValueError(f"This model was fitted on a matrix, but {name} holds text.")
        if isinstance(X, list | tuple) and not X:
            X = np.zeros((0, self.n_features or 1))
        if sparse.issparse(X):
            check_indices(X, name)
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_min_samples=least_rows,
            input_name=name,
        )
        if self.n_features not in (None, X.shape[1]):
            raise ValueError(
                f"{name} has {X.shape[1]} features, but {owner} is expecting {self.n_features} "
                "features as input."
            )
        return Matrix(X)


def _check_unique(wanted: list[Any], names: list[Any]) -> None:
    if len(set(names)) < len(names) and (twins := [n for n in wanted if names.count(n) > 1]):
        raise ValueError(f"X has several columns called {twins[0]!r}. Rename them.")


def _holds_text(X: Any) -> bool:
    """Whether X is meant as texts, even faulty ones, and not as a matrix of numbers."""
    if isinstance(X, str | bytes):
        return True
    if sparse.issparse(X):
        return False
    if isinstance(X, list | tuple) and X and isinstance(X[0], str):
        return True
    values = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    is_text = (isinstance(v, str | bytes) or (v is None and values.ndim == 1) for v in values.flat)
    return values.dtype.kind in "OUST" and any(is_text)


def check_texts(X: Any, name: str = "X") -> list[str]:
    """Return X as a list of strings, or say what is wrong with it."""
    if isinstance(X, str | bytes):
        raise ValueError(f"{name} is one bare string. Pass a list of texts, such as [text].")
    X = materialised(X)
    if not isinstance(X, list) or (X and not isinstance(X[0], str)):
        values = np.asarray(X, dtype=object)
        if values.ndim == 0:
            raise ValueError(
                f"{name} must be a list, array or Series of texts, not a {type(X).__name__}."
            )
        if values.ndim > 1 and values.shape[1:] != (1,):
            raise ValueError(
                f"{name} has shape {values.shape}, but must be one column of texts. Select the "
                "text column or, to use several, fit on a DataFrame."
            )
        X = values.ravel().tolist()
    if X and (set(map(type, X)) != {str} or max(map(len, X)) > MAX_TEXT_LENGTH):
        for row, text in enumerate(X):
            if not isinstance(text, str):
                raise ValueError(
                    f"{name} must hold only texts, but row {row} is {text!r:.60} "
                    f"({type(text).__name__}). Drop the row, or give it a string such as ''."
                )
            if len(text) > MAX_TEXT_LENGTH:
                raise ValueError(
                    f"The text at row {row} of {name} has {len(text):,} characters; "
                    f"the limit is {MAX_TEXT_LENGTH:,}."
                )
    return X
