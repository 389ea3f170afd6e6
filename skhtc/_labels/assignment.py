"""What a label at an inner node means: "this very concept", or "somewhere below"."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._utils.ragged import Array, SparseRows

# Of the labels that have a parent: if so many come with one, y only spells out its ancestors.
SPELLED_OUT_SHARE = 0.9


class Labels(NamedTuple):
    """Both are (n_documents, n_nodes)."""

    indicator: sparse.csr_array  # closed: all the nodes that a document is at or under
    assigned: sparse.csr_array  # its final labels, of which one may lie under another

    @classmethod
    def of(cls, written: sparse.csr_array, graph: Graph, *, may_nest: bool = False) -> "Labels":
        """`may_nest` says that a written ancestor of a label can be a label in its own right."""
        indicator = graph.close(written)
        assigned = graph.most_specific(indicator)
        is_said = graph.is_assignable is not None
        if may_nest and (is_said or not _spells_out_ancestors(written, graph)):
            assigned = assigned + written
        return cls(indicator, in_columns(assigned, graph.is_final) if is_said else assigned)

    def n_labels(self, graph: Graph) -> Array:
        """Each row's labels. An ancestor adds one only where it was said to be assignable."""
        labels = graph.most_specific(self.indicator)
        return np.diff((labels if graph.is_assignable is None else labels + self.assigned).indptr)


def in_columns(marks: sparse.csr_array, keep: Array) -> sparse.csr_array:
    kept = marks.copy()
    kept.data &= keep[kept.indices]
    kept.eliminate_zeros()
    kept.sort_indices()
    return kept


def partial_labels(indicator: sparse.csr_array, graph: Graph) -> sparse.csr_array:
    """The labels that say only "somewhere below"."""
    if graph.is_assignable is None:
        return sparse.csr_array(indicator.shape, dtype=bool)
    return in_columns(graph.most_specific(indicator), ~graph.is_assignable)


def lies_within(entries: SparseRows, partial: sparse.csr_array, graph: Graph) -> Array:
    """Which entries are at or under a partial label of their row."""
    found, rows = np.zeros(len(entries.nodes), dtype=bool), entries.row_ids
    asked = np.flatnonzero(np.diff(partial.indptr)[rows])
    found[asked] = graph.lineage[entries.nodes[asked]].multiply(partial[rows[asked]]).sum(axis=1)
    return found


def without_unknown(
    predicted: sparse.csr_array, true: sparse.csr_array, graph: Graph
) -> sparse.csr_array:
    """Cut a closed prediction back to the partial labels, below which it is not right or wrong."""
    if (partial := partial_labels(true, graph)).nnz == 0:
        return predicted
    answers = SparseRows.from_csr(graph.most_specific(predicted))
    known = answers.select(~lies_within(answers, partial, graph)).to_csr(len(graph))
    return graph.close(known.astype(bool) + predicted.multiply(true))


def _spells_out_ancestors(written: sparse.csr_array, graph: Graph) -> bool:
    with_a_parent = written.multiply(written @ graph.children)
    return with_a_parent.nnz >= SPELLED_OUT_SHARE * np.sum(graph.levels[written.indices] > 1)
