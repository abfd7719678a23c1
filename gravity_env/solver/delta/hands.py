"""The dice of one colour that are still to be drafted.

Once thrown, a die's size no longer matters, so a *hand* is just its faces, sorted. That turns the
92,160 throws of three players into some 16,000.
"""

import itertools
import math
from collections import Counter
from functools import cache

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.solver.delta.cells import WIDTH


@cache
def hands(sizes: tuple[int, ...], left: int) -> Array:
    """A record for each hand of `left` of the dice with these sizes.

    `face[i]` is a die to take, and `rest[i]` the index of the hand that this leaves. `chance` is
    the hand's probability when no die is taken yet.
    """
    counts, smaller = _counts(sizes, left), list(_counts(sizes, max(0, left - 1)))
    dice = max(1, left)  # Numba has no type for an empty field
    fields = [("face", "i8", (dice,)), ("rest", "i8", (dice,)), ("chance", "f8")]
    records = np.zeros(len(counts), fields)
    for record, (hand, count) in zip(records, counts.items(), strict=True):
        record["face"][:left], record["chance"] = hand, count / math.prod(sizes)
        record["rest"][:left] = [smaller.index(hand[:die] + hand[die + 1 :]) for die in range(left)]
    return records


def padded(records: Array) -> Array:
    """The hands, filled up to whole vectors with copies that have no chance."""
    extra = np.repeat(records[:1], -len(records) % WIDTH)
    extra["chance"] = 0
    return np.concatenate([records, extra])


@cache
def _counts(sizes: tuple[int, ...], left: int) -> dict[tuple[int, ...], int]:
    throws = itertools.product(*(range(1, size + 1) for size in sizes))
    parts = (part for throw in throws for part in itertools.combinations(sorted(throw), left))
    return dict(sorted(Counter(parts).items()))
