"""Format 1 to the parts of format 2, as plain data.

Format 1 is a list of objects that refer to earlier ones, named after release 0.1's classes and
attributes. The constants here are that release's, and must never follow the code.
"""

from typing import Any

import numpy as np

from skhtc._storage.parts import Part, checked_csr, random_state_at
from skhtc._utils.ragged import Array, offsets

_KINDS = {
    "LocalPerNodeLinear": "linear",
    "LocalPerNodeCNN": "cnn",
    "PeerHTCClassifier": "peer",
    "HierarchicalEnsemble": "ensemble",
    "TextFeatures": "text_features",
}
_CONFIDENCES = np.concatenate([np.linspace(0.002, 0.99, 495), 1 - np.geomspace(9e-3, 1e-5, 30)])


class _Object(dict[str, Any]):
    """The fields and fitted attributes of one of the release's objects."""

    type: str
    parameters: list[str]


def migrate(objects: list[Any], arrays: dict[str, Array]) -> Part:
    estimator = _resolve(objects, arrays)
    targets = estimator["_targets"]
    return {
        "hierarchy": _hierarchy(targets["hierarchy"]),
        "labels": _labels(targets),
        "inputs": _inputs(estimator),
        **_own_parts(estimator, targets["hierarchy"]),
    }


def _resolve(objects: list[Any], arrays: dict[str, Array]) -> Any:
    """Follow the references, and return the last object."""
    built: list[Any] = []

    def value_of(data: Any) -> Any:
        match data:
            case list():
                return [value_of(item) for item in data]
            case {"object": number}:
                return built[number]
            case {"tuple": items}:
                return tuple(value_of(items))
            case {"keys": keys, "values": values}:
                return dict(zip(value_of(keys), value_of(values), strict=True))
            case {"float": text}:
                return float(text)
            case {"random_state": state}:
                return random_state_at(value_of(state))
        return data

    def build(data: dict[str, Any]) -> Any:
        match data["type"]:
            case "array":
                return arrays[data["key"]]
            case "labels":
                return value_of(data["items"])
            case "csr":
                values, columns, starts = value_of(data["parts"])
                return checked_csr(values, columns, starts, data["shape"])
            case "Hierarchy":
                return value_of(data["outline"])
        fields = data["fields"] | data.get("fitted", {})
        item = _Object({name: value_of(value) for name, value in fields.items()})
        item.type, item.parameters = data["type"], list(data["fields"])
        return item

    for data in objects:
        built.append(build(data))
    return built[-1]


def _hierarchy(outline: _Object) -> Part:
    ids = list(outline["parents"])
    position = {node: number for number, node in enumerate(ids)}
    parents = [position[parent] for above in outline["parents"].values() for parent in above]
    return {
        "kind": "graph",
        "ids": ids,
        "names": [outline["names"][node] for node in ids],
        "descriptions": [],
        "separator": outline["sep"],
        "parents": np.array(parents, dtype=np.int32),
        "parent_starts": offsets([len(above) for above in outline["parents"].values()]),
    }


def _labels(targets: _Object) -> Part:
    packaging, sparse_type = targets["packaging"], None
    if "sparse" in packaging:
        sparse_type = "matrix" if "matrix" in packaging["sparse"] else "array"
    return {
        "kind": "collections" if targets["form"] == "several" else targets["form"],
        "dtype": packaging.get("dtype", "object"),
        "width": packaging.get("width"),
        "padding": packaging.get("pad"),
        "row_type": packaging.get("row", "list"),
        "path_type": packaging.get("item", "list"),
        "one_column": packaging.get("column", False),
        "bare_lists": packaging.get("bare", False),
        "sparse_type": sparse_type,
        "columns": tuple(packaging.get("columns", ())),
        "hierarchy_was_given": targets["is_given"],
        "separator": targets["hierarchy"]["sep"],
        "spellings": targets["labels"],
    }


def _inputs(estimator: _Object) -> Part:
    if "estimators_" in estimator:
        return _inputs(estimator["estimators_"][0])
    width = estimator.get("n_features_in_")
    columns = [[name, "number"] for name in estimator.get("feature_names_in_", [])]
    return {"kind": "texts" if width is None else "matrix", "columns": columns, "width": width}


def _own_parts(estimator: _Object, outline: _Object) -> Part:
    model, features = estimator["_model"], None
    match model.type:
        case "FeaturesThenModel":
            features = model["features"] and _tfidf(model["features"])
            part = _linear(model["classifiers"])
        case "CNNModel":
            features, part = _tokens(model["tokenizer"]), _cnn(model, estimator)
        case "PeerModel":
            features, part = _tokens(model["tokenizer"]), _peer(model, estimator)
        case _:
            part = {
                "kind": "blend",
                "members": [_own_parts(member, outline) for member in model["members"]],
                "weights": model["weights"],
                "smallest_probability": 1e-6,
            }
    return {
        "parameters": _parameters(estimator, outline),
        "features": features,
        "model": part,
        "decisions": _decisions(estimator["_decoder"]),
    }


