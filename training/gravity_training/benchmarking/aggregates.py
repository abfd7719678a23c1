"""The statistics of Agarwal et al. (2021), "Deep RL at the Edge of the Statistical Precipice".

Scores are arrays whose last two axes are tasks and seeds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gravity_env.engine.interface import Array

RESAMPLES, _AT_ONCE = 5000, 250


class Estimate(NamedTuple):
    """A statistic and its 95% interval. With one seed there is none, and its ends are NaN."""

    value: Array
    low: Array
    high: Array


def interquartile_mean(scores: Array) -> Array:
    """The mean of all runs but the best and the worst quarter, each rounded down to whole runs."""
    pooled = np.sort(scores.reshape(*scores.shape[:-2], -1))
    cut = pooled.shape[-1] // 4
    return pooled[..., cut : pooled.shape[-1] - cut].mean(axis=-1)


def improvement(first: Array, second: Array) -> Array:
    """The chance that a run of `first` beats one of `second` on a random task. A tie is half."""
    signs = np.sign(first[..., :, None] - second[..., None, :])
    return (1 + signs.mean(axis=(-3, -2, -1))) / 2


def share_above(scores: Array, thresholds: Array) -> Array:
    """A performance profile: the share of runs that score above each threshold, on a first axis."""
    return np.array([(scores > threshold).mean(axis=(-2, -1)) for threshold in thresholds])


def bootstrap(statistic: Callable[..., Array], *scores: Array) -> Estimate:
    """A stratified percentile bootstrap: each task's seeds are drawn anew, and the tasks stay."""
    value, rng = statistic(*scores), np.random.default_rng(0)
    if any(array.shape[-1] < 2 for array in scores):
        return Estimate(value, value * np.nan, value * np.nan)

    def resampled(array: Array) -> Array:
        tasks, seeds = array.shape[-2:]
        drawn = rng.integers(seeds, size=(_AT_ONCE, tasks, seeds))
        return array[..., np.arange(tasks)[:, None], drawn]

    values = [statistic(*map(resampled, scores)) for _ in range(RESAMPLES // _AT_ONCE)]
    return Estimate(value, *np.percentile(np.concatenate(values, axis=-1), [2.5, 97.5], axis=-1))
