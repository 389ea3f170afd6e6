"""From a saved model's parts to an estimator."""

import os
from pathlib import Path
from typing import Any

from skhtc._graph.graph import Graph
from skhtc._inputs.schema import InputSchema
from skhtc._labels.codec import LabelCodec
from skhtc._storage.folder import damaged, read_folder
from skhtc._storage.parts import Part, unpack
from skhtc._tfidf.text_features import TextFeatures
from skhtc._utils.global_state import keeping_global_state
from skhtc.base._handle import Handle
from skhtc.base._parameters import parameters_from_part
from skhtc.base._problem import Problem
from skhtc.ensemble import HierarchicalEnsemble
from skhtc.hierarchy import Hierarchy
from skhtc.io import _format_1, _format_2
from skhtc.linear._estimator import LocalPerNodeLinear
from skhtc.semantic._estimator import SemanticClassifier


def load(folder: str | os.PathLike[str]) -> Any:
    """Open a model that an estimator's ``save`` wrote. No code from the folder is run.

    An encoder's graph may hold only arithmetic on its own weights; any other is refused.

    A neural model predicts on the device that it was given or, on a machine without that device,
    on the CPU.

    Parameters
    ----------
    folder : str or path
        The saved model, from this release or an earlier one.

    Returns
    -------
    estimator : estimator
        The fitted estimator.
    """
    folder = Path(folder).expanduser()
    manifest, arrays = read_folder(folder)
    try:
        version = manifest["format"]
        if version == 1:
            parts = _format_1.migrate(manifest["objects"], arrays)
        else:
            parts = unpack(manifest, arrays)
        return _assemble(_format_2.migrate(parts) if version <= 2 else parts)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(folder, repr(error)) from error


def _assemble(parts: Part) -> Any:
    hierarchy = Hierarchy(Graph.from_part(parts["hierarchy"]))
    codec = LabelCodec.from_part(parts["labels"], hierarchy.graph)

    def build(parameters: Part) -> Any:
        return _class_of(parameters["kind"])(**parameters_from_part(parameters, hierarchy, build))

    def add_estimators(own: Part) -> None:
        own["estimator"] = build(own["parameters"])
        for member in own["model"].get("members", []):
            add_estimators(member)

    add_estimators(parts)
    problem = Problem(hierarchy, codec, InputSchema.from_part(parts["inputs"]))
    Handle(parts["estimator"]).restore(parts, problem)
    return parts["estimator"]


def _class_of(kind: str) -> Any:
    with keeping_global_state():  # the neural estimators import torch, so only when needed
        if kind == "cnn":
            from skhtc.neural.cnn._estimator import LocalPerNodeCNN

            return LocalPerNodeCNN
        if kind == "peer":
            from skhtc.neural.peer._estimator import PeerHTCClassifier

            return PeerHTCClassifier
    classes = HierarchicalEnsemble, LocalPerNodeLinear, SemanticClassifier, TextFeatures
    return {cls.stored_kind: cls for cls in classes}[kind]
