"""A confusion matrix grouped by parent."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from skhtc._graph.outline import SEP
from skhtc._utils import validation as check
from skhtc._utils.ragged import Array
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._plots._display import AS_TEXT, PredictionDisplay, label_matrix

_MOST_ROWS = 160
_MOST_NAMES = 50
_MOST_WITH_FIGURES = 25


class HierarchicalConfusionDisplay(PredictionDisplay):
    """A confusion matrix in which each parent's labels form a framed block.

    Colour is the share of a true label's documents. Over 50 rows, only the blocks are named.

    Parameters
    ----------
    confusion_matrix : ndarray of shape (n_labels, n_labels)
        Documents by true and predicted label.
    hierarchy : Hierarchy
    nodes : ndarray of shape (n_labels,)
        Each label's position in the hierarchy.
    """

    def __init__(self, confusion_matrix: Array, hierarchy: Hierarchy, nodes: Array) -> None:
        self.confusion_matrix, self.hierarchy, self.nodes = confusion_matrix, hierarchy, nodes

    @classmethod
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
        """Plot the labels under `root`, cut to `level`: by default the deepest with 160 or fewer.

        With several labels a document, a hit counts on the diagonal, and each missed label is
        paired with each wrong one.
        """
        (check.NONE | check.integer(1)).check("level", level)
        comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
        hierarchy = Hierarchy(comparison.graph)
        inside = np.ones(len(hierarchy), dtype=bool)
        if root is not None:
            inside = hierarchy.graph.lineage[:, [hierarchy.index(root)]].toarray().ravel()
        highest = hierarchy.graph.levels[inside].min() + (root is not None and inside.sum() > 1)
        for depth in [level] if level else range(hierarchy.depth, highest - 1, -1):
            kept = sparse.diags_array(inside & (hierarchy.graph.levels <= depth), dtype=bool)
            true, predicted = (
                hierarchy.graph.most_specific(m @ kept)
                for m in (comparison.true, comparison.predicted)
            )
            nodes = np.union1d(true.indices, predicted.indices)
            if len(nodes) <= _MOST_ROWS:
                break
        if not 0 < len(nodes) <= 20 * _MOST_ROWS:
            raise ValueError(
                f"There are {len(nodes):,} labels to plot. Choose another level or root."
            )
        nodes = np.array(sorted(nodes, key=hierarchy.graph.trail))
        true, predicted = true[:, nodes], predicted[:, nodes]
        missed = (true > predicted).T @ sparse.diags_array(comparison.weights)
        matrix = (missed @ (predicted > true)).toarray() + np.diag(
            comparison.weights @ true.multiply(predicted)
        )
        return cls(matrix, hierarchy, nodes).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the matrix."""
        counts, names, n_labels = self.confusion_matrix, self.hierarchy.names, len(self.nodes)
        side = min(11.0, 3.5 + 0.27 * n_labels)
        ax = self._open(ax, (side + 0.8, side))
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
        if n_labels <= _MOST_WITH_FIGURES:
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
