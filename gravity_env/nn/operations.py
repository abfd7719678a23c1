"""The operations of which a compiled network is made, each with one forward and one backward.

An operation is a small immutable description, which names its inputs and its parameters and holds
no numbers. Its two routines take a STEP and a BATCH (see memory.py). In the formulas, L is the
loss, dX is the gradient of L by X, and the shapes count n samples, a legal actions and l landings.

To add an operation, write its class and its routines, give it a method in
`gravity_training.networks.symbols`, and list the torch function that it stands for in `tracing`.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numba import float32, int64

from gravity_env.engine.compiler import Record, Routine, compiled, inlined, routine
from gravity_env.engine.intrinsics import on_stack
from gravity_env.nn.lanes import padded
from gravity_env.nn.matrices import (
    GATED,
    PLAIN,
    RELU,
    Matrix,
    SparseMatrix,
    Start,
    add,
    add_by_owner,
    add_rows,
    add_start,
    add_transposed_sparse,
    copy_row,
    get,
    matrix_at,
    multiply,
    multiply_sparse,
    own_rows,
    prefetch_row,
    put,
    some_rows,
    transposed,
)
from gravity_env.nn.memory import (
    ACTIONS,
    ADD,
    BATCH,
    LANDINGS,
    SAMPLES,
    SKIP,
    STEP,
    WRITE_GATED,
    bags_of,
    end_of_run,
    grad_of,
    integers,
    observations_of,
    parameter_grad,
    value_of,
)


class Columns(NamedTuple):
    """Some neighbouring columns of an operation's output. Taking them copies nothing."""

    source: int  # the operation's place in its graph
    start: int
    width: int


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One step of a network. It writes a matrix of `width` columns, with rows of kind `rows`."""

    rows: int  # SAMPLES, ACTIONS or LANDINGS
    width: int
    inputs: tuple[Columns, ...] = ()
    context: Columns | None = None  # an input with a row for each sample
    constants: tuple[float, float] = (0.0, 0.0)
    rounds_as_torch: bool = False

    forward: ClassVar[Routine]
    backward: ClassVar[Routine | None] = None  # None if it reads only the observations
    saves: ClassVar[bool] = False  # whether it keeps a number for each row of its inputs
    reads_vectors: ClassVar[bool] = False  # whether it reads past its inputs' last column


class Graph(NamedTuple):
    """A network. Each operation reads only those before it, and some may never be read."""

    operations: tuple[Operation, ...]
    outputs: tuple[Columns, ...]


def rounding_as_torch(graph: Graph) -> Graph:
    """The same graph, with its sums made as torch makes them for a batch, at a small cost.

    Two actions that mirror each other may have logits that differ only by rounding. Agents play
    this graph, so that they break such ties as torch did when they were released. In it a layer
    adds its bias after the product, and a soft maximum adds up in float32.
    """
    operations = (replace(one, rounds_as_torch=True) for one in graph.operations)
    return Graph(tuple(operations), graph.outputs)


# Reading the observations

_PREFETCH_AHEAD = 12  # rows. A minibatch lies scattered over a buffer too large for the cache


@routine(STEP, BATCH)
def _observed_forward(step: Record, batch: Record) -> int:
    observations, picks = observations_of(batch), integers(batch.picks)
    out = value_of(batch, step.output)
    for sample in range(out.rows):
        later = min(sample + _PREFETCH_AHEAD, out.rows - 1)
        prefetch_row(observations, picks[later], step.first_entry, out.columns)
        copy_row(observations, picks[sample], step.first_entry, out, sample)
    return 0


@dataclass(frozen=True, kw_only=True)
class Observed(Operation):
    """Y[s] = observation[s, first_entry : first_entry + width]. Y is (n, width)."""

    first_entry: int
    rows: int = SAMPLES
    forward = _observed_forward


@routine(STEP, BATCH)
def _action_rows_forward(step: Record, batch: Record) -> int:
    observations, picks = observations_of(batch), integers(batch.picks)
    samples, actions = integers(batch.rows[ACTIONS].samples), integers(batch.rows[ACTIONS].actions)
    out = value_of(batch, step.output)
    for row in range(out.rows):
        later = min(row + _PREFETCH_AHEAD, out.rows - 1)
        first = step.first_entry + actions[later] * out.columns
        prefetch_row(observations, picks[samples[later]], first, out.columns)
        first = step.first_entry + actions[row] * out.columns
        copy_row(observations, picks[samples[row]], first, out, row)
    return 0


@dataclass(frozen=True, kw_only=True)
class ActionRows(Observed):
    """Each legal action's row of the observation. Y is (a, width).

    The observation has a row for every action, from `first_entry` on.
    """

    rows: int = ACTIONS
    forward = _action_rows_forward


# Layers


@dataclass(frozen=True, kw_only=True)
class Layer(Operation):
    """Y = relu(X W + B), where ReLU is optional, and B is a bias, a context or 0.

    X is (rows, depth), W is (depth, width), and Y is (rows, width). A context C is (n, width), and
    each row gets that of its sample. With dZ = dY where Y > 0, and 0 elsewhere:

        dW = X^T dZ
        dX = dZ W^T
        dbias = the sum of the rows of dZ
        dC[s] = the sum of the rows of dZ that belong to sample s

    `backward` adds dW and dbias to those of the earlier tiles.
    It finds dZ in the place of dY. A layer that is the only reader of another writes dZ
    for it at once; otherwise `Passes` turns dY into dZ.
    """

    depth: int
    weight: str  # the name of a parameter
    is_transposed: bool  # whether that parameter is W^T, as in torch's `Linear`
    bias: str | None = None
    relu: bool = False

    reads_vectors = True


@inlined
def _weights(address: int, rows: int, columns: int) -> Matrix:
    """A program pads each row of its weights to whole vectors."""
    return matrix_at(address, rows, columns, padded(columns))


@inlined
def _row_after(weights: Matrix) -> Matrix:
    """The row that follows some weights, as a matrix in which every row is that one."""
    return matrix_at(weights.address + 4 * weights.rows * weights.row_step, 1, weights.columns, 0)


@inlined
def _bias_or_context(step: Record, batch: Record, weights: Matrix) -> Start:
    if step.context.width:
        return Start(value_of(batch, step.context), batch.rows[step.output.rows].samples)
    return own_rows(_row_after(weights))


@inlined
def _start_and_mode(step: Record, batch: Record, weights: Matrix) -> tuple[Start, int]:
    """What a layer's product starts from, and how it is finished."""
    if step.rounds_as_torch:
        zeros = _row_after(_weights(weights.address, weights.rows + 1, weights.columns))
        return own_rows(zeros), PLAIN
    return _bias_or_context(step, batch, weights), RELU if step.relu else PLAIN


