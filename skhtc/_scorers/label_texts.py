"""The texts that stand for each label: its name, its ancestors and its descriptions."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from skhtc._graph.graph import Graph
from skhtc._graph.names import in_context, in_the_singular, readable_names, telling_names
from skhtc._labels.space import LabelSpace
from skhtc._utils.ragged import Array

# A bare name reads unlike any document. Its mean over a few sentences is closer to them.
TEMPLATES = ("This is about {}.", "I need {}")
MIN_ASCII_SHARE = 0.9  # of the names, for them to be put into English sentences
SYNONYMS_IN_ONE_TEXT = 2
MAX_SYNONYM_WORDS = 5  # a longer description is a definition


class LabelTexts(NamedTuple):
    """A text that says nothing is ""."""

    space: LabelSpace
    names: list[str]
    phrasings: list[list[str]]  # of the names
    contexts: list[str]
    descriptions: list[list[str]]

    @classmethod
    def of(cls, space: LabelSpace) -> "LabelTexts":
        graph, labels = space.graph, space.candidates.tolist()
        names = [telling_names(graph)[label] for label in labels]
        descriptions = [
            [text if is_synonym(text) or not name else f"{name}: {text}" for text in texts]
            for name, texts in zip(names, (graph.descriptions[n] for n in labels), strict=True)
        ]
        if space.is_large:
            return cls._briefly(space, names, descriptions)
        contexts = [in_context(label, graph) for label in labels]
        phrasings = [[name] for name in names]
        if np.mean([name.isascii() for name in names]) >= MIN_ASCII_SHARE:
            phrasings = [_rephrase(name) if name else [""] for name in names]
        return cls(space, names, phrasings, contexts, descriptions)

    @classmethod
    def _briefly(
        cls, space: LabelSpace, names: list[str], descriptions: list[list[str]]
    ) -> "LabelTexts":
        """Encoding is most of a large hierarchy's fit, so a label gets one text of its own.

        A definition is a second. Siblings share their context, and so does their parent, whose own
        name would otherwise match them better than itself.
        """
        graph, labels = space.graph, space.candidates
        parents = np.where(graph.is_leaf[labels], graph.first_parent[labels], labels).tolist()
        context_of = {parent: in_context(parent, graph) for parent in set(parents)}
        phrasings, definitions = [], []
        for name, texts in zip(names, descriptions, strict=True):
            synonyms = list(filter(is_synonym, texts))[:SYNONYMS_IN_ONE_TEXT]
            phrasings.append([", ".join(filter(None, [name, *synonyms]))])
            definitions.append([text for text in texts if not is_synonym(text)][:1])
        return cls(space, names, phrasings, [context_of[parent] for parent in parents], definitions)

    def to_encode(self) -> list[str]:
        lists = *self.phrasings, self.contexts, *self.descriptions
        return list(filter(None, dict.fromkeys(chain.from_iterable(lists))))


def label_documents(space: LabelSpace) -> list[str]:
    """All that is written about each label, as one text."""
    graph, names = space.graph, telling_names(space.graph)
    return [
        " ".join([names[label], in_context(label, graph), *graph.descriptions[label]]).strip()
        for label in space.candidates.tolist()
    ]


def nearest_label_text(
    graph: Graph, nodes: list[int], vector: Array, encode: Callable[[list[str]], Array]
) -> str | None:
    """Of these nodes' names and descriptions, the one that is nearest to a document."""
    names = readable_names(graph)
    texts = [text for node in nodes for text in (names[node], *graph.descriptions[node]) if text]
    return texts[(encode(texts) @ vector).argmax()] if texts else None


def is_synonym(description: str) -> bool:
    return len(description.split()) <= MAX_SYNONYM_WORDS


def _rephrase(name: str) -> list[str]:
    return [in_the_singular(name), *(template.format(name) for template in TEMPLATES)]
