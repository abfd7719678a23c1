"""Reading vectors from tables and arrays, and writing them into observations."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types

from gravity_env.engine.intrinsics import LANES, check_span, intrinsic
from gravity_env.engine.vectors import (
    DOUBLES,
    INTEGERS,
    SINGLES,
    common_type,
    is_vector,
    shuffled,
)

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _each_lane(builder: Any, integers: Any) -> list[Any]:
    return [builder.extract_element(integers, _INT32(lane)) for lane in range(LANES)]


def _each_index(builder: Any, integers: Any) -> list[Any]:
    """Each lane of a vector as an int64, for use as an index."""
    return [builder.zext(integer, _INT64) for integer in _each_lane(builder, integers)]


def _joined(builder: Any, items: Sequence[Any]) -> Any:
    """One vector from `LANES` numbers."""
    vector = ir.VectorType(items[0].type, LANES)(None)
    for lane, item in enumerate(items):
        vector = builder.insert_element(vector, item, _INT32(lane))
    return vector


def _load(builder: Any, first: Any, item: Any) -> Any:
    """The vector of `LANES` numbers of the LLVM type `item`, from the pointer `first` on."""
    return builder.load(builder.bitcast(first, ir.VectorType(item, LANES).as_pointer()), align=1)


def _widened(context: Any, builder: Any, items: Any, dtype: Any) -> Any:
    """Convert a vector that was loaded as `dtype`: integers to int32, and float32 to float64."""
    if dtype == types.float32:
        return context.cast(builder, items, SINGLES, DOUBLES)
    extend = builder.sext if dtype.signed else builder.zext
    return extend(items, INTEGERS.machine_type)


@intrinsic
def look_up(_: Any, table: Any, *indices: Any) -> Any:
    """`table[indices]`, where any index may be a vector.

    The table is a field of a record. It holds integers of up to 32 bits, or float32, which comes
    out as float64.
    """
    result = common_type(table.dtype, *indices)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table_value, index_tuple = values
        first = context.make_array(table)(context, builder, table_value).data

        # Find the address of each lane's item, one axis at a time.
        addresses = [first] * (LANES if is_vector(result) else 1)
        for axis, kind in enumerate(indices):
            index = builder.extract_value(index_tuple, axis)
            if is_vector(kind):
                lane_indices = _each_index(builder, index)
            else:
                lane_indices = [context.cast(builder, index, kind, types.int64)] * len(addresses)
            stride = _INT64(math.prod(table.shape[axis + 1 :]))
            for lane, lane_index in enumerate(lane_indices):
                check_span(context, builder, lane_index, 1, _INT64(table.shape[axis]))
                addresses[lane] = builder.gep(addresses[lane], [builder.mul(lane_index, stride)])

        if not is_vector(result):
            return context.cast(builder, builder.load(addresses[0]), table.dtype, result)
        if table.shape == (LANES,):  # it fits a register, and LLVM makes this one instruction
            whole = _load(builder, first, context.get_data_type(table.dtype))
            items = [builder.extract_element(whole, lane) for lane in _each_lane(builder, index)]
        else:  # on many processors, the instruction that gathers is slower than eight loads
            items = [builder.load(address) for address in addresses]
        return _widened(context, builder, _joined(builder, items), table.dtype)

    return result(table, types.StarArgTuple.from_types(indices)), generate


@intrinsic
def read_vector(_: Any, array: Any, start: Any) -> Any:
    """The eight items of an array of integers from `start` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array_value, start_value = values
        source = context.make_array(array)(context, builder, array_value)
        check_span(context, builder, start_value, LANES, source.nitems)
        first = builder.gep(source.data, [start_value])
        items = _load(builder, first, context.get_data_type(array.dtype))
        return _widened(context, builder, items, array.dtype)

    return INTEGERS(array, types.int64), generate


def _store(context: Any, builder: Any, out: Any, start: Any, floats: Any) -> None:
    check_span(context, builder, start, LANES, out.nitems)
    target = builder.bitcast(builder.gep(out.data, [start]), floats.type.as_pointer())
    builder.store(floats, target, align=4)


@intrinsic
def write_vector(_: Any, out: Any, start: Any, vector: Any) -> Any:
    """Write a vector into the float32 array `out`, from `start` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        out_value, start_value, vector_value = values
        array = context.make_array(out)(context, builder, out_value)
        floats = context.cast(builder, vector_value, vector, SINGLES)
        _store(context, builder, array, start_value, floats)

    return types.void(out, types.int64, vector), generate


@intrinsic
def write_rows(_: Any, out: Any, starts: Any, columns: Any) -> Any:
    """Write a row for each lane into the float32 array `out`:

        out[starts[lane] + column] = columns[column][lane]

    `columns` is a tuple of eight or more numbers or vectors.
    """
    # The columns are written in blocks of eight. The last block may overlap the one before.
    last_block = len(columns) - LANES

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        out_value, starts_value, column_tuple = values
        array = context.make_array(out)(context, builder, out_value)
        floats = [
            context.cast(builder, builder.extract_value(column_tuple, column), kind, SINGLES)
            for column, kind in enumerate(columns)
        ]
        row_starts = _each_index(builder, starts_value)
        for first in (*range(0, last_block, LANES), last_block):
            rows = _transposed(builder, floats[first : first + LANES])
            for row_start, row in zip(row_starts, rows, strict=True):
                _store(context, builder, array, builder.add(row_start, _INT64(first)), row)

    return types.void(out, INTEGERS, columns), generate


def _transposed(builder: Any, vectors: Sequence[Any]) -> list[Any]:
    """Eight columns as eight rows, in the three rounds of shuffles that processors are made for."""
    # A round pairs the vectors that lie `distance` apart. Each pair gives two new vectors, whose
    # lanes `low` and `high` name. Lanes 8 to 15 are those of the pair's second vector.
    rounds = (
        (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    )
    for distance, low, high in rounds:
        mixed = []
        for index in range(LANES):
            first = vectors[index & ~distance]
            second = vectors[index | distance]
            lanes = high if index & distance else low
            mixed.append(shuffled(builder, first, second, lanes))
        vectors = mixed
    # The rounds leave the middle two of each four rows swapped.
    return [vectors[index] for index in (0, 2, 1, 3, 4, 6, 5, 7)]
