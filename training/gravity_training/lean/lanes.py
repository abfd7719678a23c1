"""A vector of floats that compiled code keeps in registers. Numba has no spelling for one."""

from typing import Any

from llvmlite import ir
from numba import extending, types

from gravity_env.engine.intrinsics import intrinsic

LANES = 16
_VECTOR, _INT32 = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("gravity_lanes")
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _at(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    if isinstance(kind, types.Integer):
        data = builder.inttoptr(array, ir.FloatType().as_pointer())
    else:
        data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _everywhere(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The floats from `offset` on, counted through a contiguous array or from an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_at(context, builder, array, *values), align=4)

    return _LANES(array, types.int64), generate


@intrinsic
def number(_: Any, array: Any, offset: Any) -> Any:
    """The one float at `offset`, counted in the same way."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return types.float32(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _at(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, _LANES), generate


@intrinsic
def every(_: Any, value: Any) -> Any:
    """The same number in each lane."""
    return _LANES(types.float32), lambda _c, builder, _s, values: _everywhere(builder, values[0])


@intrinsic
def plus_times(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(_everywhere(builder, values[1]), values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return _LANES(_LANES, types.float32, _LANES), generate


@intrinsic
def where_positive(_: Any, gate: Any, lanes: Any) -> Any:
    """`lanes`, with 0 where `gate` is at most 0. A NaN passes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_open = builder.fcmp_unordered(">", values[0], _VECTOR(None))
        return builder.select(is_open, values[1], _VECTOR(None))

    return _LANES(_LANES, _LANES), generate
