"""A confusion matrix grouped by parent."""

from typing import Any, Self

import numpy as np

from skhtc._graph.outline import SEP
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array
from skhtc._utils.strings import printable
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._docs import documented
from skhtc.metrics._plots._display import (
    AS_TEXT,
    N_CALL_OUTS,
    PredictionDisplay,
    call_out,
    label_matrix,
)

_MOST_ROWS = 160
_MOST_NAMES = 50
_MOST_WITH_FIGURES = 25


class HierarchicalConfusionDisplay(PredictionDisplay):
    """A confusion matrix in which each parent's labels form a framed block.

    Colour is the share of a true label's documents. Over 25 rows, the commonest mistakes are
    numbered and listed, and over 50 only the blocks are named on the axes.

    Parameters
    ----------
    confusion_matrix : ndarray of shape (n_labels, n_labels)
        Documents by true and predicted label.
    hierarchy : Hierarchy
        The taxonomy.
    nodes : ndarray of shape (n_labels,)
        Each label's position in the hierarchy.
    """

    def __init__(self, confusion_matrix: Array, hierarchy: Hierarchy, nodes: Array) -> None:
        self.confusion_matrix, self.hierarchy, self.nodes = confusion_matrix, hierarchy, nodes

    @classmethod
    @documented
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        hierarchy: Hierarchy | None = None,
        sep: str | None = SEP,
        level: int | None = None,
        root: Any = None,
        sample_weight: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot which labels are confused.

        With several labels a document, a hit counts on the diagonal, and each missed label is
        paired with each wrong one.

        Parameters
        ----------
        {labels}
        {shared}
        level : int, optional
            The level to which labels are cut. By default it is the deepest with 160 or fewer.
        root : label, optional
            Show only the labels below this node.
        {ax}

        Returns
        -------
        {display}
        """
        (check.NONE | check.integer(1)).check("level", level)
        comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
        graph = comparison.graph
        inside = (
            np.ones(len(graph), dtype=bool)
            if root is None
            else graph.is_under([graph.position(root)])
        )
        highest = graph.levels[inside].min()
        if root is not None and inside.sum() > 1:
            highest += 1
        for depth in [level] if level else range(graph.depth, highest - 1, -1):
            keep = inside & (graph.levels <= depth)
            true, predicted = comparison.cut(keep)
            nodes = np.union1d(true.indices, predicted.indices)
            if len(nodes) <= _MOST_ROWS:
                break
        if not 0 < len(nodes) <= 20 * _MOST_ROWS:
            raise ValueError(
                f"There are {len(nodes):,} labels to plot. Choose another level or root."
            )
        nodes = np.array(sorted(nodes, key=graph.trail))
        pairs, hits = comparison.confusions(keep)
        matrix = pairs[nodes][:, nodes].toarray() + np.diag(hits[nodes])
        return cls(matrix, Hierarchy(graph), nodes).plot(ax)

    @documented
    def plot(self, ax: Any = None) -> Self:
        """Draw the matrix.

        Parameters
        ----------
        {ax}

        Returns
        -------
        {display}
        """
        counts, names, n_labels = self.confusion_matrix, self.hierarchy.names, len(self.nodes)
        side = min(11.0, 3.5 + 0.27 * n_labels)
        has_list = n_labels > _MOST_WITH_FIGURES
        ax = self._open(ax, (side + 0.8, side + 1.5 if has_list else side))
        from matplotlib.colors import PowerNorm
        from matplotlib.patches import Rectangle

        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
        # The root scale keeps small confusions visible beside a strong diagonal.
        image = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
        parents = self.hierarchy.graph.first_parent[self.nodes]
        groups = np.where((parents < 0) | np.isin(self.nodes, parents), self.nodes, parents)
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        sizes = np.diff(starts, append=n_labels)
        for start, size in zip(starts, sizes, strict=True):
            ax.add_patch(
                Rectangle((start - 0.5,) * 2, size, size, fill=False, color="tab:orange", lw=1)
            )
        ticks: list[tuple[float, int]] = list(enumerate(self.nodes))
        if n_labels > _MOST_NAMES:
            ticks = []
            for block in np.argsort(-sizes, kind="stable"):
                middle = starts[block] + (sizes[block] - 1) / 2
                if all(abs(middle - taken) > n_labels / _MOST_NAMES for taken, _ in ticks):
                    ticks.append((middle, groups[starts[block]]))
        label_matrix(ax, [place for place, _ in ticks], [names[node] for _, node in ticks])
        if has_list:
            self._list_mistakes(ax)
        else:
            for row, column in zip(*np.nonzero(counts), strict=True):
                colour = "white" if shares[row, column] > 0.4 else "black"
                ax.text(
                    column,
                    row,
                    f"{counts[row, column]:.0f}",
                    ha="center",
                    va="center",
                    color=colour,
                    **AS_TEXT,
                )
        ax.set(xlabel="Predicted", ylabel="True")
        ax.figure.colorbar(image, ax=ax, label="Share of the true label", fraction=0.04)
        return self

    def _list_mistakes(self, ax: Any) -> None:
        counts = self.confusion_matrix
        mistakes = counts - np.diag(np.diag(counts))
        commonest = np.argsort(-mistakes.ravel(), kind="stable")[:N_CALL_OUTS]
        cells = [
            cell
            for cell in zip(*np.unravel_index(commonest, counts.shape), strict=True)
            if mistakes[cell]
        ]
        names = [printable(self.hierarchy.names[node], 55) for node in self.nodes]
        lines = [
            f"{names[true]} → {names[wrong]}: {counts[true, wrong]:g} of {counts[true].sum():g}"
            for true, wrong in cells
        ]
        call_out(ax, "Most confused (true → predicted)", [cell[::-1] for cell in cells], lines)
