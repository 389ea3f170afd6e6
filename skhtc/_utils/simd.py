"""Eight float32 values that numba keeps in one SIMD register.

The solver trains eight sibling classifiers at once, one in each lane. LLVM does not vectorise
such short loops by itself, but lowers these portable vector types well for any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDTH = 8

# Callers do not pass the typing context, which numba's annotations miss.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT32 = ir.IntType(32)

Lanes = Any
_Typed = tuple[Any, Callable[..., Any]]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("skhtc_lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_end_type: Any) -> None:
        super().__init__(manager, front_end_type, _VECTOR)


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The arguments as vectors; a number fills every lane."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), number, _INT32(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))
        vectors.append(value)
    return vectors


def _typed(result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature.args, values))

    return result(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


@intrinsic
def load(_: Any, array: Any, row: Any) -> _Typed:
    """Row `row` of a C-contiguous float32 array that is `WIDTH` wide."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _VECTOR), align=4)

    return _lanes(array, row), generate


@intrinsic
def load_at(_: Any, array: Any, position: Any) -> _Typed:
    """`WIDTH` items of a flat float32 array, from any position."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _VECTOR.element)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(array, position), generate


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, _VECTOR), align=4)

    return types.void(array, row, lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> _Typed:
    """Start fetching an item of an array of 4-byte numbers. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, _INT32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, index), generate


@intrinsic
def fill(_: Any, number: Any) -> _Typed:
    return _typed(_lanes, (number,), lambda builder, lanes: lanes)


@intrinsic
def sqrt(_: Any, lanes: Any) -> _Typed:
    def emit(builder: Any, lanes: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [lanes])

    return _typed(_lanes, (lanes,), emit)


@intrinsic
def if_positive(_: Any, test: Any, then: Any, otherwise: Any) -> _Typed:
    def emit(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", test, _VECTOR(None)), then, otherwise)

    return _typed(_lanes, (test, then, otherwise), emit)


@intrinsic
def any_positive(_: Any, lanes: Any) -> _Typed:
    def emit(builder: Any, lanes: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", lanes, _VECTOR(None)), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, ir.IntType(WIDTH)(0))

    return _typed(types.boolean, (lanes,), emit)


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> _Typed:
        def emit(builder: Any, a: Any, b: Any) -> Any:
            return getattr(builder, instruction)(a, b, flags=("contract",))

        return _typed(_lanes, (left, right), emit)

    @overload(operation)
    def implement(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
