"""A network's forward and backward passes on NumPy arrays: compiled, or else in torch.

The compiled passes are derived from the torch module, which still holds the weights and gets the
gradients. `passes_for` chooses between the two.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from torch.nn.modules import module as every_module

from gravity_env.engine.interface import Array
from gravity_env.games.landings import LandingReader
from gravity_env.nn import outputs
from gravity_env.nn.operations import Graph
from gravity_env.nn.outputs import Inputs
from gravity_env.nn.passes import Passes
from gravity_training.networks import building, holding
from gravity_training.networks.layers import MASKED
from gravity_training.networks.tracing import (
    Trace,
    Untraceable,
    all_that_a_trace_reads,
    trace_policy,
)

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")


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


def passes_for(network: nn.Module, threads: int = 1) -> "CompiledNetwork | TorchNetwork":
    """The passes of any policy network that `building.build` made."""
    try:
        return CompiledNetwork(network, threads=threads)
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
    trace = trace_policy(network, spec)
    if latest and trace == latest.trace:
        trace = latest.trace  # `refresh` compares by identity
    elif sources is None:  # a user's code takes part
        holding.hold_learning(partial(CompiledNetwork, trace=trace), network, spec)
    elif (type(network), trace.graph) not in _held_to_torch:
        holding.hold_outputs(partial(CompiledNetwork, trace=trace), network, spec)
        _held_to_torch.add((type(network), trace.graph))
    _latest[network] = _Latest(trace, sources)
    return trace


def playing_trace(network: nn.Module) -> Trace:
    """The same for a network in evaluation mode, whose weights will stay as they are."""
    refuse_what_only_torch_does(network, learns=False)
    spec = building.spec_of(network)
    assert spec is not None
    trace = trace_policy(network, spec, learns=False)
    holding.hold_outputs(partial(CompiledNetwork, trace=trace), network, spec)
    return trace


def refuse_what_only_torch_does(network: nn.Module, learns: bool = True) -> None:
    """Raise `Untraceable` for what lies outside a network's `forward`."""
    for name, parameter in network.named_parameters():
        if not parameter.is_cpu:
            raise Untraceable(f"it is on {parameter.device.type}")
        if parameter.dtype != torch.float32 or not parameter.is_contiguous():
            raise Untraceable(f"its parameter {name} is not contiguous float32")
        if learns and not parameter.requires_grad:
            raise Untraceable(f"its parameter {name} is frozen")
        if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
            raise Untraceable(f"a hook is registered on its parameter {name}")
    if any(getattr(module, hooks) for module in network.modules() for hooks in _HOOKS):
        raise Untraceable("a hook is registered on it")
    if any(getattr(every_module, f"_global{hooks}") for hooks in _HOOKS):
        raise Untraceable("a hook is registered on every module")


def _flat(observations: Array) -> Array:
    return observations.reshape(len(observations), math.prod(observations.shape[1:]))


def arrays_of(module: nn.Module) -> dict[str, Array]:
    """A module's parameters by name, as arrays that share their memory."""
    return {name: parameter.detach().numpy() for name, parameter in module.named_parameters()}


class CompiledModule:
    """The passes of a trace, on the parameters of the module that it was made from.

    Attributes:
        passes: for an algorithm's own compiled code. `refresh` may replace it.
    """

    passes: Passes

    def __init__(self, module: nn.Module, trace: Trace, num_actions: int, threads: int):
        self._module = module
        self._num_actions = num_actions
        self._threads = threads
        self._grads: list[torch.Tensor] = []
        self._take_up(trace)

    def refresh(self) -> None:
        """Take up the module's weights, which have changed."""
        if self._addresses() == self._known_addresses:
            self.passes.refresh()
        else:
            self._take_up(self._trace)

    def parameters(self) -> list[torch.Tensor]:
        """Those that the outputs depend on."""
        return [holder[key] for holder, key in self._places.values()]

    def differentiate(self, samples: int, work: Callable[..., int], *arguments: Any) -> None:
        """Set each parameter's `grad`, by `Passes.differentiate`."""
        self.gradients(samples, work, *arguments)
        for parameter, grad in zip(self.parameters(), self._grads, strict=True):
            if parameter.grad is not grad:
                parameter.grad = grad

    def gradients(
        self, samples: int, work: Callable[..., int], *arguments: Any
    ) -> list[torch.Tensor]:
        """The same for each of `parameters()`, in tensors that the next call overwrites."""
        if not self._grads:
            self._grads = [torch.zeros_like(parameter) for parameter in self.parameters()]
            named = zip(self._places, self._grads, strict=True)
            self.passes.write_grads_in({name: grad.numpy() for name, grad in named})
        self.passes.differentiate(samples, work, *arguments)
        return self._grads

    def _take_up(self, trace: Trace) -> None:
        self._trace = trace
        self._grads = []
        new_reader = partial(LandingReader, trace.game) if trace.game else None
        weights = arrays_of(self._module)
        self.passes = Passes(trace.graph, weights, self._num_actions, new_reader, self._threads)
        # Where each parameter that the graph reads is kept, since it may be replaced there.
        self._places: dict[str, tuple[Any, str]] = {}
        for name in self.passes.program.parameter_names():
            owner, _, attribute = name.rpartition(".")
            self._places[name] = (self._module.get_submodule(owner)._parameters, attribute)
        self._known_addresses = self._addresses()

    def _addresses(self) -> list[int]:
        return [parameter.data_ptr() for parameter in self.parameters()]


