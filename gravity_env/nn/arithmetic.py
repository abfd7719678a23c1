"""Arithmetic on the vectors of `lanes`, so that a formula can be written as it is for one number.

The operators + - * / act on each lane, and a number stands for a vector that is full of it. NaN
passes through everything here.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from gravity_env.engine.compiler import inlined
from gravity_env.engine.intrinsics import intrinsic
from gravity_env.nn.lanes import _LANES, _VECTOR, LANES, _in_every_lane

Vector = Any

_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def _generator(build: Callable[..., Any]) -> Callable[..., Any]:
    """The code of an operation that `build` does on vectors, for arguments that may be numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if kind == _LANES
            else _in_every_lane(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return build(builder, *vectors)

    return generate


def _define(operation: Any, instruction: Callable[..., Any]) -> None:
    def build(builder: Any, one: Any, other: Any) -> Any:
        return instruction(builder, one, other, flags=["contract"])  # a * b + c may round once

    extending.type_callable(operation)(
        lambda _: lambda one, other: _LANES if _LANES in (one, other) else None
    )
    for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        extending.lower_builtin(operation, *kinds)(_generator(build))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def full(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return _LANES(number), _generator(lambda builder, vector: vector)


@intrinsic
def if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left > right`, and `otherwise` in the rest."""

    def build(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _LANES(left, right, then, otherwise), _generator(build)


@inlined
def first_lanes(vector: Vector, count: int) -> Vector:
    """`vector`, with 0 in the lanes from `count` on."""
    return if_above(count, _lane_numbers(), vector, 0.0)


@intrinsic
def _lane_numbers(_: Any) -> Any:
    return _LANES(), lambda *_: _VECTOR([float(lane) for lane in range(LANES)])


@intrinsic
def sum_of_lanes(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in every lane."""

    def build(builder: Any, total: Any) -> Any:
        for bit in reversed(range(LANES.bit_length() - 1)):
            partners = _INTEGERS([lane ^ (1 << bit) for lane in range(LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return total

    return _LANES(_LANES), _generator(build)


@intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        return builder.extract_element(vector, _INTEGERS.element(0))

    return types.float32(_LANES), _generator(build)


@inlined
def clip(x: Vector, low: float, high: float) -> Vector:
    return if_above(x, high, high, if_above(low, x, low, x))


# The exponential function

_ROUNDER = 1.5 * 2**23  # a float32 this large has no fraction, so adding it rounds
# log(2) as a sum. The first part has so few bits that a whole number times it is exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.693359375, -2.12194440e-4
_LOG2_E = 1.44269504  # 1 / log(2)
_EXPONENT_BIAS, _MANTISSA_BITS = 127, 23  # of a float32
EXP_LIMIT = 30.0  # enough for any activation, and products of the results are never subnormal


@intrinsic
def _power_of_two(_: Any, shifted: Any) -> Any:
    """2^n, from n + `_ROUNDER`, whose lowest bits are those of n."""

    def build(builder: Any, shifted: Any) -> Any:
        bits = builder.bitcast(shifted, _INTEGERS)
        exponent = builder.add(bits, _INTEGERS([_EXPONENT_BIAS] * LANES))
        return builder.bitcast(builder.shl(exponent, _INTEGERS([_MANTISSA_BITS] * LANES)), _VECTOR)

    return _LANES(_LANES), _generator(build)


@inlined
def _parts_of_exp(x: Vector) -> tuple[Vector, Vector]:
    """2^n and exp(r) - 1, where x = n log(2) + r and n is whole. The latter is Taylor's series."""
    x = clip(x, -EXP_LIMIT, EXP_LIMIT)
    shifted = x * _LOG2_E + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * _LOG_2_HIGH - n * _LOG_2_LOW
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    return _power_of_two(shifted), r + r * r * series


@inlined
def exp(x: Vector) -> Vector:
    """exp(x) to float32's precision, with x clipped to between -30 and 30."""
    power, rest = _parts_of_exp(x)
    return power * rest + power


@inlined
def expm1(x: Vector) -> Vector:
    """exp(x) - 1, which keeps its precision near 0. It clips x as `exp` does."""
    power, rest = _parts_of_exp(x)
    return power * rest + (power - 1.0)