@inlined
def _after_product(step: Record, batch: Record, weights: Matrix, out: Matrix) -> None:
    if step.rounds_as_torch:
        add_start(_bias_or_context(step, batch, weights), RELU if step.relu else PLAIN, out)


@compiled
def _backward_to_bias_or_context(step: Record, batch: Record, grad_out: Matrix) -> None:
    if step.has_bias:
        add_rows(grad_out, parameter_grad(batch, step.grad_bias, 1, grad_out.columns))
    if step.context.width:
        add_by_owner(grad_out, batch.rows[step.output.rows].samples, grad_of(batch, step.context))


_MAX_LISTED = 4096
_LISTED = np.dtype(
    [("end", "i8", 1), ("indices", "i4", _MAX_LISTED), ("values", "f4", _MAX_LISTED)]
)
_ROWS_AT_ONCE = 128  # in the sum for dW, so that those rows stay in the L1 cache


@compiled
def _multiply_one_row(x: Matrix, weights: Matrix, start: Start, mode: int, out: Matrix) -> None:
    """The product for one row, skipping the weights of inputs that are 0.

    Most of an observation is 0, and so are half of the hidden units.
    """
    listed, count = on_stack(_LISTED), 0
    for column in range(x.columns):
        listed.indices[count], listed.values[count] = column, get(x, 0, column)
        count += listed.values[count] != 0  # a branch here would be mispredicted
    listed.end[0] = count
    indices, values = int64(listed.indices.ctypes.data), int64(listed.values.ctypes.data)
    sparse = SparseMatrix(x.rows, indices, values, int64(listed.end.ctypes.data))
    multiply_sparse(sparse, weights, start, mode, out)


@routine(STEP, BATCH)
def _linear_forward(step: Record, batch: Record) -> int:
    x, out = value_of(batch, step.inputs[0]), value_of(batch, step.output)
    weights = _weights(step.weights, step.depth, out.columns)
    start, mode = _start_and_mode(step, batch, weights)
    if x.rows == 1 and x.columns <= _MAX_LISTED:
        _multiply_one_row(x, weights, start, mode, out)
    else:
        multiply(x, weights, start, mode, out, out)
    _after_product(step, batch, weights, out)
    return 0


