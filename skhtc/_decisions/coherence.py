"""Making probabilities and sets of labels agree with the hierarchy."""

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._labels.space import LabelSpace
from skhtc._utils.kernels import kernel
from skhtc._utils.ragged import Array, SparseRows

LEAST_IN_A_NOISY_OR = 0.05


def spread_up(probabilities: SparseRows, graph: Graph, *, exclusive: bool) -> SparseRows:
    """Give each node the sum (of exclusive labels) or the maximum of the values under it."""
    lineage = graph.lineage
    n_pairs = (lineage.indptr[probabilities.nodes + 1] - lineage.indptr[probabilities.nodes]).sum()
    most = min(int(n_pairs), probabilities.n_rows * len(graph))
    return SparseRows(*_spread_up(*probabilities, lineage.indptr, lineage.indices, most, exclusive))


@kernel
def _spread_up(
    indptr: Array,
    nodes: Array,
    values: Array,
    lineage_indptr: Array,
    lineage: Array,
    most: int,
    exclusive: bool,
) -> tuple[Array, Array, Array]:
    out_indptr = np.zeros(len(indptr), np.int64)
    out_nodes, out_values = np.empty(most, np.int32), np.empty(most, np.float64)
    place = np.zeros(len(lineage_indptr), np.int64)  # one past where a node was last written
    size = 0
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            for j in range(lineage_indptr[nodes[k]], lineage_indptr[nodes[k] + 1]):
                node = lineage[j]
                if place[node] <= out_indptr[row]:
                    out_nodes[size], out_values[size] = node, 0.0
                    size += 1
                    place[node] = size
                so_far = out_values[place[node] - 1]
                total = so_far + values[k] if exclusive else max(so_far, values[k])
                out_values[place[node] - 1] = min(total, 1.0)
        out_indptr[row + 1] = size
    return out_indptr, out_nodes[:size], out_values[:size]


def under_nodes(probabilities: SparseRows, space: LabelSpace) -> SparseRows:
    """The probability of being at or under each node."""
    under = spread_up(probabilities, space.graph, exclusive=not space.multilabel)
    if not space.by_assignment:
        return under
    # A noisy-or of the labels, but without the unlikely ones, which a search leaves out.
    counts = space.is_candidate[probabilities.nodes] & (probabilities.values >= LEAST_IN_A_NOISY_OR)
    logs = np.log1p(-np.minimum(probabilities.values, 1 - 1e-12)) * counts
    sums = spread_up(probabilities.with_values(logs), space.graph, exclusive=True)
    return under.with_values(np.maximum(under.values, -np.expm1(sums.values)))


def as_answers(
    probabilities: SparseRows, chosen: Array, space: LabelSpace, *, fills_groups: bool
) -> SparseRows:
    """The chosen entries, made to look like the training labels.

    A document gets a label unless some training documents had none. A chosen node that is no
    candidate is dropped, unless `fills_groups` has it give way to its likeliest one.
    """
    is_candidate, lineage = space.is_candidate[probabilities.nodes], space.graph.lineage
    if not fills_groups:
        chosen = chosen & is_candidate
    is_answer = _mark_answers(
        *probabilities,
        chosen,
        lineage_indptr=lineage.indptr,
        lineage=lineage.indices,
        is_candidate=space.is_candidate,
        needs_label=space.n_unlabelled == 0,
    )
    return probabilities.select(is_answer | (chosen & space.by_assignment))


@kernel
def _mark_answers(
    indptr: Array,
    nodes: Array,
    values: Array,
    chosen: Array,
    lineage_indptr: Array,
    lineage: Array,
    is_candidate: Array,
    needs_label: bool,
) -> Array:
    is_answer = np.zeros(len(nodes), np.bool_)
    covered_in = np.zeros(len(is_candidate), np.int64)  # one past the last row with an answer below
    for row in range(len(indptr) - 1):
        first, end = indptr[row], indptr[row + 1]
        best, n_chosen = first, 0
        for k in range(first, end):
            is_answer[k] = chosen[k]
            n_chosen += chosen[k]
            if is_candidate[nodes[k]] and (
                values[k] > values[best] or not is_candidate[nodes[best]]
            ):
                best = k
        if n_chosen == 0 and needs_label:
            is_answer[best] = True
        for is_last_pass in range(2):
            for k in range(first, end):
                if is_answer[k]:
                    for j in range(lineage_indptr[nodes[k]], lineage_indptr[nodes[k] + 1] - 1):
                        covered_in[lineage[j]] = row + 1
            for k in range(first, end):
                if covered_in[nodes[k]] == row + 1:
                    is_answer[k] = False
                if is_last_pass or not is_answer[k] or is_candidate[nodes[k]]:
                    continue
                best = k
                for other in range(first, end):
                    node = nodes[other]
                    if is_candidate[node] and (best == k or values[other] > values[best]):
                        for j in range(lineage_indptr[node], lineage_indptr[node + 1]):
                            if lineage[j] == nodes[k]:
                                best = other
                is_answer[best] = True
    return is_answer


def best_relative(node_probabilities: SparseRows, relatives: sparse.csr_array) -> Array:
    """For each entry, the highest value among its node's row of the sparse matrix `relatives`."""
    return _best_relative(*node_probabilities, relatives.indptr, relatives.indices)


@kernel
def _best_relative(
    indptr: Array, nodes: Array, values: Array, relatives_indptr: Array, relatives: Array
) -> Array:
    result = np.zeros(len(nodes), np.float64)
    value_of = np.zeros(len(relatives_indptr), np.float64)
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            value_of[nodes[k]] = values[k]
        for k in range(indptr[row], indptr[row + 1]):
            for j in range(relatives_indptr[nodes[k]], relatives_indptr[nodes[k] + 1]):
                result[k] = max(result[k], value_of[relatives[j]])
        for k in range(indptr[row], indptr[row + 1]):
            value_of[nodes[k]] = 0.0
    return result
