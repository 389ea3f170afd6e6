"""The binary decisions of a local classifier, and the search through them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._decisions.query import Query
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._local.products import NO_ROWS, NO_WEIGHTS, LinearWeights
from skhtc._local.search import MAY_END, MAY_PASS, STOP, search
from skhtc._local.sweep import sweep
from skhtc._storage.fields import Codec, Stored, stored
from skhtc._utils.ragged import Array, SparseRows, offsets

_BRANCHES_PER_LABEL_WANTED = 150
_LABELS_ABOVE_A_FLOOR = 150  # that a search with several labels a document is taken to reach
_IN_32_BITS = Codec(lambda array: array.astype(np.int32), lambda array: array.astype(np.int64))
_NO_LOGITS = np.zeros((0, 0), dtype=np.float32)
_NO_RESTRICTION = np.zeros((0, 0), dtype=np.uint8)


@dataclass
class Branches(Stored):
    """One branch for each edge that training documents follow, in runs of siblings.

    In a tree a branch is a node. Where an inner node is itself assigned, stopping is one more
    branch, beside the children. Run 0 is the root's, and run ``i + 1`` is
    node i's. Any nodes past the hierarchy's are bundles: hidden parents that divide the children
    of a very wide one.
    """

    space: LabelSpace
    starts: Array = stored("starts", "n_runs", into="n_branches", codec=_IN_32_BITS)
    children: Array = stored("children", "n_branches")
    # Every document of the parent takes it, so it needs no classifier.
    is_certain: Array = stored("certain", "n_branches")

    def __post_init__(self) -> None:
        if self.n_nodes < len(self.space.graph) or self.children.max() >= self.n_nodes:
            raise ValueError("the branches do not fit the hierarchy")

    @classmethod
    def of(cls, space: LabelSpace, bundles: "Bundles | None" = None) -> "Branches":
        counts = space.counts
        parents, children = list_edges(space)
        has_children = space.graph.children @ (counts > 0)
        may_stop = (space.label_counts > 0) & has_children
        stops = np.flatnonzero(may_stop & (space.by_assignment or not space.multilabel))
        if bundles is not None:
            parents, children, counts = bundles.parents, bundles.children, bundles.counts
        sizes = np.concatenate([counts[children], space.label_counts[stops]])
        runs = np.concatenate([parents, stops]) + 1
        children = np.concatenate([children, np.full(len(stops), STOP)])
        order = np.flatnonzero(sizes)
        order = order[np.argsort(runs[order], kind="stable")]
        n_examples = np.append(space.n_documents, counts)
        n_examples[1 : 1 + len(space.graph)] -= space.partial_counts
        return cls(
            space,
            starts=offsets(np.bincount(runs[order], minlength=len(counts) + 1)),
            children=children[order].astype(np.int32),
            is_certain=sizes[order] == n_examples[runs[order]],
        )

    def __len__(self) -> int:
        return len(self.children)

    @property
    def n_nodes(self) -> int:
        """Bundles included."""
        return len(self.starts) - 2

    @cached_property
    def runs(self) -> Array:
        """The run of each branch, which is one more than its parent."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def _in_bundles(self) -> sparse.csr_array:
        """Marks the hierarchy's nodes that each bundle holds."""
        n_real = len(self.space.graph)
        inside = self.runs > n_real
        entries = self.children[inside], self.runs[inside] - 1 - n_real
        shape = n_real, self.n_nodes - n_real
        return sparse.csr_array((np.ones(inside.sum(), dtype=bool), entries), shape)

    def into(self, node: int) -> Array:
        """The branches that lead to a node, through its bundle if it has one."""
        last = np.flatnonzero(self.children == node)
        parents = self.runs[last] - 1
        bundles = parents[parents >= len(self.space.graph)]
        return np.append(np.flatnonzero(np.isin(self.children, bundles)), last)

    def examples(self, labels: TrainingSet) -> tuple[sparse.csc_array, sparse.csc_array]:
        """The documents of each run, and the documents that take each branch."""
        columns = [
            sparse.csc_array(np.ones((len(labels), 1), dtype=bool)),
            labels.indicator.tocsc(),
        ]
        if self.n_nodes > len(labels.graph):
            columns.append((labels.indicator @ self._in_bundles).tocsc())
        under = members = sparse.hstack(columns, format="csc")
        if labels.partial.nnz:  # such a document does not say which branch it takes from there
            columns[1] = (labels.indicator > labels.partial).tocsc()
            members = sparse.hstack(columns, format="csc")
        if STOP not in self.children:
            return members, under[:, self.children + 1]
        with_stops = sparse.hstack([under, labels.assigned.tocsc()], format="csc")
        taken = np.where(self.children == STOP, self.n_nodes + self.runs, self.children + 1)
        return members, with_stops[:, taken]

    def search_logits(self, logits: Array, query: Query) -> SparseRows:
        """Node log-scores from a documents x branches array of log-odds."""
        logits = np.ascontiguousarray(logits, dtype=np.float32)
        return self._search(len(logits), NO_ROWS, NO_WEIGHTS, logits, 1.0, query)

    def search_linear(
        self, rows: tuple[Array, Array, Array], weights: LinearWeights, slope: float, query: Query
    ) -> SparseRows:
        """Node log-scores of compressed rows. `slope` turns a branch's score into log-odds."""
        return self._search(len(rows[0]) - 1, rows, weights, _NO_LOGITS, slope, query)

    def _search(
        self,
        n_rows: int,
        rows: tuple[Array, Array, Array],
        weights: tuple[Any, ...],
        logits: Array,
        slope: float,
        query: Query,
    ) -> SparseRows:
        if self._is_worth_sweeping(query):
            order, wanted = self._sweep_plan
            found = sweep(
                n_rows=n_rows,
                rows=rows,
                weights=tuple(weights),
                given=logits,
                order=order,
                parents=self._parents,
                children=self.children,
                is_certain=self.is_certain,
                wanted=wanted,
                n_nodes=self.n_nodes,
                slope=slope,
                n_best=query.n_best or 0,
                floor=query.floor,
            )
            return SparseRows(*found)
        scores = SparseRows(
            *search(
                n_rows=n_rows,
                rows=rows,
                weights=tuple(weights),
                given=logits,
                starts=self.starts,
                children=self.children,
                is_certain=self.is_certain,
                permissions=self._permissions(query.allowed),
                slope=slope,
                n_best=query.n_best or 0,
                floor=query.floor,
                is_greedy=query.is_greedy,
                every_node=self.space.scores_every_node,
                first_bundle=len(self.space.graph),
            )
        )
        if self.space.scores_every_node and self.n_nodes > len(self.space.graph):
            return scores.select(scores.nodes < len(self.space.graph))
        return scores

    def _is_worth_sweeping(self, query: Query) -> bool:
        if query.allowed is not None or query.is_greedy:
            return False
        if query.n_best is None:
            return True
        n_wanted = max(query.n_best, _LABELS_ABOVE_A_FLOOR * self.space.multilabel)
        is_much = n_wanted > 1 and len(self) <= _BRANCHES_PER_LABEL_WANTED * n_wanted
        return is_much and not self.space.scores_every_node

    @cached_property
    def _parents(self) -> Array:
        return self.runs - 1

    @cached_property
    def _sweep_plan(self) -> tuple[Array, Array]:
        """The branches from the top down, and the slots that are answers."""
        n_real, parents = len(self.space.graph), self._parents
        levels = np.zeros(self.n_nodes + 1)  # the last is the root's
        levels[:n_real] = self.space.graph.levels
        into_bundles = self.children >= n_real
        levels[self.children[into_bundles]] = levels[parents[into_bundles]] + 0.5
        slots = np.unique(np.where(self.children == STOP, self.n_nodes + parents, self.children))
        is_end = np.append(np.diff(self.starts)[1:] == 0, np.ones(self.n_nodes, dtype=bool))
        wanted = slots[slots < n_real] if self.space.scores_every_node else slots[is_end[slots]]
        return np.argsort(levels[parents], kind="stable"), wanted

    def _permissions(self, allowed: Array | None) -> Array:
        if allowed is None:
            return _NO_RESTRICTION
        may_end = allowed & self.space.is_candidate
        may_pass = sparse.csr_array(may_end) @ self.space.graph.lineage
        permissions = sparse.hstack([may_pass, may_pass @ self._in_bundles]).toarray() * MAY_PASS
        permissions[:, : may_end.shape[1]][may_end] = MAY_END
        return permissions.astype(np.uint8, order="C")


@dataclass
class Bundles:
    """A hierarchy's edges with hidden parents put in, and the documents under each node."""

    parents: Array
    children: Array
    counts: Array


def list_edges(space: LabelSpace) -> tuple[Array, Array]:
    """The parent and the child of each edge, where -1 is the root."""
    edges, tops = space.graph.parents.tocoo(), np.flatnonzero(space.graph.levels == 1)
    return np.append(np.full(len(tops), -1), edges.col), np.append(tops, edges.row)
