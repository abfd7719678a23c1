"""The statistics of Agarwal et al. (2021), "Deep RL at the Edge of the Statistical Precipice".

Scores are arrays whose last two axes are tasks and seeds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from gravity_env.engine.interface import Array

RESAMPLES = 5000
_MOST_AT_ONCE = 2**22  # numbers in memory, where a statistic compares every two seeds
LEVEL = 0.05


class Estimate(NamedTuple):
    """A statistic and its 95% interval. With one seed there is none, and its ends are NaN."""

    value: Array
    low: Array
    high: Array


def interquartile_mean(scores: Array) -> Array:
    """The mean of all runs but the best and the worst quarter, each rounded down to whole runs."""
    mean: Array = stats.trim_mean(scores.reshape(*scores.shape[:-2], -1), 0.25, axis=-1)
    return mean


def improvement(first: Array, second: Array) -> Array:
    """The chance that a run of `first` beats one of `second` on a random task. A tie is half."""
    signs = np.sign(first[..., :, None] - second[..., None, :])
    return (1 + signs.mean(axis=(-3, -2, -1))) / 2


def improvement_estimate(first: Array, second: Array) -> Estimate:
    """`improvement`, with an interval that is at least Wilson's for one pair to a task and seed.

    Where every run of one beats every run of the other, a bootstrap alone is sure of it.
    """
    value, low, high = bootstrap(improvement, first, second)
    pairs, square = min(first.size, second.size), stats.norm.isf(LEVEL / 2) ** 2
    middle = (pairs * value + square / 2) / (pairs + square)
    reach = np.sqrt(square * (pairs * value * (1 - value) + square / 4)) / (pairs + square)
    ends = np.minimum(low, middle - reach), np.maximum(high, middle + reach)
    return Estimate(value, *np.clip(ends, 0, 1))


def is_ahead(first: Array, second: Array, games: int) -> bool:
    """Whether Welch's test, on each seed's mean over the tasks, finds `first` the better.

    Seeds that happen to agree are still taken to vary as much as `games` games a run make them.
    """
    if min(first.shape[1], second.shape[1]) < 2 or first.mean() <= second.mean():
        return False

    def sample(scores: Array) -> tuple[float, float, int]:
        tasks, seeds = scores.shape
        rates = (scores.clip(0, 1) * games + 0.5) / (games + 1)  # never quite 0 or 1
        luck = (rates * (1 - rates)).mean() / (games * tasks)
        return scores.mean(), max(scores.mean(axis=0).var(ddof=1), luck) ** 0.5, seeds

    test = stats.ttest_ind_from_stats(*sample(first), *sample(second), equal_var=False)
    return bool(test.pvalue < LEVEL)


def share_above(scores: Array, thresholds: Array) -> Array:
    """A performance profile: the share of runs that score above each threshold, on a first axis."""
    return np.array([(scores > threshold).mean(axis=(-2, -1)) for threshold in thresholds])


def bootstrap(statistic: Callable[..., Array], *scores: Array) -> Estimate:
    """A stratified percentile bootstrap: each task's seeds are drawn anew, and the tasks stay."""
    value, rng = statistic(*scores), np.random.default_rng(0)
    if any(array.shape[-1] < 2 for array in scores):
        return Estimate(value, value * np.nan, value * np.nan)

    def resampled(array: Array, count: int) -> Array:
        tasks, seeds = array.shape[-2:]
        drawn = rng.integers(seeds, size=(count, tasks, seeds))
        return array[..., np.arange(tasks)[:, None], drawn]

    at_once = 1 + _MOST_AT_ONCE // max(array.size * array.shape[-1] for array in scores)
    counts = np.diff([*range(0, RESAMPLES, at_once), RESAMPLES])
    values = [statistic(*(resampled(array, count) for array in scores)) for count in counts]
    return Estimate(value, *np.percentile(np.concatenate(values, axis=-1), [2.5, 97.5], axis=-1))
