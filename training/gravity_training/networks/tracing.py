"""From a torch module to a `Graph` of `gravity_env.nn`, by running its `forward` on symbols.

A symbol has no values and no batch size, so a `forward` cannot branch on either. Whatever it does
that `_Tracer` has no operation for ends the trace with `Untraceable`.

`torch.fx` works in the same way, but it replaces `nn.Module.__call__` for the whole process while
it traces, and our agents play on several threads.
"""

import copy
import io
import math
import pickle
import random
import traceback
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from gravity_env import Game
from gravity_env.nn import operations as ops
from gravity_env.nn.memory import ACTIONS, LANDINGS, SAMPLES
from gravity_env.nn.operations import Columns, Graph
from gravity_training.networks import NetworkSpec, layers

_OBSERVATION = -1  # in place of the source of some columns
_EVERY_MODULES_ATTRIBUTES = frozenset(vars(nn.Module()))
_PLAIN = (int, Game, NetworkSpec)  # what our networks keep in their attributes


class Untraceable(Exception):
    """Its text is a clause about the network, such as "its layer trunk.1 is a Tanh"."""


class Trace(NamedTuple):
    """What a network computes."""

    graph: Graph
    game: Game | None  # the game whose landings it reads
    parameters: tuple[int, ...]  # the `id` of each, so that a trace differs if a layer is replaced


def trace_policy(network: nn.Module, observation_shape: tuple[int, ...], actions: int) -> Trace:
    """The graph of a policy network. Its outputs are the legal actions' logits, and the values."""

    def run(tracer: _Tracer, forward: nn.Module) -> tuple[Columns, ...]:
        whole = Columns(_OBSERVATION, 0, math.prod(observation_shape))
        observation = _Tensor(tracer, whole, axes=1 + len(observation_shape))
        logits, values = forward(observation, _Mask(tracer, actions))
        if not isinstance(logits, _Logits):
            every_action = tracer.columns(logits, SAMPLES, axes=2, width=actions)
            logits = _Logits(tracer, tracer.add(ops.LegalColumns(inputs=(every_action,))))
        return logits.columns, tracer.columns(values, SAMPLES, axes=1)

    return _trace(network, run)


def trace_sparse(network: nn.Module, inputs: int) -> Trace:
    """The graph of a network from a row of inputs, which it will get as bags, to a row."""

    def run(tracer: _Tracer, forward: nn.Module) -> tuple[Columns, ...]:
        return (tracer.columns(forward(_Bags(tracer, SAMPLES, inputs)), SAMPLES, axes=2),)

    return _trace(network, run)


def all_that_a_trace_reads(network: nn.Module) -> list[Any] | None:
    """A value that changes whenever the network's trace could, and is much quicker to get.

    It is None if a user's code takes part, since that may also read a global variable.
    """
    found: list[Any] = []
    for name, module in network.named_modules(remove_duplicate=False):
        forward = type(module).forward
        attributes = _own_attributes(module)
        is_ours = forward.__module__.startswith(("torch.nn.", "gravity_training.networks."))
        if not (is_ours and all(isinstance(one, _PLAIN) for one in attributes.values())):
            return None
        parameters = [
            (id(one), one.shape) for one in module._parameters.values() if one is not None
        ]
        found.append((name, type(module), forward, attributes, parameters))
    return found


def _trace(network: nn.Module, run: Callable[..., tuple[Columns, ...]]) -> Trace:
    """A graph stands for every call, so `forward` must do the same in each, and nothing else."""
    modules = dict(network.named_modules())
    twins = {id(module): _twin_of(module) for module in modules.values()}
    for twin in twins.values():
        twin._modules = {name: twins.get(id(part)) for name, part in twin._modules.items()}
    names = {id(twins[id(module)]): name for name, module in modules.items()}
    parameters = {id(one): _Parameter(name, one.shape) for name, one in network.named_parameters()}
    before = _side_effects(twins)
    traces = []
    for is_training in (True, False):
        for twin in twins.values():
            twin.training = is_training
        tracer = _Tracer(parameters)
        try:
            with torch.enable_grad(), tracer:
                outputs = run(tracer, twins[id(network)])
        except Exception as error:
            raise Untraceable(_reason(error, names)) from error
        if tracer.refusal:  # the network caught it
            raise Untraceable(f"its forward {tracer.refusal}")
        graph = Graph(tuple(tracer.operations), outputs)
        traces.append(Trace(graph, tracer.game, tuple(parameters)))
    if traces[0] != traces[1]:
        raise Untraceable("its forward differs between training and evaluation")
    if _side_effects(twins) != before:
        raise Untraceable("its forward changes an attribute, or draws random numbers")
    return traces[0]


