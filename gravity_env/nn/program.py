"""`Program`: a graph and its weights, laid out as the records that compiled code runs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call, record_at
from gravity_env.nn.copies import Copies
from gravity_env.nn.lanes import aligned_zeros, padded
from gravity_env.nn.matrices import cost_of_product
from gravity_env.nn.memory import ADD, ROW_KINDS, SKIP, STEP, VIEW, WRITE, WRITE_GATED
from gravity_env.nn.operations import Columns, Graph, Layer, Linear, Observed, Operation

_STEP_BYTES = STEP.itemsize


@inlined
def step_at(steps: int, number: int) -> Record:
    """One of the STEP records at an address."""
    return record_at(steps + number * _STEP_BYTES, STEP)


@inlined
def run_forward(steps: int, count: int, batch: Record) -> None:
    for number in range(count):
        step = step_at(steps, number)
        call(step.forward, (step, batch))


class PackedLayer:
    """A copy of a layer's parameters in the form that its routines read.

    Attributes:
        copies: pairs of a view of that form, and the parameter that belongs there.
        grad_shape: the shape of the matrix to which its routine adds the weights' gradient.
    """

    def __init__(self, layer: Layer, parameters: Mapping[str, Array]):
        depth, width = layer.depth, layer.width
        self.layer = layer
        self.weights = aligned_zeros(depth + 2, padded(width))
        self.transposed_weights = aligned_zeros(width + 1, padded(depth))
        is_dense = isinstance(layer, Linear)
        is_cheaper = cost_of_product(width, depth) < cost_of_product(depth, width)
        self.is_grad_transposed = is_dense and is_cheaper
        self.grad_shape = (depth, padded(width))
        if self.is_grad_transposed:
            self.grad_shape = (width, padded(depth))

        weight = parameters[layer.weight].T if layer.is_transposed else parameters[layer.weight]
        self.copies = [(self.weights[:depth, :width], weight)]
        if is_dense:
            self.copies.append((self.transposed_weights[:width, :depth], weight.T))
        if layer.bias:
            self.copies.append((self.weights[depth, :width], parameters[layer.bias]))

    def weight_grad_in(self, floats: Array) -> Array:
        """The weights' gradient, laid out as its parameter is, in memory that starts with it."""
        layer = self.layer
        matrix = floats[: math.prod(self.grad_shape)].reshape(self.grad_shape)
        grad = matrix[:, : layer.depth].T if self.is_grad_transposed else matrix[:, : layer.width]
        return grad.T if layer.is_transposed else grad


