"""`Passes`: a program's forward and backward pass over a batch of samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call, record_at
from gravity_env.nn.bags import Bags, LandingBags
from gravity_env.nn.lanes import aligned_zeros
from gravity_env.nn.matrices import add, clear, get, keep_where_positive
from gravity_env.nn.memory import (
    ACTIONS,
    BATCH,
    LANDINGS,
    ROW_KINDS,
    SAMPLES,
    VIEW,
    grad_of,
    integers,
    value_of,
)
from gravity_env.nn.operations import Graph
from gravity_env.nn.program import Program, run_forward, step_at


class Passes:
    """Runs a graph on batches of any size, in memory that it keeps. Each thread needs its own.

    Give it a batch with `set_observations` or `set_bags`, and then call `forward`. Compiled code
    checks no bounds, so the caller sees to it that the arrays have the graph's widths.

    Outside, an output and its gradient are float32 arrays with a row for each sample. An output
    that has a number for each legal action has a column for every action there.
    """

    def __init__(self, graph: Graph, parameters: Mapping[str, Array]):
        self.program = Program(graph, parameters)
        self._batch = np.zeros(1, BATCH)
        self._rows = list(self._batch[0]["rows"])
        self._counts = [0] * len(ROW_KINDS)
        self._arrays: dict[Any, Any] = {}  # those whose addresses the batch holds
        self._outputs = self._grads = aligned_zeros(0)
        self._legal = np.empty((2, 0), np.int64)
        self._has_backward = False
        # Records go to compiled code as addresses, since Numba is slow to work out their types.
        self._address = self._batch.ctypes.data
        self._steps = (self.program.steps.ctypes.data, len(self.program.steps))
        first_view = self.program.outputs.ctypes.data
        self._views = range(first_view, first_view + self.program.outputs.nbytes, VIEW.itemsize)

    def set_observations(self, observations: Array, picks: Array, masks: Array) -> None:
        """Take a batch: the rows `picks` of `observations`, whose legal actions `masks` gives."""
        observations = np.ascontiguousarray(observations, np.float32)
        picks = np.ascontiguousarray(picks, np.int64)
        self._arrays["observed"] = observations, picks
        if not _take_observations(self._address, observations, picks):
            raise IndexError(f"The rows must be from 0 to {len(observations) - 1}.")
        if self._legal.shape[1] < masks.size:
            self._legal = np.empty((2, masks.size), np.int64)
        self._counts[SAMPLES] = len(picks)
        self._counts[ACTIONS] = _list_legal(
            self._address, np.ascontiguousarray(masks, bool), self._legal
        )

    def set_landings(self, found: LandingBags) -> None:
        """Add the sparse inputs of the batch that `set_observations` took."""
        self.set_bags(found.boards)
        self.set_bags(found.landings, LANDINGS)
        self._point(LANDINGS, "samples", found.samples, np.int64)
        self._point(LANDINGS, "actions", found.actions, np.int64)

    def set_bags(self, bags: Bags, kind: int = SAMPLES) -> None:
        """Take sparse inputs: a bag for each row of a kind."""
        self._point(kind, "indices", bags.indices, np.int32)
        self._point(kind, "values", bags.values, np.float32)
        self._point(kind, "ends", bags.ends, np.int64)
        self._rows[kind]["count"] = self._counts[kind] = len(bags.ends)

    def forward(self, outputs: Sequence[Array]) -> None:
        """Write the graph's outputs. The entries of illegal actions are left as they are."""
        sizes = zip(self.program.floats_per_row, self._counts, strict=True)
        needed = sum(floats * count for floats, count in sizes)
        if len(self._outputs) < needed:  # fresh pages would cost more than the arithmetic
            self._outputs = aligned_zeros(needed + needed // 4)
            self._batch["outputs"] = self._outputs.ctypes.data
        _forward(self._address, *self._steps)
        for view, output in zip(self._views, outputs, strict=True):
            _copy_output(self._address, view, output)

    def backward(self, grad_outputs: Sequence[Array], grads: Mapping[str, Array]) -> None:
        """Write the parameters' gradients in `grads`, given those of the last outputs."""
        if not self._has_backward:
            self.program.prepare_backward()
            self._has_backward = True
        if len(self._grads) < len(self._outputs):
            self._grads = aligned_zeros(len(self._outputs))
            self._batch["grads"] = self._grads.ctypes.data
        _clear_sums(self._address, *self._steps)
        for view, grad in zip(self._views, grad_outputs, strict=True):
            _add_grad(self._address, view, np.ascontiguousarray(grad, np.float32))
        _backward(self._address, *self._steps)
        written = set()  # several layers may share a parameter
        for layer in self.program.layers:
            for name, grad in layer.grads.items():
                grads[name][...] = grads[name] + grad if name in written else grad
                written.add(name)

    def _point(self, kind: int, field: str, array: Array, dtype: type) -> None:
        self._arrays[kind, field] = array = np.ascontiguousarray(array, dtype)
        self._rows[kind][field] = array.ctypes.data


@entry
def _take_observations(address: int, observations: Array, picks: Array) -> bool:
    """Returns whether every pick is a row of the observations."""
    for sample in range(len(picks)):
        if not 0 <= picks[sample] < len(observations):
            return False
    batch = record_at(address, BATCH)
    batch.observations = observations.ctypes.data
    batch.observation_step = observations.shape[1]
    batch.picks = picks.ctypes.data
    batch.rows[SAMPLES].count = len(picks)
    return True


@entry
def _list_legal(address: int, masks: Array, room: Array) -> int:
    """Give the batch the sample and the number of each legal action. Returns their count."""
    samples, actions = room[0], room[1]
    count = 0
    for sample in range(masks.shape[0]):
        for action in range(masks.shape[1]):
            samples[count], actions[count] = sample, action
            count += masks[sample, action]  # a branch here would be mispredicted
    rows = record_at(address, BATCH).rows[ACTIONS]
    rows.count = count
    rows.samples = samples.ctypes.data
    rows.actions = actions.ctypes.data
    return count


@entry
def _forward(address: int, steps: int, count: int) -> None:
    run_forward(steps, count, record_at(address, BATCH))


@entry
def _copy_output(address: int, view_address: int, out: Array) -> None:
    batch, view = record_at(address, BATCH), record_at(view_address, VIEW)
    output = value_of(batch, view)
    samples, actions = integers(batch.rows[ACTIONS].samples), integers(batch.rows[ACTIONS].actions)
    for row in range(output.rows):
        if view.rows == ACTIONS:
            out[samples[row], actions[row]] = get(output, row, 0)
        else:
            for column in range(output.columns):
                out[row, column] = get(output, row, column)


@entry
def _add_grad(address: int, view_address: int, grad: Array) -> None:
    batch, view = record_at(address, BATCH), record_at(view_address, VIEW)
    total = grad_of(batch, view)
    samples, actions = integers(batch.rows[ACTIONS].samples), integers(batch.rows[ACTIONS].actions)
    for row in range(total.rows):
        if view.rows == ACTIONS:
            add(total, row, 0, grad[samples[row], actions[row]])
        else:
            for column in range(total.columns):
                add(total, row, column, grad[row, column])


@entry
def _clear_sums(address: int, steps: int, count: int) -> None:
    for number in range(count):
        step = step_at(steps, number)
        if step.is_shared:
            clear(grad_of(record_at(address, BATCH), step.output))


@entry
def _backward(address: int, steps: int, count: int) -> None:
    batch = record_at(address, BATCH)
    for number in range(count - 1, -1, -1):
        step = step_at(steps, number)
        if step.relu and step.is_shared:
            keep_where_positive(value_of(batch, step.output), grad_of(batch, step.output))
        if step.backward:
            call(step.backward, (step, batch))
