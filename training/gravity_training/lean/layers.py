"""A linear layer that runs forward and backward in compiled code, on a torch layer's own memory.

Its activations are float32 rows, padded with zeros to whole `LANES`.
"""

from typing import Any

import numpy as np
import torch
from numba import uint64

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

_PLAIN, _RELU, _GATED = range(3)
_TILE = 6  # rows at once: their sums fill twelve of AVX2's sixteen registers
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
    """Some or all of the outputs of a `torch.nn.Linear`. Call `refresh` when its weights change."""

    def __init__(self, layer: Any, outputs: slice = slice(None), relu: bool = True):
        self._layer, self._outputs, self._mode = layer, outputs, _RELU if relu else _PLAIN
        self._weight = layer.weight.detach().numpy()[outputs]
        width, depth = self._weight.shape
        self._bias = (
            zeros(1, width)[0] if layer.bias is None else layer.bias.detach().numpy()[outputs]
        )
        self._by_input, self._by_output = (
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
        _pack(self._weight, self._bias, self._by_input, self._by_output)

    def forward(self, inputs: Array, start: Array | None = None, owners: Array = NO_ROWS) -> Array:
        """In place of the bias, each row may start from the row of `start` that its owner names."""
        self._inputs, out = inputs, self._out(len(inputs))
        start = self._by_input[-1:] if start is None else start
        _product(inputs, self._by_input[:-1], start, owners, self._mode, out, out)
        return out

    def learn(self, slopes: Array) -> None:
        """Write the gradients of its weights, given those of its last outputs before any ReLU."""
        _weight_slopes(self._inputs, slopes, self._sums, NO_ROWS, *self._gradients())

    def backward(self, slopes: Array, start: Array | None = None) -> Array:
        """`learn`, and the gradients before the ReLU that gave its inputs, added to `start`."""
        self.learn(slopes)
        out, owners = self._back(len(slopes)), NO_ROWS if start is None else np.arange(len(slopes))
        start = self._nothing if start is None else start
        _product(slopes, self._by_output, start, owners, _GATED, self._inputs, out)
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
    if mode != _PLAIN:
        total = where_positive(total if mode == _RELU else load(gate, offset), total)
    store(out, offset, total)


@compiled
def _multiply(
    left: Array,
    first: int,
    row_step: int,
    step: int,
    rows: int,
    right: Array,
    depth: int,
    start: Array,
    starts: Array,
    start_step: int,
    mode: int,
    gate: Array,
    out: Array,
) -> None:
    """`out = start + left @ right`, where `left` is read from `first` on, with these steps."""
    width, last = out.shape[1], rows - 1
    for row in range(0, rows, _TILE):
        # A last tile that is not full does the last row several times.
        r0, r1, r2 = row, min(row + 1, last), min(row + 2, last)
        r3, r4, r5 = min(row + 3, last), min(row + 4, last), min(row + 5, last)
        for column in range(0, width, LANES):
            s0, s1 = (
                _start(start, starts, start_step, r0, column),
                _start(start, starts, start_step, r1, column),
            )
            s2, s3 = (
                _start(start, starts, start_step, r2, column),
                _start(start, starts, start_step, r3, column),
            )
            s4, s5 = (
                _start(start, starts, start_step, r4, column),
                _start(start, starts, start_step, r5, column),
            )
            for inner in range(depth):
                lanes, at = load(right, inner * width + column), first + inner * step
                s0 = plus_times(s0, number(left, at + r0 * row_step), lanes)
                s1 = plus_times(s1, number(left, at + r1 * row_step), lanes)
                s2 = plus_times(s2, number(left, at + r2 * row_step), lanes)
                s3 = plus_times(s3, number(left, at + r3 * row_step), lanes)
                s4 = plus_times(s4, number(left, at + r4 * row_step), lanes)
                s5 = plus_times(s5, number(left, at + r5 * row_step), lanes)
            _finish(s0, mode, gate, out, r0 * width + column)
            _finish(s1, mode, gate, out, r1 * width + column)
            _finish(s2, mode, gate, out, r2 * width + column)
            _finish(s3, mode, gate, out, r3 * width + column)
            _finish(s4, mode, gate, out, r4 * width + column)
            _finish(s5, mode, gate, out, r5 * width + column)


@inlined
def _start(start: Array, owners: Array, step: int, row: int, column: int) -> Any:
    return load(
        start, (owners[uint64(row)] if len(owners) else row * step) * start.shape[1] + column
    )


@entry
def _product(
    left: Array, right: Array, start: Array, owners: Array, mode: int, gate: Array, out: Array
) -> None:
    _multiply(
        left, 0, left.shape[1], 1, len(left), right, len(right), start, owners, 0, mode, gate, out
    )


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
        _multiply(
            inputs,
            first * step,
            1,
            step,
            depth,
            some,
            len(some),
            sums,
            no_rows,
            1,
            _PLAIN,
            sums,
            sums,
        )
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
