"""What the displays share."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from skhtc._utils.strings import printable
from skhtc.metrics._docs import documented
from skhtc.metrics._scorer import label_inputs, probability_inputs

FONT_SIZE = 8
# Without this, a name with two dollar signs would be set as mathematics.
AS_TEXT = {"parse_math": False, "usetex": False, "fontsize": FONT_SIZE}
N_CALL_OUTS = 10
# In points. They vary, so that the numbers of neighbouring places do not cover one another.
_OFFSETS = ((18, 8), (-18, -8), (32, -2), (-32, 2))


class Display:
    ax_: Any
    figure_: Any

    def _open(self, ax: Any, size: tuple[float, float]) -> Any:
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError("Plots need matplotlib: pip install matplotlib") from error
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


class PredictionDisplay(Display):
    _needs_probabilities: ClassVar[bool] = False
    from_predictions: ClassVar[Callable[..., Any]]

    @classmethod
    @documented
    def from_estimator(cls, estimator: Any, X: Any, y: Any, **options: Any) -> Self:
        """Predict with a fitted estimator, and plot.

        Parameters
        ----------
        estimator : estimator
            A fitted estimator, Pipeline or search.
        X, y : documents and labels
            The data to judge it on.
        **options
            They are passed to `from_predictions`.

        Returns
        -------
        {display}
        """
        inspect.signature(cls.from_predictions).bind(None, None, **options)
        inputs = (probability_inputs if cls._needs_probabilities else label_inputs)(estimator, X, y)
        return cls.from_predictions(**inputs | options)


def label_matrix(ax: Any, positions: Sequence[float], names: Sequence[str]) -> None:
    short = [printable(name, 32) for name in names]
    ax.set_xticks(positions, short, rotation=50, ha="right", rotation_mode="anchor", **AS_TEXT)
    ax.set_yticks(positions, short, **AS_TEXT)
    ax.tick_params(length=0)


def call_out(ax: Any, heading: str, places: Sequence[Any], lines: Sequence[str]) -> None:
    """Number some places on the plot, and say above it what each is."""
    circle = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": "tab:red"}
    pointer = {"arrowstyle": "-", "color": "tab:red", "shrinkA": 0, "shrinkB": 0}
    for number, place in enumerate(places):
        offset = _OFFSETS[number % len(_OFFSETS)]
        ax.annotate(
            str(number + 1), place, offset, textcoords="offset points", ha="center", va="center",
            bbox=circle, arrowprops=pointer, **AS_TEXT,
        )  # fmt: skip
    numbered = [f"{number}. {line}" for number, line in enumerate(lines, 1)]
    if numbered:
        ax.set_title("\n".join([heading, *numbered]), loc="left", **AS_TEXT)
