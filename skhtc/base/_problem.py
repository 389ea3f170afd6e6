"""From the arguments of `fit` to a request for a model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skhtc._decisions.decisions import calibration_query
from skhtc._decisions.query import Query
from skhtc._inputs.inputs import Inputs
from skhtc._inputs.schema import InputSchema
from skhtc._labels.codec import LabelCodec
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ValidationPlan
from skhtc._utils import checks as check
from skhtc.base._predictor import Predictor
from skhtc.hierarchy import Hierarchy


class Problem(NamedTuple):
    """How X and Y are written. An ensemble shares this with its members."""

    hierarchy: Hierarchy
    codec: LabelCodec
    schema: InputSchema


@dataclass(frozen=True)
class FitRequest:
    """All that a fit is given beside the estimator's parameters."""

    data: TrainingSet
    seed: int
    # The user's validation set, or the rows that an ensemble holds out from all its members.
    plan: ValidationPlan | None = None
    unlabelled: Inputs | None = None
    earlier: Predictor | None = None  # that a warm start continues
    wanted: Query | None = None

    @property
    def query(self) -> Query:
        """The scores that the held-out rows need: by default, those of calibration."""
        return self.wanted or calibration_query(self.data.space)

    @property
    def validation(self) -> Inputs | None:
        return None if self.plan is None else self.plan.validation


def training_set(
    X: Inputs,
    indicator: sparse.csr_array,
    codec: LabelCodec,
    multilabel: bool | str,
    sample_weight: Any,
    groups: Any,
) -> TrainingSet:
    check.check_same_length(X=len(X), y=indicator.shape[0])
    weights = check.check_weights(sample_weight, len(X))
    most_specific = codec.graph.most_specific(indicator)
    is_odd = (np.diff(most_specific.indptr) != 1) & (weights > 0)
    if multilabel != "auto" and not multilabel and is_odd.any():
        row = is_odd.argmax()
        raise ValueError(
            f"multilabel=False, but row {row} of y has {most_specific[[row]].nnz} labels."
        )
    is_multilabel = bool(is_odd.any() if multilabel == "auto" else multilabel)
    data = TrainingSet(X, indicator, most_specific, weights, codec.graph, is_multilabel)
    data = _with_groups_and_without_unweighted(data, groups)
    if data.indicator.nnz == 0:
        raise ValueError("No document has both a label and a non-zero sample_weight.")
    return data


def validation_set(
    X: Inputs,
    y: Any,
    codec: LabelCodec,
    multilabel: bool,
    *,
    suffix: str = "",
    sample_weight: Any = None,
    groups: Any = None,
) -> TrainingSet:
    """More labelled documents, in which labels that training lacked can only be missed."""
    indicator, is_known = codec.encode_known(y)
    check.check_same_length(**{f"X{suffix}": len(X), f"y{suffix}": indicator.shape[0]})
    if indicator.nnz == 0:
        raise ValueError(f"None of the labels in y{suffix} is in the hierarchy.")
    most_specific = codec.graph.most_specific(indicator)
    if not multilabel:
        most_specific = sparse.csr_array(most_specific.multiply(is_known[:, None]))
        most_specific.eliminate_zeros()
    weights = check.check_weights(sample_weight, len(X))
    data = TrainingSet(X, indicator, most_specific, weights, codec.graph, multilabel)
    return _with_groups_and_without_unweighted(data, groups)


def _with_groups_and_without_unweighted(data: TrainingSet, groups: Any) -> TrainingSet:
    if groups is not None:
        data.groups = check.check_groups(groups, len(data))
    return data if data.weights.all() else data.take(np.flatnonzero(data.weights))
