"""How far probabilities can be trusted."""

from typing import Any, Self

import numpy as np

from ... import _validation as check
from ..._backing_off import CONFIDENCES, Ladder
from ..._rows import Array, Rows
from ...hierarchy import Hierarchy
from .._probabilities import Forecast
from ._display import FONT_SIZE, PredictionDisplay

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
    def from_predictions(
        cls,
        y_true: Any,
        y_proba: Any,
        *,
        labels: Any = None,
        hierarchy: Hierarchy | None = None,
        against: str = "coverage",
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot probabilities, given as for :func:`hierarchical_average_precision_score`."""
        forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sample_weight)
        hierarchy, given, weights = forecast.hierarchy, forecast.given, forecast.weights
        rows = Rows.from_dense(given, np.arange(len(hierarchy)), given > 0)
        ladder = Ladder.of(rows, hierarchy, not forecast.is_exclusive)
        amounts = 1, ladder.answers.found_in(forecast.true), hierarchy._levels[ladder.answers.nodes]
        answers, right, levels = (
            ladder.count_answers(ladder.answers.repeat(weights) * a) for a in amounts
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

    def plot(self, ax: Any = None, *, against: str = "coverage", name: str | None = None) -> Self:
        """Draw precision against "coverage" or "depth"."""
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
    def from_predictions(
        cls,
        y_true: Any,
        y_proba: Any,
        *,
        labels: Any = None,
        hierarchy: Hierarchy | None = None,
        n_bins: int = 15,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot probabilities, given as for :func:`hierarchical_calibration_error`."""
        forecast = Forecast.of(y_true, y_proba, labels, hierarchy, sample_weight)
        return cls(*forecast.reliability(n_bins)).plot(ax, name=name)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the bins, each as large as its share of the documents."""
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
