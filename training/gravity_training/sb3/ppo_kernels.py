"""PPO's two compiled jobs: drawing actions, and the gradient of `MaskablePPO.loss`.

A tile's logits are one column, with a row for each legal action. Those of a sample follow each
other.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float32

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.crew import job, share_out
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import on_stack
from gravity_env.nn.matrices import Matrix, add, get
from gravity_env.nn.memory import ACTIONS, grad_of, integers, value_of
from gravity_env.nn.outputs import Inputs
from gravity_env.nn.passes import (
    FAULT,
    TILE,
    backward,
    clear_grads,
    forward,
    output_view,
    samples_of_shard,
    shards_of,
    tile_of,
    tiles_in,
)

_PG_LOSS, _VALUE_LOSS, _ENTROPY, _APPROX_KL, _CLIPPED, TERMS = range(6)
_POLICY = np.dtype([("probabilities", "f8", 64)])  # of one sample's legal actions
_SUMS = np.dtype([("terms", "f8", TERMS)])


class Settings(NamedTuple):
    clip_range: float
    clip_range_vf: float
    ent_coef: float
    vf_coef: float
    normalize_advantage: float  # 1 or 0


class _Step(NamedTuple):
    """What the rollout holds of one sample."""

    action: int
    old_log_prob: float
    old_value: float
    advantage: float
    target: float  # the return


@inlined
def _end_of_sample(tile: Record, sample: int, first: int) -> int:
    """The row after the last legal action of a sample, whose rows start at `first`."""
    samples, end = integers(tile.rows[ACTIONS].samples), first
    while end < tile.rows[ACTIONS].count and samples[end] == sample:
        end += 1
    return end


@inlined
def _softmax(logits: Matrix, first: int, end: int, probabilities: Array) -> float:
    """Write the softmax of some rows. Returns log(sum(exp(logits)))."""
    largest = float32(-math.inf)
    for row in range(first, end):
        largest = max(largest, get(logits, row, 0))
    total = 0.0
    for row in range(first, end):
        probabilities[row - first] = math.exp(get(logits, row, 0) - largest)
        total += probabilities[row - first]
    inverse = 1 / total
    for place in range(end - first):
        probabilities[place] *= inverse
    return largest + math.log(total)


@entry
def act(
    crew: int,
    passes: int,
    observations: Array,
    masks: Array,
    rows: Array,
    uniforms: Array,
    actions: Array,
    values: Array,
    log_probs: Array,
) -> int:
    """Draw each sample's action by the inverse of its distribution function."""
    inputs = (observations, masks, rows)
    work = job(_act_in_tile, (passes, inputs, uniforms, actions, values, log_probs))
    return share_out(crew, tiles_in(len(rows)), work)


@compiled
def _act_in_tile(
    number: int,
    thread: int,
    passes: int,
    inputs: Inputs,
    uniforms: Array,
    actions: Array,
    values: Array,
    log_probs: Array,
) -> int:
    observations, masks, rows = inputs
    start = number * TILE
    if not forward(passes, thread, observations, masks, rows[start : start + TILE]):
        return FAULT
    tile = tile_of(passes, thread)
    logits = value_of(tile, output_view(passes, 0))
    tile_values = value_of(tile, output_view(passes, 1))
    probabilities = on_stack(_POLICY).probabilities
    end = 0
    for sample in range(tile_values.rows):
        values[start + sample] = get(tile_values, sample, 0)
        first, end = end, _end_of_sample(tile, sample, end)
        if first == end:
            continue
        log_sum = _softmax(logits, first, end, probabilities)
        drawn, cumulative = first, 0.0
        for place in range(end - first - 1):
            cumulative += probabilities[place]
            drawn += cumulative <= uniforms[start + sample]  # a branch here would be mispredicted
        actions[start + sample] = integers(tile.rows[ACTIONS].actions)[drawn]
        log_probs[start + sample] = get(logits, drawn, 0) - log_sum
    return 0


@entry
def differentiate_loss(
    crew: int,
    passes: int,
    observations: Array,
    masks: Array,
    rows: Array,
    actions: Array,
    old_log_probs: Array,
    old_values: Array,
    advantages: Array,
    returns: Array,
    clip_range: float,
    clip_range_vf: float,
    ent_coef: float,
    vf_coef: float,
    normalize_advantage: float,
    sums: Array,
) -> int:
    """Differentiate the loss of the minibatch `rows`. The other arrays are the whole rollout's.

    `sums` is (shards, TERMS). It gets the sums of pg_loss, of value_loss, of the entropy, of the KL
    divergence and of being clipped.
    """
    mean, deviation = 0.0, 1.0
    if normalize_advantage:
        mean, deviation = _mean_and_deviation(advantages, rows)
    inputs = (observations, masks, rows)
    rollout = (actions, old_log_probs, old_values, advantages, returns)
    settings = Settings(clip_range, clip_range_vf, ent_coef, vf_coef, normalize_advantage)
    work = job(_differentiate_shard, (passes, inputs, rollout, settings, mean, deviation, sums))
    return share_out(crew, shards_of(passes), work)


