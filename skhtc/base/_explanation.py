"""What `explain` returns."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from skhtc._graph.walking import walk_depth_first
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._utils.strings import printable
from skhtc.base._policy import Policy
from skhtc.base._predictor import Predictor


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
        The document.
    steps : list of Step
        The predicted nodes and their ancestors, each with its ``node``, ``name``, ``level``,
        ``probability`` and ``words``, a list of (phrase, weight) pairs.
    basis : str
        What the weights of the words measure.
    match : str or None
        The name or description of the answer that is nearest to the document, if the model reads
        those.
    neighbours : tuple of (int, float)
        The row numbers in the training X of the nearest documents, with their similarities, if the
        model keeps them.
    mentions : tuple of str
        The answer's names and synonyms that the document holds, if the model looks for those.
    signals : dict
        What each of the model's signals adds to the answer's lead over the next label, in logits.
    is_calibrated : bool
        Whether held-out documents have calibrated the probabilities.
    """

    text: str
    steps: list[Step]
    basis: str
    match: str | None = None
    neighbours: tuple[tuple[int, float], ...] = ()
    is_calibrated: bool = True
    mentions: tuple[str, ...] = ()
    signals: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        names = ["  " * (step.level - 1) + printable(step.name) for step in self.steps]
        width = max(map(len, names), default=0)
        lines = [
            f"{name:<{width}}  {step.probability:6.1%}  "
            + ", ".join(f"{printable(word)} ({weight:.2f})" for word, weight in step.words)
            for name, step in zip(names, self.steps, strict=True)
        ]
        body = [line.rstrip() for line in lines] or ["No label is confident enough."]
        return "\n".join([f'"{self._excerpt}"', *body, *self._notes, f"Words: {self.basis}."])

    @property
    def _notes(self) -> list[str]:
        notes = []
        if self.match is not None:
            notes.append(f'Matches: "{printable(self.match, 200)}"')
        if self.mentions:
            notes.append("Mentions: " + ", ".join(f'"{printable(m)}"' for m in self.mentions))
        if self.neighbours:
            rows = ", ".join(f"{row} ({similarity:.2f})" for row, similarity in self.neighbours)
            notes.append(f"Nearest training rows: {rows}")
        ranked = sorted(self.signals.items(), key=lambda pair: -abs(pair[1]))
        if leads := [f"{name} {lead:+.1f}" for name, lead in ranked if abs(lead) >= 0.05]:
            notes.append(f"Lead over the next label: {', '.join(leads)}")
        if not self.is_calibrated:
            notes.append("The probabilities are uncalibrated.")
        return notes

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
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes)
        # The classes keep Jupyter from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><q>{html.escape(self._excerpt)}</q></p>'
            f"<table><tr><th>Node</th><th>Probability</th><th>Words: {html.escape(self.basis)}</th>"
            f"</tr>{''.join(rows)}</table>{notes}</div>"
        )


def explain_document(predictor: Predictor, X: Inputs, policy: Policy, n_words: int) -> Explanation:
    text, graph, model = X.describe(), predictor.decisions.space.graph, predictor.model
    X = model.prepare(X)
    answers = predictor.answers(X, policy).nodes
    on_path = set(graph.lineage[answers].indices.tolist())
    walk = walk_depth_first(lambda node: [n for n in graph.below(node) if n in on_path])
    nodes = [node for node, _, is_repeat in walk if not is_repeat]
    probabilities = predictor.table(X, None, by_node=True)[0]
    steps = [
        Step(
            graph.nodes[node],
            graph.names[node],
            int(graph.levels[node]),
            float(probabilities[node]),
            strongest(phrases, n_words),
        )
        for node, phrases in zip(nodes, model.evidence(X, nodes), strict=True)
    ]
    further = model.precedents(X, answers.tolist())
    further["is_calibrated"] = predictor.decisions.is_calibrated
    return Explanation(text, steps, model.evidence_basis, **further)


def strongest(weighted_phrases: Iterable[tuple[str, float]], n_words: int) -> Evidence:
    """Add up each phrase's weights, and keep the highest positive sums."""
    totals: dict[str, float] = {}
    for phrase, weight in weighted_phrases:
        totals[phrase] = totals.get(phrase, 0.0) + float(weight)
    ranked = sorted(totals.items(), key=lambda pair: -pair[1])
    return [(phrase, weight) for phrase, weight in ranked if phrase and weight > 0][:n_words]
