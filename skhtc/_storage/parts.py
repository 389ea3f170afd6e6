"""Plain data to and from a JSON tree with named arrays.

A part is a dict of numbers, strings, lists, tuples, dicts, arrays and CSR matrices. Its ``kind``
says how to read the rest. Kinds and keys are the file format, so they never follow a rename in
the code.
"""

import math
import os
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from skhtc._utils.ragged import Array

Part = dict[str, Any]


class Compressible(np.ndarray):
    """Marks a flat array that is worth compressing. It is read back as a plain one."""


def pack(value: Any, arrays: dict[str, Array], name: str = "") -> Any:
    """Return `value` as JSON data, and put its arrays in `arrays` under names of their place."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list):
        if set(map(type, value)) <= {str, int}:
            return value
        return [pack(item, arrays, f"{name}/{number}") for number, item in enumerate(value)]
    if isinstance(value, tuple):
        return {"$tuple": pack(list(value), arrays, name)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: pack(item, arrays, f"{name}/{key}") for key, item in value.items()}
        return {"$pairs": pack([list(pair) for pair in value.items()], arrays, name)}
    if isinstance(value, Compressible):
        arrays[name] = np.frombuffer(zlib.compress(value.tobytes(), level=1), dtype=np.uint8)
        return {"$zlib": name, "type": value.dtype.str}
    if isinstance(value, np.ndarray):
        arrays[name] = np.require(value, requirements="C")
        return {"$array": name}
    if isinstance(value, sparse.csr_array):
        fields = {"values": value.data, "columns": value.indices, "starts": value.indptr}
        return {"$csr": pack(fields | {"shape": list(value.shape)}, arrays, name)}
    if isinstance(value, np.random.RandomState):
        return {"$random_state": pack(value.get_state(), arrays, name)}
    raise needs_pickle(value)


def needs_pickle(value: Any) -> ValueError:
    return ValueError(
        f"A {type(value).__name__} cannot be saved without pickle, which would run code on "
        "loading. Use joblib.dump or pickle for this model, and load it only if you trust the file."
    )


def unpack(data: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `pack`."""
    match data:
        case list():
            is_plain = set(map(type, data)) <= {str, int}
            return data if is_plain else [unpack(item, arrays) for item in data]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(unpack(items, arrays))
        case {"$pairs": pairs}:
            return dict(unpack(pairs, arrays))
        case {"$array": name}:
            return arrays[name]
        case {"$zlib": name, "type": dtype}:
            return np.frombuffer(bytearray(zlib.decompress(arrays[name].data)), dtype)
        case {"$csr": packed}:
            fields = unpack(packed, arrays)
            return checked_csr(*(fields[key] for key in ("values", "columns", "starts", "shape")))
        case {"$random_state": state}:
            return random_state_at(unpack(state, arrays))
        case dict():
            return {key: unpack(item, arrays) for key, item in data.items()}
    return data


def checked_csr(values: Array, columns: Array, starts: Array, shape: Any) -> sparse.csr_array:
    matrix = sparse.csr_array((values, columns, starts), shape=tuple(shape))
    matrix.check_format()
    return matrix


def random_state_at(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState(0)
    generator.set_state(state)
    return generator


def expect_kind(part: Part, *kinds: str) -> str:
    if part["kind"] not in kinds:
        raise ValueError(f"a part is of the kind {part['kind']!r}, and not one of {kinds}")
    return part["kind"]


def expect_shape(name: str, array: Any, *shape: int) -> Any:
    """Compiled code trusts these sizes, so a mismatch must show on loading."""
    if array.shape != shape:
        raise ValueError(f"the array {name!r} has the shape {array.shape}, and not {shape}")
    return array