@inlined
def _mean_and_deviation(advantages: Array, rows: Array) -> tuple[float, float]:
    """The mean, and the sample's standard deviation plus the library's 1e-8."""
    total = 0.0
    for sample in range(len(rows)):
        total += advantages[rows[sample]]
    mean = total / len(rows)
    squares = 0.0
    for sample in range(len(rows)):
        squares += (advantages[rows[sample]] - mean) ** 2
    return mean, math.sqrt(squares / (len(rows) - 1)) + 1e-8


@compiled
def _differentiate_shard(
    shard: int,
    thread: int,
    passes: int,
    inputs: Inputs,
    rollout: tuple[Array, ...],
    settings: Settings,
    mean: float,
    deviation: float,
    sums: Array,
) -> int:
    observations, masks, rows = inputs
    actions, old_log_probs, old_values, advantages, returns = rollout
    tile = tile_of(passes, thread)
    terms = on_stack(_SUMS).terms
    for term in range(TERMS):
        terms[term] = 0

    share = 1 / len(rows)
    shard_start, shard_end = samples_of_shard(passes, shard, len(rows))
    for start in range(shard_start, shard_end, TILE):
        tile_rows = rows[start : min(start + TILE, shard_end)]
        if not forward(passes, thread, observations, masks, tile_rows):
            return FAULT
        clear_grads(passes, thread)
        end = 0
        for sample in range(len(tile_rows)):
            row = tile_rows[sample]
            advantage = (advantages[row] - mean) / deviation
            step = _Step(actions[row], old_log_probs[row], old_values[row], advantage, returns[row])
            first, end = end, _end_of_sample(tile, sample, end)
            _policy_gradient(passes, tile, first, end, step, settings, share, terms)
            _value_gradient(passes, tile, sample, step, settings, share, terms)
        backward(passes, thread, shard)

    for term in range(TERMS):
        sums[shard, term] = terms[term]
    return 0


@inlined
def _policy_gradient(
    passes: int,
    tile: Record,
    first: int,
    end: int,
    step: _Step,
    settings: Settings,
    share: float,
    terms: Array,
) -> None:
    """Add `share` of the gradient by one sample's logits, which are the rows from `first` to `end`.

    With the action a, its advantage A, p = softmax(logits), the ratio r = p[a] / old p[a] and the
    entropy H = -sum(p * log p):

        d pg_loss / d logit[b] = -r * A * ([b == a] - p[b]), or 0 where the clipped term is less
        d H / d logit[b]       = -p[b] * (log p[b] + H)
    """
    logits = value_of(tile, output_view(passes, 0))
    grad_logits = grad_of(tile, output_view(passes, 0))
    legal = integers(tile.rows[ACTIONS].actions)
    probabilities = on_stack(_POLICY).probabilities
    log_sum = _softmax(logits, first, end, probabilities)
    entropy = 0.0
    log_prob = -math.inf
    for row in range(first, end):
        entropy -= probabilities[row - first] * (get(logits, row, 0) - log_sum)
        log_prob = get(logits, row, 0) - log_sum if legal[row] == step.action else log_prob

    log_ratio = log_prob - step.old_log_prob
    ratio = math.exp(log_ratio)
    surrogate = ratio * step.advantage
    clipped_ratio = max(1 - settings.clip_range, min(1 + settings.clip_range, ratio))
    clipped_surrogate = clipped_ratio * step.advantage
    grad_log_prob = -surrogate if surrogate <= clipped_surrogate else 0.0

    for row in range(first, end):
        probability = probabilities[row - first]
        is_taken = 1.0 if legal[row] == step.action else 0.0
        grad_entropy = -probability * (get(logits, row, 0) - log_sum + entropy)
        grad = grad_log_prob * (is_taken - probability) - settings.ent_coef * grad_entropy
        add(grad_logits, row, 0, grad * share)

    terms[_PG_LOSS] -= min(surrogate, clipped_surrogate)
    terms[_ENTROPY] += entropy
    terms[_APPROX_KL] += ratio - 1 - log_ratio
    terms[_CLIPPED] += abs(ratio - 1) > settings.clip_range


@inlined
def _value_gradient(
    passes: int,
    tile: Record,
    sample: int,
    step: _Step,
    settings: Settings,
    share: float,
    terms: Array,
) -> None:
    """Add `share` of the gradient by one sample's value.

    d value_loss / d value = 2 * (clipped value - return), or 0 where the value is clipped.
    """
    change = get(value_of(tile, output_view(passes, 1)), sample, 0) - step.old_value
    clipped_change = max(-settings.clip_range_vf, min(settings.clip_range_vf, change))
    error = step.old_value + clipped_change - step.target
    if not abs(change) > settings.clip_range_vf:
        grad_values = grad_of(tile, output_view(passes, 1))
        add(grad_values, sample, 0, 2 * settings.vf_coef * error * share)
    terms[_VALUE_LOSS] += error * error