def _own_attributes(module: nn.Module) -> dict[str, Any]:
    own = vars(module).keys() - _EVERY_MODULES_ATTRIBUTES
    return {name: vars(module)[name] for name in sorted(own)}


def _twin_of(module: nn.Module) -> nn.Module:
    """A module with the same parameters, in whose attributes a trace can do no harm."""
    if type(module).train is not nn.Module.train:
        raise Untraceable(f"{type(module).__name__} has its own method train")
    twin = object.__new__(type(module))
    vars(twin).update(vars(module))
    twin._buffers = dict(module._buffers)
    try:
        vars(twin).update(copy.deepcopy(_own_attributes(module)))
    except Exception as error:
        raise Untraceable("one of its attributes cannot be copied") from error
    return twin


class _StatePickler(pickle.Pickler):
    """What has no state is written as its `id`, since it may have no name to be pickled by."""

    def reducer_override(self, thing: Any) -> Any:
        is_stateless = isinstance(thing, FunctionType) and not thing.__closure__
        return (int, (id(thing),)) if is_stateless or isinstance(thing, Game) else NotImplemented


def _side_effects(twins: dict[int, nn.Module]) -> Any:
    """All that a `forward` might change without torch's knowledge, in a form that compares."""
    attributes = io.BytesIO()
    try:
        _StatePickler(attributes).dump([_own_attributes(twin) for twin in twins.values()])
    except Exception as error:
        raise Untraceable("it keeps a result, or something else that cannot be copied") from error
    return attributes.getvalue(), random.getstate(), pickle.dumps(np.random.get_state())


def _reason(error: Exception, names: dict[int, str]) -> str:
    """Name the innermost layer that was running."""
    running = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = next((one for one in reversed(running) if id(one) in names), None)
    name = names.get(id(module))
    is_torchs = type(module).__module__.startswith("torch.")
    if name and is_torchs and type(module) not in (nn.Linear, nn.ReLU, nn.Flatten):
        return f"its layer {name} is a {type(module).__name__}"
    subject = f"its layer {name}" if name else "its forward"
    return (
        f"{subject} {error}" if isinstance(error, Untraceable) else f"{subject} needs real tensors"
    )


