"""X, once it is checked: texts, a table or a matrix, behind one interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skhtc._inputs.matrix import as_solver_matrix, without_repeats
from skhtc._inputs.sketch import sketch_rows, sketch_texts
from skhtc._labels.copies import Sketch
from skhtc._utils.ragged import Array

# Phrases of a document, each with its weight.
Evidence = list[tuple[str, float]]

# In a narrower matrix, two rows can use the same columns and have nothing else in common.
_FEWEST_WORD_COLUMNS = 100


class Inputs(ABC):
    """Some documents, in the order of X."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array | slice) -> Self: ...

    def append(self, other: Self) -> Self:
        """Only inputs as the user gave them are ever joined."""
        raise NotImplementedError

    @abstractmethod
    def is_blank(self) -> Array:
        """Which documents hold nothing at all."""

    @abstractmethod
    def sketch(self, *, with_pieces: bool = True) -> Sketch:
        """What copies are recognised by."""

    def texts(self, max_tokens: int, *, with_numbers: bool = True) -> list[str]:
        """One text for each document, for a model that reads so many tokens."""
        raise ValueError("This needs texts, but X is a matrix of numbers.")

    def imitate(self, texts: list[str]) -> "Inputs":
        """Some texts as documents of the same kind."""
        return Texts(texts)

    def describe(self) -> str:
        """The first document, for a person to read."""
        return self.texts(1)[0]

    def trace(self, evidence: Evidence) -> Evidence:
        """Say where in the first document each phrase of its text comes from."""
        return evidence


def take_items(items: list[Any], rows: Array | slice) -> list[Any]:
    return items[rows] if isinstance(rows, slice) else [items[row] for row in rows.tolist()]


@dataclass
class Texts(Inputs):
    values: list[str]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> "Texts":
        return Texts(take_items(self.values, rows))

    def append(self, other: "Texts") -> "Texts":
        return Texts(self.values + other.values)

    @cached_property
    def _is_blank(self) -> Array:
        return np.array([not text or text.isspace() for text in self.values], dtype=bool)

    def is_blank(self) -> Array:
        return self._is_blank

    def sketch(self, *, with_pieces: bool = True) -> Sketch:
        return sketch_texts(self.values, with_pieces=with_pieces)

    def texts(self, max_tokens: int, *, with_numbers: bool = True) -> list[str]:
        return self.values


@dataclass
class Matrix(Inputs):
    values: Any  # a dense array or a CSR matrix

    def __len__(self) -> int:
        return self.values.shape[0]

    def take(self, rows: Array | slice) -> "Matrix":
        return Matrix(self.values[rows])

    def append(self, other: "Matrix") -> "Matrix":
        if sparse.issparse(self.values) or sparse.issparse(other.values):
            parts = [sparse.csr_array(matrix.values) for matrix in (self, other)]
            return Matrix(sparse.vstack(parts, "csr"))
        return Matrix(np.vstack([self.values, other.values]))

    @cached_property
    def for_search(self) -> sparse.csr_array:
        return as_solver_matrix(self.values)

    @cached_property
    def for_solver(self) -> sparse.csr_array:
        return without_repeats(self.for_search)

    @property
    def _holds_words(self) -> bool:
        return sparse.issparse(self.values) and self.values.shape[1] >= _FEWEST_WORD_COLUMNS

    def is_blank(self) -> Array:
        """Among other features than words, a row of zeros is a point like any other."""
        if not self._holds_words:
            return np.zeros(len(self), dtype=bool)
        return np.diff(self.values.indptr) == 0

    def sketch(self, *, with_pieces: bool = True) -> Sketch:
        return sketch_rows(self.for_search, with_pieces=with_pieces and self._holds_words)
