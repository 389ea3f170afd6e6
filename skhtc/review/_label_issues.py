"""Ranking training rows by how likely their labels are to be wrong."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array, SparseRows
from skhtc._utils.selection import top
from skhtc.model_selection._out_of_fold import OutOfFold, documented
from skhtc.review._models import index_of
from skhtc.review._queue import label_column

_SMALLEST_PROBABILITY = 1e-6
_PATH_WEIGHT = 0.5
_FEWEST_TO_JUDGE = 2  # documents of a node


@documented
def find_label_issues(
    model: Any, X: Any, y: Any, cv: Any = None, *, groups: Any = None, n_jobs: int | None = None
) -> pd.DataFrame:
    """Rank labelled documents by how likely their labels are to be wrong.

    A model that has not seen a document judges its label. The score is how much less likely the
    label is than the suggestion, plus the same for the nodes of their paths. So a confident
    disagreement at the top counts for more than one between siblings. A node of which that model
    had hardly any documents is not judged, so a rare label is no suspect for being rare.

    Parameters
    ----------
    {cross_validation}

    Returns
    -------
    issues : DataFrame
        It has the index of `X`, with the likeliest mistake first. ``label`` is the given label,
        ``suggestion`` the model's own, and ``score`` is 0 where they agree. With several labels a
        document, ``label`` is the most doubtful one, and ``suggestion`` the likeliest missing one.

    Examples
    --------
    >>> from skhtc import LocalPerNodeLinear, find_label_issues
    >>> texts = [f"{thing} {n}" for thing in ("lamp", "kite") for n in range(10, 20)]
    >>> labels = ["Toys"] + ["Home"] * 9 + ["Toys"] * 10
    >>> find_label_issues(LocalPerNodeLinear(), texts, labels)[["label", "suggestion"]].head(1)
      label suggestion
    0  Toys       Home
    """
    folds = OutOfFold(model, X, y, cv, groups)
    given = folds.given
    labels, suggestions = np.zeros((2, given.shape[0]), dtype=int)
    scores = np.zeros(given.shape[0])
    judge = _judge_several if folds.multilabel else _judge_one
    for rows, probabilities, space in folds.probabilities(n_jobs):
        labels[rows], suggestions[rows], scores[rows] = judge(probabilities, given[rows], space)
    columns = {"label": labels, "suggestion": suggestions}
    issues = pd.DataFrame({key: label_column(n, folds.codec) for key, n in columns.items()})
    issues["score"] = scores
    if (index := index_of(X)) is not None:
        issues = issues.set_axis(index)
    return issues.iloc[np.argsort(-scores, kind="stable")]


def _path_surprise(under: Array, rows: Array, nodes: Array, space: LabelSpace) -> Array:
    """The mean negative log-probability of the nodes on each label's path."""
    paths = SparseRows.from_csr(space.graph.lineage[nodes])
    surprises = -np.log(under[paths.repeat(rows), paths.nodes] + _SMALLEST_PROBABILITY)
    surprises *= space.counts[paths.nodes] >= _FEWEST_TO_JUDGE
    return paths.with_values(surprises).row_sum() / paths.lengths


def _judge_one(
    ending: Array, given: sparse.csr_array, space: LabelSpace
) -> tuple[Array, Array, Array]:
    rows, labels, suggestions = np.arange(len(ending)), given.indices, ending.argmax(axis=1)
    under = ending @ space.graph.lineage
    of_label, of_suggestion = (_path_surprise(under, rows, n, space) for n in (labels, suggestions))
    odds = (ending[rows, suggestions] + 1e-9) / (ending[rows, labels] + 1e-9)
    odds[space.label_counts[labels] < _FEWEST_TO_JUDGE] = 1  # as for a partial label
    scores = np.log(odds) + _PATH_WEIGHT * np.maximum(of_label - of_suggestion, 0)
    return labels, suggestions, scores


def _judge_several(
    under: Array, given: sparse.csr_array, space: LabelSpace
) -> tuple[Array, Array, Array]:
    graph, entries = space.graph, SparseRows.from_csr(given)
    surprises = (
        _path_surprise(under, entries.row_ids, entries.nodes, space)
        if given.nnz
        else entries.values
    )
    labels, doubts = (part[:, 0] for part in top(entries.with_values(surprises), 1))
    missing = np.where(graph.close(given).toarray() | ~graph.is_leaf, 0, under)
    omissions = -np.log(1 + _SMALLEST_PROBABILITY - missing.max(axis=1))
    return labels, missing.argmax(axis=1), np.maximum(doubts, 0) + np.maximum(omissions, 0)
