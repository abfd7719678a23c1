"""A `Grid`: four rows of four 16-bit integers, which one vector instruction works on at once.

Operators act on each cell, as NumPy's do, and an integer stands for a grid with that integer in
every cell. A comparison gives 1 or 0. Only compiled code can use grids.

A grid is one LLVM vector of 16 cells, in which a cell has the index 4 * row + column.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types

from gravity_env.engine.intrinsics import check_span, intrinsic

Grid = Any
SIDE = 4

_CELLS = range(SIDE * SIDE)
_CELL, _INT32, _INT64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_CELL, len(_CELLS))


class _GridType(types.Type):  # type: ignore[misc]
    """Numba's type for a grid."""


_GRID = _GridType("Grid")
extending.register_model(_GridType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _picked(builder: Any, vector: Any, places: Iterable[int]) -> Any:
    """A vector of the cells of `vector` at the indices `places`, which may repeat."""
    picks = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(picks))(picks))


def _generator(build: Callable[..., Any]) -> Callable[..., Any]:
    """The `generate` function for `build(builder, *grids)`. Integer arguments become grids."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def as_grid(value: Any, kind: Any) -> Any:
            if kind == _GRID:
                return value
            cell = context.cast(builder, value, kind, types.int16)
            return _picked(builder, builder.bitcast(cell, ir.VectorType(_CELL, 1)), [0] * SIDE**2)

        return build(builder, *map(as_grid, values, signature.args))

    return generate


def _on_grids(build: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an intrinsic, for a `build` that makes a grid from grids."""
    argument_types = [kind if kind == _GRID else types.int64 for kind in kinds]
    return _GRID(*argument_types), _generator(build)


def _define(operation: Any, build: Callable[..., Any]) -> None:
    """Make a binary operator run `build`, if at least one of its operands is a grid."""
    extending.type_callable(operation)(
        lambda _: lambda one, other: _GRID if _GRID in (one, other) else None
    )
    for kinds in ((_GRID, _GRID), (_GRID, types.Integer), (types.Integer, _GRID)):
        extending.lower_builtin(operation, *kinds)(_generator(build))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, *sides: builder.zext(builder.icmp_signed(symbol, *sides), _VECTOR)


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(operator.eq, _comparison("=="))
_define(operator.ne, _comparison("!="))
_define(operator.lt, _comparison("<"))
_define(operator.gt, _comparison(">"))
_define(operator.ge, _comparison(">="))


