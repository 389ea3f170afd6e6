"""Ordering a hierarchy's nodes and closing it under ancestry."""

import numpy as np
from scipy import sparse

from skhtc._graph.outline import Node
from skhtc._utils.limits import MAX_ANCESTOR_PAIRS, MAX_DEPTH
from skhtc._utils.ragged import Array, offsets


def order_nodes(parents: dict[Node, list[Node]]) -> tuple[dict[Node, int], Array]:
    """Number the nodes by level, then parent, then id, and give each one's level.

    The order depends on the graph alone, so that equal hierarchies have equal columns. A node's
    level is the length of the longest path to it, which puts all its parents before it.
    """
    children: dict[Node, list[Node]] = {}
    for node, above in parents.items():
        for parent in above:
            children.setdefault(parent, []).append(node)
    n_waiting = {node: len(above) for node, above in parents.items()}
    index: dict[Node, int] = {}
    sizes: list[int] = []

    first_parent: dict[Node, int] = {}

    def sort_key(node: Node) -> tuple[int, bool, Node]:
        return first_parent.get(node, 0), isinstance(node, str), node

    level = [node for node, count in n_waiting.items() if count == 0]
    while level:
        sizes.append(len(level))
        ready = []
        for node in sorted(level, key=sort_key):
            index[node] = len(index)
            for child in children.get(node, ()):
                first_parent.setdefault(child, index[node])
                n_waiting[child] -= 1
                if n_waiting[child] == 0:
                    ready.append(child)
        level = ready
        if len(sizes) > MAX_DEPTH:
            raise ValueError(f"The hierarchy's depth is over the limit of {MAX_DEPTH} levels.")
    if len(index) < len(parents):
        cycle = " -> ".join(map(str, _find_cycle(parents, index)))
        raise ValueError(f"The hierarchy has a cycle: {cycle}.")
    return index, np.repeat(np.arange(1, len(sizes) + 1), sizes)


def _find_cycle(parents: dict[Node, list[Node]], ordered: dict[Node, int]) -> list[Node]:
    # Every node left unordered has an unordered parent, so walking up must come round.
    node = next(node for node in parents if node not in ordered)
    trail: dict[Node, int] = {}
    while node not in trail:
        trail[node] = len(trail)
        node = next(parent for parent in parents[node] if parent not in ordered)
    return [node, *reversed(list(trail)[trail[node] :])]


def parent_matrix(parents: dict[Node, list[Node]], index: dict[Node, int]) -> sparse.csr_array:
    rows = [sorted({index[parent] for parent in parents[node]}) for node in index]
    columns = np.array([parent for row in rows for parent in row], dtype=np.int32)
    indptr = offsets([len(row) for row in rows]).astype(np.int32)
    return sparse.csr_array((np.ones(len(columns), bool), columns, indptr), (len(rows),) * 2)


def lineage_matrix(parents: sparse.csr_array, levels: Array) -> sparse.csr_array:
    """Row i marks node i and its ancestors. No path is listed, so a DAG stays polynomial."""
    n_nodes = len(levels)
    itself = sparse.eye_array(n_nodes, dtype=bool, format="csr")
    lineage = itself[:0]
    for end in np.cumsum(np.bincount(levels)[1:]):
        start = lineage.shape[0]
        above = parents[start:end][:, :start]
        blocks, n_pairs = [lineage], lineage.nnz
        # In blocks, so that a graph over the limit is refused before it fills the memory.
        most = np.minimum(above @ np.diff(lineage.indptr).astype(np.int64), start).max() + 1
        step = max(1, MAX_ANCESTOR_PAIRS // 10 // int(most))
        for first in range(0, end - start, step):
            own = itself[start + first : min(end, start + first + step)]
            blocks.append(above[first : first + step] @ lineage + own)
            n_pairs += blocks[-1].nnz
            if n_pairs > MAX_ANCESTOR_PAIRS:
                raise ValueError(
                    f"The hierarchy has more than {MAX_ANCESTOR_PAIRS:,} (node, ancestor) pairs, "
                    "the limit."
                )
        lineage = sparse.vstack(blocks, format="csr")
    lineage.sort_indices()
    return lineage
