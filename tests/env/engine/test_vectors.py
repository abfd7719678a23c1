"""Vectors do what NumPy does to eight numbers, and a function gives each lane what it gives one."""

import numpy as np
import pytest

from gravity_env.engine import vectors
from gravity_env.engine.compiler import entry, inlined
from gravity_env.engine.vector_memory import look_up, read_vector, write_rows, write_vector
from gravity_env.engine.vectors import as_float32, is_any, lane_numbers, where

ONE = np.array([5, -3, 0, 7, 12, -128, 127, 1], np.int8)
OTHER = np.array([2, 7, -3, 1, 12, 6, 3, 4], np.int8)
TABLES = np.dtype([("short", "i4", 8), ("signed", "i1", (8, 16)), ("floats", "f4", (8, 16))])


@entry
def _operate(one, other, out):
    a, b = read_vector(one, 0), read_vector(other, 0)
    write_vector(out, 0, (a + b) * 3 - (1 - a))
    write_vector(out, 8, (a & b | 8) << lane_numbers() >> 1 ^ 5)
    write_vector(out, 16, (a < b) + 2 * (a > b) + 4 * (a == b) + 8 * (a != 0) + 16 * (a >= b))
    write_vector(out, 24, where(a, min(a, b), max(b, 2)))
    write_vector(out, 32, abs(a / b) + 0.1)
    write_vector(out, 40, as_float32(a) / 7)
    write_vector(out, 48, vectors.count_members(a & 255) + 10 * vectors.lowest_members(b))
    across = vectors.union(b & 7), vectors.last_lane(a - 9), vectors.largest(a / b)
    return across, is_any(a == 127), is_any(a == 126)


def test_operations_act_on_each_lane():
    a, b = ONE.astype(int), OTHER.astype(int)
    expected = [
        (a + b) * 3 - (1 - a),
        (a & b | 8) << np.arange(8) >> 1 ^ 5,
        (a < b) + 2 * (a > b) + 4 * (a == b) + 8 * (a != 0) + 16 * (a >= b),
        np.where(a, np.minimum(a, b), np.maximum(b, 2)),
        abs(a / b) + 0.1,
        np.float32(a) / np.float32(7),
        np.bitwise_count(a & 255) + 10 * np.log2(b & -b),
    ]
    out = np.zeros(56, np.float32)
    assert _operate(ONE, OTHER, out) == ((7, -8, 127 / 3), True, False)
    np.testing.assert_array_equal(out.reshape(7, 8), np.float32(expected))


@inlined
def _formula(tables, row, column):
    found = look_up(tables.signed, row, column) + look_up(tables.short, row)
    return where(found > 0, look_up(tables.floats, row, column), found * 0.5)


@entry
def _both_ways(tables, rows, columns, together, singly):
    write_vector(together, 0, _formula(tables[0], read_vector(rows, 0), read_vector(columns, 0)))
    for lane in range(8):
        singly[lane] = _formula(tables[0], rows[lane], columns[lane])


@pytest.mark.parametrize("seed", range(3))
def test_one_function_serves_numbers_and_vectors(seed):
    rng, tables = np.random.default_rng(seed), np.zeros(1, TABLES)
    tables["short"] = short = rng.integers(-9, 9, 8)
    tables["signed"] = signed = rng.integers(-128, 128, (8, 16))
    tables["floats"] = floats = rng.random((8, 16), np.float32)
    rows, columns = rng.integers(0, 8, 8, np.int32), rng.integers(0, 16, 8, np.int32)
    together, singly = np.zeros((2, 8), np.float32)
    _both_ways(tables, rows, columns, together, singly)

    found = signed[rows, columns] + short[rows]
    expected = np.where(found > 0, floats[rows, columns], found * 0.5)
    np.testing.assert_array_equal(together, expected)
    np.testing.assert_array_equal(singly, expected)


@entry
def _write_rows(out, starts):
    a = lane_numbers()
    write_rows(out, read_vector(starts, 0), (a, 1.0, a + 2, a * 3, -4, a / 2, a, 7, a + 8, a * 9))


def test_each_lane_writes_its_row_and_nothing_else():
    places = np.array([8, 0, 3, 1, 7, 6, 4, 5], np.int32)
    out, expected = np.full((2, 9, 11), 99, np.float32)
    for a, place in enumerate(places):
        expected[place, :10] = (a, 1.0, a + 2, a * 3, -4, a / 2, a, 7, a + 8, a * 9)
    _write_rows(out.reshape(-1), 11 * places)
    np.testing.assert_array_equal(out, expected)
