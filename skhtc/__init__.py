"""scikit-learn estimators for hierarchical text classification."""

import importlib
from typing import TYPE_CHECKING, Any

from ._imports import keeping_global_state

with keeping_global_state():
    from . import datasets, metrics, model_selection
    from ._ensemble import HierarchicalEnsemble
    from ._explanation import Explanation
    from ._persistence import load
    from ._version import __version__
    from .hierarchy import Hierarchy
    from .linear._estimator import LocalPerNodeLinear
    from .linear._features import TextFeatures

if TYPE_CHECKING:
    from .neural.cnn._estimator import LocalPerNodeCNN
    from .neural.peer._estimator import PeerHTCClassifier

__all__ = [
    "Explanation",
    "HierarchicalEnsemble",
    "Hierarchy",
    "LocalPerNodeCNN",
    "LocalPerNodeLinear",
    "PeerHTCClassifier",
    "TextFeatures",
    "__version__",
    "datasets",
    "load",
    "metrics",
    "model_selection",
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
