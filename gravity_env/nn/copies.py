"""Moving numbers between parameters and the packed form that operations read and write."""

from collections.abc import Iterable

import numpy as np
from numba import float32

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.crew import crew_of, job, share_out
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import on_stack, record_at
from gravity_env.nn.lanes import LANES, plus_times, pointer, store, zeros
from gravity_env.nn.matrices import Matrix, get, get_vector, matrix_at, put, put_vector

_PIECE_SIZE = 4096  # about so many numbers are one thread's work at a time
_PIECE = np.dtype(
    [
        ("rows", "i8"),
        ("columns", "i8"),
        ("packed", "i8"),  # an address
        ("packed_step", "i8"),  # the floats from one row to the next
        ("plain", "i8"),  # an address
        ("plain_steps", "i8", 2),  # the floats from one row, and from one column, to the next
    ]
)
_PIECE_BYTES = _PIECE.itemsize
_VECTOR = np.dtype([("lanes", "f4", LANES)])


class Copies:
    """Pairs of float32 arrays of one shape, with at most two axes: a packed one and a plain one.

    The packed one is a view, perhaps transposed, of a matrix whose rows are whole vectors.
    """

    def __init__(self, pairs: Iterable[tuple[Array, Array]]):
        self._pairs = list(pairs)  # the pieces hold only their addresses
        pieces = []
        for pair in self._pairs:
            packed, plain = np.atleast_2d(*pair)
            if packed.shape != plain.shape or plain.dtype != np.float32:
                raise ValueError(f"A parameter must be float32 of {packed.shape}.")
            if packed.strides[1] != packed.itemsize:
                packed, plain = packed.T, plain.T
            rows, columns = packed.shape
            packed_step = packed.strides[0] // 4
            plain_steps = (plain.strides[0] // 4, plain.strides[1] // 4)
            at_once = max(1, _PIECE_SIZE // columns)
            for first in range(0, rows, at_once):
                shape = (min(at_once, rows - first), columns)
                starts = (packed[first:].ctypes.data, plain[first:].ctypes.data)
                pieces.append((*shape, starts[0], packed_step, starts[1], plain_steps))
        self._pieces = np.array(pieces, _PIECE)
        self._address = self._pieces.ctypes.data

    def pack(self, threads: int) -> None:
        """Copy each plain array into its packed one."""
        _pack(crew_of(threads), self._address, len(self._pieces))

    def collect(self, shards: int, shard_step: int, threads: int) -> None:
        """Write in each plain array the sum of its packed one over the shards, and clear those.

        Each shard lies `shard_step` floats after the one before. They are added in that order.
        """
        _collect(crew_of(threads), self._address, len(self._pieces), shards, shard_step)


@inlined
def _matrices(piece: Record) -> tuple[Matrix, Matrix]:
    packed = matrix_at(piece.packed, piece.rows, piece.columns, piece.packed_step)
    row_step, column_step = piece.plain_steps[0], piece.plain_steps[1]
    return packed, Matrix(piece.plain, piece.rows, piece.columns, row_step, column_step)


@inlined
def _has_vector(plain: Matrix, column: int) -> bool:
    return plain.column_step == 1 and column + LANES <= plain.columns


@entry
def _pack(crew: int, pieces: int, count: int) -> None:
    share_out(crew, count, job(_pack_piece, (pieces,)))


@compiled
def _pack_piece(number: int, thread: int, pieces: int) -> int:
    packed, plain = _matrices(record_at(pieces + number * _PIECE_BYTES, _PIECE))
    for row in range(plain.rows):
        for column in range(0, plain.columns, LANES):
            if _has_vector(plain, column):
                put_vector(packed, row, column, get_vector(plain, row, column))
            else:
                for single in range(column, min(column + LANES, plain.columns)):
                    put(packed, row, single, get(plain, row, single))
    return 0


@entry
def _collect(crew: int, pieces: int, count: int, shards: int, shard_step: int) -> None:
    share_out(crew, count, job(_collect_piece, (pieces, shards, shard_step)))


@compiled
def _collect_piece(number: int, thread: int, pieces: int, shards: int, shard_step: int) -> int:
    packed, plain = _matrices(record_at(pieces + number * _PIECE_BYTES, _PIECE))
    spare = on_stack(_VECTOR).lanes
    for row in range(plain.rows):
        for column in range(0, plain.columns, LANES):
            total = zeros()
            for shard in range(shards):
                place = shard * shard_step + column
                total = plus_times(total, 1.0, get_vector(packed, row, place))
                put_vector(packed, row, place, zeros())
            if _has_vector(plain, column):
                put_vector(plain, row, column, total)
            else:
                store(spare.ctypes.data, 0, total)
                first = row * plain.row_step + column * plain.column_step
                for lane in range(min(LANES, plain.columns - column)):
                    pointer(plain.address, float32)[first + lane * plain.column_step] = spare[lane]
    return 0
