"""What an ensemble and the loader may do with an estimator, beyond what users may."""

from typing import NamedTuple

from skhtc._decisions.query import HeldOut
from skhtc._storage.parts import Part
from skhtc.base._estimator import HierarchicalClassifier
from skhtc.base._problem import FitRequest, Problem
from skhtc.hierarchy import Hierarchy


class Handle(NamedTuple):
    estimator: HierarchicalClassifier

    def check_parameters(self) -> None:
        self.estimator._check_parameters()

    def given_hierarchy(self) -> Hierarchy | None:
        return self.estimator._given_hierarchy()

    def reads_names(self) -> bool:
        return self.estimator._reads_names()

    def is_costly(self) -> bool:
        return self.estimator._is_costly()

    def fit(self, request: FitRequest, problem: Problem) -> HeldOut | None:
        """Fit on data that is read already, and score its held-out rows."""
        return self.estimator._fit_in_place(request, problem)

    def to_parts(self) -> Part:
        """The parts of a saved model, without those of its `Problem`."""
        return self.estimator._own_parts()

    def restore(self, parts: Part, problem: Problem) -> None:
        self.estimator._restore(parts, problem)
