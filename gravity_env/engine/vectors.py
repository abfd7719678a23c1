"""A `Vector`: eight numbers, of int32, float32 or float64, which are worked on at once (SIMD).

Each number is in one *lane*. Operators, `min`, `max` and `abs` act on each lane, with NumPy's rules
for types and rounding. A number stands for a vector with that number in every lane, and a
comparison gives 1 or 0.

A function that uses `where` in place of `if`, and `look_up` in place of indexing, takes numbers and
vectors alike. So one copy of a rule serves for one move, and for eight. Only compiled code can use
vectors.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types

from gravity_env.engine.intrinsics import LANES, call_named, intrinsic

Vector = Any
Numbers = Any
"""A number or a vector."""

HALF = LANES // 2
_BIT, _INT32, _DOUBLE = ir.IntType(1), ir.IntType(32), ir.DoubleType()
_NUMBERS = (types.Boolean, types.Integer, types.Float)


class VectorType(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of one kind of number."""

    def __init__(self, lane: Any, machine_type: Any):
        super().__init__(f"Vector({lane})")
        self.lane = lane
        self.machine_type = machine_type

    def unify(self, _: Any, other: Any) -> Any:
        """The type of a variable that starts as a number and goes on as a vector."""
        return common_type(self, other)


INTEGERS = VectorType(types.int32, ir.VectorType(_INT32, LANES))
SINGLES = VectorType(types.float32, ir.VectorType(ir.FloatType(), LANES))
# Doubles are kept in two halves. One instruction on 512 bits can lower a Xeon's clock by a quarter.
DOUBLES = VectorType(types.float64, ir.ArrayType(ir.VectorType(_DOUBLE, HALF), 2))
extending.register_model(VectorType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, kind.machine_type)
)


def is_vector(kind: Any) -> bool:
    return isinstance(kind, VectorType)


def common_type(*kinds: Any) -> Any:
    """The type of arithmetic on numbers and vectors, or None if there is anything else."""
    if not all(isinstance(kind, (VectorType, *_NUMBERS)) for kind in kinds):
        return None
    has_float = any(isinstance(kind, types.Float) for kind in kinds)
    if not any(map(is_vector, kinds)):
        return types.float64 if has_float else types.int64
    if SINGLES in kinds and DOUBLES not in kinds:
        return SINGLES
    return DOUBLES if has_float or DOUBLES in kinds else INTEGERS


# How operations become LLVM's instructions.


def shuffled(builder: Any, one: Any, other: Any, places: Sequence[int]) -> Any:
    """A vector of the lanes `places` of two LLVM vectors, counted as if laid end to end."""
    return builder.shuffle_vector(one, other, ir.VectorType(_INT32, len(places))(list(places)))


def _halves(builder: Any, vector: Any) -> list[Any]:
    if vector.type == DOUBLES.machine_type:
        return [builder.extract_value(vector, half) for half in range(2)]
    return [shuffled(builder, vector, vector, range(first, first + HALF)) for first in (0, HALF)]


def _from_halves(builder: Any, low: Any, high: Any) -> Any:
    if low.type.element != _DOUBLE:
        return shuffled(builder, low, high, range(LANES))
    with_low = builder.insert_value(DOUBLES.machine_type(None), low, 0)
    return builder.insert_value(with_low, high, 1)


def _lanewise(builder: Any, instruction: Callable[..., Any], *vectors: Any) -> Any:
    """Apply an instruction to whole vectors, or to each half if there are doubles among them."""
    if all(vector.type != DOUBLES.machine_type for vector in vectors):
        return instruction(*vectors)
    halves = [_halves(builder, vector) for vector in vectors]
    return _from_halves(builder, *map(instruction, *halves))


