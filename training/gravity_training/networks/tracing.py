"""From a torch module to a `Graph` of `gravity_env.nn`, by running its `forward` on `symbols`.

`torch.fx` works in the same way, but it replaces `nn.Module.__call__` for the whole process while
it traces, and our agents play on several threads.
"""

import copy
import io
import pickle
import random
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from gravity_env import Game
from gravity_env.nn.operations import Graph
from gravity_training.networks import NetworkSpec
from gravity_training.networks.recorder import Parameter, Recorder
from gravity_training.networks.symbols import Symbol
from gravity_training.networks.symbols import Untraceable as Untraceable

_EVERY_MODULES_ATTRIBUTES = frozenset(vars(nn.Module()))
_PLAIN = (int, Game, NetworkSpec)  # what our networks keep in their attributes
_ONLY_IN_TORCH = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.MultiheadAttention, nn.RNNBase, nn.Embedding)

Run = Callable[[Recorder, nn.Module], Graph]


class Trace(NamedTuple):
    """What a network computes."""

    graph: Graph
    game: Game | None  # the game whose landings it reads
    parameters: tuple[int, ...]  # the `id` of each, so that a trace differs if a layer is replaced


def trace_policy(network: nn.Module, spec: NetworkSpec, learns: bool = True) -> Trace:
    """The graph of a policy network. Its outputs are the legal actions' logits, and the values.

    The graph of a network that only plays need not hold in training mode, so it may have dropout.
    """

    def run(recorder: Recorder, twin: nn.Module) -> Graph:
        return recorder.policy_graph(twin, spec.observation_shape, spec.num_actions)

    return _trace(network, run, learns)


def trace_sparse(network: nn.Module, inputs: int) -> Trace:
    """The graph of a network from a row of inputs, which it will get as bags, to a row."""
    return _trace(network, lambda recorder, twin: recorder.sparse_graph(twin, inputs), learns=True)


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


def _trace(network: nn.Module, run: Run, learns: bool) -> Trace:
    """A graph stands for every call, so `forward` must do the same in each, and nothing else."""
    modules = dict(network.named_modules())
    twins = {id(module): _twin_of(module) for module in modules.values()}
    for twin in twins.values():
        twin._modules = {name: twins.get(id(part)) for name, part in twin._modules.items()}
    names = {id(twins[id(module)]): name for name, module in modules.items()}
    parameters = {
        id(one): Parameter(name, tuple(one.shape)) for name, one in network.named_parameters()
    }
    before = _side_effects(twins)
    traces = []
    for is_training in (True, False) if learns else (False,):
        for twin in twins.values():
            twin.training = is_training
        recorder = Recorder(parameters, torch.float32)
        try:
            with torch.enable_grad(), _Mode(recorder):
                graph = run(recorder, twins[id(network)])
        except Exception as error:
            raise Untraceable(_decisive_layer(modules) or _reason(error, names)) from error
        if recorder.refusal:  # the network caught it
            raise Untraceable(f"its forward {recorder.refusal}")
        traces.append(Trace(graph, recorder.game, tuple(parameters)))
    if traces[0] != traces[-1]:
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


def _decisive_layer(modules: dict[str, nn.Module]) -> str | None:
    """Name a layer that only torch has, though the trace may have ended on the way to it."""
    for name, module in modules.items():
        if name and isinstance(module, _ONLY_IN_TORCH):
            return f"its layer {name} ({type(module).__name__}) has no compiled form"
    return None


def _reason(error: Exception, names: dict[int, str]) -> str:
    """Name the innermost layer that was running."""
    running = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = next((one for one in reversed(running) if id(one) in names), None)
    name = names.get(id(module))
    subject = f"its layer {name} ({type(module).__name__})" if name else "its forward"
    what = error if isinstance(error, Untraceable) else "needs real tensors"
    return f"{subject} {what}"


class _Mode(TorchFunctionMode):
    """Torch hands it every call of this thread. It passes each on to a symbol's method."""

    def __init__(self, recorder: Recorder):
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_attribute = func.__name__ == "__get__"
        name = (func.__self__ if is_attribute else func).__name__
        if func in _COMMUTING and len(args) == 2 and isinstance(args[1], Symbol):
            args = args[::-1] if torch.is_tensor(args[0]) else args  # as in `self.gain * x`
        if func not in _RECORDED:
            self._recorder.refuse(f"uses {name.strip('_')}")
        if not (args and isinstance(args[0], Symbol)):
            self._recorder.refuse(f"uses {name.strip('_')} on a parameter or a buffer")
        keywords = dict(kwargs or {})
        in_place = "_" if keywords.pop("inplace", False) else ""
        return getattr(args[0], name + in_place)(*args[1:], **keywords)


_COMMUTING = {torch.add, torch.mul, torch.Tensor.add, torch.Tensor.mul}
# A symbol has a method with the name of each.
_RECORDED = {
    *_COMMUTING,
    *(torch.sub, torch.div, torch.neg, torch.matmul),
    *(F.linear, F.layer_norm, F.rms_norm, F.dropout),
    *(F.relu, F.relu6, F.hardtanh, F.leaky_relu, F.elu, F.selu),
    *(F.gelu, F.silu, F.softplus, F.mish),
    *(torch.relu, torch.relu_, torch.selu, torch.sigmoid, torch.tanh),
    *(torch.flatten, torch.reshape, torch.squeeze, torch.unbind, torch.split, torch.chunk),
    *(torch.where, torch.masked_fill, torch.logical_not),
}
