"""A report by level and by node."""

from typing import Any

import numpy as np
import pandas as pd

from skhtc._graph.graph import Graph
from skhtc._graph.outline import SEP
from skhtc._graph.walking import walk_depth_first
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array
from skhtc._utils.strings import printable
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._docs import documented
from skhtc.metrics._intervals import f1_interval, node_intervals
from skhtc.metrics._scores import score_comparison

_SCORES = ("precision", "recall", "f1")
_WIDEST_NAME = 60


class HierarchicalReport(str):
    """The text of a report, which also holds its tables.

    Attributes
    ----------
    by_level : DataFrame
        Precision, recall, F1 and support of each level.
    by_node : DataFrame
        The same for every node, with its name, its level and any description.
    intervals : DataFrame
        The ``low`` and the ``high`` end of the 95% interval of F1, for each row of `to_frame`.
    confusions : DataFrame
        The pairs of a true and a predicted label that are confused most, and how often.
    """

    by_level: pd.DataFrame
    by_node: pd.DataFrame
    intervals: pd.DataFrame
    confusions: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Join the tables of levels and of nodes.

        Returns
        -------
        frame : DataFrame
            The rows of `by_level` and then of `by_node`.
        """
        return pd.concat({"level": self.by_level, "node": self.by_node})[self.by_node.columns]

    def __repr__(self) -> str:
        return str(self)


@documented
def hierarchical_report(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Hierarchy | None = None,
    sep: str | None = SEP,
    sample_weight: Any = None,
    max_nodes: int | None = 100,
    n_confusions: int = 10,
    zero_division: float = 0.0,
) -> HierarchicalReport:
    """Precision, recall, F1 and support by level and by node, and the most confused pairs.

    Parameters
    ----------
    {labels}
    {shared}
    max_nodes : int or None, default=100
        The text shows as many whole levels as fit in this many rows. ``by_node`` has them all.
    n_confusions : int, default=10
        How many of the most confused pairs to list.
    zero_division : {0, 1, nan}, default=0
        The score where its denominator is zero.

    Returns
    -------
    report : HierarchicalReport
        A string with the DataFrames ``by_level``, ``by_node``, ``intervals`` and ``confusions``.

    Examples
    --------
    >>> from skhtc.metrics import hierarchical_report
    >>> true = ["Home > Lamps", "Home > Rugs", "Toys"]
    >>> print(hierarchical_report(true, ["Home > Lamps", "Home > Lamps", "Toys"]))
                precision  recall     f1  support
    all nodes       0.800   0.800  0.800        5  (f1 0.500 to 1.000)
    macro mean      0.625   0.750  0.667        5
    level 1         1.000   1.000  1.000        3  (f1 0.292 to 1.000)
    level 2         0.500   0.500  0.500        2  (f1 0.000 to 1.000)
    <BLANKLINE>
    Home            1.000   1.000  1.000        2  (f1 0.500 to 1.000)
    ├── Lamps       0.500   1.000  0.667        1  (f1 0.115 to 0.969)
    └── Rugs        0.000   0.000  0.000        1  (f1 0.000 to 0.921)
    Toys            1.000   1.000  1.000        1  (f1 0.256 to 1.000)
    <BLANKLINE>
    In brackets are 95% intervals.
    <BLANKLINE>
    Most confused (true -> predicted)
         1  Home > Rugs -> Home > Lamps
    """
    (check.NONE | check.integer(1)).check("max_nodes", max_nodes)
    check.integer(0).check("n_confusions", n_confusions)
    comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
    graph = comparison.graph

    def table(average: str | None, support: Any) -> pd.DataFrame:
        scores = {n: score_comparison(comparison, n, 1.0, average, zero_division) for n in _SCORES}
        support = np.atleast_1d(support)
        return pd.DataFrame(
            scores | {"support": support.astype(int) if sample_weight is None else support}
        )

    _, predicted, support = comparison.counts("nodes")
    by_node, by_level = table(None, support), table("levels", comparison.counts("levels")[2])
    by_node.index = pd.Index(graph.nodes, name="node")
    by_level.index = pd.RangeIndex(1, graph.depth + 1, name="level")
    of_nodes = np.column_stack(node_intervals(comparison.counts("nodes"), comparison.weights))
    of_levels = [_ends(comparison, graph.levels == level) for level in by_level.index]
    occurs = support + predicted > 0
    overall = table("micro", support.sum())
    summary = [
        ("all nodes", [*overall.iloc[0], *_ends(comparison, graph.levels > 0)]),
        ("macro mean", [*by_node[occurs][list(_SCORES)].mean(), support.sum()]),
        *((f"level {level}", [*row, *of_levels[level - 1]]) for level, row in by_level.iterrows()),
    ]
    tree, n_hidden = _tree_rows(graph, np.hstack([by_node, of_nodes]), occurs, max_nodes)
    confusions = _most_confused(comparison, n_confusions)
    width = max(len(name) for name, _ in summary + tree)
    lines = [f"{'':<{width}}  precision  recall     f1  support"]
    for rows in summary, tree:
        for name, (p, r, f, n, *ends) in rows:
            line = f"{name:<{width}}  {p:9.3f}  {r:6.3f}  {f:5.3f}  {n:7.10g}"
            lines.append(line + ("  (f1 {:.3f} to {:.3f})".format(*ends) if ends else ""))
        if rows is tree and n_hidden:
            lines.append(f"{n_hidden} deeper nodes are in by_node.")
        lines.append("")
    lines += ["In brackets are 95% intervals.", ""]
    if len(confusions):
        lines.append("Most confused (true -> predicted)")
        for true, wrong, count in confusions.itertuples(index=False):
            lines.append(f"{count:6g}  {_short_path(graph, true)} -> {_short_path(graph, wrong)}")
    report = HierarchicalReport("\n".join(lines).rstrip())
    by_node.insert(0, "name", graph.names)
    by_node.insert(1, "level", graph.levels)
    if any(graph.descriptions):
        by_node["description"] = [next(iter(texts), "") for texts in graph.descriptions]
    report.by_level, report.by_node, report.confusions = by_level, by_node, confusions
    report.intervals = pd.DataFrame(
        [*of_levels, *of_nodes], report.to_frame().index, ["low", "high"]
    )
    return report


def _ends(comparison: Comparison, is_counted: Array) -> tuple[float, float]:
    """Of the interval of the F1 over some nodes."""
    _, true, predicted, weights = comparison
    counts = [
        marks @ is_counted.astype(int) for marks in (true.multiply(predicted), predicted, true)
    ]
    return f1_interval([np.array(counts)], weights, np.arange(len(weights)))[1:]


def _tree_rows(
    graph: Graph, values: Array, occurs: Array, max_nodes: int | None
) -> tuple[list[tuple[str, Any]], int]:
    sizes = np.cumsum(np.bincount(graph.levels - 1, occurs))
    depth = max(1, int((sizes <= (max_nodes or np.inf)).sum()))
    walk = walk_depth_first(lambda node: [n for n in graph.below(node) if occurs[n]], depth)
    rows = [
        (lines + printable(graph.names[node], _WIDEST_NAME), values[node])
        for node, lines, _ in walk
    ]
    return rows, int(sizes[-1] - sizes[depth - 1])


def _short_path(graph: Graph, node: Any) -> str:
    position = graph.position(node)
    path = graph.spell(position)
    return printable(path if len(path) <= _WIDEST_NAME else graph.names[position], _WIDEST_NAME)


def _most_confused(comparison: Comparison, n_pairs: int) -> pd.DataFrame:
    graph, pairs = comparison.graph, comparison.confusions()[0].tocoo()
    most = np.lexsort((pairs.col, pairs.row, -pairs.data))[:n_pairs]
    return pd.DataFrame(
        {
            "true": graph.at(pairs.row[most]),
            "predicted": graph.at(pairs.col[most]),
            "count": pairs.data[most],
        }
    )
