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


def starts(shapes: Shapes) -> list[int]:
    """Where each table starts, and then where the last one ends."""
    return [0, *itertools.accumulate(map(math.prod, shapes.values()))]


def read_weights(tables: Mapping[str, str]) -> Array:
    """Join tables that are written in thousandths."""
    return np.array(" ".join(tables.values()).split(), np.float64) / 1000


def bands(*lowest: int) -> Array:
    """For each number up to the last of `lowest`, which band it is in. Band 0 lies below all."""
    return np.searchsorted(lowest, np.arange(lowest[-1] + 1), side="right")


@inlined
def band(table: Array, number: int) -> int:
    """Look any integer up in a table made by `bands`."""
    return table[max(0, min(number, len(table) - 1))]


@inlined
def total(weights: Array, terms: Terms) -> float:
    score = 0.0
    for index, amount in terms:
        score += weights[index] * amount
    return score
