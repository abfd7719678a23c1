"""A linear layer that runs forward and backward in compiled code, on a torch layer's own memory.

Its activations are float32 rows, padded with zeros to whole `LANES`.
"""

from typing import Any

import numpy as np
import torch
from numba import int64, uint64

from gravity_env.engine.compiler import compiled, entry, inlined
from gravity_env.engine.interface import Array
from gravity_training.lean.lanes import (
    LANES,
    every,
    load,
    number,
    plus_times,
    store,
    where_positive,
)

PLAIN, RELU, GATED = range(3)
TILE = 6  # rows at once: their sums fill twelve of AVX2's sixteen registers
_STRETCH = 128  # samples at once in a gradient's sum, so that they stay in the first cache
NO_ROWS = np.zeros(0, np.int64)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def zeros(rows: int, width: int) -> Array:
    """From torch, which aligns its memory with the cache's lines."""
    return torch.zeros(rows, width).numpy()


class Rows:
    """Memory that is used again, since fresh pages would cost more than the arithmetic."""

    def __init__(self, width: int):
        self._array = zeros(0, width)

    def __call__(self, count: int) -> Array:
        if count > len(self._array):
            self._array = zeros(count + count // 4, self._array.shape[1])
        return self._array[:count]


class Linear:
    """Some or all of the outputs of a `torch.nn.Linear`. Call `refresh` when its weights change.

    Its `matrix` has a row for each input, and then one of biases.
    """

    def __init__(self, layer: Any, outputs: slice = slice(None), relu: bool = True):
        self._layer, self._outputs, self._mode = layer, outputs, RELU if relu else PLAIN
        self._weight = layer.weight.detach().numpy()[outputs]
        width, depth = self._weight.shape
        self._bias = (
            zeros(1, width)[0] if layer.bias is None else layer.bias.detach().numpy()[outputs]
        )
        self.matrix, self._by_output = (
            zeros(depth + 1, padded(width)),
            zeros(width, padded(depth)),
        )
        self._out, self._back, self._sums = (
            Rows(padded(width)),
            Rows(padded(depth)),
            zeros(depth + 1, padded(width)),
        )
        self._nothing = zeros(1, padded(depth))
        self.refresh()

    def refresh(self) -> None:
        _pack(self._weight, self._bias, self.matrix, self._by_output)

    def forward(self, inputs: Array, start: Array | None = None, owners: Array = NO_ROWS) -> Array:
        """In place of the bias, each row may start from the row of `start` that its owner names."""
        self._inputs, out = inputs, self._out(len(inputs))
        start = self.matrix[-1:] if start is None else start
        _product(inputs, self.matrix[:-1], start, owners, self._mode, out, out)
        return out

    def learn(self, slopes: Array) -> None:
        """Write the gradients of its weights, given those of its last outputs before any ReLU."""
        _weight_slopes(self._inputs, slopes, self._sums, NO_ROWS, *self._gradients())

    def backward(self, slopes: Array, start: Array | None = None) -> Array:
        """`learn`, and the gradients before the ReLU that gave its inputs, added to `start`."""
        self.learn(slopes)
        out, start = self._back(len(slopes)), self._nothing if start is None else start
        _product(slopes, self._by_output, start, NO_ROWS, GATED, self._inputs, out)
        return out

    def _gradients(self) -> tuple[Array, Array]:
        found = []
        for parameter in (self._layer.weight, self._layer.bias):
            if parameter is not None and parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            found.append(
                self._nothing[0, :0] if parameter is None else parameter.grad.numpy()[self._outputs]
            )
        return found[0], found[1]


@entry
def _pack(weight: Array, bias: Array, by_input: Array, by_output: Array) -> None:
    for output in range(weight.shape[0]):
        by_input[weight.shape[1], output] = bias[output]
        for place in range(weight.shape[1]):
            by_input[place, output] = by_output[output, place] = weight[output, place]


@inlined
def _finish(total: Any, mode: int, gate: Array, out: Array, offset: int) -> None:
    if mode != PLAIN:
        total = where_positive(total if mode == RELU else load(gate, offset), total)
    store(out, offset, total)


@compiled
def multiply(left: Any, right: Any, start: Any, mode: int, gate: Array, out: Array) -> None:
    """`out = start + left @ right`, and then ReLU or the gate, on contiguous floats.

    Args:
        left: floats, the first to read, the steps to its next row and next column, and its rows.
        right: floats, and its rows and padded columns.
        start: floats, the step to its next row, and the row for each row of `out`, if not the same.
    """
    floats, first, row_step, step, rows = left
    weights, depth, width = right
    for row in range(0, rows, TILE):
        # A last tile that is not full does the last row several times.
        r0, r1, r2 = row, min(row + 1, rows - 1), min(row + 2, rows - 1)
        r3, r4, r5 = min(row + 3, rows - 1), min(row + 4, rows - 1), min(row + 5, rows - 1)
        for column in range(0, width, LANES):
            s0, s1 = _start(start, r0, column), _start(start, r1, column)
            s2, s3 = _start(start, r2, column), _start(start, r3, column)
            s4, s5 = _start(start, r4, column), _start(start, r5, column)
            for inner in range(depth):
                lanes, at = load(weights, inner * width + column), first + inner * step
                s0 = plus_times(s0, number(floats, at + r0 * row_step), lanes)
                s1 = plus_times(s1, number(floats, at + r1 * row_step), lanes)
                s2 = plus_times(s2, number(floats, at + r2 * row_step), lanes)
                s3 = plus_times(s3, number(floats, at + r3 * row_step), lanes)
                s4 = plus_times(s4, number(floats, at + r4 * row_step), lanes)
                s5 = plus_times(s5, number(floats, at + r5 * row_step), lanes)
            _finish(s0, mode, gate, out, r0 * width + column)
            _finish(s1, mode, gate, out, r1 * width + column)
            _finish(s2, mode, gate, out, r2 * width + column)
            _finish(s3, mode, gate, out, r3 * width + column)
            _finish(s4, mode, gate, out, r4 * width + column)
            _finish(s5, mode, gate, out, r5 * width + column)


@inlined
def _start(start: Any, row: int, column: int) -> Any:
    floats, step, owners = start
    return load(floats, (owners[uint64(row)] if len(owners) else row) * step + column)


@entry
def _product(
    left: Array, right: Array, start: Array, owners: Array, mode: int, gate: Array, out: Array
) -> None:
    """A `start` of one row is every row's."""
    given = (left, int64(0), left.shape[1], int64(1), len(left))
    step = start.shape[1] * (len(start) > 1)
    multiply(given, (right, len(right), right.shape[1]), (start, step, owners), mode, gate, out)


@entry
def _weight_slopes(
    inputs: Array, slopes: Array, sums: Array, no_rows: Array, weight: Array, bias: Array
) -> None:
    """`sums` has a row for each input, and a last one for the bias."""
    depth, width, step = weight.shape[1], sums.shape[1], inputs.shape[1]
    for offset in range(0, sums.size, LANES):
        store(sums, offset, every(0.0))
    for first in range(0, len(inputs), _STRETCH):
        some = slopes[first : first + _STRETCH]
        turned = (inputs, first * step, int64(1), step, depth)
        multiply(turned, (some, len(some), width), (sums, width, no_rows), int64(PLAIN), sums, sums)
        for column in range(0, width * (len(bias) > 0), LANES):
            total = load(sums, depth * width + column)
            for sample in range(len(some)):
                total = plus_times(total, 1.0, load(some, sample * width + column))
            store(sums, depth * width + column, total)
    for output in range(len(weight)):
        for place in range(depth):
            weight[output, place] = sums[place, output]
    for output in range(len(bias)):
        bias[output] = sums[depth, output]


@entry
def sum_by_owner(rows: Array, owners: Array, out: Array) -> None:
    """Each row of `out` becomes the sum of the rows that it owns."""
    width = out.shape[1]
    for offset in range(0, out.size, LANES):
        store(out, offset, every(0.0))
    for row in range(len(rows)):
        for column in range(0, width, LANES):
            offset = owners[row] * width + column
            store(out, offset, plus_times(load(out, offset), 1.0, load(rows, row * width + column)))
