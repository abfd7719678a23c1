"""Matrices of float32 in compiled code, and their products.

A function that reads or writes whole vectors runs past a row's last column, to the next multiple of
`LANES`. Whoever lays out a matrix leaves room for that.
"""

from typing import Any, NamedTuple

from numba import float32, int32, int64

from gravity_env.engine.compiler import compiled, inlined
from gravity_env.engine.intrinsics import prefetch
from gravity_env.nn.lanes import (
    LANES,
    load,
    padded,
    plus_times,
    pointer,
    store,
    where_positive,
    zeros,
)

# What a product does to each sum before it stores it: nothing, ReLU, or the gradient of ReLU.
PLAIN, RELU, GATED = range(3)
_TILE = 6  # rows at once: their sums fill twelve of AVX2's sixteen registers


class Matrix(NamedTuple):
    """A view of memory. The steps count floats."""

    address: int
    rows: int
    columns: int
    row_step: int
    column_step: int


class Start(NamedTuple):
    """What each row of a product starts from, such as a bias."""

    matrix: Matrix
    owners: int  # the address of an int64 for each row, which names its row of `matrix`; or 0


@inlined
def matrix_at(address: int, rows: int, columns: int, row_step: int) -> Matrix:
    """The matrix at an address. With a `row_step` of 0, all its rows are the same."""
    return Matrix(address, rows, columns, row_step, int64(1))


@inlined
def transposed(matrix: Matrix) -> Matrix:
    return Matrix(matrix.address, matrix.columns, matrix.rows, matrix.column_step, matrix.row_step)


@inlined
def some_rows(matrix: Matrix, first: int, count: int) -> Matrix:
    """`count` rows from `first` on, or as many as are left."""
    address = matrix.address + 4 * first * matrix.row_step
    return matrix_at(address, min(count, matrix.rows - first), matrix.columns, matrix.row_step)


@inlined
def own_rows(matrix: Matrix) -> Start:
    """Each row of a product starts from the same row of `matrix`."""
    return Start(matrix, int64(0))


@inlined
def get(matrix: Matrix, row: int, column: int) -> float:
    return pointer(matrix.address, float32)[row * matrix.row_step + column * matrix.column_step]


@inlined
def put(matrix: Matrix, row: int, column: int, number: float) -> None:
    pointer(matrix.address, float32)[row * matrix.row_step + column] = float32(number)


@inlined
def add(matrix: Matrix, row: int, column: int, number: float) -> None:
    put(matrix, row, column, get(matrix, row, column) + number)


@inlined
def get_vector(matrix: Matrix, row: int, column: int) -> Any:
    return load(matrix.address, row * matrix.row_step + column)


@inlined
def put_vector(matrix: Matrix, row: int, column: int, vector: Any) -> None:
    store(matrix.address, row * matrix.row_step + column, vector)


@inlined
def add_vector(matrix: Matrix, row: int, column: int, factor: float, vector: Any) -> None:
    put_vector(matrix, row, column, plus_times(get_vector(matrix, row, column), factor, vector))


@compiled
def clear(matrix: Matrix) -> None:
    """Fill a matrix with zeros, and the room between its rows too."""
    for offset in range(0, matrix.rows * matrix.row_step, LANES):
        store(matrix.address, offset, zeros())


@inlined
def prefetch_row(matrix: Matrix, row: int, first: int, count: int) -> None:
    """Start to fetch `count` columns of a row from memory, for a `copy_row` that will follow."""
    address = matrix.address + 4 * (row * matrix.row_step + first)
    for column in range(0, count + LANES - 1, LANES):
        prefetch(address + 4 * column)


@inlined
def copy_row(source: Matrix, source_row: int, first: int, out: Matrix, row: int) -> None:
    """Fill a row of `out` from the columns of `source` from `first` on.

    It never reads past the end of the source's row, after which there may be no memory.
    """
    for column in range(0, out.columns, LANES):
        if first + column + LANES <= source.columns:
            put_vector(out, row, column, get_vector(source, source_row, first + column))
        elif column:  # a last vector, which overlaps the one before
            last = out.columns - LANES
            put_vector(out, row, last, get_vector(source, source_row, first + last))
        else:
            for single in range(out.columns):
                put(out, row, single, get(source, source_row, first + single))


@inlined
def _started(start: Start, row: int, column: int) -> Any:
    """The vector from which the sum for this row and column starts."""
    owner = pointer(start.owners, int64)[row] if start.owners else row
    return get_vector(start.matrix, owner, column)


@inlined
def _finish(total: Any, mode: int, gate: Matrix, out: Matrix, row: int, column: int) -> None:
    """Apply `mode` to a vector of sums, and store it in `out`."""
    if mode != PLAIN:
        total = where_positive(total if mode == RELU else get_vector(gate, row, column), total)
    put_vector(out, row, column, total)


