"""Randomness without generators: a key is 64 random bits, and keys are derived from keys.

A draw therefore depends on what it is for, not on how many draws came before it or on which
thread makes it. The same key always gives the same draw, so derive a new key for each one.
"""

import numpy as np

from gravity_env.engine.compiler import inlined
from gravity_env.engine.intrinsics import count_bits, lowest_bit

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@inlined
def derive(key: int, label: int) -> int:
    """A new key, unrelated to those for any other `key` or `label`."""
    bits = np.uint64(key) + np.uint64(label + 1) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def below(key: int, count: int) -> int:
    """A uniform integer from 0 to `count` - 1. `count` may be up to 2 ** 38."""
    # The key's low 48 bits, read as a fraction, times `count`. That product can overflow 64 bits,
    # so each half of the fraction is multiplied alone.
    high_half = (key >> 24) & 0xFFFFFF
    low_half = key & 0xFFFFFF
    return (high_half * count + ((low_half * count) >> 24)) >> 24


@inlined
def fraction(key: int) -> float:
    """A uniform number from 0 up to 1, in steps of 2 ** -14."""
    return below(key, 1 << 14) / (1 << 14)


@inlined
def any_of(key: int, bits: int) -> int:
    """A uniformly drawn member of the bit set `bits`, which must not be empty."""
    for _ in range(below(key, count_bits(bits))):
        bits &= bits - 1  # drop the lowest member
    return lowest_bit(bits)
