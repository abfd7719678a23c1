"""The records through which an operation finds its inputs, its weights and its output.

Every operation writes a matrix, which has a row for each sample, for each legal action or for each
landing. The rows of a sample follow each other, and so do the landings of an action. All those
matrices lie in one block of memory, and their gradients lie in the same places of a second block.
"""

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import Array
from gravity_env.nn.lanes import padded, pointer
from gravity_env.nn.matrices import Matrix, SparseMatrix, matrix_at

SAMPLES, ACTIONS, LANDINGS = ROW_KINDS = range(3)

# Some columns of one of those matrices. It holds for a batch of any size.
VIEW = np.dtype(
    [
        ("rows", "i8"),  # their kind
        ("before", "i8", len(ROW_KINDS)),  # the floats before the matrix, for each row of each kind
        ("row_step", "i8"),
        ("start", "i8"),  # the first column
        ("width", "i8"),  # 0 where an operation has no such input
    ]
)

# One operation of a program. Several threads may run it at once, each with a batch of its own.
STEP = np.dtype(
    [
        ("forward", "i8"),  # the address of its routine
        ("backward", "i8"),  # the same, or 0 if it has none
        ("inputs", VIEW, 2),
        ("context", VIEW),  # an input with a row for each sample
        ("output", VIEW),
        ("saved", VIEW),  # a column that `forward` keeps for `backward`
        ("first_entry", "i8"),  # where in an observation it reads
        ("constants", "f4", 2),  # of an activation or a normalisation
        ("rounds_as_torch", "i8"),
        ("relu", "i8"),  # whether ReLU is applied to its output
        ("is_shared", "i8"),  # whether its output's gradient is a sum, to which its readers add
        # The rest is for layers. `to_input` is for any operation that `reads_vectors`.
        ("depth", "i8"),  # how many inputs it has
        ("weights", "i8"),  # an address: a row for each input, one of biases and one of zeros
        ("transposed_weights", "i8"),  # an address: a row for each output, and then a row of zeros
        # A parameter's gradient starts so many floats into a batch's `parameter_grads`.
        ("grad_weights", "i8"),  # a row for each input, unless it is transposed
        ("is_grad_transposed", "i8"),
        ("grad_bias", "i8"),
        ("has_bias", "i8"),
        ("to_input", "i8"),  # what it does with its input's gradient: one of the four below
    ]
)
# An input's gradient is not needed, is added to, is overwritten, or is overwritten with 0 wherever
# the input's ReLU gave 0.
SKIP, ADD, WRITE, WRITE_GATED = range(4)

# The rows of one kind. The arrays are addresses, and are 0 where they do not apply.
ROWS = np.dtype(
    [
        ("count", "i8"),
        ("samples", "i8"),  # int64: the sample that each row belongs to
        ("actions", "i8"),  # int64: a legal action's number; for a landing, its action's row
        ("indices", "i8"),  # with the next two, the rows' sparse inputs
        ("values", "i8"),
        ("ends", "i8"),
    ]
)

# What one pass works on.
BATCH = np.dtype(
    [
        ("observations", "i8"),  # an address: float32 rows
        ("observation_step", "i8"),  # the floats from one of them to the next
        ("picks", "i8"),  # an address: an int64 for each sample, which names its observation
        ("rows", ROWS, len(ROW_KINDS)),
        ("outputs", "i8"),  # the address of the operations' matrices
        ("grads", "i8"),  # the address of their gradients
        ("parameter_grads", "i8"),  # the address of the gradients that `backward` adds to
    ]
)


@inlined
def _matrix(address: int, batch: Record, view: Record) -> Matrix:
    offset = view.start
    for kind in range(len(view.before)):
        offset += view.before[kind] * batch.rows[kind].count
    return matrix_at(address + 4 * offset, batch.rows[view.rows].count, view.width, view.row_step)


@inlined
def value_of(batch: Record, view: Record) -> Matrix:
    return _matrix(batch.outputs, batch, view)


@inlined
def grad_of(batch: Record, view: Record) -> Matrix:
    return _matrix(batch.grads, batch, view)


@inlined
def parameter_grad(batch: Record, start: int, rows: int, columns: int) -> Matrix:
    """The gradient that a STEP's `grad_weights` or `grad_bias` names."""
    return matrix_at(batch.parameter_grads + 4 * start, rows, columns, padded(columns))


@inlined
def observations_of(batch: Record) -> Matrix:
    """All the observations, among which `picks` names the samples'. Their count is not known."""
    return matrix_at(batch.observations, 0, batch.observation_step, batch.observation_step)


@inlined
def bags_of(rows: Record) -> SparseMatrix:
    return SparseMatrix(rows.count, rows.indices, rows.values, rows.ends)


@inlined
def integers(address: int) -> Array:
    """The int64 at an address, to be indexed like an array."""
    return pointer(address, int64)


@inlined
def end_of_run(owners: Array, count: int, first: int) -> int:
    """The first row after `first` that has another owner, or `count`."""
    end = first + 1
    while end < count and owners[end] == owners[first]:
        end += 1
    return end
