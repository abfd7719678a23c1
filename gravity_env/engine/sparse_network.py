"""A small ReLU network on sparse inputs, run inside compiled code.

A search asks for one position at a time, and most inputs and half the hidden units are zero. So a
layer is a weighted sum of a few rows of its matrix, kept in vector registers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64

from gravity_env.engine.compiler import Record, compiled, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import intrinsic, lowest_bit

MAX_UNITS = 512  # in a hidden layer; also the most inputs that can be nonzero at once
MAX_LAYERS = 8
_HIDDEN_LANES, _OUTPUT_LANES = 64, 8

# The record of a value network's inputs, which `put` and `put_one_of` fill.
INPUTS = np.dtype(
    [("count", "i8"), ("index", "i4", MAX_UNITS + 2), ("value", "f4", MAX_UNITS + 2)], align=True
)
NETWORK = np.dtype(
    [
        ("hidden_layers", "i8"),
        ("matrix", "i8", MAX_LAYERS + 1),  # addresses; a row for each input, then one of biases
        ("rows", "i8", MAX_LAYERS + 1),
        ("width", "i8", MAX_LAYERS + 1),
    ],
    align=True,
)


def padded_matrices(layers: Sequence[tuple[Array, Array]]) -> list[Array]:
    """Each layer's (outputs by inputs) weights and biases as one matrix, padded to whole lanes."""
    matrices, rows = [], layers[0][0].shape[1]
    for number, (weights, biases) in enumerate(layers, 1):
        lanes = _OUTPUT_LANES if number == len(layers) else _HIDDEN_LANES
        width = -(-len(biases) // lanes) * lanes
        memory = np.zeros((rows + 1) * width + 16, np.float32)
        start = -memory.ctypes.data % 64 // 4  # a row that straddles cache lines loads slower
        matrix = memory[start : start + (rows + 1) * width].reshape(rows + 1, width)
        matrix[: weights.shape[1], : len(biases)], matrix[rows, : len(biases)] = weights.T, biases
        matrices.append(matrix)
        rows = width
    return matrices


def describe(network: Record, matrices: Sequence[Array]) -> None:
    """Point a NETWORK record at matrices, which the caller must keep alive."""
    network["hidden_layers"] = len(matrices) - 1
    for layer, matrix in enumerate(matrices):
        network["matrix"][layer] = matrix.ctypes.data
        network["rows"][layer], network["width"][layer] = len(matrix) - 1, matrix.shape[1]


def _row_summer(lanes: int) -> Any:
    """An intrinsic that sums `lanes` columns, from `column` on, of one or more named rows."""
    vector, int32 = ir.VectorType(ir.FloatType(), lanes), ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, width, column, count = values[:4]
        index, value, out = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[4:], values[4:], strict=True)
        )

        def lanes_at(floats: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(floats, [offset]), vector.as_pointer())

        matrix = builder.inttoptr(address, ir.FloatType().as_pointer())
        before, loop, after = builder.block, *map(builder.append_basic_block, ("rows", "summed"))
        builder.branch(loop)
        builder.position_at_end(loop)
        place, so_far = builder.phi(count.type), builder.phi(vector)
        row = builder.zext(builder.load(builder.gep(index, [place])), count.type)
        start = builder.add(builder.mul(row, width), column)
        weights = builder.load(lanes_at(matrix, start), align=4)
        amount = builder.load(builder.gep(value, [place]))
        first = builder.insert_element(vector(None), amount, int32(0))
        every = builder.shuffle_vector(first, first, ir.VectorType(int32, lanes)(None))
        product = builder.fmul(every, weights, flags=["contract"])
        total = builder.fadd(so_far, product, flags=["contract"])
        following = builder.add(place, count.type(1))
        for phi, later in ((place, following), (so_far, total)):
            phi.add_incoming(phi.type(None), before)
            phi.add_incoming(later, loop)
        builder.cbranch(builder.icmp_signed("<", following, count), loop, after)
        builder.position_at_end(after)
        builder.store(total, lanes_at(out, column), align=4)

    def sum_rows(
        _: Any, address: Any, width: Any, column: Any, count: Any, index: Any, value: Any, out: Any
    ) -> Any:
        return types.void(*[types.int64] * 4, index, value, out), generate

    return intrinsic(sum_rows)


_sum_hidden, _sum_outputs = _row_summer(_HIDDEN_LANES), _row_summer(_OUTPUT_LANES)


@intrinsic
def _positive_units(_: Any, units: Any, column: Any) -> Any:
    """Which of the 64 units from `column` on are above 0, as a bit set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), _HIDDEN_LANES)
        first = context.make_array(units)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(first, [values[1]]), vector.as_pointer())
        are_positive = builder.fcmp_ordered(">", builder.load(address, align=4), vector(None))
        return builder.bitcast(are_positive, ir.IntType(_HIDDEN_LANES))

    return types.uint64(units, types.int64), generate


@inlined
def put(inputs: Record, index: int, value: float) -> None:
    """Set one input. Setting the same one again adds to it."""
    inputs.index[inputs.count], inputs.value[inputs.count] = index, value
    inputs.count += value != 0


@inlined
def put_one_of(inputs: Record, start: int, size: int, choice: int) -> int:
    """Mark the one of `size` inputs that is nearest to `choice`. Returns where they end."""
    put(inputs, start + max(0, min(size - 1, choice)), 1.0)
    return start + size


@compiled
def forward(network: Record, inputs: Record, out: Array) -> None:
    """Write the outputs to the start of `out`, which holds MAX_UNITS. It uses up `inputs`."""
    index, value, count = inputs.index, inputs.value, inputs.count
    for layer in range(network.hidden_layers + 1):
        matrix, width = network.matrix[layer], network.width[layer]
        index[count], value[count] = network.rows[layer], 1
        if layer == network.hidden_layers:
            _sum_outputs(matrix, width, 0, count + 1, index, value, out)
            return
        for column in range(0, width, _HIDDEN_LANES):
            _sum_hidden(matrix, width, column, count + 1, index, value, out)
        count = 0
        for column in range(0, width, _HIDDEN_LANES):
            active = _positive_units(out, column)
            while active:
                unit = column + lowest_bit(active)
                active &= active - uint64(1)
                index[count], value[count] = unit, out[unit]
                count += 1
