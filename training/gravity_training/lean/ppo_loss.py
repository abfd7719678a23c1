"""PPO's draws, and the gradient of its loss, compiled for the legal actions alone.

`scores` and `worths` hold the legal actions of one sample after another, as `masks` lists them.
"""

import math

import numpy as np
from numba import int64

from gravity_env.engine.compiler import entry, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import count_bits, lowest_bit

SETTINGS = np.dtype([(name, "f8") for name in ("clip", "clip_value", "entropy", "value")])
SUMS = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")


@inlined
def softmax(scores: Array, start: int, end: int, chances: Array) -> float:
    """Write the probabilities. Returns what to take from a score for its logarithm."""
    largest, total = scores[start], 0.0
    for at in range(start + 1, end):
        largest = max(largest, scores[at])
    for at in range(start, end):
        chances[at] = math.exp(scores[at] - largest)
        total += chances[at]
    for at in range(start, end):
        chances[at] /= total
    return largest + math.log(total)


@inlined
def legal_bits(masks: Array, sample: int) -> int:
    bits = 0
    for action in range(masks.shape[1]):
        bits |= int64(masks[sample, action]) << action
    return bits


@entry
def draw(
    scores: Array,
    worths: Array,
    values: Array,
    masks: Array,
    uniforms: Array,
    chances: Array,
    actions: Array,
    logs: Array,
) -> None:
    """Draw each sample's action, write its log-probability, and complete its value."""
    end = 0
    for sample in range(len(values)):
        legal, rest, start = legal_bits(masks, sample), uniforms[sample], end
        end += count_bits(legal)
        shift = softmax(scores, start, end, chances)
        for at in range(start, end):
            values[sample] += chances[at] * worths[at]
            if not rest < 0:  # also for NaN, which must still give a legal action
                actions[sample], logs[sample] = lowest_bit(legal), scores[at] - shift
            rest, legal = rest - chances[at], legal & legal - 1


@entry
def gradients(
    scores: Array,
    worths: Array,
    values: Array,
    masks: Array,
    actions: Array,
    old: Array,
    settings: Array,
    by_score: Array,
    by_worth: Array,
    by_value: Array,
    sums: Array,
) -> None:
    """Write the gradients of the mean loss, and add each sample's terms to `sums`.

    The rows of `old` are the rollout's log-probabilities, values, advantages and returns.
    """
    given, share, end, chances = settings[0], 1 / len(values), 0, by_worth
    for sample in range(len(values)):
        legal, start = legal_bits(masks, sample), end
        end += count_bits(legal)
        shift = softmax(scores, start, end, chances)
        chosen = count_bits(legal & (1 << actions[sample]) - 1)
        value, entropy = values[sample] + 0.0, 0.0
        for at in range(start, end):
            value += chances[at] * worths[at]
            entropy -= chances[at] * (scores[at] - shift)

        change = scores[start + chosen] - shift - old[0, sample]
        ratio, advantage = math.exp(change), old[2, sample]
        gain = ratio * advantage
        clipped = max(1 - given.clip, min(1 + given.clip, ratio)) * advantage
        pull = gain if gain <= clipped else 0.0

        moved = value - old[1, sample]
        is_free = abs(moved) <= given.clip_value
        error = (
            old[1, sample] + max(-given.clip_value, min(given.clip_value, moved)) - old[3, sample]
        )
        by_value[sample] = 2 * given.value * error * share * is_free

        for at in range(start, end):
            sharpening = chances[at] * (scores[at] - shift + entropy)
            toward = (at == start + chosen) - chances[at]
            by_score[at] = (given.entropy * sharpening - pull * toward) * share
            by_worth[at] = chances[at] * by_value[sample]
        sums[0] -= min(gain, clipped)
        sums[1] += error * error
        sums[2] -= entropy
        sums[3] += ratio - 1 - change
        sums[4] += abs(ratio - 1) > given.clip
