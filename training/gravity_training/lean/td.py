"""`td`'s steps of gradient descent."""

from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
from torch import nn

from gravity_env.engine.interface import Array
from gravity_training.lean.lanes import LANES
from gravity_training.lean.layers import Linear, Rows
from gravity_training.lean.passes import Chain
from gravity_training.lean.sparse import SparseLinear
from gravity_training.networks.adam import CompiledAdam, clip_and_step


class TorchFit:
    """Fits a value network to chances by cross-entropy, on any device."""

    def __init__(self, network: Any, optimizer: torch.optim.Optimizer, max_norm: float):
        self._network, self._optimizer, self._max_norm = network, optimizer, max_norm

    def step(self, indices: Array, values: Array, targets: Array) -> float:
        """Returns the loss."""
        weight = self._network[0].weight
        at, given, wanted = (
            torch.from_numpy(array).to(weight.device) for array in (indices, values, targets)
        )
        inputs = weight.new_zeros(len(at), weight.shape[1]).scatter_add_(1, at, given)
        loss = nn.functional.cross_entropy(self._network(inputs), wanted)
        self._optimizer.zero_grad()
        loss.backward()
        clip_and_step(self._optimizer, self._max_norm)
        return loss.item()


class CompiledFit(TorchFit):
    """The same on the CPU, where it reads only the inputs that are not 0."""

    def __init__(self, network: Any, optimizer: torch.optim.Optimizer, max_norm: float):
        super().__init__(network, optimizer, max_norm)
        self._first, self._hidden = SparseLinear(network[0]), Chain(network[2:-1])
        self._out, self._slopes = Linear(network[-1], relu=False), Rows(LANES)
        self._adam: CompiledAdam | None = None

    def step(self, indices: Array, values: Array, targets: Array) -> float:
        (count, players), slopes = targets.shape, self._slopes(len(targets))
        logits = self._out.forward(
            self._hidden.forward(self._first.forward_sparse(indices, values))
        )
        logs = log_softmax(logits[:, :players], axis=1)
        slopes[:, :players] = (np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets) / count
        self._first.learn(self._hidden.backward(self._out.backward(slopes)))
        self._adam = self._adam or CompiledAdam(self._optimizer)
        self._adam.step(self._max_norm)
        for layer in (self._first, *self._hidden.layers, self._out):
            layer.refresh()
        return -float((targets * logs).sum()) / count
