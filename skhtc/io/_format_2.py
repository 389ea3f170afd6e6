"""The parts of format 2 to those of format 3.

Format 2 left some constants to the code. Their values here are release 0.2's, and must never
follow the code.
"""

from typing import Any

import numpy as np

from skhtc._storage.parts import Part

_TRUTH_VALUES = {"True", "False"}
# What each kind of part lacked.
_ADDED: dict[str, Part] = {
    "tokens": {"scripts": None},
    "onnx_encoder": {"identity": None, "prompt": None},
    "peer": {"eight_bit_cosine": -1.0},
    "blend": {"lowest_familiarity": -30.0},
    "decisions": {"training_documents": None},
    "temperature": {"absent_score": -60.0, "bend": 2.0},
    "sigmoid": {"commonness_scale": 3.0, "least_mass": 0.05},
}
_SIGNAL_SCALES = {
    "cosine": 10.0,
    "linear": 0.5,
    "linear_floor": -30.0,
    "shortlist": 0.05,
    "relatives_sharpness": 7.5,
    "relatives": 1 / 1.5,
}
_BLEND = {
    "kinship_softening": 0.25,
    "least_expected_f1": 1e-4,
    "most_probability": 0.999,
    "commonness_scale": 3.0,
}


def migrate(parts: Part) -> Part:
    inputs = parts["inputs"]
    inputs["given_order"] = [name for name, _ in inputs["columns"]]
    inputs["bytes_per_token"] = 3
    _migrate_estimator(parts, inputs)
    return parts


def _migrate_estimator(parts: Part, inputs: Part) -> None:
    features: Part = parts["features"] or {}
    model = parts["model"]
    for member in model.get("members", []):
        _migrate_estimator(member, inputs)
    vectors = features.get("vectors", {})
    tokens, decisions = vectors.get("tokens", features), parts["decisions"]
    for part in vectors, tokens, model, decisions, decisions["calibration"]:
        part.update(_ADDED.get(part.get("kind"), {}))
    _mark_truth_values(features.get("terms", features), inputs)
    if model["kind"] == "semantic":
        _migrate_semantic(model)
    if model["kind"] == "peer":
        _migrate_peer(model, decisions)
    _migrate_parameters(parts["parameters"], tokens.get("max_length"), decisions["multilabel"])


def _migrate_semantic(model: Part) -> None:
    model["signal_scales"] = dict(_SIGNAL_SCALES)
    model["blend"] |= _BLEND
    if model["learned"]:
        model["learned"]["prototypes"]["interpolation"]["sharpness"] = 1.5


def _migrate_peer(model: Part, decisions: Part) -> None:
    if model["aids"]["interpolation"]:
        model["aids"]["interpolation"]["sharpness"] = 1.5
    if model["aids"]["words"]:
        model["aids"]["words"] |= {"furthest_behind": 30.0, "earlier_labels": None}
    if model["documents"]:
        hashes = np.unique((model["documents"]["fingerprints"] >> 32).astype(np.uint32))
        decisions["training_documents"] = hashes


def _mark_truth_values(features: Part, inputs: Part) -> None:
    """A column of truth values was one of categories."""
    if inputs["kind"] == "table" and features.get("kind") == "blocks":
        for column, block in zip(inputs["columns"], features["blocks"], strict=True):
            if block.get("values") and set(block["values"]) <= _TRUTH_VALUES:
                column[1] = "boolean"


def _migrate_parameters(parameters: Part, n_tokens: int | None, multilabel: bool) -> None:
    """So that fitting the loaded estimator again does what it did."""
    values = parameters["values"]
    if parameters["kind"] in ("semantic", "peer"):
        # It was lowered to the encoder's own limit, as only "auto" is now.
        if values["max_length"] == 256:
            values["max_length"] = "auto"
        elif n_tokens is not None:
            values["max_length"] = n_tokens
    if values["decoder"] == "threshold" and multilabel and values.get("multilabel") is not True:
        values["multilabel"] = "per_node"
    members: list[Any] = values.get("estimators", [])
    for _, member in members:
        _migrate_parameters(member["$estimator"], None, False)