def _lesser(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


def _greater(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed(">", one, other), one, other)


def _across_rows(combine: Callable[..., Any]) -> Any:
    """Make an intrinsic that reduces each row with `combine`, and fills the row with the result."""

    def build(builder: Any, grid: Any) -> Any:
        # Combine each cell with the one 2 columns away, and then with the one 1 away.
        for distance in (2, 1):
            partners = _picked(builder, grid, (cell ^ distance for cell in _CELLS))
            grid = combine(builder, grid, partners)
        return grid

    return intrinsic(lambda _, grid: _on_grids(build, grid))


row_sum = _across_rows(ir.IRBuilder.add)
row_min = _across_rows(_lesser)
row_max = _across_rows(_greater)


@intrinsic
def rows(_: Any) -> Any:
    """Each cell's row, from 0 to 3."""
    return _on_grids(lambda builder: _VECTOR([cell // SIDE for cell in _CELLS]))


@intrinsic
def columns(_: Any) -> Any:
    """Each cell's column, from 0 to 3."""
    return _on_grids(lambda builder: _VECTOR([cell % SIDE for cell in _CELLS]))


@intrinsic
def full(_: Any, number: Any) -> Any:
    """An integer in every cell."""
    return _on_grids(lambda builder, grid: grid, number)


@intrinsic
def where(_: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one` where `condition` is not 0, and elsewhere `other`."""

    def build(builder: Any, condition: Any, one: Any, other: Any) -> Any:
        return builder.select(builder.icmp_signed("!=", condition, _VECTOR(None)), one, other)

    return _on_grids(build, condition, one, other)


@intrinsic
def clip(_: Any, grid: Any, low: Any, high: Any) -> Any:
    def build(builder: Any, grid: Any, low: Any, high: Any) -> Any:
        return _greater(builder, low, _lesser(builder, high, grid))

    return _on_grids(build, grid, low, high)


@intrinsic
def transposed(_: Any, grid: Any) -> Any:
    places = [cell % SIDE * SIDE + cell // SIDE for cell in _CELLS]
    return _on_grids(lambda builder, grid: _picked(builder, grid, places), grid)


@intrinsic
def in_each_row(_: Any, numbers: Any) -> Any:
    """Four equal rows, from an array of four int8 or from the four 16-bit parts of an integer."""
    is_array = isinstance(numbers, types.Array)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if is_array:
            data = context.make_array(numbers)(context, builder, values[0]).data
            four_bytes = builder.bitcast(data, ir.VectorType(ir.IntType(8), SIDE).as_pointer())
            row = builder.sext(builder.load(four_bytes, align=1), ir.VectorType(_CELL, SIDE))
        else:
            row = builder.bitcast(values[0], ir.VectorType(_CELL, SIDE))
        return _picked(builder, row, (cell % SIDE for cell in _CELLS))

    return _GRID(numbers if is_array else types.int64), generate


@intrinsic
def first_row(_: Any, grid: Any) -> Any:
    """Row 0 as the four 16-bit parts of an integer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(_picked(builder, values[0], range(SIDE)), _INT64)

    return types.int64(_GRID), generate


@intrinsic
def first_cell(_: Any, grid: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(builder.extract_element(values[0], _INT32(0)), _INT64)

    return types.int64(_GRID), generate


@intrinsic
def bit_set(_: Any, grid: Any) -> Any:
    """The cells that are not 0, as a set in which a cell is bit 4 * row + column."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        are_set = builder.icmp_signed("!=", values[0], _VECTOR(None))
        return builder.zext(builder.bitcast(are_set, ir.IntType(len(_CELLS))), _INT64)

    return types.int64(_GRID), generate


@intrinsic
def write_grid(_: Any, out: Any, start: Any, stride: Any, grid: Any, units: Any, shape: Any) -> Any:
    """Write a grid into the float32 array `out`, with each column scaled by its unit:

        out[start + row * stride + column] = grid[row, column] * units[column]

    `shape` is how many rows and columns to write: three or four of each.
    """
    floats = ir.VectorType(ir.FloatType(), SIDE)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        out_value, start_value, stride_value, grid_value, unit_tuple, shape_tuple = values
        array = context.make_array(out)(context, builder, out_value)

        scale = floats(None)
        for column in range(SIDE):
            unit = builder.extract_value(unit_tuple, column)
            scale = builder.insert_element(scale, unit, _INT32(column))
        cells = builder.sitofp(grid_value, ir.VectorType(floats.element, len(_CELLS)))
        cells = builder.fmul(cells, _picked(builder, scale, (cell % SIDE for cell in _CELLS)))

        has_last_row, has_last_column = (
            builder.icmp_signed("==", builder.extract_value(shape_tuple, axis), _INT64(SIDE))
            for axis in range(2)
        )

        def write_row(row: int, width: int) -> None:
            offset = builder.add(start_value, builder.mul(stride_value, _INT64(row)))
            check_span(context, builder, offset, width, array.nitems)
            part = _picked(builder, cells, range(SIDE * row, SIDE * row + width))
            target = builder.bitcast(builder.gep(array.data, [offset]), part.type.as_pointer())
            builder.store(part, target, align=4)

        # A store has a fixed width, so there is one branch for four columns and one for three.
        with builder.if_else(has_last_column) as branches:
            for branch, width in zip(branches, (SIDE, SIDE - 1), strict=True):
                with branch:
                    for row in range(SIDE - 1):
                        write_row(row, width)
                    with builder.if_then(has_last_row):
                        write_row(SIDE - 1, width)

    units_type = types.UniTuple(types.float32, SIDE)
    shape_type = types.UniTuple(types.int64, 2)
    return types.void(out, types.int64, types.int64, _GRID, units_type, shape_type), generate
