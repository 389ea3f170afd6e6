"""What a neural estimator found while it trained."""

from itertools import groupby
from typing import Any, Self

import numpy as np

from skhtc._utils.ragged import Array
from skhtc.metrics._docs import documented
from skhtc.metrics._plots._display import Display, label_matrix
from skhtc.metrics._wrappers import final_estimator

_MOST_LABELS = 50


class PeerRelevancyDisplay(Display):
    """A heat map of how strongly PeerHTC links peer labels, as in the paper's Figure 2.

    Parameters
    ----------
    relevancy : ndarray of shape (n_labels, n_labels)
        How much each label hears each other.
    names : list of str
        The names of the labels.
    """

    def __init__(self, relevancy: Array, names: list[str]) -> None:
        self.relevancy, self.names = relevancy, names

    @classmethod
    @documented
    def from_estimator(
        cls, estimator: Any, *, level: int = 1, nodes: Any = None, ax: Any = None
    ) -> Self:
        """Plot the links among some labels.

        Parameters
        ----------
        estimator : estimator
            A fitted PeerHTCClassifier, or a Pipeline or search that ends in one.
        level : int, default=1
            Show the 50 most linked labels of this level.
        nodes : list of labels, optional
            Show these instead.
        {ax}

        Returns
        -------
        {display}
        """
        estimator = final_estimator(estimator)
        if getattr(estimator, "adjacency_", None) is None:
            raise ValueError("This needs a fitted PeerHTCClassifier with a gcn_strategy.")
        hierarchy, adjacency = estimator.hierarchy_, estimator.adjacency_
        if nodes is None:
            shown, adjacency = np.flatnonzero(hierarchy.graph.levels == level), estimator.relevancy_
            strengths = adjacency[shown][:, shown].sum(axis=1)
            shown = np.sort(shown[np.argsort(-strengths, kind="stable")[:_MOST_LABELS]])
        else:
            shown = np.array([hierarchy.index(node) for node in nodes], dtype=int)
        if len(shown) == 0:
            raise ValueError(f"There are no labels to plot; the levels are 1 to {hierarchy.depth}.")
        return cls(adjacency[shown][:, shown].toarray(), [hierarchy.names[n] for n in shown]).plot(
            ax
        )

    @documented
    def plot(self, ax: Any = None) -> Self:
        """Draw the map. The diagonal, which is always 1, is left blank.

        Parameters
        ----------
        {ax}

        Returns
        -------
        {display}
        """
        size = len(self.names)
        side = min(11.0, 3.5 + 0.2 * size)
        ax = self._open(ax, (side + 0.8, side))
        image = ax.imshow(
            np.ma.masked_array(self.relevancy, np.eye(size, dtype=bool)), cmap="Oranges", vmin=0
        )
        label_matrix(ax, range(size), self.names)
        ax.figure.colorbar(image, ax=ax, label="Relevancy of the column to the row", fraction=0.04)
        return self


class TrainingHistoryDisplay(Display):
    """The training loss and the validation hF1 of each epoch.

    Parameters
    ----------
    history : list of dict
        A neural estimator's ``history_``.
    """

    def __init__(self, history: list[dict[str, Any]]) -> None:
        self.history = history

    @classmethod
    @documented
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the history of a fit.

        Parameters
        ----------
        estimator : estimator
            A fitted neural estimator, or a Pipeline or search that ends in one.
        {ax}

        Returns
        -------
        {display}
        """
        if not hasattr(estimator := final_estimator(estimator), "history_"):
            raise ValueError("This needs a fitted PeerHTCClassifier or LocalPerNodeCNN.")
        return cls(estimator.history_).plot(ax)

    @documented
    def plot(self, ax: Any = None) -> Self:
        """Draw the curves, with the warm-up shaded.

        Parameters
        ----------
        {ax}

        Returns
        -------
        {display}
        """
        ax = self._open(ax, (6.5, 4))
        curves = [(ax, "loss", "Training loss", "tab:blue", "o")]
        if self.history[0]["validation_score"] is not None:
            curves.append((ax.twinx(), "validation_score", "Validation hF1", "tab:orange", "x"))
        for stage, group in groupby(enumerate(self.history, 1), lambda item: item[1]["stage"]):
            epochs, records = zip(*group, strict=True)
            for axis, key, title, colour, marker in curves:
                axis.plot(epochs, [record[key] for record in records], marker + "-", color=colour)
                axis.set_ylabel(title, color=colour)
            if stage != "main":
                ax.axvspan(epochs[0] - 0.5, epochs[-1] + 0.5, color="grey", alpha=0.15, label=stage)
                ax.legend(loc="center right")
        ax.set_xlabel("Epoch")
        ax.xaxis.get_major_locator().set_params(integer=True)
        return self
