"""Keeping answers within some subtrees, or out of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._labels.encoding import locate
from skhtc._labels.parsing import parse_y
from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array, SparseRows, object_array


@dataclass
class Restriction:
    """For each row, the tops of the subtrees to stay within, if any, and of those to avoid."""

    space: LabelSpace
    within: sparse.csr_array
    exclude: sparse.csr_array

    @classmethod
    def read(
        cls, within: Any, exclude: Any, n_rows: int, space: LabelSpace, sep: str | None
    ) -> "Restriction | None":
        if (within is None and exclude is None) or n_rows == 0:
            return None
        return cls(
            space,
            _mark("within", within, n_rows, space.graph, sep),
            _mark("exclude", exclude, n_rows, space.graph, sep),
        )

    def take(self, rows: Array | slice) -> "Restriction":
        """Some rows' restrictions, each of which must leave a label to answer."""
        part = Restriction(self.space, self.within[rows], self.exclude[rows])
        has_label = (part.allowed & self.space.is_candidate).any(axis=1)
        if not has_label.all():
            row = np.arange(self.within.shape[0])[rows][has_label.argmin()]
            raise ValueError(
                f"within and exclude leave row {row} no label that this model can answer."
            )
        return part

    @cached_property
    def allowed(self) -> Array:
        """A table of rows x nodes."""
        under = self.space.graph.lineage.T
        is_free = np.diff(self.within.indptr) == 0
        is_inside = (self.within @ under).toarray() | is_free[:, None]
        return is_inside & ~(self.exclude @ under).toarray()

    def keep_allowed(self, nodes: SparseRows) -> SparseRows:
        return nodes.select(self.allowed[nodes.row_ids, nodes.nodes])

    def condition(self, probabilities: SparseRows) -> SparseRows:
        """The probabilities of all labels, given that the restriction is true."""
        kept = self.keep_allowed(probabilities)
        if not self.space.multilabel:
            return kept.with_values(kept.values / kept.repeat(kept.row_sum()))
        # With several labels, the condition is that at least one lies in a subtree of `within`.
        misses = np.where(kept.found_in(self.within), np.log1p(-kept.values * (1 - 1e-12)), 0.0)
        chances = np.maximum(-np.expm1(kept.with_values(misses).row_sum()), kept.row_max())
        chances[np.diff(self.within.indptr) == 0] = 1.0
        kept = kept.with_values(kept.values / kept.repeat(np.maximum(chances, 1e-300)))
        # An excluded label must not make its ancestors likely, and through them its siblings.
        is_above_excluded = kept.found_in(self.exclude @ self.space.graph.lineage)
        return kept.select(self.space.is_candidate[kept.nodes] | ~is_above_excluded)


def _mark(name: str, given: Any, n_rows: int, graph: Graph, sep: str | None) -> sparse.csr_array:
    is_one_entry = given is None or np.isscalar(given) or isinstance(given, set | frozenset)
    entries = [given] if is_one_entry else list(given)
    if len(entries) not in (1, n_rows):
        raise ValueError(
            f"{name} has {len(entries)} entries, but X has {n_rows} rows. Pass one entry for each "
            "row or, for all rows, one label or a set of labels."
        )
    rows = [entry if isinstance(entry, set | frozenset) else [entry] for entry in entries]
    parsed = parse_y(object_array([list(row) for row in rows]), sep, "collections")
    try:
        nodes = locate(parsed, graph)[parsed.codes]
    except ValueError as error:
        raise ValueError(str(error).replace(" of y", f" of {name}", 1)) from None
    marked = SparseRows(parsed.indptr, nodes, np.ones(len(nodes), dtype=bool)).to_csr(len(graph))
    return marked if len(entries) == n_rows else marked[np.zeros(n_rows, dtype=int)]
