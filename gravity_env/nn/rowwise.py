"""The operations that work along a row, a vector at a time: sums and the parts of LayerNorm.

The notation is that of operations.py. X and Y have the same shape.
"""

import math
from dataclasses import dataclass

from numba import float32

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.nn.arithmetic import Vector, first_lane, first_lanes, sum_of_lanes
from gravity_env.nn.lanes import LANES, padded, where_positive, zeros
from gravity_env.nn.matrices import Matrix, add_vector, get, get_vector, matrix_at, put, put_vector
from gravity_env.nn.memory import (
    ADD,
    BATCH,
    SKIP,
    STEP,
    WRITE_GATED,
    grad_of,
    parameter_grad,
    value_of,
)
from gravity_env.nn.operations import Layer, Operation


@inlined
def own_vector(matrix: Matrix, row: int, column: int) -> Vector:
    """A vector of a row, with 0 for whatever lies beyond the matrix's last column."""
    return first_lanes(get_vector(matrix, row, column), matrix.columns - column)


@inlined
def pass_back(mode: int, grad: Vector, x: Matrix, grad_x: Matrix, row: int, column: int) -> None:
    """Put a vector of dX in its place, as a step's `to_input` says."""
    grad = first_lanes(grad, x.columns - column)
    if mode == ADD:
        grad = grad + get_vector(grad_x, row, column)
    elif mode == WRITE_GATED:
        grad = where_positive(get_vector(x, row, column), grad)
    put_vector(grad_x, row, column, grad)


@routine(STEP, BATCH)
def _sum_forward(step: Record, batch: Record) -> int:
    one, other = value_of(batch, step.inputs[0]), value_of(batch, step.inputs[1])
    out = value_of(batch, step.output)
    for row in range(out.rows):
        for column in range(0, out.columns, LANES):
            total = own_vector(one, row, column) + own_vector(other, row, column)
            put_vector(out, row, column, total)
    return 0


@routine(STEP, BATCH)
def _sum_backward(step: Record, batch: Record) -> int:
    grad_out = grad_of(batch, step.output)
    for number in range(2):
        x, grad_x = value_of(batch, step.inputs[number]), grad_of(batch, step.inputs[number])
        for row in range(x.rows):
            for column in range(0, x.columns, LANES):
                pass_back(ADD, get_vector(grad_out, row, column), x, grad_x, row, column)
    return 0


@dataclass(frozen=True, kw_only=True)
class Sum(Operation):
    """Y = X1 + X2, and dX1 = dX2 = dY."""

    forward = _sum_forward
    backward = _sum_backward
    reads_vectors = True


@routine(STEP, BATCH)
def _normalised_forward(step: Record, batch: Record) -> int:
    x, out = value_of(batch, step.inputs[0]), value_of(batch, step.output)
    scales = value_of(batch, step.saved)
    epsilon, centring = step.constants[0], step.constants[1]
    one_over_width = float32(1 / x.columns)
    for row in range(x.rows):
        total = zeros()
        for column in range(0, x.columns, LANES):
            total = total + own_vector(x, row, column)
        mean = sum_of_lanes(total) * (one_over_width * centring)
        squares = zeros()
        for column in range(0, x.columns, LANES):
            deviation = first_lanes(get_vector(x, row, column) - mean, x.columns - column)
            squares = squares + deviation * deviation
            put_vector(out, row, column, deviation)
        put(scales, row, 0, first_lane(sum_of_lanes(squares)) * one_over_width + epsilon)
    # In a loop of their own, the square roots of several rows overlap.
    for row in range(x.rows):
        scale = float32(1) / math.sqrt(get(scales, row, 0))
        put(scales, row, 0, scale)
        for column in range(0, x.columns, LANES):
            put_vector(out, row, column, get_vector(out, row, column) * scale)
    return 0


@routine(STEP, BATCH)
def _normalised_backward(step: Record, batch: Record) -> int:
    x, grad_x = value_of(batch, step.inputs[0]), grad_of(batch, step.inputs[0])
    out, grad_out = value_of(batch, step.output), grad_of(batch, step.output)
    scales = value_of(batch, step.saved)
    mode, centring = step.to_input, step.constants[1]
    one_over_width = float32(1 / x.columns)
    for row in range(x.rows):
        total, products = zeros(), zeros()
        for column in range(0, x.columns, LANES):
            grad = own_vector(grad_out, row, column)
            total = total + grad
            products = products + grad * get_vector(out, row, column)
        mean = sum_of_lanes(total) * (one_over_width * centring)
        mean_product = sum_of_lanes(products) * one_over_width
        scale = get(scales, row, 0)
        for column in range(0, x.columns, LANES):
            grad = get_vector(grad_out, row, column) - mean
            grad = grad - get_vector(out, row, column) * mean_product
            pass_back(mode, grad * scale, x, grad_x, row, column)
    return 0


@dataclass(frozen=True, kw_only=True)
class Normalised(Operation):
    """LayerNorm (Ba et al., 2016) without its gain and bias. The constants are epsilon and c.

    With c = 1 it centres each row. With c = 0 it does not, and is RMSNorm. Means are along a row:

        D = X - c mean(X)       s = 1 / sqrt(mean(D^2) + epsilon)       Y = s D
        dX = s (dY - c mean(dY) - Y mean(dY Y))
    """

    forward = _normalised_forward
    backward = _normalised_backward
    saves = True
    reads_vectors = True


@inlined
def _gain_and_bias(step: Record) -> Matrix:
    return matrix_at(step.weights, 2, step.output.width, padded(step.output.width))


@routine(STEP, BATCH)
def _gain_forward(step: Record, batch: Record) -> int:
    x, out = value_of(batch, step.inputs[0]), value_of(batch, step.output)
    weights, has_relu = _gain_and_bias(step), step.relu
    for row in range(x.rows):
        for column in range(0, x.columns, LANES):
            gain, bias = get_vector(weights, 0, column), get_vector(weights, 1, column)
            y = own_vector(x, row, column) * gain + bias
            put_vector(out, row, column, where_positive(y, y) if has_relu else y)
    return 0


@routine(STEP, BATCH)
def _gain_backward(step: Record, batch: Record) -> int:
    x, grad_x = value_of(batch, step.inputs[0]), grad_of(batch, step.inputs[0])
    grad_out, mode = grad_of(batch, step.output), step.to_input
    grad_gains = parameter_grad(batch, step.grad_weights, 1, x.columns)
    grad_biases = parameter_grad(batch, step.grad_bias, 1, x.columns)
    for column in range(0, x.columns, LANES):
        gain = get_vector(_gain_and_bias(step), 0, column)
        grad_gain, grad_bias = zeros(), zeros()
        for row in range(x.rows):
            grad = own_vector(grad_out, row, column)
            grad_gain = grad_gain + grad * own_vector(x, row, column)
            grad_bias = grad_bias + grad
            if mode != SKIP:
                pass_back(mode, grad * gain, x, grad_x, row, column)
        add_vector(grad_gains, 0, column, 1.0, grad_gain)
        if step.has_bias:
            add_vector(grad_biases, 0, column, 1.0, grad_bias)
    return 0


@dataclass(frozen=True, kw_only=True)
class Gain(Layer):
    """A layer whose W is diagonal: its parameter has a factor for each column of X."""

    depth: int = 1  # that parameter is kept as one row
    is_transposed: bool = False
    forward = _gain_forward
    backward = _gain_backward
