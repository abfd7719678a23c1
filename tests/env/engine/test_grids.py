"""Grids do what NumPy does to four rows of four int16."""

import numpy as np
import pytest

from gravity_env.engine import grids
from gravity_env.engine.compiler import entry
from gravity_env.engine.grids import columns, in_each_row, rows, transposed, where, write_grid

ONE, OTHER = np.array([5, -3, 0, 7], np.int8), np.array([2, 7, -3, 1], np.int8)
UNITS = tuple(np.float32([1, 0.5, 2, -1]))


@entry
def _operate(one, other, out):
    a, b = in_each_row(one), transposed(in_each_row(other))
    results = (
        (a + b) * 3 - (1 - a),
        (a & b | 8) << rows() >> 1,
        (a < b) + 2 * (a > b) + 4 * (a == b) + 8 * (a != 0) + 16 * (a >= b),
        where(a, grids.clip(a * b, -9, 20), columns()),
        grids.row_sum(a * b) + grids.row_min(a * b) - 2 * grids.row_max(a * b),
    )
    for index in range(len(results)):
        write_grid(out[index], 0, 4, results[index], UNITS, (4, 4))
    return grids.bit_set(a > b), grids.first_cell(a - 9), grids.first_row(in_each_row(-77))


def test_operations_act_on_each_cell():
    (row, column), out = np.indices((4, 4)), np.empty((5, 16), np.float32)
    a, b = ONE[column].astype(int), OTHER[row].astype(int)
    by_row = (a * b).sum(1) + (a * b).min(1) - 2 * (a * b).max(1)
    expected = [
        (a + b) * 3 - (1 - a),
        (a & b | 8) << row >> 1,
        (a < b) + 2 * (a > b) + 4 * (a == b) + 8 * (a != 0) + 16 * (a >= b),
        np.where(a, np.clip(a * b, -9, 20), column),
        by_row[row],
    ]
    assert _operate(ONE, OTHER, out) == (sum(1 << np.flatnonzero(a > b)), -4, -77)
    np.testing.assert_array_equal(out.reshape(5, 4, 4), np.multiply(expected, UNITS))


@entry
def _write_part(out, height, width):
    write_grid(out, 1, 6, 10 * rows() + columns(), UNITS, (height, width))


@pytest.mark.parametrize("height", [3, 4])
@pytest.mark.parametrize("width", [3, 4])
def test_only_the_rows_and_columns_asked_for_are_written(height, width):
    out, expected = np.full((2, 4, 6), 99, np.float32)
    cells = (10 * np.arange(4)[:, None] + np.arange(4)) * UNITS
    expected[:height, 1 : 1 + width] = cells[:height, :width]
    _write_part(out.reshape(-1), height, width)
    np.testing.assert_array_equal(out, expected)
