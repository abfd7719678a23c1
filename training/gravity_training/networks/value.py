"""`td`'s value network, and its passes on sparse inputs.

A search does not run these passes. It asks for one position at a time, and has the forward pass of
`gravity_env.engine.sparse_network`, whose order of summing decides the shipped agents' close calls.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gravity_env.engine.interface import Array
from gravity_env.nn.bags import Bags
from gravity_training.networks.compiled import (
    CompiledModule,
    backpropagate,
    refuse_what_only_torch_does,
)
from gravity_training.networks.layers import relu_layers
from gravity_training.networks.tracing import Trace, Untraceable, trace_sparse


class ValueNetwork(nn.Sequential):
    """From an afterstate's inputs to the logit of each player's chance to win."""

    def __init__(self, inputs: int, trunk: Sequence[int], players: int):
        super().__init__(*relu_layers([inputs, *trunk]), nn.Linear(trunk[-1], players))
        self.inputs = inputs


class CompiledValueNetwork(CompiledModule):
    """Its first layer reads only the inputs that are not 0."""

    def __init__(self, network: ValueNetwork):
        super().__init__(network, _checked_trace(network))

    def forward(self, inputs: Bags) -> Array:
        """The logits, (n, players)."""
        self._passes.set_bags(inputs)
        logits = np.empty((len(inputs.ends), self._trace.graph.outputs[0].width), np.float32)
        self._forward([logits])
        return logits

    def backward(self, grad_logits: Array) -> None:
        """Set each parameter's `grad`, from the gradient by the logits of the last `forward`."""
        self._backward([grad_logits])


class TorchValueNetwork:
    """The same methods on any device, by torch's autograd."""

    def __init__(self, network: ValueNetwork):
        self._network = network

    def forward(self, inputs: Bags) -> Array:
        device = next(self._network.parameters()).device
        self._logits = self._network(
            torch.from_numpy(inputs.dense(self._network.inputs)).to(device)
        )
        return self._logits.detach().cpu().numpy()

    def backward(self, grad_logits: Array) -> None:
        backpropagate(self._network, [self._logits], [grad_logits])

    def refresh(self) -> None:
        """It has no copy of the weights."""


def why_value_network_is_not_compiled(network: ValueNetwork) -> str | None:
    """A clause that says why it must learn in torch, or None."""
    try:
        _checked_trace(network)
    except Untraceable as reason:
        return str(reason)
    return None


def value_passes_for(network: ValueNetwork) -> CompiledValueNetwork | TorchValueNetwork:
    try:
        return CompiledValueNetwork(network)
    except Untraceable:
        return TorchValueNetwork(network)


def _checked_trace(network: ValueNetwork) -> Trace:
    refuse_what_only_torch_does(network)
    return trace_sparse(network, network.inputs)
