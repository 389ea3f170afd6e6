"""Choosing among labels: by greedy descent, and by how likely each is to be assigned."""

import numpy as np
from scipy.special import expit

from skhtc._decisions.coherence import under_nodes
from skhtc._graph.graph import Graph
from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.selection import top


def descend(under: Array, ending: Array, graph: Graph) -> Array:
    """From the top, always the likeliest child, unless stopping is likelier still."""
    rows, children = np.arange(len(under)), SparseRows.from_csr(graph.children)
    current = under[:, graph.levels == 1].argmax(axis=1)
    for _ in range(graph.depth - 1):
        options = children.take(current)
        best, probability = top(options.with_values(under[options.row_ids, options.nodes]), 1)
        moves = (probability[:, 0] >= ending[rows, current]) & (probability[:, 0] > 0)
        current = np.where(moves, best[:, 0], current)
    return current


def as_assigned(probabilities: SparseRows, space: LabelSpace) -> SparseRows:
    """Several labels a document: the probability that each candidate is one of them.

    Where scores are for being under a node, that is the chance that no child is a label. Children
    are not independent, so it is corrected by how often training documents stopped at the node.
    """
    if space.by_assignment:
        return probabilities.select(space.is_candidate[probabilities.nodes])
    under = under_nodes(probabilities, space)
    labels = under.select(space.is_candidate[under.nodes])
    inner = np.flatnonzero(~space.is_full_label[labels.nodes])
    if len(inner) == 0:
        return labels
    graph, counts = space.graph, space.counts
    rows, nodes = labels.row_ids[inner], labels.nodes[inner]
    children = SparseRows.from_csr(graph.children).take(nodes)
    of_children = under.to_csr(len(graph))[children.repeat(rows), children.nodes]
    now = _log_odds_of_none(children, of_children / children.repeat(labels.values[inner] + 1e-300))
    usual = _log_odds_of_none(children, counts[children.nodes] / children.repeat(counts[nodes] + 1))
    stopping = space.label_counts[nodes]
    seen = np.log((stopping + 0.5) / (counts[nodes] - stopping + 0.5))
    labels.values[inner] *= expit(now - usual + seen)
    return labels


def _log_odds_of_none(children: SparseRows, shares: Array) -> Array:
    log_none = children.with_values(np.log1p(-np.clip(shares, 1e-9, 1 - 1e-9))).row_sum()
    return log_none - np.log(-np.expm1(log_none))
