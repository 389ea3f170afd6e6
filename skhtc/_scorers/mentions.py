"""Whether a text names a label: its name or a synonym, as a phrase anywhere in the text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skhtc._graph.names import in_the_singular, parts_of, telling_names
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._labels.assignment import lies_within
from skhtc._labels.space import LabelSpace
from skhtc._scorers.label_texts import is_synonym
from skhtc._scorers.phrases import Occurrences, PhraseMatcher
from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer, Weights
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._utils.limits import MAX_TEXT_LENGTH
from skhtc._utils.ragged import Array, SparseRows, offsets
from skhtc._utils.selection import top

# A phrase's precision is the share of the documents with it that have its label. Its Beta prior
# is worth PRIOR_DOCUMENTS, and has these means.
PRIOR_DOCUMENTS = 2.0
WORD_PRECISION, PHRASE_PRECISION = 0.3, 0.6
LISTED_ITEM_FACTOR = 0.5  # for "Gloves" in "Hats & Gloves"


@dataclass
class Mentions(Scorer):
    """The precision of the most precise of a label's phrases that a text holds.

    In a short text the other scorers see such a phrase too. In a long one it is diluted, so the
    second signal grows with the text's length, and only that one counts without labelled rows.
    """

    kind = "mentions"
    priors: ClassVar = {"mention": Prior(0, 0), "mention_in_long_text": Prior(2.5, 1.2)}
    needs_documents = False

    space: LabelSpace
    matcher: PhraseMatcher = stored("phrases")
    labels: Array = stored("labels", "n_phrases")  # the column of each phrase's label
    precisions: Array = stored("precisions", "n_phrases")
    scale: float = stored("scale", default=4.0)
    halfway_length: float = stored("halfway_length", default=50.0)  # in words

    @classmethod
    def fit_folds(cls, corpus: Corpus, folds: list[Array]) -> Iterator[Self]:
        space, data = corpus.space, corpus.data
        phrases, labels, factors = _phrases_of(space)
        matcher = PhraseMatcher(phrases)
        prior = factors * np.where(matcher.lengths > 1, PHRASE_PRECISION, WORD_PRECISION)
        found = _find(matcher, data.X, corpus.n_jobs)
        starts = offsets(np.bincount(found.texts, minlength=len(data)))
        named = SparseRows(starts, space.candidates[labels[found.phrases]], found.phrases)
        is_right = named.found_in(data.targets(space))
        is_known = is_right | ~lies_within(named, data.partial, space.graph)

        def without(fold: Array) -> Any:
            weights = data.relative_weights[found.texts] * is_known * ~np.isin(found.texts, fold)
            hits = np.bincount(found.phrases, weights * is_right, len(phrases))
            totals = np.bincount(found.phrases, weights, len(phrases))
            precisions = (hits + PRIOR_DOCUMENTS * prior) / (totals + PRIOR_DOCUMENTS)
            return cls(space, matcher, labels, precisions.astype(np.float32))

        return map(without, [*folds, np.zeros(0, dtype=int)])

    def propose(self, documents: Documents, n_labels: int, notes: dict[str, Any]) -> Array:
        found = notes[self.kind] = self._most_precise(documents)
        starts = offsets(np.bincount(found.texts, minlength=len(documents)))
        named = SparseRows(starts, self.labels[found.phrases], self.precisions[found.phrases])
        return top(named.with_values(named.values.astype(np.float64)), n_labels)[0]

    def score(self, documents: Documents, signals: Signals) -> None:
        found = signals.notes.pop(self.kind, None) or self._most_precise(documents)
        shape = len(documents), len(self.space.candidates)
        places = found.texts, self.labels[found.phrases]
        for name, values in self._values(found).items():
            signals.of_labels[name] = sparse.csr_array((values, places), shape)

    def _most_precise(self, documents: Documents) -> Occurrences:
        """One for each document and label."""
        found = _find(self.matcher, documents.inputs)
        order = np.argsort(-self.precisions[found.phrases], kind="stable")
        pairs = found.texts << 32 | self.labels[found.phrases]
        kept = order[np.unique(pairs[order], return_index=True)[1]]
        return found._replace(texts=found.texts[kept], phrases=found.phrases[kept])

    def _values(self, found: Occurrences) -> dict[str, Array]:
        values, lengths = self.scale * self.precisions[found.phrases], found.n_words[found.texts]
        in_long_text = values * lengths / (lengths + self.halfway_length)
        return {"mention": values, "mention_in_long_text": in_long_text}

    def evidence(self, document: Documents, nodes: list[int], weights: Weights) -> list[Evidence]:
        found = self._most_precise(document)
        gains = sum(weights[name] * values for name, values in self._values(found).items())
        pairs = list(zip(self._spelled(found.phrases), np.asarray(gains).tolist(), strict=True))
        owners = self.space.candidates[self.labels[found.phrases]]
        return [[pairs[k] for k in np.flatnonzero(owners == node)] for node in nodes]

    def precedents(self, document: Documents, nodes: list[int]) -> dict[str, Any]:
        phrases = self._most_precise(document).phrases
        is_of_answer = np.isin(self.space.candidates[self.labels[phrases]], nodes)
        return {"mentions": tuple(self._spelled(phrases[is_of_answer]))}

    def _spelled(self, phrases: Array) -> list[str]:
        return [self.matcher.phrases[phrase] for phrase in phrases]


def _find(matcher: PhraseMatcher, X: Inputs, n_jobs: int | None = None) -> Occurrences:
    return matcher.find(X.texts(MAX_TEXT_LENGTH, with_numbers=False), n_jobs)


def _phrases_of(space: LabelSpace) -> tuple[list[str], Array, Array]:
    """The phrases, the column of each one's label, and a factor for its prior precision."""
    names = telling_names(space.graph)
    phrases: list[str] = []
    labels: list[int] = []
    factors: list[float] = []
    for column, node in enumerate(space.candidates.tolist()):
        name = names[node]
        whole = name, in_the_singular(name), *filter(is_synonym, space.graph.descriptions[node])
        own = dict.fromkeys(parts_of(name), LISTED_ITEM_FACTOR) | dict.fromkeys(whole, 1.0)
        own.pop("", None)
        phrases += own
        factors += own.values()
        labels += [column] * len(own)
    return phrases, np.array(labels, dtype=np.int32), np.array(factors)
