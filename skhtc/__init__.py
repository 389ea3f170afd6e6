"""scikit-learn estimators for hierarchical text classification."""

import importlib
from typing import TYPE_CHECKING, Any

from skhtc._utils.global_state import keeping_global_state

with keeping_global_state():
    from skhtc import datasets, metrics, model_selection
    from skhtc._precompiling import precompile
    from skhtc._tfidf.text_features import TextFeatures
    from skhtc._version import __version__
    from skhtc.base._explanation import Explanation
    from skhtc.ensemble import HierarchicalEnsemble
    from skhtc.hierarchy import Hierarchy, HierarchyDiff
    from skhtc.io import load
    from skhtc.linear._estimator import LocalPerNodeLinear
    from skhtc.linear._local_classifier import LocalClassifier
    from skhtc.review import (
        find_label_issues,
        prediction_table,
        read_review_sheet,
        rows_to_label,
        write_review_sheet,
        write_table,
    )
    from skhtc.semantic._estimator import SemanticClassifier

if TYPE_CHECKING:
    from skhtc.neural.cnn._estimator import LocalPerNodeCNN
    from skhtc.neural.peer._estimator import PeerHTCClassifier

__all__ = [
    "Explanation",
    "HierarchicalEnsemble",
    "Hierarchy",
    "HierarchyDiff",
    "LocalClassifier",
    "LocalPerNodeCNN",
    "LocalPerNodeLinear",
    "PeerHTCClassifier",
    "SemanticClassifier",
    "TextFeatures",
    "__version__",
    "datasets",
    "find_label_issues",
    "load",
    "metrics",
    "model_selection",
    "precompile",
    "prediction_table",
    "read_review_sheet",
    "rows_to_label",
    "write_review_sheet",
    "write_table",
]

# These import torch, which takes seconds, so they wait until they are asked for.
_NEURAL = {"LocalPerNodeCNN": "cnn", "PeerHTCClassifier": "peer"}


def __getattr__(name: str) -> Any:
    if name not in _NEURAL:
        raise AttributeError(f"module 'skhtc' has no attribute {name!r}")
    with keeping_global_state():
        return getattr(importlib.import_module(f"skhtc.neural.{_NEURAL[name]}._estimator"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
