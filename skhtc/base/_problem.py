"""From the arguments of `fit` to a request for a model."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skhtc._decisions.decisions import calibration_query
from skhtc._decisions.query import Query
from skhtc._inputs.inputs import Inputs
from skhtc._inputs.schema import InputSchema
from skhtc._labels.assignment import Labels
from skhtc._labels.codec import LabelCodec
from skhtc._labels.training_set import TrainingSet
from skhtc._labels.validation import ValidationPlan
from skhtc._utils import checks as check
from skhtc.base._predictor import Predictor
from skhtc.hierarchy import Hierarchy

AMBIGUOUS_SHARE = 0.25  # of the rows that end at an inner node, above which the user is asked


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
    labels: Labels,
    codec: LabelCodec,
    multilabel: bool | str,
    sample_weight: Any,
    groups: Any,
) -> TrainingSet:
    (indicator, assigned), graph = labels, codec.graph
    check.check_same_length(X=len(X), y=indicator.shape[0])
    weights = check.check_weights(sample_weight, len(X))
    is_odd = ((n_labels := labels.n_labels(graph)) != 1) & (weights > 0)
    if multilabel != "auto" and not multilabel and is_odd.any():
        row = is_odd.argmax()
        raise ValueError(f"multilabel=False, but row {row} of y has {n_labels[row]} labels.")
    is_multilabel = bool(is_odd.any() if multilabel == "auto" else multilabel)
    most_specific = graph.most_specific(indicator)
    if not is_multilabel:
        assigned = assigned.multiply(most_specific)
    data = TrainingSet(X, indicator, assigned, weights, graph, is_multilabel)
    has_nested = (assigned > most_specific).nnz > 0
    data.by_assignment = is_multilabel and (has_nested or graph.is_assignable is not None)
    data = _with_groups_and_without_unweighted(data, groups)
    if data.indicator.nnz == 0:
        raise ValueError("No document has both a label and a non-zero sample_weight.")
    _check_inner_labels(data)
    return data


def _check_inner_labels(data: TrainingSet) -> None:
    graph, partial = data.graph, data.partial.indices
    if len(dead_ends := partial[~(graph.is_final @ graph.lineage)[partial]]):
        raise ValueError(
            f"y has labels that are not assignable, and have nothing assignable under them: "
            f"{list(graph.at(np.unique(dead_ends)[:50]))}. Relabel or drop their rows."
        )
    inner = data.assigned.indices[~graph.is_leaf[data.assigned.indices]]
    is_ambiguous = graph.is_assignable is None and len(inner) > AMBIGUOUS_SHARE * len(data)
    if is_ambiguous and not data.multilabel:
        warnings.warn(
            f"{len(inner) / len(data):.0%} of the labels are inner nodes, such as "
            f"{graph.nodes[inner[0]]!r}. They are read as final: the model learns to stop there. "
            'If they are partial, and mean "somewhere below", pass hierarchy=taxonomy.'
            'with_assignable("leaves"). If they are final, say so by with_assignable("all").',
            stacklevel=5,
        )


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
    (indicator, assigned), is_known = codec.encode_known(y)
    check.check_same_length(**{f"X{suffix}": len(X), f"y{suffix}": indicator.shape[0]})
    if indicator.nnz == 0:
        raise ValueError(f"None of the labels in y{suffix} is in the hierarchy.")
    if not multilabel:
        assigned = assigned.multiply(codec.graph.most_specific(indicator))
        assigned = sparse.csr_array(assigned.multiply(is_known[:, None]))
        assigned.eliminate_zeros()
    weights = check.check_weights(sample_weight, len(X))
    data = TrainingSet(X, indicator, assigned, weights, codec.graph, multilabel)
    if data.is_vague.all():
        raise ValueError(f"Every label in y{suffix} is partial, so no answer can be checked.")
    return _with_groups_and_without_unweighted(data, groups)


def _with_groups_and_without_unweighted(data: TrainingSet, groups: Any) -> TrainingSet:
    if groups is not None:
        data.groups = check.check_groups(groups, len(data))
    return data if data.weights.all() else data.take(np.flatnonzero(data.weights))
