"""The hierarchy, coloured by score."""

from typing import Any, Self

import numpy as np

from skhtc._graph.outline import SEP
from skhtc._utils import validation as check
from skhtc._utils.ragged import Array
from skhtc._utils.strings import printable
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Comparison
from skhtc.metrics._plots._display import AS_TEXT, FONT_SIZE, PredictionDisplay
from skhtc.metrics._scores import score_comparison

_MOST_EVEN_LEAVES = 45


class HierarchyScoreDisplay(PredictionDisplay):
    """The hierarchy as nested boxes from left to right, each coloured by its node's score.

    Boxes with room get a name. Zoom into a large hierarchy with `root` and `max_depth`. Nodes
    without true documents are grey.

    Parameters
    ----------
    hierarchy : Hierarchy
    scores : ndarray of shape (n_nodes,)
    score_name : str, default="f1"
    """

    def __init__(self, hierarchy: Hierarchy, scores: Array, score_name: str = "f1") -> None:
        self.hierarchy, self.scores, self.score_name = hierarchy, scores, score_name

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        hierarchy: Hierarchy | None = None,
        sep: str | None = SEP,
        score: str = "f1",
        sample_weight: Any = None,
        root: Any = None,
        max_depth: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot each node's "f1", "precision" or "recall"."""
        check.one_of("f1", "precision", "recall").check("score", score)
        comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
        scores = score_comparison(comparison, score, 1.0, None, 0)
        scores[comparison.counts("nodes")[2] == 0] = np.nan
        return cls(Hierarchy(comparison.graph), scores, score).plot(
            ax, root=root, max_depth=max_depth
        )

    def plot(self, ax: Any = None, *, root: Any = None, max_depth: int | None = None) -> Self:
        """Draw the nodes below `root`, by default all, down to `max_depth` levels."""
        (check.NONE | check.integer(1)).check("max_depth", max_depth)
        nodes, columns, tops, heights = self._lay_out(root, max_depth or self.hierarchy.depth)
        n_columns = columns.max() + 1
        ax = self._open(ax, (min(13, 2 + 2.4 * n_columns), min(10, 1 + 0.25 / heights.min())))
        from matplotlib import colormaps
        from matplotlib.collections import PolyCollection

        inches = ax.get_position().size * ax.figure.get_size_inches()
        has_room = heights * inches[1] * 72 > FONT_SIZE
        corners = np.array([[0, 0], [0.985, 0], [0.985, 1], [0, 1]])
        sizes, origins = (
            np.column_stack([np.ones(len(nodes)), heights]),
            np.column_stack([columns, tops]),
        )
        boxes = PolyCollection(
            list(origins[:, None] + corners * sizes[:, None]),
            array=np.ma.masked_invalid(self.scores[nodes]),
            cmap=colormaps["viridis"].with_extremes(bad="lightgrey"),
            clim=(0, 1),
            edgecolors="white",
            linewidths=0.7 * has_room,
        )
        ax.add_collection(boxes)
        n_characters = int(inches[0] / n_columns * 72 / (0.57 * FONT_SIZE))
        for box in np.flatnonzero(has_room):
            score = self.scores[nodes[box]]
            figure = "" if np.isnan(score) else f"  {score:.2f}"
            name = printable(self.hierarchy.names[nodes[box]], max(4, n_characters - len(figure)))
            place = columns[box] + 0.02, tops[box] + heights[box] / 2
            ax.text(
                *place,
                name + figure,
                va="center",
                color="white" if score < 0.6 else "black",
                **AS_TEXT,
            )
        ax.set(xlim=(0, n_columns), ylim=(1, 0))
        ax.set_axis_off()
        ax.figure.colorbar(boxes, ax=ax, label=self.score_name, fraction=0.03, pad=0.01)
        return self

    def _lay_out(self, root: Any, n_columns: int) -> list[Array]:
        """Each box's node, column, top and height. A shared node goes under its first parent."""
        hierarchy, parent_of = self.hierarchy, self.hierarchy.graph.first_parent
        n_leaves = np.zeros(len(hierarchy) + 1)  # the last is the root's
        for node in reversed(range(len(hierarchy))):
            n_leaves[node] = max(1, n_leaves[node])
            n_leaves[parent_of[node]] += n_leaves[node]
        start = -1 if root is None else hierarchy.index(root)
        # In a large hierarchy, small branches get more than their share, to have room for a name.
        sizes = n_leaves if n_leaves[start] <= _MOST_EVEN_LEAVES else np.sqrt(n_leaves)
        boxes = [(start, -(root is None), 0.0, 1.0)]
        for node, column, top, height in boxes:
            below = [child for child in hierarchy.graph.below(node) if parent_of[child] == node]
            if below and column + 1 < n_columns:
                heights = height * sizes[below] / sizes[below].sum()
                tops = top + np.cumsum(heights) - heights
                boxes += zip(below, [column + 1] * len(below), tops, heights, strict=True)
        return [np.array(values) for values in zip(*boxes[root is None :], strict=True)]
