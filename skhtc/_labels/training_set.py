"""What a model is fitted to, and the one way in which rows are held out from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._labels.copies import Sketch, group_copies, join_groups
from skhtc._labels.space import LabelSpace
from skhtc._labels.splitting import deal, stratify
from skhtc._utils.ragged import Array

FEWEST_TO_HOLD_OUT_FROM = 20
FEWEST_TO_SPARE_SOME = 300
_MOST_HELD_OUT = 5000


@dataclass
class TrainingSet:
    """Inputs with their closed label indicator and its most specific nodes.

    `held_out` names the rows to validate on, if the caller has chosen them. The last
    `n_validation` rows are the user's own validation data, on which nothing may train.
    """

    X: Any  # `Inputs`, or None where only the labels matter
    indicator: sparse.csr_array
    most_specific: sparse.csr_array
    weights: Array
    graph: Graph
    multilabel: bool
    groups: Array | None = None  # the user's, numbered
    held_out: Array | None = None
    n_validation: int = 0
    also_answers: Array | None = None  # marks candidates that need no documents
    source_rows: Array | None = None  # of the user's X, if some of those were dropped
    earlier_labels: sparse.csr_array | None = None  # of documents that a model has learned already

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def trainable(self) -> Array:
        return np.arange(len(self) - self.n_validation)

    def labels_of(self, rows: Array) -> "TrainingSet":
        """The labels and weights of some rows, without X."""
        return TrainingSet(
            None,
            self.indicator[rows],
            self.most_specific[rows],
            self.weights[rows],
            self.graph,
            self.multilabel,
            also_answers=self.also_answers,
            earlier_labels=self.earlier_labels,
        )

    def take(self, rows: Array) -> "TrainingSet":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self.labels_of(rows), X=self.X.take(rows), groups=groups, source_rows=rows)

    def with_validation(self, validation: "TrainingSet") -> "TrainingSet":
        n_rows, n_added = len(self), len(validation)
        groups = self.groups
        if groups is not None:
            groups = np.append(groups, groups.max(initial=-1) + 1 + np.arange(n_added))
        return replace(
            self,
            X=self.X.append(validation.X),
            indicator=sparse.vstack([self.indicator, validation.indicator], "csr"),
            most_specific=sparse.vstack([self.most_specific, validation.most_specific], "csr"),
            weights=np.append(self.weights, validation.weights),
            groups=groups,
            held_out=np.arange(n_rows, n_rows + n_added),
            n_validation=n_added,
        )

    @cached_property
    def space(self) -> LabelSpace:
        n_rows = len(self) - self.n_validation

        def count(matrix: sparse.csr_array) -> Array:
            nodes = matrix.indices[: matrix.indptr[n_rows]]
            return np.bincount(nodes, minlength=len(self.graph))

        counts, label_counts, n_earlier = count(self.indicator), count(self.most_specific), 0
        if (earlier := self.earlier_labels) is not None:
            counts += self.graph.close(earlier).sum(axis=0)
            label_counts += earlier.sum(axis=0)
            n_earlier = earlier.shape[0]
        is_candidate = label_counts > 0
        if self.also_answers is not None:
            is_candidate |= self.also_answers
        return LabelSpace(
            self.graph,
            self.multilabel,
            n_documents=n_rows + n_earlier,
            n_unlabelled=int((np.diff(self.indicator.indptr[: n_rows + 1]) == 0).sum()),
            counts=counts,
            label_counts=label_counts,
            is_candidate=is_candidate,
        )

    @cached_property
    def sketch(self) -> Sketch:
        return self.X.sketch()

    @property
    def fingerprints(self) -> Array:
        """Those of `sketch`, without the cost of its pieces if they are not there yet."""
        return (self.__dict__.get("sketch") or self.X.sketch(with_pieces=False)).fingerprints

    @cached_property
    def strata(self) -> Array:
        return stratify(self.indicator, self.most_specific, self.graph)

    @cached_property
    def clusters(self) -> Array:
        """For each row, one that stands for all that must stay with it: its copies and group."""
        copies = group_copies(self.sketch, self.strata)
        if self.groups is None:
            return copies
        return join_groups(copies, self.groups)

    @cached_property
    def _is_original(self) -> Array:
        """Marks one of each set of exact copies."""
        is_original = np.zeros(len(self), dtype=bool)
        is_original[np.unique(self.sketch.fingerprints, return_index=True)[1]] = True
        return is_original

    def _deal(self, shares: list[float], seed: int, *, stratified: bool = True) -> Array:
        # Shuffling by content makes the parts independent of the order of the rows.
        keys = self.sketch.fingerprints * np.uint64(2 * seed + 1)
        strata = self.strata if stratified else np.zeros(len(self), dtype=int)
        return deal(strata, keys, self.clusters, self._is_original, np.array(shares))

    def _can_hold_out(self, is_held_out: Array) -> bool:
        is_labelled = np.diff(self.indicator.indptr) > 0
        return bool(is_held_out.any() and is_labelled[~is_held_out].any())

    def hold_out(self, fraction: float | str, seed: int) -> Array | None:
        """The rows for a model to validate on and never to train on, if there are any.

        "auto" is 5%, between 50 and 5,000 rows, and none of under 300.
        """
        if self.held_out is not None:
            return self.held_out
        if isinstance(fraction, str):
            if len(self) < FEWEST_TO_SPARE_SOME:
                return None
            fraction = min(max(len(self) // 20, 50), _MOST_HELD_OUT) / len(self)
        if fraction == 0:
            return None
        is_held_out = self._deal([fraction, 1 - fraction], seed) == 0
        return np.flatnonzero(is_held_out) if self._can_hold_out(is_held_out) else None

    def hold_out_for_an_extra_fit(self, seed: int) -> Array | None:
        """Of data too small to spare any rows: a third, for a model that only calibrates."""
        if self.held_out is not None:
            return self.held_out
        return next(iter(self.folds(3, 1, seed)), None)

    @property
    def is_too_small_to_spare_rows(self) -> bool:
        return len(self) < FEWEST_TO_SPARE_SOME and self.n_validation == 0

    def folds(
        self, n_folds: int, enough: int, seed: int, *, stratified: bool = True
    ) -> list[Array]:
        """The rows that each of some extra models leaves out, up to `enough` distinct ones."""
        if len(self) < FEWEST_TO_HOLD_OUT_FROM:
            return []
        n_distinct = int(self._is_original.sum())
        if n_distinct < FEWEST_TO_HOLD_OUT_FROM:
            return []
        share = min(1 / n_folds, _MOST_HELD_OUT / n_distinct)
        rest = 1 - n_folds * share
        parts = self._deal(
            [share] * n_folds + ([rest] if rest > 1e-9 else []), seed, stratified=stratified
        )
        sizes = np.bincount(parts, self._is_original, n_folds)[:n_folds]
        n_needed = 1 + np.searchsorted(np.cumsum(sizes), min(enough, sizes.sum()))
        masks = (parts == part for part in range(n_needed))
        return [np.flatnonzero(mask) for mask in masks if self._can_hold_out(mask)]
