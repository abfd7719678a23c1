"""A network's forward and backward passes on NumPy arrays: compiled, or else in torch.

The compiled passes are derived from the torch module, which still holds the weights and gets the
gradients. `passes_for` chooses between the two.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from torch.nn.modules import module as every_module

from gravity_env.engine.interface import Array
from gravity_env.games.landings import LandingReader
from gravity_env.nn.operations import Graph
from gravity_env.nn.passes import Passes
from gravity_training.networks import NetworkSpec, building
from gravity_training.networks.layers import MASKED
from gravity_training.networks.tracing import (
    Trace,
    Untraceable,
    all_that_a_trace_reads,
    trace_policy,
)

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_TOLERANCE = 1e-4  # of the largest output, in holding a trace to torch


class _Latest(NamedTuple):
    """The last trace of a network, and what it was made from."""

    trace: Trace
    sources: list[Any] | None


_latest: WeakKeyDictionary[nn.Module, _Latest] = WeakKeyDictionary()
_held_to_torch: set[tuple[type, Graph]] = set()


def why_not_compiled(network: nn.Module) -> str | None:
    """A clause that says why a policy network must run in torch, or None if it can be compiled.

    It answers for the network as it is now, so a trainer can ask before every rollout.
    """
    try:
        checked_trace(network)
    except Untraceable as reason:
        return str(reason)
    return None


def passes_for(network: nn.Module) -> "CompiledNetwork | TorchNetwork":
    """The passes of any policy network that `building.build` made."""
    try:
        return CompiledNetwork(network)
    except Untraceable:
        return TorchNetwork(network)


def checked_trace(network: nn.Module) -> Trace:
    """A policy network's trace, which has given torch's outputs on a batch. Or `Untraceable`."""
    refuse_what_only_torch_does(network)
    spec = building.spec_of(network)
    if spec is None:
        raise Untraceable("it was not built from a config, which says what its inputs are")
    latest = _latest.get(network)
    sources = all_that_a_trace_reads(network)
    if latest and sources and sources == latest.sources:
        return latest.trace
    trace = trace_policy(network, spec.observation_shape, spec.num_actions)
    if (type(network), trace.graph) not in _held_to_torch:
        _hold_to_torch(network, trace, spec)
        _held_to_torch.add((type(network), trace.graph))
    if latest and trace == latest.trace:
        trace = latest.trace  # `refresh` compares by identity
    _latest[network] = _Latest(trace, sources)
    return trace


def refuse_what_only_torch_does(network: nn.Module) -> None:
    """Raise `Untraceable` for what lies outside a network's `forward`."""
    for name, parameter in network.named_parameters():
        if not parameter.is_cpu:
            raise Untraceable(f"it is on {parameter.device.type}")
        if parameter.dtype != torch.float32 or not parameter.is_contiguous():
            raise Untraceable(f"its parameter {name} is not contiguous float32")
        if not parameter.requires_grad:
            raise Untraceable(f"its parameter {name} is frozen")
        if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
            raise Untraceable(f"a hook is registered on its parameter {name}")
    if any(getattr(module, hooks) for module in network.modules() for hooks in _HOOKS):
        raise Untraceable("a hook is registered on it")
    if any(getattr(every_module, f"_global{hooks}") for hooks in _HOOKS):
        raise Untraceable("a hook is registered on every module")


def _hold_to_torch(network: nn.Module, trace: Trace, spec: NetworkSpec) -> None:
    """A `forward` may tell a symbol from a tensor, and then do something else."""
    observations, masks = building.example_batch(spec)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        wanted = TorchNetwork(network).forward(observations, masks)
    found = CompiledNetwork(network, trace).forward(observations, masks)
    for ours, theirs in ((found[0][masks], wanted[0][masks]), (found[1], wanted[1])):
        if not np.abs(ours - theirs).max() <= _TOLERANCE * max(1, np.abs(theirs).max()):
            raise Untraceable("its trace gives other outputs than torch does")


def _flat(observations: Array) -> Array:
    return observations.reshape(len(observations), math.prod(observations.shape[1:]))


def arrays_of(module: nn.Module) -> dict[str, Array]:
    """A module's parameters by name, as arrays that share their memory."""
    return {name: parameter.detach().numpy() for name, parameter in module.named_parameters()}


