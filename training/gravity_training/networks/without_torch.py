"""The graphs of our own policy networks, traced in a process that has not imported torch.

Importing torch takes seconds, and a plain install has none. But `mlp`, `shared_head` and `landing`
need only five of its classes, and a trace needs only their shapes. So this file has a stand-in for
each, and runs the networks' own source files a second time, with the stand-ins in torch's place.
A network is thus written once, and a checkpoint holds only widths and weights, never a program.

The tests hold these graphs to those that `tracing` gets from torch.
"""

import builtins
import importlib.util
from collections.abc import Iterator
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import Any

from gravity_env.nn.operations import Graph
from gravity_env.storage.tensor_files import Tensors
from gravity_training.networks import OUR_NETWORKS, NetworkSpec, check_shapes
from gravity_training.networks.architecture import Network
from gravity_training.networks.recorder import Parameter, Recorder


def graph_of(architecture: Network, spec: NetworkSpec, weights: Tensors, source: str) -> Graph:
    """The graph of one of those networks. Weights that do not fit it are refused."""
    module, _, name = OUR_NETWORKS[architecture.kind].partition(":")
    network = getattr(_with_stand_ins(module), name)(spec, **architecture.arguments())
    parameters = {id(one): Parameter(name, one.shape) for name, one in network.named_parameters()}
    check_shapes(dict(parameters.values()), weights, source)
    return Recorder(parameters).policy_graph(network, spec.observation_shape, spec.num_actions)


@cache
def _with_stand_ins(name: str) -> ModuleType:
    """A private copy of a module. It is not in `sys.modules`, so nothing else can meet it."""
    found = importlib.util.find_spec(name)
    assert found is not None
    assert found.loader is not None
    module = importlib.util.module_from_spec(found)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    found.loader.exec_module(module)
    return module


def _import(name: str, *arguments: Any) -> Any:
    """What an `import` statement calls in such a copy."""
    if name == "torch":
        return _TORCH
    if name == f"{__package__}.layers":
        return _with_stand_ins(name)
    return builtins.__import__(name, *arguments)


class _Tensor:
    """A shape with no numbers. In our networks each is a parameter."""

    def __init__(self, *shape: int):
        self.shape = shape

    def __mul__(self, factor: float) -> "_Tensor":
        return self


class _Module:
    def __call__(self, *arguments: Any) -> Any:
        return self.forward(*arguments)  # type: ignore[attr-defined]

    def named_parameters(self, prefix: str = "") -> Iterator[tuple[str, _Tensor]]:
        for name, part in vars(self).items():
            if isinstance(part, _Tensor):
                yield prefix + name, part
            elif isinstance(part, _Module):
                yield from part.named_parameters(f"{prefix}{name}.")


class _Sequential(_Module):
    def append(self, layer: _Module) -> None:
        setattr(self, str(len(vars(self))), layer)

    def forward(self, x: Any) -> Any:
        for layer in vars(self).values():
            x = layer(x)
        return x


class _Linear(_Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True):
        self.weight = _Tensor(outputs, inputs)
        self.bias = _Tensor(outputs) if bias else None

    def forward(self, x: Any) -> Any:
        return x.linear(self.weight, self.bias)


class _ReLU(_Module):
    def __init__(self, inplace: bool = False):
        self.inplace = inplace

    def forward(self, x: Any) -> Any:
        return x.relu_() if self.inplace else x.relu()


_TORCH = SimpleNamespace(
    Tensor=_Tensor,
    randn=_Tensor,
    zeros=lambda shape: _Tensor(*shape),
    nn=SimpleNamespace(
        Module=_Module,
        Sequential=_Sequential,
        Linear=_Linear,
        ReLU=_ReLU,
        Parameter=lambda tensor: tensor,
    ),
)
