"""Machine operations that Numba has no spelling for. Only compiled code can call them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

LANES = 8
_INT64 = ir.IntType(64)


@intrinsic
def clone(_: Any, record: Any) -> Any:
    """A copy of a record on the stack. It lasts until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = cgutils.alloca_once(builder, arguments[0].type.pointee)
        copy.align = 32
        cgutils.raw_memcpy(builder, copy, arguments[0], _INT64(record.size), 1)
        return copy

    return record(record), generate


@intrinsic
def overwrite(_: Any, target: Any, source: Any) -> Any:
    """Copy a record over another, or as much of it as fits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.raw_memcpy(builder, *arguments, _INT64(min(target.size, source.size)), 1)

    return types.void(target, source), generate


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the `Routine` at an address with a tuple of records, arrays and integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                value = context.cast(builder, value, kind, types.int64)
            passed.append(value)
        function = ir.FunctionType(_INT64, [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return types.int64(types.int64, arguments), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """The number of members of a bit set."""
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The smallest member of a bit set that is not empty."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def write_bits(_: Any, out: Any, start: Any, bits: Any) -> Any:
    """Write the lowest `LANES` of `bits` as ones and zeros, with no loop to be mispredicted."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(out)(context, builder, values[0])
        if context.enable_boundscheck:
            for index in (values[1], builder.add(values[1], _INT64(LANES - 1))):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
        vector = ir.VectorType(context.get_data_type(out.dtype), LANES)
        low = builder.trunc(values[2], ir.IntType(LANES))
        are_set = builder.bitcast(low, ir.VectorType(cgutils.bool_t, LANES))
        target = builder.bitcast(builder.gep(array.data, [values[1]]), vector.as_pointer())
        builder.store(builder.select(are_set, vector([1] * LANES), vector(None)), target, align=1)

    return types.void(out, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Hint that an address is about to be written. It reads nothing, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        int32, pointer = cgutils.int32_t, builder.inttoptr(values[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [pointer, int32(1), int32(3), int32(1)])  # write, keep near, data

    return types.void(types.int64), generate


@intrinsic
def array_at(_: Any, pointer: Any, start: Any, length: Any) -> Any:
    """The array from `start` items after a pointer. Numba's `carray` needs its runtime."""
    kind = types.Array(pointer.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = _INT64(context.get_abi_sizeof(context.get_data_type(pointer.dtype)))
        data = builder.gep(values[0], [values[1]])
        context.populate_array(
            array, data=data, shape=[values[2]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(pointer, types.int64, types.int64), generate


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """The largest member of a bit set that is not empty."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(_INT64(63), builder.ctlz(values[0], cgutils.true_bit))

    return types.int64(types.int64), generate


@intrinsic
def on_stack(_: Any, dtype: Any) -> Any:
    """A record of the given dtype, not initialised. It lasts until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            record = builder.alloca(context.get_data_type(dtype.dtype))
        record.align = 64
        return record

    return dtype.dtype(dtype), generate


@intrinsic
def word(_: Any, record: Any, index: Any) -> Any:
    """Eight bytes of a record as an integer."""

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
