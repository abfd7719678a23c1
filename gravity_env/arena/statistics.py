"""95% intervals for win rates. The unit is the deal, since games with the same dice are related."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from gravity_env.engine.interface import Array

CONFIDENCE = 0.95
FIRST_DEALS = 100  # on the way to a precision; fewer would judge the variance too poorly
_UPPER = (1 + CONFIDENCE) / 2
_Z = 1.959963984540054  # the normal quantile at _UPPER


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    variance: float  # of the value

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


def win_rate(deals_by_wins: Array) -> Estimate:
    """The win rate, from how many deals gave 0, 1, ... and all of their games as wins.

    The interval is Jeffreys' for the number of independent games that would be as precise, which
    is Korn and Graubard's way with clustered samples. It stays sound near 0 and 1.
    """
    seatings, deals = len(deals_by_wins) - 1, int(deals_by_wins.sum())
    rate, variance = _mean(np.arange(seatings + 1), deals_by_wins, seatings)
    if deals < 2:
        return Estimate(rate, 0.0, 1.0, variance)
    inside = (rate * deals * seatings + 1) / (deals * seatings + 2)
    games = inside * (1 - inside) / variance * (_Z / scipy.special.stdtrit(deals - 1, _UPPER)) ** 2
    ends = scipy.special.betaincinv(
        rate * games + 0.5, (1 - rate) * games + 0.5, [1 - _UPPER, _UPPER]
    )
    return Estimate(rate, min(rate, float(ends[0])), max(rate, float(ends[1])), variance)


def difference(deals_by_wins: Array) -> Estimate:
    """The first agent's win rate less the second's, from the count of deals by the wins of each."""
    seatings, deals = len(deals_by_wins) - 1, int(deals_by_wins.sum())
    margins = np.subtract.outer(range(seatings + 1), range(seatings + 1))
    mean, variance = _mean(margins.ravel(), deals_by_wins.ravel(), seatings)
    reach = (
        float(scipy.special.stdtrit(deals - 1, _UPPER) * np.sqrt(variance)) if deals > 1 else 2.0
    )
    return Estimate(mean, max(-1.0, mean - reach), min(1.0, mean + reach), variance)


def deals_needed(deals_by_wins: Array, precision: float) -> int:
    """How many deals to have played at the next look: those so far, if the interval is narrow."""
    estimate = win_rate(deals_by_wins) if deals_by_wins.ndim == 1 else difference(deals_by_wins)
    shortfall = (estimate.width / precision) ** 2
    # At most double, since a small sample may overstate how many are needed.
    return math.ceil(deals_by_wins.sum() * (1 if shortfall <= 1 else min(2, max(1.01, shortfall))))


def _mean(wins: Array, deals: Array, seatings: int) -> tuple[float, float]:
    """The mean per game of wins per deal, and the variance of that mean."""
    count = int(deals.sum())
    mean = wins @ deals / count
    # Pretend that a deal or two differed by a game. Otherwise deals that happen all to end alike
    # would give an interval of no width; this way it is about that of the rule of three.
    squares = (wins - mean) ** 2 @ deals + _Z**2 / 2
    return float(mean / seatings), float(squares / max(count - 1, 1) / count / seatings**2)
