"""The parts of format 2 to those of format 3.

Format 2 left some constants to the code. Their values here are release 0.2's, and must never
follow the code.
"""

from typing import Any

import numpy as np

from skhtc._storage.parts import Part
from skhtc._utils.ragged import Array, offsets

_TRUTH_VALUES = {"True", "False"}
# What each kind of part lacked.
_ADDED: dict[str, Part] = {
    "tokens": {"scripts": None},
    "onnx_encoder": {"identity": None, "prompt": None},
    "linear": {"reranker": None},
    "peer": {"eight_bit_cosine": -1.0, "fixed_eight_bit_scales": False},
    "blend": {"lowest_familiarity": -30.0},
    "decisions": {"training_documents": None, "by_assignment": False, "fills_groups": True},
    "precision_by_confidence": {"exact_bounds": None},
    "temperature": {"absent_score": -60.0, "bend": 2.0},
    "sigmoid": {"commonness_scale": 3.0, "least_mass": 0.05},
}
_STACKER: Part = {
    "weights": {},
    "node_weights": {},
    "offsets": None,
    "kinship": 0.0,
    "kinship_softening": 0.25,
    "least_expected_f1": 1e-4,
    "most_probability": 0.999,
    "commonness_scale": 3.0,
}
_EVERY_LABEL = {"shortlist": None, "ranked": 0}
_NO_PROPOSALS = {"proposed": 0, "most_labels_of_a_term": 0}
_PROTOTYPES = {
    "kind": "prototypes",
    "commonness_bonus": 0.0,
    "cheap_signals_weight": 0.05,
    "scale": 10.0,
    "relatives_sharpness": 7.5,
    "relatives_scale": 1 / 1.5,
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
    curve = decisions["precision"] or {}
    for part in vectors, tokens, model, decisions, decisions["calibration"], curve:
        part.update(_ADDED.get(part.get("kind", ""), {}))
    _migrate_features(features.get("terms", features), inputs)
    if model["kind"] == "semantic":
        parts["model"] = _semantic_stack(model)
    if model["kind"] == "peer":
        _migrate_peer(model, decisions, inputs)
    if model["kind"] == "blend":
        weights = {f"member {n}": weight for n, weight in enumerate(model["weights"].tolist())}
        key = "node_weights" if decisions["multilabel"] else "weights"
        model["stacker"] = _STACKER | {key: weights | {"mean": 0.0}}
        model["mixture"] = np.full(len(weights), 1 / len(weights))
    _migrate_parameters(parts["parameters"], tokens.get("max_length"), decisions["multilabel"])


def _linear_scorer(kind: str, classifiers: Part, scale: float) -> Part:
    return {
        "kind": f"{kind}_classifier",
        "classifiers": classifiers,
        "scale": scale,
        "floor": -30.0,
        "searched": 0,
    }


def _semantic_stack(model: Part) -> Part:
    blend, learned = model["blend"], model["learned"]
    scorers = [
        model["names"] | {"kind": "names", "scale": 10.0},
        {"kind": "name_terms", "terms": model["name_terms"], "scale": 10.0} | _NO_PROPOSALS,
    ]
    blend["weights"]["kernel_ridge"] = blend["weights"].pop("interpolated")
    if learned:
        prototypes = learned["prototypes"] | _PROTOTYPES
        prototypes["kernel_ridge"] = prototypes["interpolation"] | {"sharpness": 1.5}
        prototypes["familiarity_weight"] = blend["neighbourhood_weight"]
        scorers += [
            {"kind": "label_counts", "documents": learned["documents"]},
            _linear_scorer("vector", learned["linear_vectors"], 0.5) | {"mean": prototypes["mean"]},
            _linear_scorer("term", learned["linear_terms"], 0.5),
            prototypes,
        ]
    else:
        blend["weights"] = {name: blend["weights"][name] for name in ("name", "name_terms")}
        blend["node_weights"] = {"blend": blend["node_weights"]["blend"]}
    return {
        "kind": "stack",
        "scorers": scorers,
        "stacker": _STACKER | blend,
        "sums_familiarity": True,
        **_EVERY_LABEL,
    }


def _migrate_peer(model: Part, decisions: Part, inputs: Part) -> None:
    """Its exemplars were among the network's weights, and its other scorers were its "aids"."""
    names = "directions", "columns", "strength"
    directions, columns, strength = (model["weights"].pop(f"exemplars.{n}", None) for n in names)
    regression, words = model["aids"]["interpolation"], model["aids"]["words"]
    scorers, weights = [], {"network": 1.0}
    if words:
        _migrate_features(words["features"], inputs)
        scorers.append(_linear_scorer("term", words["classifiers"], 1.0))
        weights["linear_terms"] = words["strength"]
    if directions is not None:
        scorers.append(
            _exemplars(directions, columns, int(decisions["candidates"].sum()), regression)
        )
        weights["nearest"] = float(strength) / 10
        weights |= {"kernel_ridge": 0.1} if regression else {}
    model["terms"], model["stack"] = words and words["features"], None
    if scorers:
        scorers.append({"kind": "network", "scale": 1.0, "floor": -np.inf})
        stacker = _STACKER | {"weights": weights}
        model["stack"] = {
            "kind": "stack",
            "scorers": scorers,
            "stacker": stacker,
            "sums_familiarity": False,
            **_EVERY_LABEL,
        }
    if record := model["documents"]:
        decisions["training_documents"] = np.unique(
            (record["fingerprints"] >> 32).astype(np.uint32)
        )
        exemplars = np.asarray(record["exemplars"], dtype=int)  # a name had -1
        record["exemplars"] = exemplars[exemplars >= 0]
        record["directions"] = (
            np.zeros((0, 0)) if directions is None else directions[exemplars >= 0]
        )


def _exemplars(directions: Array, columns: Array, n_labels: int, regression: Part | None) -> Part:
    """Prototypes without whitening, names or centroids, all of whose exemplars are searched."""
    width = directions.shape[1]
    zeros = np.zeros((n_labels, width), np.float32)
    return _PROTOTYPES | {
        "mean": zeros[0],
        "whitening": np.eye(width, dtype=np.float32),
        "names": zeros,
        "centroids": zeros,
        "exemplar_starts": offsets(np.bincount(columns, minlength=n_labels)),
        "exemplar_codes": directions[np.argsort(columns, kind="stable")],
        "exemplar_scales": np.ones(len(columns), np.float32),
        "exemplar_rows": np.full(len(columns), -1),
        "kernel_ridge": regression and regression | {"sharpness": 1.5},
        "shortlist": n_labels,
        "familiarity_weight": 0.0,
    }


def _migrate_features(features: Part, inputs: Part) -> None:
    blocks = features.get("blocks", [])
    for block in blocks:
        if block["kind"] == "tfidf":
            block["recipe"] = block["word_pairs"], block["lead_words"], *block["character_range"]
    if inputs["kind"] == "table":  # a column of truth values was one of categories
        for column, block in zip(inputs["columns"], blocks, strict=False):
            if block.get("values") and set(block["values"]) <= _TRUTH_VALUES:
                column[1] = "boolean"


def _migrate_parameters(parameters: Part, n_tokens: int | None, multilabel: bool) -> None:
    """So that fitting the loaded estimator again does what it did."""
    values = parameters["values"]
    if parameters["kind"] in ("linear", "semantic", "peer"):
        values["mentions"] = False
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