class Program:
    """The operations that a graph's outputs depend on, ready to run.

    Args:
        parameters: float32 arrays by name. It keeps them, and `refresh` reads them again.

    Attributes:
        steps: a STEP record for each operation, in their order.
        outputs: a VIEW record for each of the graph's outputs.
        floats_per_row: how much memory a pass needs for each row of each kind.
        grad_floats: how much memory the gradients by all the parameters need.
    """

    def __init__(self, graph: Graph, parameters: Mapping[str, Array]):
        self._readers = readers_of(graph)
        self._operations = {place: graph.operations[place] for place in sorted(self._readers)}
        self._needs_grad = _depend_on_weights(graph)
        self.floats_per_row = [0] * len(ROW_KINDS)
        self._matrices = {place: self._room_for_output(place) for place in self._operations}
        self.layers: list[PackedLayer] = []
        self.grad_floats = 0
        self._grad_starts: dict[str, int] = {}  # layers that share a parameter add to one gradient
        self.steps = np.zeros(len(self._operations), STEP)
        for step, (place, operation) in zip(self.steps, self._operations.items(), strict=True):
            self._describe(step, place, operation)
            if isinstance(operation, Layer):
                self._describe_layer(step, PackedLayer(operation, parameters))
        self.outputs = np.array([self._view(columns) for columns in graph.outputs], VIEW)
        self._copies = Copies(pair for layer in self.layers for pair in layer.copies)
        self.refresh()

    def refresh(self, threads: int = 1) -> None:
        """Read the parameters again, after they have been changed in place."""
        self._copies.pack(threads)

    def parameter_names(self) -> list[str]:
        """The names of the parameters that the program reads."""
        return list(self._grad_starts)

    def grads_in(self, floats: Array) -> dict[str, Array]:
        """Each parameter's gradient, as a view of a batch's `parameter_grads`."""
        grads = {}
        for packed in self.layers:
            layer = packed.layer
            grads[layer.weight] = packed.weight_grad_in(floats[self._grad_starts[layer.weight] :])
            if layer.bias:
                grads[layer.bias] = floats[self._grad_starts[layer.bias] :][: layer.width]
        return grads

    def prepare_backward(self) -> None:
        """Compile the backward routines, which a program that only plays never needs."""
        for step, (place, operation) in zip(self.steps, self._operations.items(), strict=True):
            if operation.backward and place in self._needs_grad:
                step["backward"] = operation.backward.address

    def _room(self, rows: int, row_step: int) -> tuple[Any, ...]:
        """The first fields of the VIEW of a new matrix."""
        before = tuple(self.floats_per_row)
        self.floats_per_row[rows] += padded(row_step)
        return rows, before, row_step

    def _room_for_output(self, place: int) -> tuple[Any, ...]:
        """Reserve an operation's matrix, wide enough for the whole vectors that its readers load.

        Such a reader starts at the first of its own columns, and may run past the last.
        """
        operation = self._operations[place]
        ends = [
            columns.start + padded(columns.width)
            for reader, columns in self._readers[place]
            if reader and reader.reads_vectors
        ]
        return self._room(operation.rows, padded(max([operation.width, *ends])))

    def _room_for_grad(self, parameter: str, shape: tuple[int, ...]) -> int:
        if parameter not in self._grad_starts:
            self._grad_starts[parameter] = self.grad_floats
            self.grad_floats += padded(math.prod(shape))
        return self._grad_starts[parameter]

    def _view(self, columns: Columns) -> tuple[Any, ...]:
        return (*self._matrices[columns.source], columns.start, columns.width)

    def _describe(self, step: Any, place: int, operation: Operation) -> None:
        step["forward"] = operation.forward.address
        step["output"] = self._view(Columns(place, 0, operation.width))
        step["is_shared"] = place in self._needs_grad and not self._has_one_reader(place)
        step["constants"] = operation.constants
        step["rounds_as_torch"] = operation.rounds_as_torch
        if operation.reads_vectors and len(operation.inputs) == 1:
            step["to_input"] = self._to_input(operation.inputs[0].source)
        for number, columns in enumerate(operation.inputs):
            step["inputs"][number] = self._view(columns)
        if operation.context:
            step["context"] = self._view(operation.context)
        if operation.saves:
            step["saved"] = (*self._room(step["inputs"][0]["rows"], 1), 0, 1)
        if isinstance(operation, Observed):
            step["first_entry"] = operation.first_entry

    def _describe_layer(self, step: Any, packed: PackedLayer) -> None:
        self.layers.append(packed)
        step["depth"] = packed.layer.depth
        step["relu"] = packed.layer.relu
        step["weights"] = packed.weights.ctypes.data
        step["grad_weights"] = self._room_for_grad(packed.layer.weight, packed.grad_shape)
        step["is_grad_transposed"] = packed.is_grad_transposed
        if packed.layer.bias:
            step["has_bias"] = True
            step["grad_bias"] = self._room_for_grad(packed.layer.bias, (packed.layer.width,))
        step["transposed_weights"] = packed.transposed_weights.ctypes.data

    def _to_input(self, place: int) -> int:
        """What a reader of vectors does with the gradient of the one operation that it reads."""
        source = self._operations[place]
        if place not in self._needs_grad:
            return SKIP
        if not self._has_one_reader(place):
            return ADD
        return WRITE_GATED if isinstance(source, Layer) and source.relu else WRITE

    def _has_one_reader(self, place: int) -> bool:
        """Whether an operation's whole output is only the one input of a reader of vectors."""
        (reader, columns), *others = self._readers[place]
        is_whole = columns.width == self._operations[place].width
        is_its_input = reader is not None and reader.reads_vectors and reader.inputs == (columns,)
        return not others and is_whole and is_its_input


def _depend_on_weights(graph: Graph) -> set[int]:
    """The places of the operations that depend on any weights. Only those need a gradient."""
    places: set[int] = set()
    for place, operation in enumerate(graph.operations):
        read = filter(None, (*operation.inputs, operation.context))
        if isinstance(operation, Layer) or any(columns.source in places for columns in read):
            places.add(place)
    return places


def readers_of(graph: Graph) -> dict[int, list[tuple[Operation | None, Columns]]]:
    """For each operation that the outputs depend on: who reads it, and which of its columns.

    The reader of one of the graph's outputs is None.
    """
    readers: dict[int, list[tuple[Operation | None, Columns]]] = {}
    for columns in graph.outputs:
        readers.setdefault(columns.source, []).append((None, columns))
    for place, operation in reversed(list(enumerate(graph.operations))):
        if place in readers:
            for columns in filter(None, (*operation.inputs, operation.context)):
                readers.setdefault(columns.source, []).append((operation, columns))
    return readers
