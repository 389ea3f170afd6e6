"""What scorers make of some documents: for every label, or for each document's shortlist."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._labels.space import LabelSpace
from skhtc._utils.cosines import listed_products, products
from skhtc._utils.ragged import Array, SparseRows


@dataclass
class Signals:
    """A table's columns are all labels or, where there is a shortlist, each row's `listed` ones.

    A scorer may give any label's signal for all labels, and the stack then picks from it.
    """

    familiarity: Array  # (n_documents,); a scorer may add to it
    # Each is (n_documents, n_columns), dense or sparse, or (n_labels,) if it is the same for all.
    of_labels: dict[str, Any] = field(default_factory=dict)
    # Each is like log-odds, and has a column for each node, or for each listed label. They count
    # only with several labels a document.
    of_nodes: dict[str, Any] = field(default_factory=dict)
    listed: Array | None = None  # (n_documents, n_listed): places among the labels
    notes: dict[str, Any] = field(default_factory=dict)  # from drawing up the shortlist

    def copy(self) -> "Signals":
        tables = {"of_labels": dict(self.of_labels), "of_nodes": dict(self.of_nodes)}
        return replace(self, familiarity=self.familiarity.copy(), **tables)  # type: ignore[arg-type]

    def pick(self, table: Any) -> Any:
        """The present columns of a table that may have one for each label."""
        return _pick(table, self.listed)

    def pick_nodes(self, table: Any, space: LabelSpace) -> Any:
        return table if self.listed is None else _pick(table, space.candidates[self.listed])

    def products(self, vectors: Array, of_labels: Array) -> Array:
        """Of each document's vector with those of its labels."""
        if self.listed is None:
            return products(vectors, of_labels)
        return listed_products(vectors, of_labels, self.listed)

    def path_sums(
        self, probabilities: Array, space: LabelSpace, term: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """For each label, the sum along its paths of a term of the probability under the node."""
        if self.listed is None:
            return (space.paths @ term(space.paths.T @ probabilities.T)).T
        steps = SparseRows.from_csr(space.paths[self.listed.ravel()])
        documents = steps.row_ids // self.listed.shape[1]
        nodes = np.unique(documents << 32 | steps.nodes, return_inverse=True)[1]
        under = np.bincount(nodes, steps.repeat(probabilities.ravel()))
        return steps.with_values(term(under)[nodes]).row_sum().reshape(self.listed.shape)


def dense(table: Any) -> Array:
    return table.toarray() if sparse.issparse(table) else table


def _pick(table: Any, columns: Array | None) -> Any:
    if columns is None or (table.shape == columns.shape and not sparse.issparse(table)):
        return table
    if table.ndim == 1:
        return table[columns]
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return table[rows, columns.ravel()].reshape(columns.shape)
