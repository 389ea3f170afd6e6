"""What an estimator's own part must offer: the only step of the road that is not shared."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from skhtc._decisions.query import Query, Scores
from skhtc._storage.parts import Part
from skhtc.text._inputs import Evidence, Inputs


class Precedents(NamedTuple):
    """What a document resembles: a node's name or description, and training documents."""

    match: str | None = None
    neighbours: tuple[tuple[int, float], ...] = ()


class Model(ABC):
    """A fitted model. It knows nothing of label forms, thresholds or files."""

    # What the weights of `evidence` measure.
    evidence_basis: ClassVar[str]
    # Whether it has a classifier for each branch, and so can answer a greedy query.
    is_local: ClassVar[bool] = False

    def prepare(self, X: Inputs) -> Inputs:
        """Do the costly work that does not depend on the query, so that it is done only once."""
        return X

    @abstractmethod
    def scores(self, X: Inputs, query: Query) -> Scores:
        """Score some documents, at least one. A document's scores depend on it alone."""

    @abstractmethod
    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        """For each node, the phrases of one document with their weights."""

    def precedents(self, X: Inputs, nodes: list[int]) -> Precedents:
        """What speaks for these nodes, which are the answer to one document, beside its words."""
        return Precedents()

    @abstractmethod
    def to_parts(self) -> tuple[Part | None, Part]:
        """The "features" and the "model" of a saved folder."""
