"""The experts' value functions are sums of terms: an entry of a fitted table times an amount.

A game's tables lie end to end in one array of weights, which tools/fit_experts.py fits.
"""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import Array

Shapes = Mapping[str, tuple[int, ...]]
Terms = tuple[tuple[int, float], ...]
"""Pairs of an index into the weights and an amount."""


def table_offsets(shapes: Shapes) -> list[int]:
    """Where each table starts, and then where the last one ends."""
    return [0, *itertools.accumulate(map(math.prod, shapes.values()))]


def read_weights(tables: Mapping[str, str]) -> Array:
    """Join tables into one array of weights. Each is text, with its numbers in thousandths."""
    return np.array(" ".join(tables.values()).split(), np.float64) / 1000


def bands(*lowest: int) -> Array:
    """A table that sorts numbers into bands, given the lowest number of band 1, band 2 and so on.

    Band 0 holds all smaller numbers. For example, `bands(2, 4)` is `[0, 0, 1, 1, 2]`.
    """
    return np.searchsorted(lowest, np.arange(lowest[-1] + 1), side="right")


@inlined
def band(table: Array, number: int) -> int:
    """The band of any integer, from a table made by `bands`."""
    return table[max(0, min(number, len(table) - 1))]


@inlined
def weighted_sum(weights: Array, terms: Terms) -> float:
    """The sum of each term's weight times its amount."""
    score = 0.0
    for index, amount in terms:
        score += weights[index] * amount
    return score
