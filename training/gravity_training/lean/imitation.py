"""A pass's answers for a search, and AlphaZero's steps toward what that found."""

import math
from typing import Any

import numpy as np
import torch

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import count_bits
from gravity_training.lean.choice import pass_for
from gravity_training.lean.passes import TorchPass, legal_bits, softmax
from gravity_training.networks import adam


class Answers:
    """A sample may have no legal action, and then has only a value."""

    def __init__(self, network: Any, shape: tuple[int, ...], learns: bool = False):
        self._network, self._size = network, math.prod(shape)
        self._pass = pass_for(network, lambda x, masks: network(x.view(-1, *shape), masks), learns)

    @torch.no_grad()
    def outputs(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """As the network's own, but that an illegal action scores 0."""
        flat = observations.reshape(-1, self._size)
        scores, worths, values = self._pass.forward(flat, np.arange(len(masks)), masks)
        _complete_values(scores, worths, values, masks, np.empty_like(scores))
        spread = np.zeros(masks.shape, np.float32)
        spread[masks] = scores
        return spread, values


class Imitation(Answers):
    def __init__(self, network: Any, optimizer: torch.optim.Optimizer, shape: tuple[int, ...]):
        super().__init__(network, shape, learns=True)
        self._optimizer = optimizer
        self._adam: adam.CompiledAdam | None = None

    def step(
        self, samples: dict[str, Array], picks: Array, value_weight: float, max_norm: float
    ) -> Array:
        """Learn the `policies` and `values` of some samples. Returns the mean loss of each."""
        masks, policies, wanted = (
            samples[name].take(picks, 0) for name in ("masks", "policies", "values")
        )
        flat = samples["observations"].reshape(-1, self._size)
        scores, worths, values = self._pass.forward(flat, picks, masks)
        _complete_values(scores, worths, values, masks, chances := np.empty_like(scores))
        errors, targets = values - wanted, policies[masks]
        by_value, owners = 2 * value_weight * errors / len(picks), masks.nonzero()[0]
        self._pass.backward(
            ((chances - targets) / len(picks), chances * by_value[owners], by_value)
        )
        if isinstance(self._pass, TorchPass):
            adam.clip_and_step(self._optimizer, max_norm)
        else:
            self._adam = self._adam or adam.CompiledAdam(self._optimizer)
            self._adam.step(max_norm)
        self._pass.refresh()
        return np.array([-targets @ np.log(chances + 1e-30), errors @ errors]) / len(picks)


@entry
def _complete_values(
    scores: Array, worths: Array, values: Array, masks: Array, chances: Array
) -> None:
    end = 0
    for sample in range(len(values)):
        start, end = end, end + count_bits(legal_bits(masks, sample))
        if start < end:
            softmax(scores, start, end, chances)
        for at in range(start, end):
            values[sample] += chances[at] * worths[at]
