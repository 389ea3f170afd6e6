"""What `explain` returns."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

Evidence = list[tuple[str, float]]


class Step(NamedTuple):
    """One node of a predicted path, with the words that speak for it, strongest first."""

    node: Any
    name: str
    level: int
    probability: float
    words: Evidence


@dataclass(frozen=True)
class Explanation:
    """A prediction, step by step. Print it, or show it in a notebook.

    Attributes
    ----------
    text : str
    steps : list of Step
        The predicted nodes and their ancestors, each with its ``node``, ``name``, ``level``,
        ``probability`` and ``words``, a list of (phrase, weight) pairs.
    basis : str
        What the weights of the words measure.
    """

    text: str
    steps: list[Step]
    basis: str

    def __repr__(self) -> str:
        names = ["  " * (step.level - 1) + printable(step.name) for step in self.steps]
        width = max(map(len, names), default=0)
        lines = [
            f"{name:<{width}}  {step.probability:6.1%}  "
            + ", ".join(f"{printable(word)} ({weight:.2f})" for word, weight in step.words)
            for name, step in zip(names, self.steps, strict=True)
        ]
        body = [line.rstrip() for line in lines] or ["No label is confident enough."]
        return "\n".join([f'"{self._excerpt}"', *body, f"Words: {self.basis}."])

    @property
    def _excerpt(self) -> str:
        return printable(self.text[:1000], 200)

    def _repr_html_(self) -> str:
        rows = []
        for step in self.steps:
            strongest = max((weight for _, weight in step.words), default=1.0)
            words = " ".join(
                f'<span title="{weight:.3f}" style="padding:1px 4px;border-radius:3px;'
                f'background:rgba(66,146,198,{0.6 * weight / strongest:.2f})">'
                f"{html.escape(word)}</span>"
                for word, weight in step.words
            )
            rows.append(
                f'<tr><td style="text-align:left;padding-left:{step.level}em">'
                f"{html.escape(step.name)}</td><td>{step.probability:.1%}</td>"
                f'<td style="text-align:left">{words}</td></tr>'
            )
        # The classes keep Jupyter from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><q>{html.escape(self._excerpt)}</q></p>'
            f"<table><tr><th>Node</th><th>Probability</th><th>Words: {html.escape(self.basis)}</th>"
            f"</tr>{''.join(rows)}</table></div>"
        )


def printable(text: str, width: int = 80) -> str:
    """The text on one line, without control characters, and cut to a width."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def strongest(weighted_phrases: Iterable[tuple[str, float]], n_words: int) -> Evidence:
    """Add up each phrase's weights, and keep the highest positive sums."""
    totals: dict[str, float] = {}
    for phrase, weight in weighted_phrases:
        totals[phrase] = totals.get(phrase, 0.0) + float(weight)
    ranked = sorted(totals.items(), key=lambda pair: -pair[1])
    return [(phrase, weight) for phrase, weight in ranked if phrase and weight > 0][:n_words]