class CompiledNetwork(CompiledModule):
    """The compiled passes of a policy network for which `why_not_compiled` gives None.

    It computes only the legal actions' logits. One thread at a time may call it, and it shares
    each call among `threads`.
    """

    def __init__(self, network: nn.Module, trace: Trace | None = None, threads: int = 1):
        spec = building.spec_of(network)
        assert spec is not None
        self._spec = spec
        super().__init__(network, trace or checked_trace(network), spec.num_actions, threads)

    def forward(
        self, observations: Array, masks: Array, rows: Array | None = None
    ) -> tuple[Array, Array]:
        """The logits, (n, actions), which are `MASKED` for illegal actions, and the values, (n,).

        Args:
            observations: one along the first axis, flat or not. Its mask may follow a flat one.
            masks: the legal actions for each observation. One may have none.
            rows: which of the observations are the n samples. By default, all.
        """
        self._inputs = self.checked_inputs(observations, masks, rows)
        return self._outputs(self._inputs)

    def backward(self, grad_logits: Array, grad_values: Array) -> None:
        """Set each parameter's `grad`, from the gradients by the outputs of the last `forward`."""
        self.differentiate(*self._backpropagation(self._inputs, grad_logits, grad_values))

    def with_autograd(
        self, observations: Array, masks: Array, rows: Array
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The outputs of `forward` as tensors, which torch can differentiate by the parameters."""
        inputs = self.checked_inputs(observations, masks, rows)
        return _CompiledFunction.apply(self, inputs, *self.parameters())  # type: ignore[no-untyped-call]

    def refresh(self) -> None:
        """Take up the network's weights, and any other change that `why_not_compiled` has seen."""
        latest = _latest[self._module].trace
        if latest is self._trace:
            super().refresh()
        else:
            self._take_up(latest)

    def checked_inputs(self, observations: Array, masks: Array, rows: Array | None) -> Inputs:
        """The arguments of `forward` as compiled code takes them, since it checks no bounds."""
        observations = np.ascontiguousarray(_flat(observations), np.float32)
        count, size = len(observations), self._spec.observation_size
        if observations.shape[1] < size:
            raise ValueError(f"The network takes rows of {size} entries, not {observations.shape}.")
        if masks.shape != (count, self._num_actions):
            raise ValueError(
                f"The masks must be of {(count, self._num_actions)}, not {masks.shape}."
            )
        if rows is None:
            rows = np.arange(count)
        elif len(rows) and not 0 <= rows.min() <= rows.max() < count:
            raise IndexError(f"The rows must be from 0 to {count - 1}.")
        return observations, np.ascontiguousarray(masks, bool), np.ascontiguousarray(rows, np.int64)

    def _outputs(self, inputs: Inputs) -> tuple[Array, Array]:
        count = len(inputs[2])
        logits = np.full((count, self._num_actions), MASKED, np.float32)
        values = np.empty(count, np.float32)
        self.passes.run(outputs.write_outputs, *inputs, logits, values)
        return logits, values

    def _backpropagation(self, inputs: Inputs, grad_logits: Array, grad_values: Array) -> Any:
        """The arguments for `differentiate`."""
        count = len(inputs[2])
        if (grad_logits.shape, grad_values.shape) != ((count, self._num_actions), (count,)):
            raise ValueError("The gradients must have the shapes of the last forward's outputs.")
        grads = (np.ascontiguousarray(grad, np.float32) for grad in (grad_logits, grad_values))
        return count, outputs.backpropagate, *inputs, *grads


class _CompiledFunction(torch.autograd.Function):
    """A compiled network as one operation in torch's graph."""

    @staticmethod
    def forward(context: Any, network: CompiledNetwork, inputs: Inputs, *parameters: Any) -> Any:
        context.network = network
        context.inputs = inputs
        context.save_for_backward(*parameters)
        logits, values = network._outputs(inputs)
        return torch.from_numpy(logits), torch.from_numpy(values)

    @staticmethod
    def backward(context: Any, *grad_outputs: torch.Tensor) -> Any:
        network = context.network
        parameters = context.saved_tensors  # torch refuses them if they have been changed
        if torch.is_grad_enabled():  # this gradient is to be differentiated in its turn
            in_torch = TorchNetwork(network._module).outputs(*context.inputs)
            pairs = zip(in_torch, grad_outputs, strict=True)
            learnt, grads = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
            return None, None, *torch.autograd.grad(learnt, parameters, grads, create_graph=True)
        arrays = (grad.numpy() for grad in grad_outputs)
        found = network.gradients(*network._backpropagation(context.inputs, *arrays))
        return None, None, *(grad.clone() for grad in found)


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
        self._outputs = self.outputs(observations, masks, rows)
        logits, values = (output.detach().cpu().numpy() for output in self._outputs)
        return logits, values

    def outputs(
        self, observations: Array, masks: Array, rows: Array | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        rows = np.arange(len(masks)) if rows is None else rows
        flat = _flat(observations)[rows, : self._spec.observation_size]
        seen = torch.from_numpy(flat).to(self._device).unflatten(1, self._spec.observation_shape)
        legal = torch.from_numpy(masks[rows]).to(self._device)
        logits, values = self._network(seen, legal)
        return logits.masked_fill(~legal, MASKED), values.clone()

    def backward(self, grad_logits: Array, grad_values: Array) -> None:
        self._network.zero_grad()
        pairs = zip(self._outputs, (grad_logits, grad_values), strict=True)
        terms = [(output * output.new_tensor(grad)).sum() for output, grad in pairs]
        torch.stack(terms).sum().backward()  # either output may depend on no parameter

    def refresh(self) -> None:
        """It has no copy of the weights."""