def _converted(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Cast a number, or a vector of another type, to the vector type `target`."""
    if not is_vector(source):
        number = context.cast(builder, value, source, target.lane)
        first = builder.insert_element(ir.VectorType(number.type, HALF)(None), number, _INT32(0))
        half = shuffled(builder, first, first, [0] * HALF)
        return _from_halves(builder, half, half)
    if (source, target) == (INTEGERS, SINGLES):
        return builder.sitofp(value, SINGLES.machine_type)

    # What is left is a cast to or from doubles, which is done by halves.
    convert = {INTEGERS: builder.sitofp, SINGLES: builder.fpext, DOUBLES: builder.fptrunc}[source]
    half_type = ir.VectorType(context.get_value_type(target.lane), HALF)
    return _from_halves(builder, *(convert(half, half_type) for half in _halves(builder, value)))


for _source in (VectorType, *_NUMBERS):
    extending.lower_cast(_source, VectorType)(_converted)


def _is_true(builder: Any, integers: Any) -> Any:
    return builder.icmp_signed("!=", integers, integers.type(None))


def _compare(builder: Any, symbol: str, one: Any, other: Any) -> Any:
    compare = builder.icmp_signed if one.type.element == _INT32 else builder.fcmp_ordered
    return compare(symbol, one, other)


def _lesser(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(_compare(builder, "<", other, one), other, one)


def _greater(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(_compare(builder, ">", other, one), other, one)


def _define(
    operation: Any, instruction: Callable[..., Any], result_of: Callable[[Any], Any]
) -> None:
    """Make an operation apply `instruction(builder, one, other)` to vectors of one type.

    `result_of` gives the result's type from the operands' common one, or None to refuse them.
    """

    def typer(one: Any, other: Any) -> Any:
        common = common_type(one, other)
        return result_of(common) if is_vector(common) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = common_type(*signature.args, signature.return_type)
        pairs = zip(values, signature.args, strict=True)
        operands = [context.cast(builder, value, kind, common) for value, kind in pairs]
        result = _lanewise(builder, partial(instruction, builder), *operands)
        is_comparison = result.type.element == _BIT
        return builder.zext(result, INTEGERS.machine_type) if is_comparison else result

    extending.type_callable(operation)(lambda _: typer)
    extending.lower_builtin(operation, VectorType, VectorType)(generate)
    for number in _NUMBERS:
        extending.lower_builtin(operation, VectorType, number)(generate)
        extending.lower_builtin(operation, number, VectorType)(generate)


def _define_arithmetic(name: str, on_integers: str | None, on_floats: str | None) -> None:
    """Define an operator and its in-place form, such as + and +=, by LLVM's instructions.

    With no instruction `on_integers`, integers become doubles. With none `on_floats`, floats are
    refused.
    """

    def instruction(builder: Any, one: Any, other: Any) -> Any:
        chosen = on_integers if one.type.element == _INT32 else on_floats
        return getattr(builder, str(chosen))(one, other)

    def result_of(common: Any) -> Any:
        if common == INTEGERS:
            return INTEGERS if on_integers else DOUBLES
        return common if on_floats else None

    for form in (name, f"i{name}"):
        _define(getattr(operator, f"__{form}__"), instruction, result_of)


def _define_comparison(operation: Any, symbol: str) -> None:
    _define(
        operation, lambda builder, *sides: _compare(builder, symbol, *sides), lambda _: INTEGERS
    )


_define_arithmetic("add", "add", "fadd")
_define_arithmetic("sub", "sub", "fsub")
_define_arithmetic("mul", "mul", "fmul")
_define_arithmetic("truediv", None, "fdiv")
_define_arithmetic("and", "and_", None)
_define_arithmetic("or", "or_", None)
_define_arithmetic("xor", "xor", None)
_define_arithmetic("lshift", "shl", None)
_define_arithmetic("rshift", "ashr", None)
_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define(min, _lesser, lambda common: common)
_define(max, _greater, lambda common: common)


def _absolute(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    halves = _halves(builder, values[0])
    return _from_halves(
        builder, *(call_named(builder, "llvm.fabs.v4f64", half.type, half) for half in halves)
    )


extending.type_callable(abs)(lambda _: lambda value: value if value == DOUBLES else None)
extending.lower_builtin(abs, VectorType)(_absolute)


def _with_field_type(kind: Any, part: Any) -> Any:
    """The named tuple type `kind` with every field of the type `part`; for other types, `part`."""
    if isinstance(kind, types.BaseNamedTuple):
        return types.NamedUniTuple(part, len(kind), kind.instance_class)
    return part


def _parts(context: Any, builder: Any, value: Any, kind: Any, target: Any) -> list[Any]:
    """Each field of a named tuple, or else the value itself, as the type `target`."""
    if not isinstance(kind, types.BaseNamedTuple):
        return [context.cast(builder, value, kind, target)]
    return [
        context.cast(builder, builder.extract_value(value, index), field_type, target)
        for index, field_type in enumerate(kind)
    ]


def _from_parts(context: Any, builder: Any, kind: Any, parts: Sequence[Any]) -> Any:
    """The inverse of `_parts`: a value of the type `kind`."""
    is_tuple = isinstance(kind, types.BaseNamedTuple)
    return context.make_tuple(builder, kind, parts) if is_tuple else parts[0]


def _conversion(source: Any, target: Any) -> Any:
    """The signature and code of an intrinsic that casts a value, or a named tuple's fields."""
    result = _with_field_type(source, target)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = _parts(context, builder, values[0], source, target)
        return _from_parts(context, builder, result, parts)

    return result(source), generate


# What compiled code calls.


@intrinsic
def in_every_lane(_: Any, integers: Any) -> Any:
    """An integer as a vector, or a named tuple of integers as one of vectors."""
    return _conversion(integers, INTEGERS)


@intrinsic
def as_float32(_: Any, numbers: Any) -> Any:
    return _conversion(numbers, SINGLES if is_vector(numbers) else types.float32)


@intrinsic
def as_float64(_: Any, numbers: Any) -> Any:
    return _conversion(numbers, DOUBLES if is_vector(numbers) else types.float64)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """The vector 0, 1, ..., 7."""
    return INTEGERS(), lambda *_: INTEGERS.machine_type(list(range(LANES)))


@intrinsic
def last_lane(_: Any, integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(builder.extract_element(values[0], _INT32(LANES - 1)), ir.IntType(64))

    return types.int64(INTEGERS), generate


@intrinsic
def where(_: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one` where `condition` is not 0, and elsewhere `other`. Both may be named tuples."""
    choices = [*one, *other] if isinstance(one, types.BaseNamedTuple) else [one, other]
    part = common_type(condition, *choices)
    result = _with_field_type(one, part)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        condition_value, one_value, other_value = values
        holds = _is_true(builder, condition_value)
        select = builder.select
        if is_vector(condition):
            select = partial(_lanewise, builder, builder.select)
        firsts = _parts(context, builder, one_value, one, part)
        seconds = _parts(context, builder, other_value, other, part)
        parts = [select(holds, *pair) for pair in zip(firsts, seconds, strict=True)]
        return _from_parts(context, builder, result, parts)

    return result(condition, one, other), generate


@intrinsic
def is_any(_: Any, integers: Any) -> Any:
    """Whether an integer, or any lane of a vector, is not 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        holds = _is_true(builder, values[0])
        if is_vector(integers):
            return _is_true(builder, builder.bitcast(holds, ir.IntType(LANES)))
        return holds

    return types.boolean(integers), generate


def _across_lanes(kind: VectorType, combine: Callable[..., Any]) -> Any:
    """Make an intrinsic that reduces a vector to one number with `combine`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Combine each lane with the one 4 away, then 2 away, then 1 away.
        half = combine(builder, *_halves(builder, values[0]))
        for distance in (2, 1):
            partners = shuffled(builder, half, half, [lane ^ distance for lane in range(HALF)])
            half = combine(builder, half, partners)
        found = builder.extract_element(half, _INT32(0))
        return context.cast(builder, found, kind.lane, signature.return_type)

    return intrinsic(lambda _, vector: (common_type(kind.lane)(kind), generate))


largest = _across_lanes(DOUBLES, _greater)  # the largest number in a vector
union = _across_lanes(INTEGERS, ir.IRBuilder.or_)  # the members of any of a vector's bit sets


@intrinsic
def lowest_members(_: Any, bit_sets: Any) -> Any:
    """The smallest member of each lane's bit set, or 32 where that is empty."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_named(builder, "llvm.cttz.v8i32", values[0].type, values[0], _BIT(0))

    return INTEGERS(INTEGERS), generate


@intrinsic
def count_members(_: Any, bit_sets: Any) -> Any:
    """The number of members of a bit set, or of each lane's bit set."""
    result = common_type(bit_sets)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if is_vector(result):
            return call_named(builder, "llvm.ctpop.v8i32", values[0].type, values[0])
        return builder.ctpop(values[0])

    return result(result), generate
