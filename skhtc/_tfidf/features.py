"""From checked inputs to a linear model's sparse matrix, and from its columns back to words."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from skhtc._inputs.inputs import Evidence, Inputs, Texts
from skhtc._inputs.matrix import as_solver_matrix
from skhtc._inputs.table import Table
from skhtc._storage.fields import Stored, stored
from skhtc._tfidf.tfidf import NoTermsError, TfIdf, TfIdfSettings, are_short
from skhtc._utils.ragged import Array, SparseRows, offsets

_N_KNOTS = 12
# How long a column's part of a row is, before the whole row gets unit length.
_WEIGHTS = {"text": 1.0, "category": 0.5, "boolean": 0.5, "number": 0.5}


def _one_entry_rows(columns: Array, values: Array, width: int) -> sparse.csr_array:
    """A matrix from tables of columns and values, without the entries that are zero."""
    return SparseRows.from_dense(values, columns, values != 0).to_csr(width)


@dataclass
class Categories(Stored):
    """One feature for each value that training had."""

    kind = "categories"
    values: list[str] = stored("values")

    @property
    def n_features(self) -> int:
        return len(self.values)

    def transform(self, cells: list[str], n_jobs: int | None) -> sparse.csr_array:
        codes = pd.Index(self.values, dtype=object).get_indexer(pd.Index(cells, dtype=object))
        return _one_entry_rows(codes[:, None], codes[:, None] >= 0, self.n_features)

    def trace(self, cell: str, features: Array, amounts: Array) -> Iterator[Evidence]:
        return ([(cell, float(row.sum()))] for row in amounts)


@dataclass
class Knots(Stored):
    """A number as its nearness to the two quantiles around it, so that its scale is no matter."""

    kind = "quantiles"
    knots: Array = stored("knots")

    @classmethod
    def fit(cls, cells: list[float]) -> "Knots":
        finite = np.array(cells)[np.isfinite(cells)]
        shares = np.linspace(0, 1, _N_KNOTS)
        return cls(np.unique(np.quantile(finite, shares)) if len(finite) else np.zeros(1))

    @property
    def n_features(self) -> int:
        return len(self.knots) + 1

    def transform(self, cells: list[float], n_jobs: int | None) -> sparse.csr_array:
        is_present = ~np.isnan(cells)
        places = np.interp(np.nan_to_num(cells), self.knots, np.arange(len(self.knots)))
        lower = places.astype(int)
        nearness = np.column_stack([1 - (places - lower), places - lower]) * is_present[:, None]
        return _one_entry_rows(lower[:, None] + [0, 1], np.sqrt(nearness), self.n_features)

    def trace(self, cell: float, features: Array, amounts: Array) -> Iterator[Evidence]:
        return ([(f"{cell:g}", float(row.sum()))] for row in amounts)


Block = TfIdf | Categories | Knots


@dataclass
class Features(Stored):
    """A block of features for the texts, or for each column of a table."""

    kind = "blocks"
    blocks: list[Block] = stored("blocks")
    weights: list[float] = stored("weights")

    @classmethod
    def fit(
        cls, inputs: Inputs, settings: TfIdfSettings, n_jobs: int | None
    ) -> tuple["Features", sparse.csr_array]:
        if isinstance(inputs, Texts):
            tfidf, X = TfIdf.fit(inputs.values, settings, n_jobs)
            return cls([tfidf], [1.0]), X
        assert isinstance(inputs, Table)
        fitted = [
            _fit_block(column.role, cells, settings, n_jobs)
            for column, cells in zip(inputs.columns, inputs.cells, strict=True)
        ]
        blocks, matrices = map(list, zip(*fitted, strict=True))
        features = cls(blocks, [_WEIGHTS[column.role] for column in inputs.columns])
        X = features._side_by_side(matrices)
        if X.nnz == 0:
            raise NoTermsError("The columns of X hold no terms, categories or numbers.")
        return features, X

    @property
    def n_features(self) -> int:
        return sum(block.n_features for block in self.blocks)

    def transform(self, inputs: Inputs, n_jobs: int | None) -> sparse.csr_array:
        if isinstance(inputs, Texts):
            return self.blocks[0].transform(inputs.values, n_jobs)  # type: ignore[arg-type]
        assert isinstance(inputs, Table)
        pairs = zip(self.blocks, inputs.cells, strict=True)
        return self._side_by_side([block.transform(cells, n_jobs) for block, cells in pairs])

    def _side_by_side(self, matrices: list[sparse.csr_array]) -> sparse.csr_array:
        scaled = [matrix * weight for matrix, weight in zip(matrices, self.weights, strict=True)]
        X = sparse.hstack(scaled, format="csr", dtype=np.float32)
        return as_solver_matrix(normalize(X, copy=False) if X.nnz else X)

    def trace(self, inputs: Inputs, features: Array, amounts: Array) -> list[Evidence]:
        """Split each row of amounts, one for each of a document's features, among its words."""
        if isinstance(inputs, Texts):
            return list(self.blocks[0].trace(inputs.values[0], features, amounts))  # type: ignore[arg-type]
        assert isinstance(inputs, Table)
        bounds = pairwise(offsets([block.n_features for block in self.blocks]))
        merged: list[Evidence] = [[] for _ in amounts]
        for column, cells, block, (start, end) in zip(
            inputs.columns, inputs.cells, self.blocks, bounds, strict=True
        ):
            own = (start <= features) & (features < end)
            traced = block.trace(cells[0], features[own] - start, amounts[:, own])
            for evidence, phrases in zip(merged, traced, strict=True):
                evidence += [(f"{column.name}: {phrase}", weight) for phrase, weight in phrases]
        return merged


def has_long_texts(inputs: Inputs) -> bool:
    return isinstance(inputs, Texts) and not are_short(inputs.values)


def _fit_block(
    role: str, cells: list[Any], settings: TfIdfSettings, n_jobs: int | None
) -> tuple[Block, sparse.csr_array]:
    block: Block
    if role == "text":
        try:
            return TfIdf.fit(cells, settings, n_jobs)
        except NoTermsError:
            pass  # such as grades from A to F, which are categories
    block = Knots.fit(cells) if role == "number" else Categories(sorted(set(cells) - {""}))
    return block, block.transform(cells, n_jobs)
