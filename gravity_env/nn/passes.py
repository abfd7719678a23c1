"""`Passes`: a program's forward and backward pass over a batch of samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call
from gravity_env.nn.bags import Bags, LandingBags
from gravity_env.nn.lanes import aligned_zeros
from gravity_env.nn.matrices import clear, keep_where_positive
from gravity_env.nn.memory import ACTIONS, BATCH, LANDINGS, ROW_KINDS, SAMPLES, grad_of, value_of
from gravity_env.nn.operations import Graph
from gravity_env.nn.program import Program, run_forward, step_at


class Passes:
    """Runs a graph on batches of any size, in memory that it keeps. Each thread needs its own.

    Give it a batch with `set_observations` or `set_bags`, and then call `forward`. Compiled code
    checks no bounds, so the caller sees to it that the batch fits the graph.
    """

    def __init__(self, graph: Graph, parameters: Mapping[str, Array]):
        self.program = Program(graph, parameters)
        self._steps = (self.program.steps.ctypes.data, len(self.program.steps))
        self._views = self.program.outputs.tolist()
        self._batch = np.zeros(1, BATCH)
        self._rows = list(self._batch[0]["rows"])
        self._counts = [0] * len(ROW_KINDS)
        self._arrays: dict[Any, Array] = {}  # those whose addresses the batch holds
        self._outputs = self._grads = aligned_zeros(0)
        self._legal = np.empty((3, 0), np.int64)
        self._has_backward = False

    def set_observations(self, observations: Array, picks: Array, masks: Array) -> Array:
        """Take a batch: the rows `picks` of `observations`, whose legal actions `masks` gives.

        Returns the place of each legal action in the flattened `masks`.
        """
        batch = self._batch[0]
        batch["observations"] = self._address("observations", observations, np.float32)
        batch["observation_step"] = observations.shape[1]
        batch["picks"] = self._address("picks", picks, np.int64)
        if self._legal.shape[1] < masks.size:
            self._legal = np.empty((3, masks.size), np.int64)
            self._rows[ACTIONS]["samples"] = self._legal[0].ctypes.data
            self._rows[ACTIONS]["actions"] = self._legal[1].ctypes.data
        self._counts[SAMPLES] = len(picks)
        self._counts[ACTIONS] = _list_legal(np.ascontiguousarray(masks, bool), self._legal)
        return self._legal[2, : self._counts[ACTIONS]]

    def set_landings(self, found: LandingBags) -> None:
        """Add the sparse inputs of the batch that `set_observations` took."""
        self.set_bags(found.boards)
        self.set_bags(found.landings, LANDINGS)
        self._rows[LANDINGS]["samples"] = self._address("samples", found.samples, np.int64)
        self._rows[LANDINGS]["actions"] = self._address("actions", found.actions, np.int64)

    def set_bags(self, bags: Bags, kind: int = SAMPLES) -> None:
        """Take sparse inputs: a bag for each row of a kind."""
        rows = self._rows[kind]
        rows["indices"] = self._address((kind, "indices"), bags.indices, np.int32)
        rows["values"] = self._address((kind, "values"), bags.values, np.float32)
        rows["ends"] = self._address((kind, "ends"), bags.ends, np.int64)
        self._counts[kind] = len(bags.ends)

    def forward(self) -> list[Array]:
        """The graph's outputs. They are views, which the next `forward` overwrites."""
        for rows, count in zip(self._rows, self._counts, strict=True):
            rows["count"] = count
        needed = self._floats(self.program.floats_per_row)
        if len(self._outputs) < needed:  # fresh pages would cost more than the arithmetic
            self._outputs = aligned_zeros(needed + needed // 4)
            self._batch["outputs"] = self._outputs.ctypes.data
        _forward(*self._steps, self._batch)
        return self._outputs_in(self._outputs)

    def backward(self, grad_outputs: Sequence[Array], grads: Mapping[str, Array]) -> None:
        """Write the parameters' gradients in `grads`, given those of the last outputs."""
        if not self._has_backward:
            self.program.prepare_backward()
            self._has_backward = True
        if len(self._grads) < len(self._outputs):
            self._grads = aligned_zeros(len(self._outputs))
            self._batch["grads"] = self._grads.ctypes.data
        _clear_sums(*self._steps, self._batch)
        for total, grad in zip(self._outputs_in(self._grads), grad_outputs, strict=True):
            total += grad.reshape(total.shape)
        _backward(*self._steps, self._batch)
        written = set()
        for layer in self.program.layers:
            for name, grad in layer.grads.items():
                grads[name][...] = grads[name] + grad if name in written else grad
                written.add(name)

    def _address(self, key: Any, array: Array, dtype: type) -> int:
        self._arrays[key] = array = np.ascontiguousarray(array, dtype)
        return array.ctypes.data

    def _floats(self, per_row: Sequence[int]) -> int:
        return sum(int(floats) * count for floats, count in zip(per_row, self._counts, strict=True))

    def _outputs_in(self, memory: Array) -> list[Array]:
        found = []
        for kind, before, row_step, start, width in self._views:
            first, count = self._floats(before), self._counts[kind]
            matrix = memory[first : first + count * row_step].reshape(count, row_step)
            found.append(matrix[:, start : start + width])
        return found


@entry
def _list_legal(masks: Array, out: Array) -> int:
    """Write the sample, the number and the flat place of each legal action. Returns their count."""
    count = 0
    for sample in range(masks.shape[0]):
        first = count
        for action in range(masks.shape[1]):
            out[1, count] = action
            count += masks[sample, action]  # a branch here would be mispredicted
        for row in range(first, count):
            out[0, row] = sample
            out[2, row] = sample * masks.shape[1] + out[1, row]
    return count


@entry
def _forward(steps: int, count: int, batches: Array) -> None:
    run_forward(steps, count, batches[0])


@entry
def _clear_sums(steps: int, count: int, batches: Array) -> None:
    for number in range(count):
        step = step_at(steps, number)
        if step.is_shared:
            clear(grad_of(batches[0], step.output))


@entry
def _backward(steps: int, count: int, batches: Array) -> None:
    batch = batches[0]
    for number in range(count - 1, -1, -1):
        step = step_at(steps, number)
        if step.relu and step.is_shared:
            keep_where_positive(value_of(batch, step.output), grad_of(batch, step.output))
        if step.backward:
            call(step.backward, (step, batch))
