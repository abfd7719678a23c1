"""Machine operations that Numba does not offer. Only compiled code can call them.

An `intrinsic` runs at compile time. Its parameters are the typing context and the Numba *types* of
the arguments. It returns a signature, and a function `generate` that emits LLVM's instructions from
`values`, which are the arguments themselves in the same order.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

LANES = 8  # the numbers in a vector
_BIT, _INT32, _INT64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
_POINTER = ir.IntType(8).as_pointer()


def stack_space(builder: Any, kind: Any) -> Any:
    """Stack room for an LLVM value, not initialised. It is reserved once, even inside a loop."""
    with builder.goto_entry_block():
        space = builder.alloca(kind)
    space.align = 32
    return space


def call_named(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    """Call a function of LLVM's, or one that the process exports."""
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def _copy(builder: Any, target: Any, source: Any, size: int) -> None:
    memcpy = builder.module.declare_intrinsic("llvm.memcpy", [_POINTER, _POINTER, _INT64])
    pointers = (builder.bitcast(pointer, _POINTER) for pointer in (target, source))
    builder.call(memcpy, [*pointers, _INT64(size), _BIT(0)])


def check_span(context: Any, builder: Any, start: Any, length: int, size: Any) -> None:
    """Emit a check that `length` items from `start` on fit in `size`, if bounds checks are on."""
    if context.enable_boundscheck:
        before = builder.icmp_signed("<", start, _INT64(0))
        beyond = builder.icmp_signed(">", builder.add(start, _INT64(length)), size)
        with builder.if_then(builder.or_(before, beyond)):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


@intrinsic
def clone(_: Any, record: Any) -> Any:
    """A copy of a record on the stack. It lasts until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        copy = stack_space(builder, context.get_data_type(record))
        _copy(builder, copy, values[0], record.size)
        return copy

    return record(record), generate


@intrinsic
def overwrite(_: Any, target: Any, source: Any) -> Any:
    """Copy a record over another, or as much of it as fits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _copy(builder, values[0], values[1], min(target.size, source.size))

    return types.void(target, source), generate


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the `Routine` at an address with a tuple of records, arrays and integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address_value, argument_tuple = values
        passed = []
        for index, kind in enumerate(arguments):
            value = builder.extract_value(argument_tuple, index)
            if isinstance(kind, types.Array):  # a routine gets only the pointer to the data
                value = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                value = context.cast(builder, value, kind, types.int64)
            passed.append(value)
        function_type = ir.FunctionType(_INT64, [value.type for value in passed])
        function = builder.inttoptr(address_value, function_type.as_pointer())
        return builder.call(function, passed)

    return types.int64(types.int64, arguments), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """The number of members of a bit set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The smallest member of a bit set that is not empty."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], _BIT(1))

    return types.int64(types.int64), generate


@intrinsic
def write_bits(_: Any, out: Any, start: Any, bits: Any) -> Any:
    """Write the lowest `LANES` of `bits` as ones and zeros, with no loop to be mispredicted."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        out_value, start_value, bits_value = values
        array = context.make_array(out)(context, builder, out_value)
        check_span(context, builder, start_value, LANES, array.nitems)

        vector = ir.VectorType(context.get_data_type(out.dtype), LANES)
        low_bits = builder.trunc(bits_value, ir.IntType(LANES))
        are_set = builder.bitcast(low_bits, ir.VectorType(_BIT, LANES))
        target = builder.bitcast(builder.gep(array.data, [start_value]), vector.as_pointer())
        ones_and_zeros = builder.select(are_set, vector([1] * LANES), vector(None))
        builder.store(ones_and_zeros, target, align=1)

    return types.void(out, types.int64, types.int64), generate


@intrinsic
def write_lanes(_: Any, out: Any, start: Any, value: Any) -> Any:
    """Write `LANES` copies of a value with one instruction."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        out_value, start_value, number = values
        array = context.make_array(out)(context, builder, out_value)
        check_span(context, builder, start_value, LANES, array.nitems)

        copies = ir.VectorType(number.type, LANES)(None)
        for lane in range(LANES):
            copies = builder.insert_element(copies, number, _INT32(lane))
        target = builder.bitcast(builder.gep(array.data, [start_value]), copies.type.as_pointer())
        builder.store(copies, target, align=1)

    return types.void(out, types.int64, out.dtype), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Hint that an address is about to be used. It reads nothing, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], _POINTER)
        hints = map(_INT32, (0, 2, 1))  # for a read; into the L2 cache; of data, not of code
        call_named(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)

    return types.void(types.int64), generate


@intrinsic
def array_at(_: Any, pointer: Any, start: Any, length: Any) -> Any:
    """An array of `length` items, from `start` items after a pointer.

    Numba's own `carray` needs the Numba runtime, which our code is compiled without.
    """
    kind = types.Array(pointer.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer_value, start_value, length_value = values
        array = context.make_array(kind)(context, builder)
        size = _INT64(context.get_abi_sizeof(context.get_data_type(pointer.dtype)))
        data = builder.gep(pointer_value, [start_value])
        context.populate_array(
            array, data=data, shape=[length_value], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(pointer, types.int64, types.int64), generate


@intrinsic
def on_stack(_: Any, dtype: Any) -> Any:
    """A record of the given dtype, not initialised. It lasts until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        record = stack_space(builder, context.get_data_type(dtype.dtype))
        record.align = 64
        return record

    return dtype.dtype(dtype), generate


@intrinsic
def word(_: Any, record: Any, index: Any) -> Any:
    """The eight bytes of a record from the offset 8 * `index` on, as an int64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.bitcast(values[0], _INT64.as_pointer())
        return builder.load(builder.gep(words, [values[1]]), align=1)

    return types.int64(record, types.int64), generate


@intrinsic
def record_at(_: Any, address: Any, dtype: Any) -> Any:
    """The record of the given dtype that lies at an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(dtype.dtype))

    return dtype.dtype(types.int64, dtype), generate


@intrinsic
def record_after(_: Any, first: Any, index: Any, dtype: Any) -> Any:
    """One of the records of the given dtype that follow `first` in memory."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first_value, index_value, _dtype = values
        skipped = builder.mul(index_value, _INT64(dtype.dtype.size))
        offset = builder.add(_INT64(first.size), skipped)
        found = builder.gep(builder.bitcast(first_value, _POINTER), [offset], inbounds=True)
        return builder.bitcast(found, context.get_value_type(dtype.dtype))

    return dtype.dtype(first, types.int64, dtype), generate
