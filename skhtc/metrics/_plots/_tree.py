"""The hierarchy, coloured by score."""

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
    FONT_SIZE,
    N_CALL_OUTS,
    PredictionDisplay,
    call_out,
)
from skhtc.metrics._scores import score_comparison

_MOST_EVEN_LEAVES = 45


class HierarchyScoreDisplay(PredictionDisplay):
    """The hierarchy as nested boxes from left to right, each coloured by its node's score.

    Boxes with room get a name. Where some have none, the nodes at which most documents go astray
    are numbered and listed. Nodes without true documents are grey.

    Parameters
    ----------
    hierarchy : Hierarchy
        The taxonomy.
    scores : ndarray of shape (n_nodes,)
        The score of each node.
    score_name : str, default="f1"
        What the colour bar calls it.
    misses : ndarray of shape (n_nodes,), optional
        The documents whose prediction leaves their true path at each node.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        scores: Array,
        score_name: str = "f1",
        misses: Array | None = None,
    ) -> None:
        self.misses = misses
        self.hierarchy, self.scores, self.score_name = hierarchy, scores, score_name

    @classmethod
    @documented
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
        """Plot each node's score.

        Parameters
        ----------
        {labels}
        {shared}
        score : {"f1", "precision", "recall"}, default="f1"
            The score that gives the colours.
        root : label, optional
            Show only this node and those below it.
        max_depth : int, optional
            Show only so many levels.
        {ax}

        Returns
        -------
        {display}
        """
        check.one_of("f1", "precision", "recall").check("score", score)
        comparison = Comparison.of(y_true, y_pred, hierarchy, sep, sample_weight)
        scores = score_comparison(comparison, score, 1.0, None, 0)
        scores[comparison.counts("nodes")[2] == 0] = np.nan
        return cls(Hierarchy(comparison.graph), scores, score, comparison.first_misses()).plot(
            ax, root=root, max_depth=max_depth
        )

    @documented
    def plot(self, ax: Any = None, *, root: Any = None, max_depth: int | None = None) -> Self:
        """Draw the boxes.

        Parameters
        ----------
        root : label, optional
            Show only this node and those below it.
        max_depth : int, optional
            Show only so many levels.
        {ax}

        Returns
        -------
        {display}
        """
        (check.NONE | check.integer(1)).check("max_depth", max_depth)
        nodes, columns, tops, heights = self._lay_out(root, max_depth or self.hierarchy.depth)
        n_columns = columns.max() + 1
        ax = self._open(ax, (min(13, 2 + 2.4 * n_columns), min(12, 1 + 0.25 / heights.min())))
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
        if not has_room.all():
            self._list_failures(ax, nodes, np.column_stack([columns + 0.85, tops + heights / 2]))
        ax.set(xlim=(0, n_columns), ylim=(1, 0))
        ax.set_axis_off()
        ax.figure.colorbar(boxes, ax=ax, label=self.score_name, fraction=0.03, pad=0.01)
        return self

    def _list_failures(self, ax: Any, nodes: Array, places: Array) -> None:
        graph, scores = self.hierarchy.graph, self.scores[nodes]
        losses = np.nan_to_num(1 - scores) if self.misses is None else self.misses[nodes]
        # A large node loses many documents even while it does well.
        worst = np.argsort(-losses * np.nan_to_num(1 - scores), kind="stable")[:N_CALL_OUTS]
        worst = worst[losses[worst] > 0]
        lines = [
            f"{printable(graph.names[nodes[box]], 80)}: {self.score_name} {scores[box]:.2f}"
            + ("" if self.misses is None else f", {losses[box]:g} documents go astray here")
            for box in worst
        ]
        call_out(ax, "Where it goes wrong most", places[worst].tolist(), lines)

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
        boxes = [(start, -1 if root is None else 0, 0.0, 1.0)]
        for node, column, top, height in boxes:
            below = [child for child in hierarchy.graph.below(node) if parent_of[child] == node]
            if below and column + 1 < n_columns:
                heights = height * sizes[below] / sizes[below].sum()
                tops = top + np.cumsum(heights) - heights
                boxes += zip(below, [column + 1] * len(below), tops, heights, strict=True)
        shown = boxes[1:] if root is None else boxes  # the root has no box
        return [np.array(values) for values in zip(*shown, strict=True)]
