"""Stratified folds."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from skhtc._graph.outline import SEP
from skhtc._labels.encoding import SEP_RULE, choose_separator, encode, parse_together
from skhtc._labels.form import ParsedY
from skhtc._labels.parsing import parse_y
from skhtc._labels.splitting import deal, stratify
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.ragged import Array
from skhtc.hierarchy import Hierarchy


@dataclass(eq=False, repr=False)
class HierarchicalKFold(BaseCrossValidator):
    """Stratified, shuffled and repeatable folds for every form of Y.

    Each label is spread evenly over the folds, and so is each of its ancestors. A label may be
    rarer than the fold count. A document with several labels is placed by its rarest.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    shuffle : bool, default=True
        Whether the documents of a label are dealt to the folds at random, or in order.
    random_state : int, RandomState or None, default=0
        The seed of the shuffling.
    hierarchy : Hierarchy, optional
        The taxonomy, with which ids, names and indicators are stratified by their ancestors too.
    sep : str or None, default=" > "
        What joins the parts of a path.

    Examples
    --------
    >>> from skhtc.model_selection import HierarchicalKFold
    >>> y = ["Home > Lamps", "Home > Lamps", "Toys", "Toys"]
    >>> [[y[row] for row in test] for _, test in HierarchicalKFold(2).split(y, y)]
    [['Home > Lamps', 'Toys'], ['Home > Lamps', 'Toys']]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    n_splits: int = parameter(5, check.integer(2))
    _: KW_ONLY
    shuffle: bool = parameter(True, check.BOOLEAN)
    random_state: Any = parameter(0, check.RANDOM_STATE)
    hierarchy: Hierarchy | None = parameter(
        None, check.NONE | check.instance_of("a Hierarchy", Hierarchy)
    )
    sep: str | None = parameter(SEP, SEP_RULE)

    def __post_init__(self) -> None:
        check.check_parameters(self)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds.

        Parameters
        ----------
        X, y, groups : optional
            They are not used.

        Returns
        -------
        n_splits : int
            The number of folds.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Divide the rows into folds.

        Parameters
        ----------
        X : array-like of n_samples rows
            The documents, of which only the number counts.
        y : labels of n_samples rows
            The labels, in any of the forms of :doc:`/labels`.
        groups : array-like of shape (n_samples,), optional
            The customer, product or thread of each document. A group stays in one fold.

        Yields
        ------
        train, test : ndarray
            The row numbers on either side of a fold.
        """
        graph = None if self.hierarchy is None else self.hierarchy.graph
        labels = y if isinstance(y, ParsedY) else parse_y(y, choose_separator(self.sep, graph))
        labels.is_checked = True  # equal labels share a stratum, however the estimator reads them
        graph, (parsed,) = parse_together([labels], graph)
        indicator = encode(parsed, graph)
        n_rows = indicator.shape[0]
        check.check_same_length(X=check.count_rows(X), y=n_rows)
        units = "documents" if groups is None else "groups"
        groups = np.arange(n_rows) if groups is None else check.check_groups(groups, n_rows)
        if self.n_splits > groups.max() + 1:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {groups.max() + 1} {units}."
            )
        keys = np.arange(n_rows)
        if self.shuffle:
            keys = np.random.default_rng(check.draw_seed(self.random_state)).permutation(n_rows)
        strata = stratify(indicator, graph.most_specific(indicator), graph)
        folds = deal(strata, keys, groups, np.ones(n_rows), np.ones(self.n_splits))
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