@compiled
def multiply(
    left: Matrix, right: Matrix, start: Start, mode: int, gate: Matrix, out: Matrix
) -> None:
    """`out = start + left @ right`, finished as `mode` says. Only `left` may be transposed.

    `GATED` writes 0 wherever `gate` is at most 0. The other modes do not read `gate`.
    """
    last = left.rows - 1
    for r0 in range(0, left.rows, _TILE):
        # r0 to r5 are the tile's rows, and s0 to s5 their sums. Each has its own variable so that
        # it stays in a register. A tile that is not full works out the last row several times.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        for column in range(0, right.columns, LANES):
            s0, s1 = _started(start, r0, column), _started(start, r1, column)
            s2, s3 = _started(start, r2, column), _started(start, r3, column)
            s4, s5 = _started(start, r4, column), _started(start, r5, column)
            for inner in range(left.columns):
                vector = get_vector(right, inner, column)
                s0 = plus_times(s0, get(left, r0, inner), vector)
                s1 = plus_times(s1, get(left, r1, inner), vector)
                s2 = plus_times(s2, get(left, r2, inner), vector)
                s3 = plus_times(s3, get(left, r3, inner), vector)
                s4 = plus_times(s4, get(left, r4, inner), vector)
                s5 = plus_times(s5, get(left, r5, inner), vector)
            _finish(s0, mode, gate, out, r0, column)
            _finish(s1, mode, gate, out, r1, column)
            _finish(s2, mode, gate, out, r2, column)
            _finish(s3, mode, gate, out, r3, column)
            _finish(s4, mode, gate, out, r4, column)
            _finish(s5, mode, gate, out, r5, column)


@compiled
def add_start(start: Start, mode: int, out: Matrix) -> None:
    """`out += start`, with ReLU if `mode` says so."""
    for row in range(out.rows):
        for column in range(0, out.columns, LANES):
            total = plus_times(get_vector(out, row, column), 1.0, _started(start, row, column))
            _finish(total, mode, out, out, row, column)


def cost_of_product(rows: int, columns: int) -> int:
    """The sums that `multiply` works out for a result of this shape, with those that it wastes."""
    return -(-rows // _TILE) * _TILE * padded(columns)


class SparseMatrix(NamedTuple):
    """Row `n` has the entries from `ends[n - 1]` to `ends[n]`. The arrays are addresses."""

    rows: int
    indices: int  # int32: each entry's column
    values: int  # float32
    ends: int  # int64


@compiled
def multiply_sparse(
    left: SparseMatrix, right: Matrix, start: Start, mode: int, out: Matrix
) -> None:
    """`out = start + left @ right`, with ReLU if `mode` says so. It rounds as `multiply` does."""
    indices, values = pointer(left.indices, int32), pointer(left.values, float32)
    last = (right.columns - 1) // LANES * LANES
    end = 0
    for row in range(left.rows):
        first, end = end, pointer(left.ends, int64)[row]
        # s0 to s3 are the sums for the vectors at the columns c0 to c3. Four run at once, since
        # each must wait for its previous addition. The last column may be repeated.
        for c0 in range(0, right.columns, 4 * LANES):
            c1, c2, c3 = min(c0 + LANES, last), min(c0 + 2 * LANES, last), min(c0 + 3 * LANES, last)
            s0, s1 = _started(start, row, c0), _started(start, row, c1)
            s2, s3 = _started(start, row, c2), _started(start, row, c3)
            for entry in range(first, end):
                inner, value = int64(indices[entry]), values[entry]
                s0 = plus_times(s0, value, get_vector(right, inner, c0))
                s1 = plus_times(s1, value, get_vector(right, inner, c1))
                s2 = plus_times(s2, value, get_vector(right, inner, c2))
                s3 = plus_times(s3, value, get_vector(right, inner, c3))
            _finish(s0, mode, out, out, row, c0)
            _finish(s1, mode, out, out, row, c1)
            _finish(s2, mode, out, out, row, c2)
            _finish(s3, mode, out, out, row, c3)


@compiled
def add_transposed_sparse(left: SparseMatrix, right: Matrix, out: Matrix) -> None:
    """`out += left.T @ right`."""
    indices, values = pointer(left.indices, int32), pointer(left.values, float32)
    end = 0
    for row in range(left.rows):
        first, end = end, pointer(left.ends, int64)[row]
        c0 = 0
        while c0 + 3 * LANES < right.columns:  # four vectors at once, for each entry that is read
            c1, c2, c3 = c0 + LANES, c0 + 2 * LANES, c0 + 3 * LANES
            v0, v1 = get_vector(right, row, c0), get_vector(right, row, c1)
            v2, v3 = get_vector(right, row, c2), get_vector(right, row, c3)
            for entry in range(first, end):
                index, value = int64(indices[entry]), values[entry]
                add_vector(out, index, c0, value, v0)
                add_vector(out, index, c1, value, v1)
                add_vector(out, index, c2, value, v2)
                add_vector(out, index, c3, value, v3)
            c0 += 4 * LANES
        for column in range(c0, right.columns, LANES):
            vector = get_vector(right, row, column)
            for entry in range(first, end):
                add_vector(out, int64(indices[entry]), column, values[entry], vector)


@compiled
def add_by_owner(rows: Matrix, owners: int, out: Matrix) -> None:
    """Add each row to the row of `out` that the int64 at `owners` names for it."""
    for row in range(rows.rows):
        owner = pointer(owners, int64)[row]
        for column in range(0, rows.columns, LANES):
            add_vector(out, owner, column, 1.0, get_vector(rows, row, column))


@compiled
def add_rows(rows: Matrix, out: Matrix) -> None:
    """Add the sum of the rows to the first row of `out`."""
    for column in range(0, rows.columns, LANES):
        total = get_vector(out, 0, column)
        for row in range(rows.rows):
            total = plus_times(total, 1.0, get_vector(rows, row, column))
        put_vector(out, 0, column, total)


@compiled
def keep_where_positive(gate: Matrix, matrix: Matrix) -> None:
    """Write 0 in `matrix` wherever `gate` is at most 0."""
    for row in range(matrix.rows):
        for column in range(0, matrix.columns, LANES):
            _finish(get_vector(matrix, row, column), GATED, gate, matrix, row, column)
