"""Dataclasses that are saved field by field, under declared keys and with declared shapes."""

import dataclasses
import types
import typing
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from skhtc._storage.parts import Compressible, Part, expect_kind, expect_shape
from skhtc._utils.ragged import Array

# In place of a key, for a part whose entries lie among its owner's.
INLINE = ""


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


COMPRESSED = Codec(lambda array: array.view(Compressible), np.asarray)
UTF_8 = Codec(
    lambda text: np.frombuffer(text.encode(), np.uint8), lambda array: array.tobytes().decode()
)


class _Declaration(NamedTuple):
    key: str
    shape: tuple[str, ...]
    into: str | None
    codec: Codec | None


def stored(
    key: str, *shape: str, into: str | None = None, codec: Codec | None = None, **options: Any
) -> Any:
    """Declare a field of a `Stored` class. Further `options` go to ``dataclasses.field``.

    `key` is the file format, so it never follows a rename. `shape` names an array's axes, such as
    ``"n_labels"``. An axis that the loader does not give takes its length from the first array to
    have it. With `into`, the array holds where each of some runs starts along that other axis,
    and then where the last one ends.
    """
    return dataclasses.field(metadata={"stored": _Declaration(key, shape, into, codec)}, **options)


class Stored:
    """A dataclass whose `stored` fields make up a part. The loader supplies its other fields."""

    kind: ClassVar[str | None] = None

    def to_part(self) -> Part:
        part: Part = {} if self.kind is None else {"kind": self.kind}
        for name, _, declared in _fields_of(type(self)):
            if declared is None:
                continue
            value = getattr(self, name)
            value = declared.codec.write(value) if declared.codec else _to_plain(value)
            part |= value if declared.key == INLINE else {declared.key: value}
        return part

    @classmethod
    def from_part(cls, part: Part, **context: Any) -> Self:
        """`context` has axes' lengths, and the fields of this and inner parts that are not saved.

        Each field joins it once it is read.
        """
        if cls.kind is not None:
            expect_kind(part, cls.kind)
        values = {}
        for name, hint, declared in _fields_of(cls):
            if declared is not None:
                context[name] = _read(part, hint, declared, context)
            if name in context:
                values[name] = context[name]
        return cls(**values)


_type_hints: Callable[[Any], dict[str, Any]] = cache(typing.get_type_hints)


def _fields_of(cls: Any) -> list[tuple[str, Any, _Declaration | None]]:
    hints = _type_hints(cls)
    return [(f.name, hints[f.name], f.metadata.get("stored")) for f in dataclasses.fields(cls)]


def _to_plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_to_plain, value))
    return value.to_part() if hasattr(value, "to_part") else value


def _read(part: Part, hint: Any, declared: _Declaration, context: dict[str, Any]) -> Any:
    key, axes, into, codec = declared
    plain = part if key == INLINE else part[key]
    value = codec.read(plain) if codec else _from_plain(plain, hint, context)
    if axes and value is not None:
        if space := context.get("space"):
            context["n_labels"] = len(space.candidates)
        if graph := context.get("graph", space and space.graph):
            context["n_nodes"] = len(graph)
        extra = int(into is not None)
        found = zip(axes, value.shape, strict=True)
        lengths = [context.setdefault(axis, length - extra) + extra for axis, length in found]
        expect_shape(key, value, *lengths)
        if into is not None:
            context[into] = int(value[-1])
    return value


def _from_plain(value: Any, hint: Any, context: dict[str, Any]) -> Any:
    if value is None:
        return None
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    options = [o for o in typing.get_args(hint) if o is not type(None)] if is_union else [hint]
    hint = options[0]
    if hasattr(hint, "from_part"):
        kinds = {getattr(cls, "kind", None): cls for cls in _with_subclasses(options)}
        chosen = hint if len(kinds) == 1 else kinds[value["kind"]]
        return chosen.from_part(value, **context)
    if hint == Array:
        return np.asarray(value)
    if typing.get_origin(hint) is list:
        return [_from_plain(item, typing.get_args(hint)[0], context) for item in value]
    if typing.get_origin(hint) is tuple:
        return tuple(value)
    return hint(*value) if hasattr(hint, "_fields") else value


def _with_subclasses(classes: list[Any]) -> Iterator[Any]:
    for cls in classes:
        yield cls
        yield from _with_subclasses(cls.__subclasses__())