class _Symbol(layers.Symbol):
    """It refuses whatever a subclass does not define."""

    def __init__(self, tracer: "_Tracer"):
        self.tracer = tracer

    def record(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        return self.tracer.__torch_function__(function, (), arguments, keywords)

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> Any:
        """Torch takes an object that has this for a tensor. The tracer is asked first."""
        return NotImplemented

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.tracer.refuse(f"uses {name}")

    def __reduce__(self) -> NoReturn:
        raise TypeError("A symbol lasts for one trace.")


def _refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(symbol: _Symbol, *_: Any) -> NoReturn:
        symbol.tracer.refuse(what)

    return refuse


for _name in ("add", "sub", "mul", "truediv", "matmul", "pow", "and", "or"):
    setattr(_Symbol, f"__{_name}__", _refusing(f"uses {_name}"))
    setattr(_Symbol, f"__r{_name}__", _refusing(f"uses {_name}"))
for _name in ("neg", "invert", "eq", "ne", "lt", "le", "gt", "ge", "len", "iter", "bool"):
    setattr(_Symbol, f"__{_name}__", _refusing(f"uses {_name}"))


class _Mask(_Symbol):
    """The mask, and the legal actions that are found from it."""

    rows = ACTIONS

    def __init__(self, tracer: "_Tracer", actions: int):
        super().__init__(tracer)
        self.actions = actions


class _Landings(_Symbol):
    rows = LANDINGS


class _Bags(_Symbol):
    def __init__(self, tracer: "_Tracer", rows: int, size: int):
        super().__init__(tracer)
        self.rows = rows
        self.size = size


class _Logits(_Symbol):
    """Logits for every action, of which only those of the legal actions are worked out."""

    def __init__(self, tracer: "_Tracer", columns: Columns):
        super().__init__(tracer)
        self.columns = columns


class _Tensor(_Symbol):
    """Some columns of an operation's output, or of the flattened observation.

    With one axis it is a single column. Only an observation has more than two.
    """

    def __init__(self, tracer: "_Tracer", columns: Columns, axes: int = 2):
        super().__init__(tracer)
        self.columns = columns
        self.axes = axes
        self.shares_memory = False

    def _view(self, start: int, width: int, axes: int) -> "_Tensor":
        columns = Columns(self.columns.source, self.columns.start + start, width)
        view = _Tensor(self.tracer, columns, axes)
        view.shares_memory = self.shares_memory = True
        return view

    def __getitem__(self, key: Any) -> "_Tensor":
        match key:
            case tuple((first, slice() | int() as chosen)) if first in (slice(None), ...):
                places = range(self.columns.width)[chosen]
                if self.axes == 2 and isinstance(places, int):
                    return self._view(places, 1, axes=1)
                if self.axes == 2 and isinstance(places, range) and places.step == 1 and places:
                    return self._view(places.start, len(places), axes=2)
        self.tracer.refuse("indexes a tensor other than by a run of its columns")

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> "_Tensor":
        if self.axes < 2 or (start_dim, end_dim) != (1, -1):
            self.tracer.refuse("uses flatten, other than as flatten(1)")
        return self if self.axes == 2 else self._view(0, self.columns.width, axes=2)

    def squeeze(self, dim: int | None = None) -> "_Tensor":
        if self.axes != 2 or self.columns.width != 1 or dim not in (1, -1):
            self.tracer.refuse("uses squeeze, other than as squeeze(1) of one column")
        return self._view(0, 1, axes=1)

    def unbind(self, dim: int = 0) -> tuple["_Tensor", ...]:
        if self.axes != 2 or dim not in (1, -1):
            self.tracer.refuse("uses unbind, other than as unbind(1)")
        return tuple(self._view(place, 1, axes=1) for place in range(self.columns.width))

    def relu(self) -> "_Tensor":
        return self.tracer.relu(self)

    def relu_(self) -> "_Tensor":
        return self.tracer.relu(self, inplace=True)


class _Parameter(NamedTuple):
    name: str
    shape: torch.Size


class _Tracer(TorchFunctionMode):
    """Torch hands it every call of this thread. It has a method for each that it can record."""

    def __init__(self, parameters: dict[int, _Parameter]):
        super().__init__()
        self.parameters = parameters  # the network's, by their `id`
        self.operations: list[ops.Operation] = []
        self.game: Game | None = None
        self.refusal = ""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _METHODS:
            is_attribute = func.__name__ == "__get__"
            self.refuse(f"uses {(func.__self__ if is_attribute else func).__name__.strip('_')}")
        return _METHODS[func](self, *args, **kwargs or {})

    def refuse(self, what: str) -> NoReturn:
        self.refusal = what
        raise Untraceable(what)

    def add(self, operation: ops.Operation) -> Columns:
        """Append an operation to the graph, and return all of its columns."""
        if not torch.is_grad_enabled():
            self.refuse("turns gradients off")
        self.operations.append(operation)
        return Columns(len(self.operations) - 1, 0, operation.width)

    def columns(self, tensor: Any, rows: int | None, axes: int, width: int = 0) -> Columns:
        """The columns that a tensor stands for. Compiled code trusts that they have this shape."""
        if not isinstance(tensor, _Tensor):
            self.refuse("uses a tensor that is neither the observation nor a layer's output")
        columns = tensor.columns
        if columns.source == _OBSERVATION:
            columns = self.add(ops.Observed(first_entry=columns.start, width=columns.width))
        has_rows = rows in (None, self.operations[columns.source].rows)
        if not (has_rows and tensor.axes == axes and width in (0, columns.width)):
            self.refuse("uses a tensor of another shape than a compiled operation takes")
        return columns

    def _parameter(self, tensor: Any) -> _Parameter:
        if id(tensor) not in self.parameters:
            self.refuse("has a weight that is not one of the network's parameters")
        return self.parameters[id(tensor)]

    def _layer(self, inputs: Any, weight: Any, is_transposed: bool, bias: Any = None) -> _Tensor:
        name, shape = self._parameter(weight)
        depth, width = reversed(shape) if is_transposed else shape
        fields: dict[str, Any] = {
            "depth": depth,
            "width": width,
            "weight": name,
            "is_transposed": is_transposed,
            "bias": None if bias is None else self._parameter(bias).name,
        }
        if isinstance(inputs, _Bags) and inputs.size == depth:
            return _Tensor(self, self.add(ops.SparseLinear(rows=inputs.rows, **fields)))
        columns = self.columns(inputs, rows=None, axes=2, width=depth)
        rows = self.operations[columns.source].rows
        return _Tensor(self, self.add(ops.Linear(rows=rows, inputs=(columns,), **fields)))

    def _layer_behind(self, tensor: Any, use: str) -> ops.Layer:
        """ReLU and a context are parts of a layer, so each makes a changed copy of one."""
        source = tensor.columns.source if isinstance(tensor, _Tensor) else _OBSERVATION
        layer = None if source == _OBSERVATION else self.operations[source]
        if not isinstance(layer, ops.Layer):
            self.refuse(f"{use} to something other than a linear layer's output")
        return layer

    # Torch's functions, with the names of their parameters.

    def linear(self, input: Any, weight: Any, bias: Any = None) -> _Tensor:
        return self._layer(input, weight, is_transposed=True, bias=bias)

    def relu(self, input: Any, inplace: bool = False) -> _Tensor:
        layer = self._layer_behind(input, "applies ReLU")
        columns = input.columns._replace(source=self.add(replace(layer, relu=True)).source)
        if not inplace:
            return _Tensor(self, columns, input.axes)
        if input.shares_memory:
            self.refuse("applies ReLU in place to a tensor that shares its memory")
        input.columns = columns
        return input

    # The functions of layers.py.

    def legal_actions(self, mask: Any) -> _Mask:
        if not isinstance(mask, _Mask):
            self.refuse("takes legal actions from something other than the mask")
        return mask

    def _whole_observation(self, observation: Any) -> int:
        """Its size."""
        if not (isinstance(observation, _Tensor) and observation.columns[:2] == (_OBSERVATION, 0)):
            self.refuse("reads rows or landings from something other than the observation")
        return observation.columns.width

    def action_rows(self, observation: Any, legal: _Mask, start: int) -> _Tensor:
        width = (self._whole_observation(observation) - start) // legal.actions
        if start < 0 or width < 1:
            self.refuse("reads rows that the observation does not have")
        return _Tensor(self, self.add(ops.ActionRows(first_entry=start, width=width)))

    def read_landings(self, observation: Any, legal: _Mask, game: Game) -> tuple[_Symbol, ...]:
        self._whole_observation(observation)
        if game.landings is None or self.game not in (None, game):
            self.refuse("reads the landings of no game, or of two")
        self.game = game
        boards = _Bags(self, SAMPLES, game.landings.board_inputs)
        return boards, _Bags(self, LANDINGS, game.landings.landing_inputs), _Landings(self)

    def sparse_product(self, inputs: Any, weight: Any) -> _Tensor:
        return self._layer(inputs, weight, is_transposed=False)

    def add_context(self, hidden: Any, context: Any, rows: _Mask | _Landings) -> _Tensor:
        layer = self._layer_behind(hidden, "adds a context")
        if layer.bias or layer.context or layer.relu:
            self.refuse("adds a context to a layer that has a bias, a context or ReLU")
        self.columns(hidden, rows.rows, axes=2, width=layer.width)
        columns = self.columns(context, SAMPLES, axes=2, width=layer.width)
        return _Tensor(self, self.add(replace(layer, context=columns)))

    def soft_maximum(self, scores: Any, values: Any, landings: Any, legal: Any) -> Any:
        inputs = (self.columns(scores, LANDINGS, axes=1), self.columns(values, LANDINGS, axes=1))
        source = self.add(ops.SoftMaximum(inputs=inputs)).source
        return tuple(_Tensor(self, Columns(source, place, 1), axes=1) for place in range(2))

    def logits_and_values(
        self, scores: Any, action_values: Any, board_values: Any, legal: Any, illegal: Any
    ) -> tuple[_Logits, _Tensor]:
        logits = self.columns(scores, ACTIONS, axes=1)
        inputs = (logits, self.columns(action_values, ACTIONS, axes=1))
        context = self.columns(board_values, SAMPLES, axes=1)
        values = self.add(ops.ExpectedValue(inputs=inputs, context=context))
        return _Logits(self, logits), _Tensor(self, values, axes=1)


_METHODS: dict[Any, Callable[..., Any]] = {
    nn.functional.linear: _Tracer.linear,
    nn.functional.relu: _Tracer.relu,
    torch.relu: _Tracer.relu,
    layers.legal_actions: _Tracer.legal_actions,
    layers.action_rows: _Tracer.action_rows,
    layers.read_landings: _Tracer.read_landings,
    layers.sparse_product: _Tracer.sparse_product,
    layers.add_context: _Tracer.add_context,
    layers.soft_maximum: _Tracer.soft_maximum,
    layers.logits_and_values: _Tracer.logits_and_values,
}
