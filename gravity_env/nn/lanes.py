"""SIMD vectors of floats, and raw pointers, for compiled code. Numba offers neither."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import intrinsic

LANES = 16  # floats in a vector, which fill one line of the cache
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)


@inlined
def padded(width: int) -> int:
    """The width, rounded up to whole vectors."""
    return (width + LANES - 1) // LANES * LANES


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that starts on a line of the cache, since a vector across two is slower."""
    size = int(np.prod(shape))
    memory = np.zeros(size + LANES, np.float32)
    start = -(memory.ctypes.data // 4) % LANES
    return memory[start : start + size].reshape(shape)


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `LANES` float32."""


_LANES = _Lanes("gravity_lanes")
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


@intrinsic
def pointer(_: Any, address: Any, kind: Any) -> Any:
    """The numbers of a Numba type, such as `float32`, at an address. Index it like an array."""
    result = types.CPointer(kind.instance_type)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(result))

    return result(types.int64, kind), generate


def _vector_at(builder: Any, address: Any, offset: Any) -> Any:
    floats = builder.inttoptr(address, ir.FloatType().as_pointer())
    return builder.bitcast(builder.gep(floats, [offset]), _VECTOR.as_pointer())


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


@intrinsic
def load(_: Any, address: Any, offset: Any) -> Any:
    """The vector that starts `offset` floats after an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_at(builder, *values), align=4)

    return _LANES(types.int64, types.int64), generate


@intrinsic
def store(_: Any, address: Any, offset: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _vector_at(builder, *values[:2]), align=4)

    return types.void(types.int64, types.int64, _LANES), generate


@intrinsic
def zeros(_: Any) -> Any:
    """A vector of zeros."""
    return _LANES(), lambda *_: _VECTOR(None)


@intrinsic
def plus_times(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """`total + factor * vector`, where `factor` is one number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(_in_every_lane(builder, values[1]), values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return _LANES(_LANES, types.float32, _LANES), generate


@intrinsic
def where_positive(_: Any, gate: Any, vector: Any) -> Any:
    """`vector`, with 0 in the lanes where `gate` is at most 0. A gate of NaN keeps its lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_open = builder.fcmp_unordered(">", values[0], _VECTOR(None))
        return builder.select(is_open, values[1], _VECTOR(None))

    return _LANES(_LANES, _LANES), generate
