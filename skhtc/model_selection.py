"""Cross-validation for hierarchical labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from ._reading import read_together
from ._rows import Array
from ._splitting import order_by_label
from ._validation import (
    BOOLEAN,
    RANDOM_STATE,
    check_parameters,
    check_same_length,
    count_rows,
    draw_seed,
    integer,
)
from .hierarchy import Hierarchy

__all__ = ["HierarchicalKFold"]


class HierarchicalKFold(BaseCrossValidator):
    """Stratified, shuffled and repeatable folds for every form of Y.

    Each label is spread evenly over the folds, and so is each of its ancestors. A label may be
    rarer than the fold count. A document with several labels is placed by its rarest.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=True
        Whether the documents of a label are dealt to the folds at random, or in order.
    random_state : int, RandomState or None, default=0
    hierarchy : Hierarchy, optional
        Lets ids, names and indicators be stratified by their ancestors too.

    Examples
    --------
    >>> from skhtc.model_selection import HierarchicalKFold
    >>> y = ["Home > Lamps", "Home > Lamps", "Toys", "Toys"]
    >>> [[y[row] for row in test] for _, test in HierarchicalKFold(2).split(y, y)]
    [['Home > Lamps', 'Toys'], ['Home > Lamps', 'Toys']]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = True,
        random_state: Any = 0,
        hierarchy: Hierarchy | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.hierarchy = hierarchy
        rules = {"n_splits": integer(2), "shuffle": BOOLEAN, "random_state": RANDOM_STATE}
        check_parameters(self, rules)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test rows of each fold."""
        if groups is not None:
            raise ValueError("HierarchicalKFold cannot keep groups together; use GroupKFold.")
        hierarchy, (indicator,) = read_together([y], self.hierarchy)
        n_rows = indicator.shape[0]
        check_same_length(X=count_rows(X), y=n_rows)
        if self.n_splits > n_rows:
            raise ValueError(f"n_splits={self.n_splits} is more than the {n_rows} documents.")
        seed = draw_seed(self.random_state) if self.shuffle else None
        folds = np.empty(n_rows, dtype=int)
        folds[order_by_label(indicator, hierarchy, seed)[0]] = np.arange(n_rows) % self.n_splits
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
