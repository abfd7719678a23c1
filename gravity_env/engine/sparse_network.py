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
_HIDDEN_LANES = 64  # the units of a hidden layer that are summed at once
_OUTPUT_LANES = 8  # the same for the output layer
_CACHE_LINE = 64  # bytes
_FLOAT_BYTES = 4

# A value network's nonzero inputs, as `count` pairs of index and value. `put` and `put_one_of`
# fill the record.
INPUTS = np.dtype(
    [("count", "i8"), ("index", "i4", MAX_UNITS + 2), ("value", "f4", MAX_UNITS + 2)], align=True
)
NETWORK = np.dtype(
    [
        ("hidden_layers", "i8"),
        ("matrix", "i8", MAX_LAYERS + 1),  # addresses; a row for each input, then one of biases
        ("rows", "i8", MAX_LAYERS + 1),  # a layer's inputs, and so the index of its row of biases
        ("width", "i8", MAX_LAYERS + 1),  # a layer's outputs, with their padding
    ],
    align=True,
)


def padded_matrices(layers: Sequence[tuple[Array, Array]]) -> list[Array]:
    """One float32 matrix for each layer, from its weights (outputs, inputs) and its biases.

    A matrix has a row for each input, and then a row of biases. Its columns are padded with zeros
    to whole vectors, and the next layer has a row for each of them.
    """
    matrices = []
    first_weights, _ = layers[0]
    rows = first_weights.shape[1]
    for number, (weights, biases) in enumerate(layers, 1):
        lanes = _OUTPUT_LANES if number == len(layers) else _HIDDEN_LANES
        outputs = len(biases)
        width = (outputs + lanes - 1) // lanes * lanes

        # Start on a cache line, since a vector that straddles two loads slower.
        size = (rows + 1) * width
        memory = np.zeros(size + _CACHE_LINE // _FLOAT_BYTES, np.float32)
        start = -memory.ctypes.data % _CACHE_LINE // _FLOAT_BYTES
        matrix = memory[start : start + size].reshape(rows + 1, width)

        matrix[: weights.shape[1], :outputs] = weights.T
        matrix[rows, :outputs] = biases
        matrices.append(matrix)
        rows = width
    return matrices


def point_at_matrices(network: Record, matrices: Sequence[Array]) -> None:
    """Point a NETWORK record at matrices, which the caller must keep alive."""
    network["hidden_layers"] = len(matrices) - 1
    for layer, matrix in enumerate(matrices):
        network["matrix"][layer] = matrix.ctypes.data
        network["rows"][layer] = len(matrix) - 1
        network["width"][layer] = matrix.shape[1]


def _row_summer(lanes: int) -> Any:
    """Make an intrinsic that writes `lanes` columns of a weighted sum of a matrix's rows.

    For each c from `column` to `column + lanes - 1`, and a `count` of at least 1:

        out[c] = the sum over i < count of value[i] * matrix[index[i], c]

    The matrix lies at `address`, and has `width` columns.
    """
    vector = ir.VectorType(ir.FloatType(), lanes)
    int32 = ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, width, column, count = values[:4]
        index, value, out = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[4:], values[4:], strict=True)
        )

        def lanes_at(floats: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(floats, [offset]), vector.as_pointer())

        matrix = builder.inttoptr(address, ir.FloatType().as_pointer())
        before = builder.block
        loop = builder.append_basic_block("rows")
        after = builder.append_basic_block("summed")
        builder.branch(loop)

        # One pass of the loop adds one row, times its input, to the sum.
        builder.position_at_end(loop)
        counter = builder.phi(count.type)
        so_far = builder.phi(vector)
        row = builder.zext(builder.load(builder.gep(index, [counter])), count.type)
        start = builder.add(builder.mul(row, width), column)
        weights = builder.load(lanes_at(matrix, start), align=4)
        amount = builder.load(builder.gep(value, [counter]))
        first = builder.insert_element(vector(None), amount, int32(0))
        in_every_lane = builder.shuffle_vector(first, first, ir.VectorType(int32, lanes)(None))
        product = builder.fmul(in_every_lane, weights, flags=["contract"])
        total = builder.fadd(so_far, product, flags=["contract"])

        # The counter and the sum both start at 0.
        next_counter = builder.add(counter, count.type(1))
        for phi, later in ((counter, next_counter), (so_far, total)):
            phi.add_incoming(phi.type(None), before)
            phi.add_incoming(later, loop)
        builder.cbranch(builder.icmp_signed("<", next_counter, count), loop, after)

        builder.position_at_end(after)
        builder.store(total, lanes_at(out, column), align=4)

    def sum_rows(
        _: Any, address: Any, width: Any, column: Any, count: Any, index: Any, value: Any, out: Any
    ) -> Any:
        return types.void(*[types.int64] * 4, index, value, out), generate

    return intrinsic(sum_rows)


_sum_hidden = _row_summer(_HIDDEN_LANES)
_sum_outputs = _row_summer(_OUTPUT_LANES)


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
    inputs.index[inputs.count] = index
    inputs.value[inputs.count] = value
    inputs.count += value != 0  # the next input overwrites a zero; a branch would be mispredicted


@inlined
def put_one_of(inputs: Record, start: int, size: int, choice: int) -> int:
    """Set a one-hot group of `size` inputs from `start` on. Returns the index after the group.

    A `choice` outside 0 to `size` - 1 is clipped to that range.
    """
    put(inputs, start + max(0, min(size - 1, choice)), 1.0)
    return start + size


@compiled
def forward(network: Record, inputs: Record, out: Array) -> None:
    """Run the network, and write its outputs to the start of `out`, which holds MAX_UNITS floats.

    The hidden layers overwrite `inputs`.
    """
    index, value, count = inputs.index, inputs.value, inputs.count
    for layer in range(network.hidden_layers + 1):
        matrix, width = network.matrix[layer], network.width[layer]
        # The biases are one more row, whose input is 1.
        index[count], value[count] = network.rows[layer], 1
        if layer == network.hidden_layers:
            _sum_outputs(matrix, width, 0, count + 1, index, value, out)
            return
        for column in range(0, width, _HIDDEN_LANES):
            _sum_hidden(matrix, width, column, count + 1, index, value, out)

        # ReLU: the units above 0 are the next layer's inputs.
        count = 0
        for column in range(0, width, _HIDDEN_LANES):
            active = _positive_units(out, column)
            while active:
                unit = column + lowest_bit(active)
                active &= active - uint64(1)  # drop that unit from the set
                index[count], value[count] = unit, out[unit]
                count += 1