@routine(STEP, BATCH)
def _linear_backward(step: Record, batch: Record) -> int:
    x, grad_out = value_of(batch, step.inputs[0]), grad_of(batch, step.output)
    _backward_to_bias_or_context(step, batch, grad_out)

    # dW = X^T dZ, or else its transpose dZ^T X where that wastes less on padding.
    left, right = (grad_out, x) if step.is_grad_transposed else (x, grad_out)
    total = parameter_grad(batch, step.grad_weights, left.columns, right.columns)
    for first in range(0, x.rows, _ROWS_AT_ONCE):
        some_left = transposed(some_rows(left, first, _ROWS_AT_ONCE))
        some_right = some_rows(right, first, _ROWS_AT_ONCE)
        multiply(some_left, some_right, own_rows(total), PLAIN, total, total)

    if step.to_input != SKIP:
        grad_x = grad_of(batch, step.inputs[0])
        weights = _weights(step.transposed_weights, grad_out.columns, step.depth)
        start = own_rows(grad_x if step.to_input == ADD else _row_after(weights))
        mode = GATED if step.to_input == WRITE_GATED else PLAIN
        multiply(grad_out, weights, start, mode, x, grad_x)
    return 0


@dataclass(frozen=True, kw_only=True)
class Linear(Layer):
    """A layer whose X is its one input."""

    forward = _linear_forward
    backward = _linear_backward


@routine(STEP, BATCH)
def _sparse_forward(step: Record, batch: Record) -> int:
    x, out = bags_of(batch.rows[step.output.rows]), value_of(batch, step.output)
    weights = _weights(step.weights, step.depth, out.columns)
    start, mode = _start_and_mode(step, batch, weights)
    multiply_sparse(x, weights, start, mode, out)
    _after_product(step, batch, weights, out)
    return 0


@routine(STEP, BATCH)
def _sparse_backward(step: Record, batch: Record) -> int:
    x, grad_out = bags_of(batch.rows[step.output.rows]), grad_of(batch, step.output)
    _backward_to_bias_or_context(step, batch, grad_out)
    grad_weights = parameter_grad(batch, step.grad_weights, step.depth, grad_out.columns)
    add_transposed_sparse(x, grad_out, grad_weights)
    return 0


@dataclass(frozen=True, kw_only=True)
class SparseLinear(Layer):
    """A layer whose X is the bags that come with the samples, or with the landings."""

    forward = _sparse_forward
    backward = _sparse_backward


# From landings to actions, and from actions to samples


@inlined
def _softmax(scores: Matrix, first: int, end: int, probabilities: Matrix, in_float32: int) -> float:
    """Write the softmax of some rows. Returns the logarithm of the sum of their exponentials."""
    highest = get(scores, first, 0)
    for row in range(first + 1, end):
        highest = max(highest, get(scores, row, 0))
    total = 0.0
    for row in range(first, end):
        put(probabilities, row, 0, math.exp(get(scores, row, 0) - highest))
        total += get(probabilities, row, 0)
        total = float32(total) if in_float32 else total
    for row in range(first, end):
        put(probabilities, row, 0, get(probabilities, row, 0) / total)
    return highest + (float32(math.log(total)) if in_float32 else math.log(total))


@inlined
def _plus_mean(total: float, values: Matrix, first: int, end: int, probabilities: Matrix) -> float:
    """`total`, plus the mean of the `values` from `first` to `end` under `probabilities`."""
    for row in range(first, end):
        total += get(probabilities, row, 0) * get(values, row, 0)
    return total


@routine(STEP, BATCH)
def _soft_maximum_forward(step: Record, batch: Record) -> int:
    scores, values = value_of(batch, step.inputs[0]), value_of(batch, step.inputs[1])
    probabilities, out = value_of(batch, step.saved), value_of(batch, step.output)
    actions, end = integers(batch.rows[LANDINGS].actions), 0
    for action in range(out.rows):
        first, end = end, end_of_run(actions, scores.rows, end)
        put(out, action, 0, _softmax(scores, first, end, probabilities, step.rounds_as_torch))
        put(out, action, 1, _plus_mean(float32(0), values, first, end, probabilities))
    return 0


