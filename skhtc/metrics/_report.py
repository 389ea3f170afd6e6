"""A report by level and by node."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .. import _validation as check
from .._explanation import printable
from .._rows import Array
from ..hierarchy import Hierarchy
from ..hierarchy._render import walk_depth_first
from ._scores import Comparison, score_comparison

_SCORES = ("precision", "recall", "f1")
_WIDEST_NAME = 60


class HierarchicalReport(str):
    """The text of a report, which also holds its tables.

    Attributes
    ----------
    by_level : DataFrame
        Precision, recall, F1 and support of each level.
    by_node : DataFrame
        The same for every node, with its name and level.
    confusions : DataFrame
        The pairs of a true and a predicted label that are confused most, and how often.
    """

    by_level: pd.DataFrame
    by_node: pd.DataFrame
    confusions: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """The levels' and the nodes' rows in one table."""
        return pd.concat({"level": self.by_level, "node": self.by_node})[self.by_node.columns]

    def __repr__(self) -> str:
        return str(self)


def hierarchical_report(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sample_weight: Any = None,
    max_nodes: int | None = 100,
    n_confusions: int = 10,
    zero_division: float = 0.0,
) -> HierarchicalReport:
    """Precision, recall, F1 and support by level and by node, and the most confused pairs.

    Parameters
    ----------
    y_true, y_pred : labels, in any of the five forms
    hierarchy : Hierarchy, optional
        By default it is inferred from the paths in both. Pass ``clf.hierarchy_`` to show names
        for ids.
    sample_weight : array-like of shape (n_samples,), optional
    max_nodes : int or None, default=100
        The text shows as many whole levels as fit in this many rows. ``by_node`` has them all.
    n_confusions : int, default=10
    zero_division : {0, 1, nan}, default=0

    Returns
    -------
    HierarchicalReport
        A string with the DataFrames ``by_level``, ``by_node`` and ``confusions``.

    Examples
    --------
    >>> from skhtc.metrics import hierarchical_report
    >>> true = ["Home > Lamps", "Home > Rugs", "Toys"]
    >>> print(hierarchical_report(true, ["Home > Lamps", "Home > Lamps", "Toys"]))
                precision  recall     f1  support
    all nodes       0.800   0.800  0.800        5
    macro mean      0.625   0.750  0.667        5
    level 1         1.000   1.000  1.000        3
    level 2         0.500   0.500  0.500        2
    <BLANKLINE>
    Home            1.000   1.000  1.000        2
    ├── Lamps       0.500   1.000  0.667        1
    └── Rugs        0.000   0.000  0.000        1
    Toys            1.000   1.000  1.000        1
    <BLANKLINE>
    Most confused (true -> predicted)
         1  Home > Rugs -> Home > Lamps
    """
    (check.NONE | check.integer(1)).check("max_nodes", max_nodes)
    check.integer(0).check("n_confusions", n_confusions)
    comparison = Comparison.of(y_true, y_pred, hierarchy, sample_weight)
    hierarchy = comparison.hierarchy

    def table(average: str | None, support: Any) -> pd.DataFrame:
        scores = {n: score_comparison(comparison, n, 1.0, average, zero_division) for n in _SCORES}
        support = np.atleast_1d(support)
        return pd.DataFrame(
            scores | {"support": support.astype(int) if sample_weight is None else support}
        )

    _, predicted, support = comparison.counts("nodes")
    by_node, by_level = table(None, support), table("levels", comparison.counts("levels")[2])
    by_node.index = pd.Index(hierarchy.nodes, name="node")
    by_level.index = pd.RangeIndex(1, hierarchy.depth + 1, name="level")
    occurs = support + predicted > 0
    overall = table("micro", support.sum())
    summary = [
        ("all nodes", overall.iloc[0]),
        ("macro mean", [*by_node[occurs][list(_SCORES)].mean(), support.sum()]),
        *((f"level {level}", row) for level, row in by_level.iterrows()),
    ]
    tree, note = _tree_rows(hierarchy, by_node.to_numpy(), occurs, max_nodes)
    confusions = _most_confused(comparison, n_confusions)
    width = max(len(name) for name, _ in summary + tree)
    lines = [f"{'':<{width}}  precision  recall     f1  support"]
    for rows in summary, tree:
        lines += [
            f"{name:<{width}}  {p:9.3f}  {r:6.3f}  {f:5.3f}  {n:7.10g}"
            for name, (p, r, f, n) in rows
        ]
        lines += [*note * (rows is tree), ""]
    if len(confusions):
        lines.append("Most confused (true -> predicted)")
        for true, wrong, count in confusions.itertuples(index=False):
            lines.append(
                f"{count:6g}  {_short_path(hierarchy, true)} -> {_short_path(hierarchy, wrong)}"
            )
    report = HierarchicalReport("\n".join(lines).rstrip())
    by_node.insert(0, "name", hierarchy.names)
    by_node.insert(1, "level", hierarchy.levels)
    report.by_level, report.by_node, report.confusions = by_level, by_node, confusions
    return report


def _tree_rows(
    hierarchy: Hierarchy, values: Array, occurs: Array, max_nodes: int | None
) -> tuple[list[tuple[str, Any]], list[str]]:
    sizes = np.cumsum(np.bincount(hierarchy._levels - 1, occurs))
    depth = max(1, int((sizes <= (max_nodes or np.inf)).sum()))
    walk = walk_depth_first(lambda node: [n for n in hierarchy._below(node) if occurs[n]], depth)
    rows = [
        (lines + printable(hierarchy.names[node], _WIDEST_NAME), values[node])
        for node, lines, _ in walk
    ]
    n_hidden = int(sizes[-1] - sizes[depth - 1])
    return rows, [f"{n_hidden} deeper nodes are in by_node."] * (n_hidden > 0)


def _short_path(hierarchy: Hierarchy, node: Any) -> str:
    path = hierarchy.path(node)
    return printable(path if len(path) <= _WIDEST_NAME else hierarchy.name(node), _WIDEST_NAME)


def _most_confused(comparison: Comparison, n_pairs: int) -> pd.DataFrame:
    hierarchy = comparison.hierarchy
    true, predicted = hierarchy._tips(comparison.true), hierarchy._tips(comparison.predicted)
    pairs = (
        (true > predicted).T @ sparse.diags_array(comparison.weights) @ (predicted > true)
    ).tocoo()
    most = np.lexsort((pairs.col, pairs.row, -pairs.data))[:n_pairs]
    return pd.DataFrame(
        {
            "true": hierarchy._at(pairs.row[most]),
            "predicted": hierarchy._at(pairs.col[most]),
            "count": pairs.data[most],
        }
    )
