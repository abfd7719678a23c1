"""`Recorder`: it runs a `forward` on symbols, and collects their operations into a `Graph`."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

from gravity_env import Game
from gravity_env.nn import activations, rowwise
from gravity_env.nn import operations as ops
from gravity_env.nn.memory import ACTIONS, LANDINGS, SAMPLES
from gravity_env.nn.operations import Columns, Graph
from gravity_env.nn.program import readers_of
from gravity_training.networks.symbols import (
    OBSERVATION,
    RELU_BOUNDS,
    BagSymbol,
    LandingSymbol,
    Logits,
    Mask,
    Symbol,
    Untraceable,
    Values,
)


class Parameter(NamedTuple):
    """What a graph knows of one of a network's parameters."""

    name: str
    shape: tuple[int, ...]


class Recorder:
    """Collects the operations of one run of a `forward`.

    Args:
        parameters: the network's, by their `id`.
        float32: torch's name for that type, if torch is at hand.

    Attributes:
        game: the game whose landings the network reads, if it reads any.
        refusal: what ended the trace. A network may have caught the exception.
    """

    def __init__(self, parameters: dict[int, Parameter], float32: Any = None):
        self.parameters = parameters
        self.float32 = float32
        self.operations: list[ops.Operation] = []
        self.game: Game | None = None
        self.refusal = ""
        self._actions = 0
        self._is_transposed: dict[str, bool] = {}  # by the name of a weight

    def policy_graph(self, forward: Any, observation_shape: tuple[int, ...], actions: int) -> Graph:
        """Run a policy network. The outputs are the legal actions' logits and the values."""
        self._actions = actions
        whole = Columns(OBSERVATION, 0, math.prod(observation_shape))
        logits, values = forward(Values(self, whole, tuple(observation_shape)), Mask(self, actions))
        if not isinstance(logits, Logits):
            logits = self.legal_logits(logits)
        return self._graph(logits.columns, self.columns(values, SAMPLES, ()))

    def sparse_graph(self, forward: Any, inputs: int) -> Graph:
        """Run a network from a row of inputs, which it will get as bags, to a row."""
        out = forward(BagSymbol(self, SAMPLES, inputs))
        return self._graph(self.columns(out, SAMPLES, (out.columns.width,)))

    def _graph(self, *outputs: Columns) -> Graph:
        """A layer whose only reader is a ReLU takes that over, which saves a pass over memory."""
        operations = list(self.operations)
        readers = readers_of(Graph(tuple(operations), outputs))
        for place, relu in enumerate(self.operations):
            if isinstance(relu, activations.Clipped) and relu.constants == RELU_BOUNDS:
                source = relu.inputs[0].source
                layer = operations[source]
                is_alone = place in readers and len(readers[source]) == 1
                if isinstance(layer, ops.Layer) and layer.width == relu.width and is_alone:
                    operations[place] = replace(layer, relu=True)
        return Graph(tuple(operations), outputs)

    def refuse(self, what: str) -> NoReturn:
        self.refusal = what
        raise Untraceable(what)

    def add(self, operation: ops.Operation) -> Columns:
        """Put an operation in the graph, unless it is there. Returns all of its columns."""
        if operation not in self.operations:
            self.operations.append(operation)
        return Columns(self.operations.index(operation), 0, operation.width)

    def columns(self, tensor: Any, rows: int | None, sizes: tuple[int, ...]) -> Columns:
        """The columns that a tensor stands for. Compiled code trusts that they have this shape."""
        if isinstance(tensor, Logits):
            self.refuse("goes on computing with its masked logits")
        if not isinstance(tensor, Values):
            self.refuse("uses a tensor that is neither the observation nor a layer's output")
        columns = tensor.columns
        if columns.source == OBSERVATION:
            columns = self.add(ops.Observed(first_entry=columns.start, width=columns.width))
        if rows not in (None, self.operations[columns.source].rows) or tensor.sizes != sizes:
            self.refuse("uses a tensor of another shape than a compiled operation takes")
        return columns

    def _parameter(self, tensor: Any, *sizes: int | None) -> Parameter:
        """A parameter that has these sizes, where None is any."""
        if id(tensor) not in self.parameters:
            self.refuse("has a weight that is not one of the network's parameters")
        name, shape = self.parameters[id(tensor)]
        pairs = zip(sizes, shape, strict=False)
        if len(shape) != len(sizes) or any(wanted not in (None, size) for wanted, size in pairs):
            self.refuse(f"broadcasts the parameter {name}")
        return Parameter(name, shape)

    def _bias(self, bias: Any, width: int) -> str | None:
        return None if bias is None else self._parameter(bias, width).name

    def layer(self, inputs: Any, weight: Any, is_transposed: bool, bias: Any = None) -> Values:
        name, shape = self._parameter(weight, None, None)
        if self._is_transposed.setdefault(name, is_transposed) != is_transposed:
            self.refuse(f"multiplies by both {name} and its transpose")  # it has one gradient
        depth, width = reversed(shape) if is_transposed else shape
        fields: dict[str, Any] = {
            "depth": depth,
            "width": width,
            "weight": name,
            "is_transposed": is_transposed,
            "bias": self._bias(bias, width),
        }
        if isinstance(inputs, BagSymbol) and inputs.size == depth:
            return Values(self, self.add(ops.SparseLinear(rows=inputs.rows, **fields)))
        columns = self.columns(inputs, None, (depth,))
        rows = self.operations[columns.source].rows
        return Values(self, self.add(ops.Linear(rows=rows, inputs=(columns,), **fields)))

    def gain(self, inputs: Values, weight: Any, bias: Any = None) -> Values:
        width = inputs.columns.width
        columns = self.columns(inputs, None, (width,))
        gain = rowwise.Gain(
            rows=self.operations[columns.source].rows,
            width=width,
            inputs=(columns,),
            weight=self._parameter(weight, width).name,
            bias=self._bias(bias, width),
        )
        return Values(self, self.add(gain))

    def _bare_layer(self, tensor: Any, use: str) -> ops.Layer:
        """A bias and a context are parts of a layer, so each makes a changed copy of one."""
        source = tensor.columns.source if isinstance(tensor, Values) else OBSERVATION
        layer = None if source == OBSERVATION else self.operations[source]
        if not (isinstance(layer, ops.Layer) and tensor.sizes == (layer.width,)):
            self.refuse(f"{use} to something other than a linear layer's output")
        if layer.bias or layer.context:
            self.refuse(f"{use} to a layer that has a bias or a context")
        return layer

    def add_bias(self, tensor: Values, bias: Any) -> Values:
        layer = self._bare_layer(tensor, "adds a parameter")
        return Values(self, self.add(replace(layer, bias=self._bias(bias, layer.width))))

    def legal_logits(self, logits: Any) -> Logits:
        every_action = self.columns(logits, SAMPLES, (self._actions,))
        return Logits(self, self.add(ops.LegalColumns(inputs=(every_action,))))

    # The functions of layers.py.

    def legal_actions(self, mask: Any) -> Mask:
        if not isinstance(mask, Mask):
            self.refuse("takes legal actions from something other than the mask")
        return mask

    def _whole_observation(self, observation: Any) -> int:
        """Its size."""
        if not (isinstance(observation, Values) and observation.columns[:2] == (OBSERVATION, 0)):
            self.refuse("reads rows or landings from something other than the observation")
        return observation.columns.width

    def action_rows(self, observation: Any, legal: Mask, start: int) -> Values:
        width = (self._whole_observation(observation) - start) // legal.actions
        if start < 0 or width < 1:
            self.refuse("reads rows that the observation does not have")
        return Values(self, self.add(ops.ActionRows(first_entry=start, width=width)))

    def read_landings(self, observation: Any, legal: Mask, game: Game) -> tuple[Symbol, ...]:
        self._whole_observation(observation)
        if game.landings is None or self.game not in (None, game):
            self.refuse("reads the landings of no game, or of two")
        self.game = game
        boards = BagSymbol(self, SAMPLES, game.landings.board_inputs)
        return boards, BagSymbol(self, LANDINGS, game.landings.landing_inputs), LandingSymbol(self)

    def sparse_product(self, inputs: Any, weight: Any) -> Values:
        return self.layer(inputs, weight, is_transposed=False)

    def add_context(self, hidden: Any, context: Any, rows: Mask | LandingSymbol) -> Values:
        layer = self._bare_layer(hidden, "adds a context")
        if isinstance(layer, rowwise.Gain):
            self.refuse("adds a context to something other than a linear layer's output")
        self.columns(hidden, rows.rows, (layer.width,))
        columns = self.columns(context, SAMPLES, (layer.width,))
        return Values(self, self.add(replace(layer, context=columns)))

    def soft_maximum(self, scores: Any, values: Any, landings: Any, legal: Any) -> Any:
        inputs = (self.columns(scores, LANDINGS, ()), self.columns(values, LANDINGS, ()))
        source = self.add(ops.SoftMaximum(inputs=inputs)).source
        return tuple(Values(self, Columns(source, place, 1), ()) for place in range(2))

    def logits_and_values(
        self, scores: Any, action_values: Any, board_values: Any, legal: Any, illegal: Any
    ) -> tuple[Logits, Values]:
        logits = self.columns(scores, ACTIONS, ())
        inputs = (logits, self.columns(action_values, ACTIONS, ()))
        context = self.columns(board_values, SAMPLES, ())
        values = self.add(ops.ExpectedValue(inputs=inputs, context=context))
        return Logits(self, logits), Values(self, values, ())
