"""Estimators to and from plain data: a JSON tree and named arrays.

Decoding builds only the types listed here, so a saved model cannot run code. The tags and the
fields of these types are the file format: changing one needs a new format and a migration.
"""

import dataclasses
import importlib
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._rows import Array, object_array
from ..hierarchy import Hierarchy

_MODULES = {
    "Branches": "_branches",
    "Decoder": "_decoding",
    "LabelSpace": "_training_set",
    "Outline": "hierarchy._outline",
    "PrecisionCurve": "_backing_off",
    "Sigmoid": "_calibration",
    "Targets": "_targets",
    "Temperature": "_calibration",
    "Thresholds": "_thresholds",
    "TextFeatures": "linear._features",
    "Vocabulary": "linear._vocabulary",
    "LinearModel": "linear._model",
    "FeaturesThenModel": "linear._estimator",
    "LocalPerNodeLinear": "linear._estimator",
    "Tokenizer": "neural._tokens",
    "CNNModel": "neural.cnn._model",
    "LocalPerNodeCNN": "neural.cnn._estimator",
    "PeerModel": "neural.peer._model",
    "PeerHTCClassifier": "neural.peer._estimator",
    "Blend": "_ensemble",
    "HierarchicalEnsemble": "_ensemble",
}
_PRIVATE_FITTED = (
    "_model",
    "_decoder",
    "_targets",
    "_class_nodes",
    "_class_of",
    "_vocabulary",
    "_recipe",
)


def _is_fitted_attribute(name: str) -> bool:
    return name in _PRIVATE_FITTED or (name.endswith("_") and not name.startswith("_"))


def unfitted_state(estimator: BaseEstimator) -> dict[str, Any]:
    """An estimator's attributes, without any that a fit left behind."""
    return {
        name: value for name, value in vars(estimator).items() if not _is_fitted_attribute(name)
    }


class Encoder:
    """Collects the arrays, and stores an object that occurs twice only once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.objects: list[Any] = []
        self._numbers: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, Mapping):
            return {"keys": self.encode(list(value)), "values": self.encode(list(value.values()))}
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.encode(value.get_state())}
        if id(value) not in self._numbers:
            self.objects.append(self._encode_object(value))
            self._numbers[id(value)] = len(self.objects) - 1, value  # kept, so its id stays its own
        return {"object": self._numbers[id(value)][0]}

    def _encode_object(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OU":
                return {"type": "labels", "items": self.encode(value.tolist())}
            key = str(len(self.arrays))
            self.arrays[key] = np.require(value, requirements="C")
            return {"type": "array", "key": key}
        if isinstance(value, sparse.csr_array):
            parts = [value.data, value.indices, value.indptr]
            return {"type": "csr", "parts": self.encode(parts), "shape": list(value.shape)}
        if isinstance(value, Hierarchy):
            return {"type": "Hierarchy", "outline": self.encode(value._outline())}
        name = type(value).__name__
        if name not in _MODULES or type(value) is not _find_type(name):
            raise ValueError(
                f"A {name} cannot be saved without pickle, which would run code on loading. Use "
                "joblib.dump or pickle for this model, and load it only if you trust the file."
            )
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"type": name, "fields": self._encode_fields(fields)}
        fitted = {key: item for key, item in vars(value).items() if _is_fitted_attribute(key)}
        parameters = value.get_params(deep=False) | getattr(value, "_saved_as", {})
        return {
            "type": name,
            "fields": self._encode_fields(parameters),
            "fitted": self._encode_fields(fitted),
        }

    def _encode_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in fields.items()}


def _find_type(name: str) -> Any:
    return getattr(importlib.import_module(f"skhtc.{_MODULES[name]}"), name)


def decode(objects: list[Any], arrays: dict[str, Array]) -> Any:
    """Rebuild an encoder's objects in order, and return the last."""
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
                generator = np.random.RandomState(0)
                generator.set_state(value_of(state))
                return generator
        return data

    def build(data: dict[str, Any]) -> Any:
        match data["type"]:
            case "array":
                return arrays[data["key"]]
            case "labels":
                return object_array(value_of(data["items"]))
            case "csr":
                matrix = sparse.csr_array(tuple(value_of(data["parts"])), shape=data["shape"])
                matrix.check_format()
                return matrix
            case "Hierarchy":
                return Hierarchy(value_of(data["outline"]))
        instance = _find_type(data["type"])(**{k: value_of(v) for k, v in data["fields"].items()})
        for name, item in data.get("fitted", {}).items():
            if not _is_fitted_attribute(name):
                raise ValueError(f"unexpected attribute {name!r}")
            vars(instance)[name] = value_of(item)
        return instance

    for data in objects:
        built.append(build(data))
    return built[-1]