class CompiledModule:
    """The passes of a trace, on the parameters of the module that it was made from."""

    def __init__(self, module: nn.Module, trace: Trace):
        self._module = module
        self._take_up(trace)

    def refresh(self) -> None:
        """Take up the module's weights, which have changed."""
        if self._addresses() == self._known_addresses:
            self._passes.program.refresh()
        else:
            self._take_up(self._trace)

    def _take_up(self, trace: Trace) -> None:
        self._trace = trace
        self._output_shapes: list[tuple[int, ...]] = []
        self._passes = Passes(trace.graph, arrays_of(self._module))
        # Where each parameter that the graph reads is kept, since it may be replaced there.
        self._places: dict[str, tuple[Any, str]] = {}
        for name in self._passes.program.parameter_names():
            owner, _, attribute = name.rpartition(".")
            self._places[name] = (self._module.get_submodule(owner)._parameters, attribute)
        self._known_addresses = self._addresses()

    def _parameters(self) -> dict[str, torch.Tensor]:
        return {name: holder[key] for name, (holder, key) in self._places.items()}

    def _addresses(self) -> list[int]:
        return [parameter.data_ptr() for parameter in self._parameters().values()]

    def _forward(self, outputs: Sequence[Array]) -> None:
        self._passes.forward(outputs)
        self._output_shapes = [output.shape for output in outputs]

    def _backward(self, grad_outputs: Sequence[Array]) -> None:
        if [grad.shape for grad in grad_outputs] != self._output_shapes:
            raise ValueError("The gradients must have the shapes of the last forward's outputs.")
        grads = {}
        for name, parameter in self._parameters().items():
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            grads[name] = parameter.grad.numpy()
        self._passes.backward(grad_outputs, grads)


class CompiledNetwork(CompiledModule):
    """The compiled passes of a policy network for which `why_not_compiled` gives None.

    It computes only the legal actions' logits. Each thread needs its own.
    """

    def __init__(self, network: nn.Module, trace: Trace | None = None):
        super().__init__(network, trace or checked_trace(network))
        spec = building.spec_of(network)
        assert spec is not None
        self._spec = spec

    def forward(
        self, observations: Array, masks: Array, rows: Array | None = None
    ) -> tuple[Array, Array]:
        """The logits, (n, actions), which are `MASKED` for illegal actions, and the values, (n,).

        Args:
            observations: one along the first axis, flat or not. Its mask may follow a flat one.
            masks: the legal actions of the n samples. A sample may have none.
            rows: the rows of `observations` that are the samples. By default, the first n.
        """
        rows = np.arange(len(masks)) if rows is None else rows
        observations = _flat(observations)
        self._refuse_misfit(observations, masks, rows)
        self._passes.set_observations(observations, rows, masks)
        if self._reader:
            self._passes.set_landings(self._reader.read(observations, rows, masks))
        logits = np.full(masks.shape, MASKED, np.float32)
        values = np.empty((len(masks), 1), np.float32)
        self._forward([logits, values])
        return logits, values[:, 0]

    def backward(self, grad_logits: Array, grad_values: Array) -> None:
        """Set each parameter's `grad`, from the gradients by the outputs of the last `forward`."""
        self._backward([grad_logits, grad_values.reshape(-1, 1)])

    def refresh(self) -> None:
        """Take up the network's weights, and any other change that `why_not_compiled` has seen."""
        latest = _latest[self._module].trace
        if latest is self._trace:
            super().refresh()
        else:
            self._take_up(latest)

    def _take_up(self, trace: Trace) -> None:
        super()._take_up(trace)
        self._reader = LandingReader(trace.game) if trace.game else None

    def _refuse_misfit(self, observations: Array, masks: Array, rows: Array) -> None:
        """Compiled code checks no bounds."""
        size, actions = self._spec.observation_size, self._spec.num_actions
        if observations.shape[1] < size:
            raise ValueError(f"The network takes rows of {size} entries, not {observations.shape}.")
        if masks.shape != (len(rows), actions):
            raise ValueError(f"The masks must be of {(len(rows), actions)}, not {masks.shape}.")


class TorchNetwork:
    """The same three methods for any policy network, on any device, by torch's autograd."""

    def __init__(self, network: nn.Module):
        spec = building.spec_of(network)
        assert spec is not None
        self._network = network
        self._spec = spec
        self._device = next(network.parameters()).device

    def forward(
        self, observations: Array, masks: Array, rows: Array | None = None
    ) -> tuple[Array, Array]:
        rows = np.arange(len(masks)) if rows is None else rows
        flat = _flat(observations)[rows, : self._spec.observation_size]
        seen = torch.from_numpy(flat).to(self._device).unflatten(1, self._spec.observation_shape)
        legal = torch.tensor(masks, device=self._device)
        logits, values = self._network(seen, legal)
        self._outputs = (logits.masked_fill(~legal, MASKED), values.clone())
        logits, values = (output.detach().cpu().numpy() for output in self._outputs)
        return logits, values

    def backward(self, grad_logits: Array, grad_values: Array) -> None:
        backpropagate(self._network, self._outputs, (grad_logits, grad_values))

    def refresh(self) -> None:
        """It has no copy of the weights."""


def backpropagate(
    module: nn.Module, outputs: Sequence[torch.Tensor], grads: Sequence[Array]
) -> None:
    """Set each parameter's `grad` in torch, from the gradients by a module's outputs."""
    module.zero_grad()
    pairs = zip(outputs, grads, strict=True)
    terms = [(output * output.new_tensor(grad)).sum() for output, grad in pairs]
    torch.stack(terms).sum().backward()  # either output may depend on no parameter
