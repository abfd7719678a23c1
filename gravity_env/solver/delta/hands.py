"""Hands: the dice of one colour that are still to be drafted.

Once a die is thrown, its size no longer matters, so a *hand* is just its faces, sorted. That turns
the 92,160 throws of three players into some 16,000.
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

    `face[i]` is a die to take, and `rest[i]` is the index of the hand that this leaves, among the
    hands of `left - 1` dice. `probability` is that of throwing the hand, and holds only while no
    die is taken.
    """
    counts = _counts(sizes, left)
    smaller_hands = list(_counts(sizes, max(0, left - 1)))
    dice = max(1, left)  # Numba has no type for an empty field
    fields = [("face", "i8", (dice,)), ("rest", "i8", (dice,)), ("probability", "f8")]

    records = np.zeros(len(counts), fields)
    for record, (hand, count) in zip(records, counts.items(), strict=True):
        record["face"][:left] = hand
        record["probability"] = count / math.prod(sizes)
        for die in range(left):
            record["rest"][die] = smaller_hands.index(hand[:die] + hand[die + 1 :])
    return records


def padded(records: Array) -> Array:
    """The hands, filled up to a multiple of WIDTH with copies whose probability is 0."""
    extra = np.repeat(records[:1], -len(records) % WIDTH)
    extra["probability"] = 0
    return np.concatenate([records, extra])


@cache
def _counts(sizes: tuple[int, ...], left: int) -> dict[tuple[int, ...], int]:
    """Each hand of `left` dice in ascending order, with the number of ways to get it."""
    counts = Counter[tuple[int, ...]]()
    for throw in itertools.product(*(range(1, size + 1) for size in sizes)):
        counts.update(itertools.combinations(sorted(throw), left))
    return dict(sorted(counts.items()))
