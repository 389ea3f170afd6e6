"""The parameters that turn probabilities into answers. They can change without a refit."""

from typing import Any, NamedTuple

from skhtc._decisions.decisions import Decisions
from skhtc._decisions.precision import answers_needed
from skhtc._utils import checks as check


class Policy(NamedTuple):
    decoder: str = "best_path"
    threshold: str | float = "balanced"
    min_confidence: float | None = None
    target_precision: float | None = None
    min_depth: int | str | None = None
    reject_share: float | None = None

    @classmethod
    def of(cls, estimator: Any) -> "Policy":
        check.check_parameters(estimator, cls._fields)
        policy = cls(*[getattr(estimator, name) for name in cls._fields])
        if policy.min_confidence is not None and policy.target_precision is not None:
            raise ValueError("Set min_confidence or target_precision, not both.")
        return policy

    @property
    def is_top_down(self) -> bool:
        return self.decoder == "top_down"

    @property
    def needs_held_out(self) -> str | None:
        """The name of a parameter that is set, and that only held-out data can honour."""
        if self.target_precision is not None:
            return "target_precision"
        return "reject_share" if self.reject_share else None

    def validate(self, decisions: Decisions) -> None:
        """Raise an error if the held-out rows cannot honour the parameters."""
        self.confidence(decisions)

    def confidence(self, decisions: Decisions) -> float | None:
        """The probability that an answer needs, if any."""
        if self.reject_share and decisions.familiarities is None:
            pool = "" if decisions.space.n_documents else ", or a pool of 100 texts in X_unlabeled"
            raise _no_held_out(f"reject_share needs held-out rows{pool}", decisions)
        if self.target_precision is None:
            if self.min_confidence is None and self.decoder == "threshold":
                return 0.5 if isinstance(self.threshold, str) else self.threshold
            return self.min_confidence
        if decisions.precision is None:
            needed = answers_needed(min(self.target_precision, 1 - 1e-9))
            raise _no_held_out(f"target_precision needs {needed} held-out rows", decisions)
        return decisions.precision.confidence_for(self.target_precision, self.min_depth)


def _no_held_out(need: str, decisions: Decisions) -> ValueError:
    if decisions.space.n_documents == 0:
        return ValueError(
            f"{need}, but this model had no labelled documents, so its probabilities are "
            "uncalibrated. Label some, and pass them to fit or to recalibrate."
        )
    return ValueError(
        f"{need}, but this model has none. Fit with calibrate=True on more documents or with "
        "X_val and y_val, or call recalibrate."
    )
