"""Probabilities from models that have not seen the document."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from skhtc._labels.assignment import partial_labels
from skhtc._labels.codec import read_training_labels
from skhtc._labels.space import LabelSpace
from skhtc._utils import checks as check
from skhtc._utils.docstrings import fill_docstring
from skhtc._utils.ragged import Array
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._wrappers import final_estimator
from skhtc.model_selection._folds import HierarchicalKFold

_ENTRIES_AT_ONCE = 20_000_000

documented = fill_docstring(
    cross_validation="""\
model : estimator
    A skhtc estimator, or a Pipeline or search that ends in one. It is cloned for each fold.
X : texts, DataFrame or matrix of n_samples rows
    The documents.
y : labels of n_samples rows
    The labels, in any of the forms of :doc:`/labels`.
cv : int, splitter or iterable of (train, test), optional
    The folds, in which each row is tested once. By default they are five of
    :class:`~skhtc.model_selection.HierarchicalKFold`.
groups : array-like of shape (n_samples,), optional
    The customer, product or thread of each document. A group stays in one fold.
n_jobs : int, optional
    How many folds to fit at once."""
)


class OutOfFold:
    """The hierarchy, and whether documents have several labels, are settled once for all folds."""

    def __init__(self, model: Any, X: Any, y: Any, cv: Any, groups: Any) -> None:
        parameters = model.get_params()
        owners = [key for key in parameters if key.rpartition("__")[2] == "multilabel"]
        if not owners:
            raise TypeError(f"model must be or end in a skhtc estimator, unlike {model!r:.80}.")
        prefix = min(owners, key=len).removesuffix("multilabel")
        hierarchies = (
            v
            for key, v in parameters.items()
            if key.startswith(prefix) and key.endswith("hierarchy")
        )
        given, sep = next(filter(None, hierarchies), None), parameters[f"{prefix}sep"]
        asked = parameters[f"{prefix}multilabel"]
        self.codec, labels = read_training_labels(
            y, given and given.graph, sep, lists_are_tags=not isinstance(asked, str) and bool(asked)
        )
        check.check_same_length(X=check.count_rows(X), y=labels.indicator.shape[0])
        self.given = labels.assigned + partial_labels(labels.indicator, self.codec.graph)
        has_several = bool((labels.n_labels(self.codec.graph) != 1).any())
        if not has_several:
            self.given = self.codec.graph.most_specific(labels.indicator)
        self.multilabel = has_several if asked == "auto" else bool(asked)
        settled = {"hierarchy": given or Hierarchy(self.codec.graph), "multilabel": asked}
        if asked == "auto":
            settled["multilabel"] = "per_node" if has_several else False
        self.model = clone(model).set_params(**{prefix + key: v for key, v in settled.items()})
        self.X, self.y, self.groups = X, y, groups
        self.folds = self._split(cv, settled["hierarchy"], sep)

    def _split(self, cv: Any, hierarchy: Any, sep: str | None) -> list[tuple[Array, Array]]:
        if cv is None or isinstance(cv, Integral):
            cv = HierarchicalKFold(5 if cv is None else int(cv), hierarchy=hierarchy, sep=sep)
        y = (
            self.codec.read(self.y)
            if isinstance(cv, HierarchicalKFold) and cv.hierarchy is hierarchy
            else self.y
        )
        pairs = cv.split(self.X, y, self.groups) if hasattr(cv, "split") else cv
        folds = [(np.asarray(train), np.asarray(test)) for train, test in pairs]
        tested = np.sort(np.concatenate([test for _, test in folds]))
        if not np.array_equal(tested, np.arange(self.given.shape[0])):
            raise ValueError("cv must test each row exactly once.")
        return folds

    def _fit(self, rows: Array) -> Any:
        model, options = clone(self.model), {}
        # A Pipeline would refuse them, and they bear only on the calibration.
        if self.groups is not None and hasattr(model, "multilabel"):
            options["groups"] = _safe_indexing(self.groups, rows)
        return model.fit(_safe_indexing(self.X, rows), _safe_indexing(self.y, rows), **options)

    def probabilities(self, n_jobs: int | None) -> Iterator[tuple[Array, Array, LabelSpace]]:
        """Some rows at a time, with a column for each node, and what their model trained on."""
        n_nodes = len(self.codec.graph)
        fits = (delayed(self._fit)(train) for train, _ in self.folds)
        for model, (_, test) in zip(
            Parallel(n_jobs, return_as="generator")(fits), self.folds, strict=True
        ):
            predictor = final_estimator(model).predictor_
            for rows in np.array_split(test, 1 + len(test) * n_nodes // _ENTRIES_AT_ONCE):
                table = np.zeros((len(rows), n_nodes))
                table[:, predictor.class_nodes] = model.predict_proba(_safe_indexing(self.X, rows))
                yield rows, table, predictor.decisions.space


@documented
def cross_val_proba(
    model: Any, X: Any, y: Any, cv: Any = None, *, groups: Any = None, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """Predict each document's probabilities with a model that has not seen it.

    Unlike ``cross_val_predict(method="predict_proba")``, this keeps the hierarchy.

    Parameters
    ----------
    {cross_validation}

    Returns
    -------
    probabilities : ndarray of shape (n_samples, n_classes)
        A label that a fold's model cannot answer gets 0.
    labels : ndarray of shape (n_classes,)
        The label of each column, as in ``classes_``.

    Examples
    --------
    >>> from skhtc import LocalPerNodeLinear
    >>> from skhtc.model_selection import cross_val_proba
    >>> y = ["Home > Lamps", "Toys"] * 5
    >>> probabilities, labels = cross_val_proba(LocalPerNodeLinear(), ["lamp", "kite"] * 5, y)
    >>> probabilities.shape, labels.tolist()
    ((10, 2), ['Home > Lamps', 'Toys'])
    """
    folds = OutOfFold(model, X, y, cv, groups)
    table = np.zeros(folds.given.shape)
    for rows, probabilities, _ in folds.probabilities(n_jobs):
        table[rows] = probabilities
    given, is_assignable = folds.given.indices, folds.codec.graph.is_assignable
    given = given if is_assignable is None else given[is_assignable[given]]
    candidates = np.union1d(given, np.flatnonzero(table.any(axis=0)))
    nodes, labels = folds.codec.classes(None if folds.multilabel else candidates)
    return table[:, nodes], labels
