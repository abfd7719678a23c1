"""Vectors of cells, which Numba has no spelling for. Only compiled code can call the intrinsics.

A *cell* is four float32 numbers about one choice: two win chances, the KEY by which the mover
judges it, and a COUNT of 1. Adding up the cells with the best key and dividing by the count gives
the outcome of a uniform pick among them. Each operation works on WIDTH cells at once.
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

LANES, WIDTH = 4, 4
KEY, COUNT = 2, 3
CELL_BYTES = 4 * LANES
VECTOR_BYTES = CELL_BYTES * WIDTH

Cells = Any
"""WIDTH cells in a register."""

_SIZE = LANES * WIDTH
_VECTOR = ir.VectorType(ir.FloatType(), _SIZE)


class _CellsType(types.Type):  # type: ignore[misc]
    pass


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
    for part in np.array_split(cells, size // 2**26 + 1):  # Ctrl-C is heard between the parts
        part[..., COUNT] = 1
    return cells


def _emit(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda _context, builder, _signature, values: build(builder, *values)


def _shuffle(builder: Any, one: Any, other: Any, picks: Any) -> Any:
    picks = list(picks)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(one, other, mask)


def _reorder(builder: Any, cells: Any, lanes: list[int]) -> Any:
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
        return _shuffle(builder, first, first, [0] * _SIZE)

    return _emit(_CELLS(types.float64), build)


@intrinsic
def load(_: Any, address: Any) -> Any:
    """The cells that lie in a row at an address."""
    return _emit(_CELLS(types.int64), lambda builder, at: _read(builder, at, _VECTOR))


@intrinsic
def key_at(_: Any, address: Any) -> Any:
    """The key of the one cell at an address."""

    def build(builder: Any, at: Any) -> Any:
        return _read(builder, builder.add(at, at.type(4 * KEY)), _VECTOR.element)

    return _emit(types.float32(types.int64), build)


@intrinsic
def gather(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """The cells at four addresses."""

    def build(builder: Any, *addresses: Any) -> Any:
        a, b, c, d = (_read(builder, at, ir.VectorType(_VECTOR.element, LANES)) for at in addresses)
        halves = (_shuffle(builder, *pair, range(2 * LANES)) for pair in ((a, b), (c, d)))
        return _shuffle(builder, next(halves), next(halves), range(_SIZE))

    return _emit(_CELLS(*[types.int64] * WIDTH), build)


@intrinsic
def store(_: Any, address: Any, cells: Any) -> Any:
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
    """`total` plus those cells whose key is as good as that of `top`. Keys are not summed."""

    def build(builder: Any, total: Any, cells: Any, top: Any) -> Any:
        # Given two equal shuffles, LLVM would shuffle the comparison, which takes twice as long.
        bar = builder.fsub(_reorder(builder, top, [KEY, KEY, 0, KEY]), _VECTOR([TIE] * _SIZE))
        tied = builder.fcmp_ordered(">=", _reorder(builder, cells, [KEY] * LANES), bar)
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
    picks = [lane + _SIZE * (lane % LANES == KEY) for lane in range(_SIZE)]
    return _emit(_CELLS(_CELLS, _CELLS), lambda builder, a, b: _shuffle(builder, a, b, picks))


@intrinsic
def rotated(_: Any, cells: Any) -> Any:
    """The key becomes the first chance, and the second chance the key."""
    return _emit(_CELLS(_CELLS), lambda builder, a: _reorder(builder, a, [KEY, 0, 1, COUNT]))
