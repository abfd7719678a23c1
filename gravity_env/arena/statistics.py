"""95% intervals for win rates. The unit is the deal, since games with the same dice are related."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from gravity_env.engine.interface import Array

CONFIDENCE = 0.95
# The deals played before the first check of a `precision`. Fewer would give too rough a variance.
FIRST_DEALS = 100
_UPPER_LEVEL = (1 + CONFIDENCE) / 2
_Z = 1.959963984540054  # the normal quantile at _UPPER_LEVEL


class Estimate(NamedTuple):
    """An estimated value with the ends of its 95% interval."""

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
    """Estimate the win rate. `deals_by_wins[k]` counts the deals in which the agent won `k` games.

    The games of a deal are a cluster, so this follows Korn and Graubard. It finds how many
    independent games would be as precise, with p the win rate and t Student's quantile:

        n = p * (1 - p) / variance * (z / t) ** 2

    The interval is Jeffreys' for n games: the quantiles of Beta(p * n + 1/2, (1 - p) * n + 1/2).
    It stays sound near 0 and 1.
    """
    seatings = len(deals_by_wins) - 1
    deals = int(deals_by_wins.sum())
    rate, variance = _mean_and_variance(np.arange(seatings + 1), deals_by_wins, seatings)
    if deals < 2:
        return Estimate(rate, 0.0, 1.0, variance)

    # One more win and one more loss keep n above 0 when every game was won, or none.
    smoothed_rate = (rate * deals * seatings + 1) / (deals * seatings + 2)
    t_quantile = scipy.special.stdtrit(deals - 1, _UPPER_LEVEL)
    effective_games = smoothed_rate * (1 - smoothed_rate) / variance * (_Z / t_quantile) ** 2

    alpha = rate * effective_games + 0.5
    beta = (1 - rate) * effective_games + 0.5
    low, high = scipy.special.betaincinv(alpha, beta, [1 - _UPPER_LEVEL, _UPPER_LEVEL])
    return Estimate(rate, min(rate, float(low)), max(rate, float(high)), variance)


def difference(deals_by_wins: Array) -> Estimate:
    """Estimate the first agent's win rate minus the second's, with Student's t interval.

    `deals_by_wins[i, j]` counts the deals in which the first won `i` games and the second `j`.
    """
    seatings = len(deals_by_wins) - 1
    deals = int(deals_by_wins.sum())
    margins = np.subtract.outer(range(seatings + 1), range(seatings + 1))  # i - j
    mean, variance = _mean_and_variance(margins.ravel(), deals_by_wins.ravel(), seatings)

    if deals > 1:
        half_width = float(scipy.special.stdtrit(deals - 1, _UPPER_LEVEL) * np.sqrt(variance))
    else:
        half_width = 2.0  # which makes the interval all of -1 to 1
    return Estimate(mean, max(-1.0, mean - half_width), min(1.0, mean + half_width), variance)


def deals_needed(deals_by_wins: Array, precision: float) -> int:
    """The total number of deals to play before the interval's width is checked again.

    If the interval is no wider than `precision` already, that is the number played so far.
    """
    estimate = win_rate(deals_by_wins) if deals_by_wins.ndim == 1 else difference(deals_by_wins)
    shortfall = (estimate.width / precision) ** 2  # the width falls as 1 / sqrt(deals)
    # At most double, since a small sample may overstate how many are needed.
    growth = 1 if shortfall <= 1 else min(2, max(1.01, shortfall))
    return math.ceil(deals_by_wins.sum() * growth)


def _mean_and_variance(wins: Array, deals: Array, seatings: int) -> tuple[float, float]:
    """The mean wins per game, and the variance of that mean. `deals[i]` deals had `wins[i]`."""
    count = int(deals.sum())
    mean_per_deal = wins @ deals / count
    # Pretend that a deal or two differed by a game. Otherwise deals that happen all to end alike
    # would give an interval of no width; this way it is about that of the rule of three.
    sum_of_squares = (wins - mean_per_deal) ** 2 @ deals + _Z**2 / 2
    variance = sum_of_squares / max(count - 1, 1) / count / seatings**2
    return float(mean_per_deal / seatings), float(variance)
