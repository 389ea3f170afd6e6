"""What an estimator's own part must offer: the only step of the road that is not shared."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

from skhtc._decisions.query import Query, Scores
from skhtc._inputs.inputs import Evidence, Inputs
from skhtc._storage.parts import Part
from skhtc._utils.ragged import Array


class Model(ABC):
    """A fitted model. It knows nothing of label forms, thresholds or files."""

    @property
    @abstractmethod
    def evidence_basis(self) -> str:
        """What the weights of `evidence` measure."""

    @property
    def is_local(self) -> bool:
        """Whether a classifier for each branch decides, so that it can answer a greedy query."""
        return False

    def running_with(self, **changed: Any) -> Self:
        """A copy that predicts with other values of some of the estimator's parameters."""
        return replace(self, **changed)  # type: ignore[type-var]

    def prepare(self, X: Inputs) -> Inputs:
        """Do the costly work that does not depend on the query, so that it is done only once."""
        return X

    @abstractmethod
    def scores(self, X: Inputs, query: Query) -> Scores:
        """Score some documents, at least one. A document's scores depend on it alone."""

    def vectors(self, X: Inputs) -> Array | None:
        """The documents' embeddings, if it has an encoder."""
        return None

    @abstractmethod
    def evidence(self, X: Inputs, nodes: list[int]) -> list[Evidence]:
        """For each node, the phrases of one document with their weights."""

    def precedents(self, X: Inputs, nodes: list[int]) -> dict[str, Any]:
        """Further fields of the `Explanation` of one document, whose answer is these nodes."""
        return {}

    @abstractmethod
    def to_parts(self) -> tuple[Part | None, Part]:
        """The "features" and the "model" of a saved folder."""