@routine(STEP, BATCH)
def _soft_maximum_backward(step: Record, batch: Record) -> int:
    grad_scores, grad_values = grad_of(batch, step.inputs[0]), grad_of(batch, step.inputs[1])
    probabilities, grad_out = value_of(batch, step.saved), grad_of(batch, step.output)
    actions = integers(batch.rows[LANDINGS].actions)
    for landing in range(probabilities.rows):
        probability = get(probabilities, landing, 0)
        add(grad_scores, landing, 0, probability * get(grad_out, actions[landing], 0))
        add(grad_values, landing, 0, probability * get(grad_out, actions[landing], 1))
    return 0


@dataclass(frozen=True, kw_only=True)
class SoftMaximum(Operation):
    """An action's score and value, from those of its landings, of which it has at least one.

    The inputs are the scores S and the values Q, each (l, 1), and Y is (a, 2). Over the landings i
    of an action, with p = softmax(S):

        Y[0] = log sum_i exp(S[i])      dS[i] = p[i] dY[0]
        Y[1] = sum_i p[i] Q[i]          dQ[i] = p[i] dY[1]

    The mean takes p as a constant, so that a loss on values does not move the policy.
    """

    rows: int = ACTIONS
    width: int = 2
    forward = _soft_maximum_forward
    backward = _soft_maximum_backward
    saves = True


@routine(STEP, BATCH)
def _expected_value_forward(step: Record, batch: Record) -> int:
    scores, action_values = value_of(batch, step.inputs[0]), value_of(batch, step.inputs[1])
    board_values, policy = value_of(batch, step.context), value_of(batch, step.saved)
    out = value_of(batch, step.output)
    samples, first = integers(batch.rows[ACTIONS].samples), 0
    for sample in range(out.rows):
        value = get(board_values, sample, 0)
        if first < scores.rows and samples[first] == sample:
            end = end_of_run(samples, scores.rows, first)
            _softmax(scores, first, end, policy, step.rounds_as_torch)
            value = _plus_mean(value, action_values, first, end, policy)
            first = end
        put(out, sample, 0, value)
    return 0


@routine(STEP, BATCH)
def _expected_value_backward(step: Record, batch: Record) -> int:
    grad_action_values = grad_of(batch, step.inputs[1])
    grad_board_values = grad_of(batch, step.context)
    policy, grad_out = value_of(batch, step.saved), grad_of(batch, step.output)
    samples = integers(batch.rows[ACTIONS].samples)
    for sample in range(grad_out.rows):
        add(grad_board_values, sample, 0, get(grad_out, sample, 0))
    for action in range(policy.rows):
        grad = get(policy, action, 0) * get(grad_out, samples[action], 0)
        add(grad_action_values, action, 0, grad)
    return 0


@dataclass(frozen=True, kw_only=True)
class ExpectedValue(Operation):
    """A sample's value: that of its board, plus the mean of its actions' values under the policy.

    The inputs are the scores S and the values Q, each (a, 1). The context V and Y are (n, 1). Over
    the legal actions i of a sample, of which there may be none, with p = softmax(S):

        Y = V + sum_i p[i] Q[i]      dV = dY      dQ[i] = p[i] dY

    The mean takes p as a constant, so that a loss on values does not move the policy.
    """

    rows: int = SAMPLES
    width: int = 1
    forward = _expected_value_forward
    backward = _expected_value_backward
    saves = True


# From samples to actions


@routine(STEP, BATCH)
def _legal_columns_forward(step: Record, batch: Record) -> int:
    x, out = value_of(batch, step.inputs[0]), value_of(batch, step.output)
    samples, actions = integers(batch.rows[ACTIONS].samples), integers(batch.rows[ACTIONS].actions)
    for row in range(out.rows):
        put(out, row, 0, get(x, samples[row], actions[row]))
    return 0


@routine(STEP, BATCH)
def _legal_columns_backward(step: Record, batch: Record) -> int:
    grad_x, grad_out = grad_of(batch, step.inputs[0]), grad_of(batch, step.output)
    samples, actions = integers(batch.rows[ACTIONS].samples), integers(batch.rows[ACTIONS].actions)
    for row in range(grad_out.rows):
        add(grad_x, samples[row], actions[row], get(grad_out, row, 0))
    return 0


@dataclass(frozen=True, kw_only=True)
class LegalColumns(Operation):
    """The legal actions' entries of an X that has a column for every action.

    X is (n, actions), and Y is (a, 1). For the row i, which is the action k of the sample s:

        Y[i] = X[s, k]      dX[s, k] = dY[i]
    """

    rows: int = ACTIONS
    width: int = 1
    forward = _legal_columns_forward
    backward = _legal_columns_backward
