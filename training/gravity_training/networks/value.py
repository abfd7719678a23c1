"""`td`'s value network, and its passes on sparse inputs.

A search does not run these passes. It asks for one position at a time, and has the forward pass of
`gravity_env.engine.sparse_network`, whose order of summing decides the shipped agents' close calls.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gravity_env.engine.compiler import compiled, entry
from gravity_env.engine.crew import job, share_out
from gravity_env.engine.interface import Array
from gravity_env.nn.bags import Bags
from gravity_env.nn.matrices import add, get
from gravity_env.nn.memory import grad_of, value_of
from gravity_env.nn.passes import (
    MAX_SHARDS,
    TILE,
    PaddedBags,
    backward,
    clear_grads,
    forward_on_bags,
    output_view,
    samples_of_shard,
    shards_of,
    tile_of,
)
from gravity_training.networks.compiled import (
    CompiledModule,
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

    def __init__(self, network: ValueNetwork, threads: int = 1):
        super().__init__(network, _checked_trace(network), 0, threads)
        self._layers = list(network.modules())

    def is_of(self, network: ValueNetwork) -> bool:
        """Whether it was made from this network, with the layers that it has now."""
        return self._layers == list(network.modules())

    def backpropagate_loss(self, inputs: PaddedBags, targets: Array, rows: Array) -> float:
        """Set each parameter's `grad` to that of the mean cross-entropy, and return that mean.

        Args:
            inputs: those of all the samples.
            targets: each player's chance to win, as float32 of (samples, players).
            rows: the samples of this minibatch.
        """
        losses = np.zeros(MAX_SHARDS)
        self.differentiate(len(rows), _cross_entropy, inputs, targets, rows, losses)
        return float(losses.sum()) / len(rows)


class TorchValueNetwork:
    """The same methods on any device, by torch's autograd."""

    def __init__(self, network: ValueNetwork):
        self._network = network

    def backpropagate_loss(self, inputs: PaddedBags, targets: Array, rows: Array) -> float:
        network = self._network
        device = next(network.parameters()).device
        dense = Bags.from_padded(inputs.indices[rows], inputs.values[rows]).dense(network.inputs)
        logits = network(torch.from_numpy(dense).to(device))
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(targets[rows]).to(device))
        network.zero_grad()
        loss.backward()
        return loss.item()

    def refresh(self) -> None:
        """It has no copy of the weights."""


def why_value_network_is_not_compiled(network: ValueNetwork) -> str | None:
    """A clause that says why it must learn in torch, or None."""
    try:
        _checked_trace(network)
    except Untraceable as reason:
        return str(reason)
    return None


ValuePasses = CompiledValueNetwork | TorchValueNetwork


def value_passes_for(
    network: ValueNetwork, threads: int = 1, earlier: ValuePasses | None = None
) -> ValuePasses:
    """The quickest passes that are right for the network now. It may give `earlier` ones again."""
    try:
        if isinstance(earlier, CompiledValueNetwork) and earlier.is_of(network):
            refuse_what_only_torch_does(network)
            earlier.refresh()
            return earlier
        return CompiledValueNetwork(network, threads)
    except Untraceable:
        return TorchValueNetwork(network)


def _checked_trace(network: ValueNetwork) -> Trace:
    refuse_what_only_torch_does(network)
    return trace_sparse(network, network.inputs)


@entry
def _cross_entropy(
    crew: int, passes: int, inputs: PaddedBags, targets: Array, rows: Array, losses: Array
) -> int:
    work = job(_cross_entropy_of_shard, (passes, inputs, targets, rows, losses))
    return share_out(crew, shards_of(passes), work)


@compiled
def _cross_entropy_of_shard(
    shard: int,
    thread: int,
    passes: int,
    inputs: PaddedBags,
    targets: Array,
    rows: Array,
    losses: Array,
) -> int:
    """With a sample's logits z and targets G, each (players,), and p = softmax(z):

    loss = -sum(G * log p)      d loss / d z = p * sum(G) - G
    """
    tile = tile_of(passes, thread)
    start, end = samples_of_shard(passes, shard, len(rows))
    loss = 0.0
    for first in range(start, end, TILE):
        forward_on_bags(passes, thread, inputs, rows[first : min(first + TILE, end)])
        clear_grads(passes, thread)
        logits = value_of(tile, output_view(passes, 0))
        grad_logits = grad_of(tile, output_view(passes, 0))
        for sample in range(logits.rows):
            target = targets[rows[first + sample]]
            highest = get(logits, sample, 0)
            for player in range(1, logits.columns):
                highest = max(highest, get(logits, sample, player))
            total = target_sum = 0.0
            for player in range(logits.columns):
                total += math.exp(get(logits, sample, player) - highest)
                target_sum += target[player]
            log_sum = highest + math.log(total)
            for player in range(logits.columns):
                log_probability = get(logits, sample, player) - log_sum
                loss -= target[player] * log_probability
                grad = math.exp(log_probability) * target_sum - target[player]
                add(grad_logits, sample, player, grad / len(rows))
        backward(passes, thread, shard)
    losses[shard] = loss
    return 0
