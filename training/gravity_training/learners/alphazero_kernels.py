"""AlphaZero's loss and its gradient in one compiled pass. `alphazero.py` has the formulas."""

import math

import numpy as np

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.crew import job, share_out
from gravity_env.engine.interface import Array
from gravity_env.nn.matrices import add, get
from gravity_env.nn.memory import ACTIONS, grad_of, integers, value_of
from gravity_env.nn.outputs import Inputs
from gravity_env.nn.passes import (
    FAULT,
    MAX_SHARDS,
    TILE,
    backward,
    clear_grads,
    forward,
    output_view,
    samples_of_shard,
    shards_of,
    tile_of,
)
from gravity_training.networks.compiled import CompiledNetwork


def backpropagate_compiled(
    network: CompiledNetwork, samples: dict[str, Array], rows: Array, vf_coef: float
) -> tuple[float, float]:
    """`backpropagate_loss` for a compiled network, with a single forward pass."""
    inputs = network.checked_inputs(samples["observations"], samples["masks"], rows)
    policies = np.ascontiguousarray(samples["policies"], np.float32)
    targets = np.ascontiguousarray(samples["values"][rows], np.float32)
    if policies.shape != inputs[1].shape:
        raise ValueError(f"The policies must have the masks' shape, not {policies.shape}.")
    sums = np.zeros((MAX_SHARDS, 2))
    network.differentiate(len(rows), _loss, *inputs, policies, targets, float(vf_coef), sums)
    policy_loss, value_loss = (sums.sum(axis=0) / len(rows)).tolist()
    return policy_loss, value_loss


@entry
def _loss(
    crew: int,
    passes: int,
    observations: Array,
    masks: Array,
    rows: Array,
    policies: Array,
    targets: Array,
    vf_coef: float,
    sums: Array,
) -> int:
    given = (passes, (observations, masks, rows), policies, targets, vf_coef, sums)
    return share_out(crew, shards_of(passes), job(_loss_of_shard, given))


@compiled
def _loss_of_shard(
    shard: int,
    thread: int,
    passes: int,
    inputs: Inputs,
    policies: Array,
    targets: Array,
    vf_coef: float,
    sums: Array,
) -> int:
    observations, masks, rows = inputs
    tile = tile_of(passes, thread)
    start, end = samples_of_shard(passes, shard, len(rows))
    policy_loss = value_loss = 0.0
    for first in range(start, end, TILE):
        tile_rows = rows[first : min(first + TILE, end)]
        if not forward(passes, thread, observations, masks, tile_rows):
            return FAULT
        clear_grads(passes, thread)
        policy_loss += _cross_entropy(passes, tile, policies, tile_rows, 1 / len(rows))
        values = value_of(tile, output_view(passes, 1))
        grad_values = grad_of(tile, output_view(passes, 1))
        for sample in range(len(tile_rows)):
            error = get(values, sample, 0) - targets[first + sample]
            value_loss += error * error
            add(grad_values, sample, 0, 2 * vf_coef * error / len(rows))
        backward(passes, thread, shard)
    sums[shard, 0] = policy_loss
    sums[shard, 1] = value_loss
    return 0


@inlined
def _cross_entropy(passes: int, tile: Record, policies: Array, rows: Array, weight: float) -> float:
    """A tile's summed policy loss. It adds `weight` times its gradient to that of the logits.

    The logits have a row for each legal action, and those of one sample are next to each other.
    """
    samples, actions = integers(tile.rows[ACTIONS].samples), integers(tile.rows[ACTIONS].actions)
    logits = value_of(tile, output_view(passes, 0))
    grad_logits = grad_of(tile, output_view(passes, 0))
    loss, start = 0.0, 0
    while start < logits.rows:
        end, highest = start, get(logits, start, 0)
        while end < logits.rows and samples[end] == samples[start]:
            highest = max(highest, get(logits, end, 0))
            end += 1
        total = 0.0
        for row in range(start, end):
            total += math.exp(get(logits, row, 0) - highest)
        log_sum = highest + math.log(total)
        for row in range(start, end):
            target = policies[rows[samples[row]], actions[row]]
            log_probability = get(logits, row, 0) - log_sum
            loss -= target * log_probability
            add(grad_logits, row, 0, weight * (math.exp(log_probability) - target))
        start = end
    return loss
