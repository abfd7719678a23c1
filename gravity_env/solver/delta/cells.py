"""Vector operations on cells, written in LLVM's IR since Numba has no vector type.

A *cell* is four float32 numbers, or *lanes*, about one choice:

    lane    0              1              KEY                     COUNT
            a win chance   a win chance   what the mover ranks    1
                                          its choices by

Adding up the cells with the best key and dividing by the count gives the outcome of a uniform pick
among them. Each operation works on WIDTH cells at once. Only compiled code can call the intrinsics.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import intrinsic
from gravity_env.games.values import TIE

LANES = 4  # the numbers in a cell
WIDTH = 4  # the cells in a vector
KEY = 2
COUNT = 3
LANE_BYTES = 4
CELL_BYTES = LANE_BYTES * LANES
VECTOR_BYTES = CELL_BYTES * WIDTH

Cells = Any
"""WIDTH cells in a register."""

_PART_BYTES = 2**26  # that `new_cells` fills at once, so that Ctrl-C is heard between the parts
_VECTOR_LANES = LANES * WIDTH
_VECTOR = ir.VectorType(ir.FloatType(), _VECTOR_LANES)


class _CellsType(types.Type):  # type: ignore[misc]
    """Numba's type for `Cells`."""


_CELLS = _CellsType("Cells")
extending.register_model(_CellsType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def new_cells(*shape: int) -> Array:
    """Cells of zeros with a count of 1, aligned so that no vector straddles two cache lines."""
    size = math.prod(shape) * CELL_BYTES
    memory = np.zeros(size + VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % VECTOR_BYTES
    cells = memory[start : start + size].view(np.float32).reshape(*shape, LANES)
    for part in np.array_split(cells, size // _PART_BYTES + 1):
        part[..., COUNT] = 1
    return cells


def _emit(signature: Any, build: Callable[..., Any]) -> Any:
    """What an intrinsic returns: its signature, and code from `build(builder, *arguments)`."""
    return signature, lambda _context, builder, _signature, values: build(builder, *values)


def _shuffle(builder: Any, one: Any, other: Any, picks: Any) -> Any:
    """A vector of the lanes `picks`, which count through `one` and then through `other`."""
    picks = list(picks)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(one, other, mask)


def _reorder(builder: Any, cells: Any, lanes: list[int]) -> Any:
    """The cells, with the lanes of each taken in the order `lanes`."""
    picks = (LANES * cell + lane for cell in range(WIDTH) for lane in lanes)
    return _shuffle(builder, cells, cells, picks)


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=4)


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """Cells with one number in every lane."""

    def build(builder: Any, number: Any) -> Any:
        single = builder.fptrunc(number, _VECTOR.element)
        first = builder.insert_element(_VECTOR(None), single, ir.IntType(32)(0))
        return _shuffle(builder, first, first, [0] * _VECTOR_LANES)

    return _emit(_CELLS(types.float64), build)


@intrinsic
def load(_: Any, address: Any) -> Any:
    """The cells that lie in a row at an address."""
    return _emit(_CELLS(types.int64), lambda builder, at: _read(builder, at, _VECTOR))


@intrinsic
def key_at(_: Any, address: Any) -> Any:
    """The key of the one cell at an address."""

    def build(builder: Any, at: Any) -> Any:
        return _read(builder, builder.add(at, at.type(LANE_BYTES * KEY)), _VECTOR.element)

    return _emit(types.float32(types.int64), build)


@intrinsic
def gather(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """The cells at four addresses."""

    def build(builder: Any, *addresses: Any) -> Any:
        cell_type = ir.VectorType(_VECTOR.element, LANES)
        cells = [_read(builder, at, cell_type) for at in addresses]
        first_half = _shuffle(builder, cells[0], cells[1], range(2 * LANES))
        second_half = _shuffle(builder, cells[2], cells[3], range(2 * LANES))
        return _shuffle(builder, first_half, second_half, range(_VECTOR_LANES))

    return _emit(_CELLS(*[types.int64] * WIDTH), build)


@intrinsic
def store(_: Any, address: Any, cells: Any) -> Any:
    """Write the cells in a row at an address."""

    def build(builder: Any, at: Any, cells: Any) -> None:
        builder.store(cells, builder.inttoptr(at, _VECTOR.as_pointer()), align=4)

    return _emit(types.void(types.int64, _CELLS), build)


@intrinsic
def add(_: Any, one: Any, other: Any) -> Any:
    return _emit(_CELLS(_CELLS, _CELLS), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def multiply(_: Any, one: Any, other: Any) -> Any:
    return _emit(_CELLS(_CELLS, _CELLS), lambda builder, a, b: builder.fmul(a, b))


@intrinsic
def maximum(_: Any, one: Any, other: Any) -> Any:
    """The larger number in each lane."""

    def build(builder: Any, one: Any, other: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", one, other), one, other)

    return _emit(_CELLS(_CELLS, _CELLS), build)


@intrinsic
def add_if_tied(_: Any, total: Any, cells: Any, top: Any) -> Any:
    """`total` plus those cells whose key ties with that of `top`. The sum's keys mean nothing."""

    def build(builder: Any, total: Any, cells: Any, top: Any) -> Any:
        # The KEY lane's result is unused, so it takes lane 0 to make the two shuffles differ. Given
        # two equal shuffles, LLVM would shuffle the comparison, which takes twice as long.
        best_keys = _reorder(builder, top, [KEY, KEY, 0, KEY])
        threshold = builder.fsub(best_keys, _VECTOR([TIE] * _VECTOR_LANES))
        tied = builder.fcmp_ordered(">=", _reorder(builder, cells, [KEY] * LANES), threshold)
        return builder.select(tied, builder.fadd(total, cells), total)

    return _emit(_CELLS(_CELLS, _CELLS, _CELLS), build)


@intrinsic
def averaged(_: Any, total: Any) -> Any:
    """Sums of cells, each divided by its count."""

    def build(builder: Any, total: Any) -> Any:
        return builder.fdiv(total, _reorder(builder, total, [COUNT] * LANES))

    return _emit(_CELLS(_CELLS), build)


@intrinsic
def with_keys(_: Any, cells: Any, source: Any) -> Any:
    """The cells, with the keys of `source`."""
    picks = [lane + _VECTOR_LANES if lane % LANES == KEY else lane for lane in range(_VECTOR_LANES)]
    return _emit(_CELLS(_CELLS, _CELLS), lambda builder, a, b: _shuffle(builder, a, b, picks))


@intrinsic
def rotated(_: Any, cells: Any) -> Any:
    """The cells with their lanes (first, second, key) changed to (key, first, second)."""
    return _emit(_CELLS(_CELLS), lambda builder, a: _reorder(builder, a, [KEY, 0, 1, COUNT]))