def _parameters(estimator: _Object, outline: _Object) -> Part:
    def convert(value: Any) -> Any:
        if isinstance(value, _Object) and value.type == "Outline":
            return {"$hierarchy": "fitted" if value == outline else _hierarchy(value)}
        if isinstance(value, _Object):
            return {"$estimator": _parameters(value, outline)}
        return type(value)(map(convert, value)) if isinstance(value, list | tuple) else value

    values = {name: convert(estimator[name]) for name in estimator.parameters}
    return {"kind": _KINDS[estimator.type], "values": values}


def _tfidf(features: _Object) -> Part:
    has_pairs, n_lead, shortest, longest = features["_recipe"]
    vocabulary = features["_vocabulary"]
    block = {
        "kind": "tfidf",
        "tokeniser": "unicode-words-fnv1a",
        "analyzer": features["analyzer_"],
        "word_pairs": has_pairs,
        "lead_words": n_lead,
        "character_range": [shortest, longest],
        "shares": [1.0, 0.6, 1.3],
        "hashes": vocabulary["hashes"],
        "spellings": vocabulary["spellings"],
        "spelling_starts": vocabulary["bounds"],
        "idf": features["idf_"],
    }
    return {"kind": "blocks", "blocks": [block], "weights": [1.0]}


def _branches(branches: _Object) -> Part:
    return {
        "starts": branches["starts"],
        "children": branches["children"],
        "certain": branches["is_certain"],
    }


def _linear(model: _Object) -> Part:
    weights = model["weights"]
    return {
        "kind": "linear",
        "branches": _branches(model["branches"]),
        "weights": {
            "counts": np.diff(weights.indptr),
            "branches": weights.indices,
            "values": weights.data,
            "codes": None,
        },
        "intercepts": model["intercepts"],
        "slope": model["slope"],
        "passes": model["n_passes"],
    }


def _tokens(tokenizer: _Object) -> Part:
    return {
        "kind": "tokens",
        "definition": np.frombuffer(tokenizer["definition"].encode(), dtype=np.uint8),
        "max_length": tokenizer["max_length"],
        "characters_per_token": 32,
        "padding": tokenizer["padding"],
        "special_tokens": tokenizer["adds_special_tokens"],
        "prompt": "",
    }


def _cnn(model: _Object, estimator: _Object) -> Part:
    return {
        "kind": "cnn",
        "branches": _branches(model["branches"]),
        "filter_widths": list(model["widths"]),
        "filters_per_width": model["n_filters"],
        "weights": model["weights"],
        "history": estimator["history_"],
    }


def _peer(model: _Object, estimator: _Object) -> Part:
    space = model["space"]
    path_length = space["counts"].sum() / space["n_documents"] if model["sums_paths"] else 2.0
    return {
        "kind": "peer",
        "encoder": estimator["encoder"],
        "encoder_config": model["encoder_config"],
        "pooling": "mean",
        "head": model["head"],
        "attention_sharpness": 4.0,
        "tie": 0.5 / float(path_length),
        "label_width": model["label_dim"],
        "peer_strategy": model["gcn_strategy"],
        "peer_graph": model["adjacency"],
        "softmax_over_paths": model["sums_paths"],
        "weights": model["weights"],
        "history": estimator["history_"],
        "relevancy": estimator["relevancy_"],
        "confusion": estimator["confusion_"],
        "label_embeddings": estimator["label_embeddings_"],
        "eight_bits": False,
        "aids": {"interpolation": None, "words": None},
        "documents": None,
    }


def _decisions(decoder: _Object) -> Part:
    space, curve, thresholds = decoder["space"], decoder["precision_curve"], decoder["thresholds"]
    is_candidate = space["end_counts"] > 0
    return {
        "kind": "decisions",
        "multilabel": space["several"],
        "documents": space["n_documents"],
        "unlabelled_documents": space["n_unlabelled"],
        "documents_under": space["counts"],
        "documents_at": space["end_counts"],
        "candidates": is_candidate,
        "calibration": _calibration(decoder["calibrate"], int(is_candidate.sum())),
        "prior": None,
        "precision": curve
        and {
            "kind": "precision_by_confidence",
            "confidences": _CONFIDENCES,
            "bounds_by_depth": curve["precisions"][None],
            "documents": None,
        },
        "thresholds": thresholds
        and {
            "kind": "half_f1",
            "micro": thresholds["micro"],
            "by_node": thresholds["own"],
            "rarity": thresholds["rarity"],
            "macro_shares": {"micro": 0.0, "balanced": 0.4, "macro": 1.0},
        },
        "familiarity_quantiles": None,
        "recurrence": None,
    }


def _calibration(calibration: _Object, n_labels: int) -> Part:
    if calibration.type == "Sigmoid":
        return {"kind": "sigmoid", "coefficients": calibration["coefficients"], "floor": -5.0}
    return {
        "kind": "temperature",
        "head_size": n_labels,
        "sharpness": calibration["sharpness"],
        "log_tail_factor": [0.0, 0.0],
        "platt": calibration["platt"],
    }
