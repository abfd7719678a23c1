"""Holding a trace to torch: both run on a batch, and any difference raises `Untraceable`.

A trace alone can be misled. A `forward` may tell a symbol from a tensor and then do something else,
and a `torch.autograd.Function` may hand a symbol on untouched and then change its gradient.
"""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction

from gravity_training.networks import NetworkSpec, building
from gravity_training.networks.symbols import Untraceable

if TYPE_CHECKING:
    from gravity_training.networks.compiled import CompiledNetwork

Compile = Callable[[nn.Module], "CompiledNetwork"]
"""Makes the passes of the trace, on the weights of a network or of its copy."""

_TOLERANCE = 1e-4  # of the largest output, or of the largest gradient's norm
_GRAD_TOLERANCE = 0.02  # of a gradient's own norm, since rounding may take a unit across a corner
_NOISE = 0.05


def hold_outputs(compile: Compile, network: nn.Module, spec: NetworkSpec) -> None:
    """Compare the legal actions' logits and the values, with the weights that the network has."""
    with torch.no_grad():
        _compare_outputs(compile(network), network, *building.example_batch(spec))


@torch.enable_grad()
def hold_learning(compile: Compile, network: nn.Module, spec: NetworkSpec) -> None:
    """Compare the gradients too. It adds noise to a copy, since zeros may hide a difference."""
    rng = np.random.default_rng(0)
    twin = copy.deepcopy(network).train()
    names, parameters = zip(*twin.named_parameters(), strict=True)
    for weights in parameters:
        weights.data += torch.from_numpy(_NOISE * rng.standard_normal(weights.shape, np.float32))
        weights.grad = torch.zeros_like(weights)

    observations, masks = building.example_batch(spec)
    passes = compile(twin)
    logits, values = _compare_outputs(passes, twin, observations, masks)
    grad_logits = rng.standard_normal(masks.shape, np.float32)
    grad_values = rng.standard_normal(len(masks), np.float32)
    passes.backward(grad_logits, grad_values)
    loss = logits @ torch.from_numpy(grad_logits[masks]) + values @ torch.from_numpy(grad_values)
    _refuse_own_backward(loss)
    try:
        wanted = torch.autograd.grad(loss, parameters, materialize_grads=True)
    except RuntimeError as error:  # training in torch will show it to the user
        raise Untraceable("its backward pass fails in torch") from error

    rounding = _TOLERANCE * max(grad.norm() for grad in wanted)
    for name, ours, theirs in zip(names, parameters, wanted, strict=True):
        if not (ours.grad - theirs).norm() <= _GRAD_TOLERANCE * theirs.norm() + rounding:
            raise Untraceable(f"its trace gives another gradient for {name} than torch does")


def _compare_outputs(
    passes: "CompiledNetwork", network: nn.Module, observations: Any, masks: Any
) -> tuple[Tensor, Tensor]:
    """Returns torch's logits of the legal actions, and its values."""
    try:
        with torch.random.fork_rng(devices=[]):
            logits, values = network(torch.tensor(observations), torch.tensor(masks))
        wanted = logits[torch.tensor(masks)], values.view(len(masks))
    except Exception as error:
        raise Untraceable("its forward fails in torch on a trial batch") from error
    found = passes.forward(observations, masks)
    for ours, tensor in zip((found[0][masks], found[1]), wanted, strict=True):
        theirs = tensor.detach().numpy()
        if not np.abs(ours - theirs).max() <= _TOLERANCE * max(1, np.abs(theirs).max()):
            raise Untraceable("its trace gives other outputs than torch does")
    return wanted


def _refuse_own_backward(loss: Tensor) -> None:
    """One batch could miss what such a function does, as when it clips only large gradients."""
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        node: Any = waiting.pop()
        if isinstance(node, BackwardCFunction):
            name = type(node).__name__.removesuffix("Backward")
            raise Untraceable(f"its forward uses {name}, which has its own backward")
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
