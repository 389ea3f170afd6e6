"""How far probabilities can be trusted."""

from typing import Any, Self

import numpy as np

from skhtc._decisions.backing_off import CONFIDENCES, BackOffSteps, sum_over_spans
from skhtc._graph.outline import SEP
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array, SparseRows
from skhtc.hierarchy import Hierarchy
from skhtc.metrics._comparison import Forecast
from skhtc.metrics._docs import documented
from skhtc.metrics._plots._display import FONT_SIZE, PredictionDisplay

_MARKED_CONFIDENCES = (0.5, 0.7, 0.9, 0.99)


class BackOffDisplay(PredictionDisplay):
    """The precision of the answers against their coverage or depth, as `min_confidence` rises.

    Parameters
    ----------
    confidence, precision, coverage, depth : ndarray of shape (n_points,)
        At each confidence: the share of answers that are right, the share of documents that get
        one, and the answers' mean level.
    """

    _needs_probabilities = True

    def __init__(self, confidence: Array, precision: Array, coverage: Array, depth: Array) -> None:
        self.confidence, self.precision, self.coverage, self.depth = (
            confidence,
            precision,
            coverage,
            depth,
        )

    @classmethod
    @documented
    def from_predictions(
        cls,
        y_true: Any,
        y_proba: Any,
        *,
        labels: Any = None,
        hierarchy: Hierarchy | None = None,
        sep: str | None = SEP,
        against: str = "coverage",
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the precision of backing off with some probabilities.

        Parameters
        ----------
        {probabilities}
        {shared}
        against : {"coverage", "depth"}, default="coverage"
            What to plot the precision against.
        {name}
        {ax}

        Returns
        -------
        {display}
        """
        forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sep, sample_weight)
        graph, given, weights = forecast.graph, forecast.given, forecast.weights
        rows = SparseRows.from_dense(given, np.arange(len(graph)), given > 0)
        steps = BackOffSteps.of(rows, graph, not forecast.is_exclusive)
        amounts = 1, steps.answers.found_in(forecast.true), graph.levels[steps.answers.nodes]
        answers, right, levels = (
            sum_over_spans(steps.spans(), steps.answers.repeat(weights) * a)[0] for a in amounts
        )
        surest = forecast.under.max(axis=1)
        coverage = (
            np.array([weights @ (surest >= confidence) for confidence in CONFIDENCES])
            / weights.sum()
        )
        some = coverage > 0
        curve = (
            CONFIDENCES[some],
            right[some] / answers[some],
            coverage[some],
            levels[some] / answers[some],
        )
        return cls(*curve).plot(ax, against=against, name=name)

    @documented
    def plot(self, ax: Any = None, *, against: str = "coverage", name: str | None = None) -> Self:
        """Draw the curve.

        Parameters
        ----------
        {ax}
        against : {"coverage", "depth"}, default="coverage"
            What to plot the precision against.
        {name}

        Returns
        -------
        {display}
        """
        check.one_of("coverage", "depth").check("against", against)
        ax, x = self._open(ax, (6, 4.2)), getattr(self, against)
        (self.line_,) = ax.plot(x, self.precision, label=name)
        for point in np.searchsorted(self.confidence, np.array(_MARKED_CONFIDENCES) - 1e-9):
            if point < len(x):
                place = x[point], self.precision[point]
                ax.plot(*place, "o", color=self.line_.get_color(), markersize=4)
                ax.annotate(
                    f"{self.confidence[point]:.2g}",
                    place,
                    (4, 4),
                    textcoords="offset points",
                    fontsize=FONT_SIZE,
                )
        meaning = {"coverage": "Share of documents answered", "depth": "Mean level of the answers"}
        ax.set(
            xlabel=meaning[against],
            ylabel="Share of answers right",
            title="Backing off, by min_confidence",
        )
        ax.grid(alpha=0.3)
        _add_legend(ax, name)
        return self


class ReliabilityDisplay(PredictionDisplay):
    """How often the likeliest label is right, against its probability.

    Parameters
    ----------
    confidence, accuracy, sizes : ndarray of shape (n_bins,)
        Each bin's mean probability, share of right labels, and number of documents.
    """

    _needs_probabilities = True

    def __init__(self, confidence: Array, accuracy: Array, sizes: Array) -> None:
        self.confidence, self.accuracy, self.sizes = confidence, accuracy, sizes

    @classmethod
    @documented
    def from_predictions(
        cls,
        y_true: Any,
        y_proba: Any,
        *,
        labels: Any = None,
        hierarchy: Hierarchy | None = None,
        sep: str | None = SEP,
        n_bins: int = 15,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the reliability of some probabilities.

        Parameters
        ----------
        {probabilities}
        {shared}
        n_bins : int, default=15
            The number of bins of confidence.
        {name}
        {ax}

        Returns
        -------
        {display}
        """
        forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sep, sample_weight)
        return cls(*forecast.reliability(n_bins)).plot(ax, name=name)

    @documented
    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the bins, each as large as its share of the documents.

        Parameters
        ----------
        {ax}
        {name}

        Returns
        -------
        {display}
        """
        ax = self._open(ax, (5, 4.8))
        error = np.average(np.abs(self.confidence - self.accuracy), weights=self.sizes)
        label = f"{name + ', ' if name else ''}calibration error {error:.3f}"
        ax.plot([0, 1], [0, 1], ":", color="grey")
        (self.line_,) = ax.plot(self.confidence, self.accuracy, label=label)
        areas = 8 + 400 * self.sizes / self.sizes.sum()
        ax.scatter(self.confidence, self.accuracy, areas, color=self.line_.get_color(), alpha=0.7)
        ax.set(xlabel="Probability of the likeliest label", ylabel="Share right", aspect="equal")
        _add_legend(ax, label)
        return self


def _add_legend(ax: Any, label: str | None) -> None:
    if label:
        for text in ax.legend().get_texts():
            text.set_parse_math(False)
