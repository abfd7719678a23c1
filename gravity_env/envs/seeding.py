"""Seeds as users give them, turned into the 64 bits that a slot holds."""

from collections.abc import Sequence, Sized

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, whole_number

Seed = int | Sequence[int | None] | Array | None


def slot_seeds(seed: Seed, count: int) -> Array:
    """A uint64 for each of `count` slots.

    Slot `i` gets `seed + i` from one number, and `seed[i]` from a list. `None` draws fresh entropy.
    """
    if isinstance(seed, list | tuple | range) or (isinstance(seed, np.ndarray) and seed.ndim):
        _check_count(seed, count)
        if isinstance(seed, np.ndarray) and seed.dtype == np.uint64 and seed.ndim == 1:
            return seed.copy()
        return np.array([_seed_bits(slot_seed) for slot_seed in seed], np.uint64)
    return np.uint64(_seed_bits(seed)) + np.arange(count, dtype=np.uint64)


def has_seed(seed: Seed, count: int) -> Array:
    """For each slot, whether `seed` gives it one."""
    if isinstance(seed, list | tuple) or (isinstance(seed, np.ndarray) and seed.dtype == object):
        _check_count(seed, count)
        return np.array([slot_seed is not None for slot_seed in seed])
    return np.full(count, seed is not None)


def derive_seed(seed: int, purpose: str) -> int:
    """A seed for one purpose, such as `training`, whose dice no other purpose or seed shares."""
    entropy = whole_number("seed", seed, 0)
    sequence = np.random.SeedSequence(entropy, spawn_key=list(purpose.encode()))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1  # 63 bits, to fit an int64


def _check_count(seeds: Sized, count: int) -> None:
    if len(seeds) != count:
        raise InputError(f"{count} slots need as many seeds, not {len(seeds)}.")


def _seed_bits(seed: object) -> int:
    if seed is None:
        return int(np.random.SeedSequence().generate_state(1, np.uint64)[0])
    return whole_number("seed", seed, 0) % 2**64
