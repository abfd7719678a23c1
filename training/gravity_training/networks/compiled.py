"""A policy network's forward and backward passes, compiled for the CPU."""

from typing import Any

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_training.lean.choice import PASSES
from gravity_training.lean.passes import softmax
from gravity_training.networks.flat import MASKED


def why_not_compiled(network: Any) -> str | None:
    """A clause that says why a network must run in torch, or None if it can be compiled."""
    if type(network) not in PASSES:
        return f"it is a {type(network).__name__}"
    for parameter in network.parameters():
        if not parameter.is_cpu:
            return f"it is on {parameter.device.type}"
        if not parameter.requires_grad:
            return "a parameter is frozen"
    for module in network.modules():
        if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks:
            return "a hook is registered on it"
    return None


class CompiledNetwork:
    """Computes what a torch module does, on that module's own weights."""

    def __init__(self, network: Any):
        self._pass = PASSES[type(network)](network)

    def forward(
        self, observations: Array, masks: Array, rows: Array | None = None
    ) -> tuple[Array, Array]:
        """The logits, which are `MASKED` for illegal actions, and the values."""
        rows = np.arange(len(masks)) if rows is None else rows
        scores, worths, values = self._pass.forward(observations, rows, masks)
        self._masks, self._probabilities = masks, np.empty_like(scores)
        _complete_values(scores, worths, values, masks, self._probabilities)
        logits = np.full(masks.shape, MASKED, np.float32)
        logits[masks] = scores
        return logits, values

    def backward(self, grad_logits: Array, grad_values: Array) -> None:
        """Set each parameter's `grad`, for the last `forward`."""
        grad_worths = self._probabilities * grad_values[self._masks.nonzero()[0]]
        self._pass.backward((grad_logits[self._masks], grad_worths, grad_values))

    def refresh(self) -> None:
        """Take up the network's weights, which have changed."""
        self._pass.refresh()


@entry
def _complete_values(
    scores: Array, worths: Array, values: Array, masks: Array, probabilities: Array
) -> None:
    end = 0
    for sample in range(len(values)):
        start = end
        for action in range(masks.shape[1]):
            end += masks[sample, action]
        if start < end:
            softmax(scores, start, end, probabilities)
        for at in range(start, end):
            values[sample] += probabilities[at] * worths[at]
