"""The statistics of a report: scores over seeds and tasks, with their intervals.

The interquartile mean, the probability of improvement and performance profiles are those of
Agarwal et al. (2021), "Deep RL at the Edge of the Statistical Precipice". Their bootstrap intervals
are too narrow for a handful of seeds, so the intervals here are Student's and the binomial's.

`scores` has a row for each task and a column for each seed. `weights` has a share for each task,
and adds up to 1.
"""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from gravity_env.engine.interface import Array

# Student's interval of a trimmed mean misses more often than its nominal level says: at 5%, it
# misses 6% to 8% of the time with 4 to 10 seeds. At 4%, it misses about 5% of the time.
NOMINAL_LEVEL = 0.04


class WithInterval(NamedTuple):
    """A statistic and the ends of its 95% interval, which are NaN where it has none."""

    value: Array
    low: Array
    high: Array


class Aggregate(NamedTuple):
    """A score over seeds, the variance of that score, and the variance's degrees of freedom."""

    value: float
    variance: float  # NaN with one seed
    degrees_of_freedom: float

    def margin(self) -> float:
        """Half the width of the score's 95% interval."""
        quantile = special.stdtrit(self.degrees_of_freedom, 1 - NOMINAL_LEVEL / 2)  # Student's
        return float(quantile * np.sqrt(self.variance))

    def with_interval(self) -> WithInterval:
        """The score with its 95% interval.

        Seeds that agree exactly do not make a score certain, so they give no interval.
        """
        margin = self.margin() if self.variance > 0 else np.nan
        return WithInterval(*np.array([self.value, self.value - margin, self.value + margin]))


def interquartile_mean(scores: Array) -> Array:
    """Along the last axis, the mean without the best and the worst quarter, each rounded down."""
    count = scores.shape[-1]
    mean: Array = np.sort(scores, axis=-1)[..., count // 4 : count - count // 4].mean(axis=-1)
    return mean


def aggregate(scores: Array, weights: Array) -> Aggregate:
    """The weighted mean of the tasks' interquartile means. No task is ever trimmed away.

    The variance of a trimmed mean is Yuen's. With n seeds, of which h are kept, and w the scores
    with the trimmed ones moved to the nearest that was kept:

        covariance[s, t] = sum over seeds of (w[s] - mean w[s]) * (w[t] - mean w[t]) / (h * (h - 1))

    The covariances count, since one seed gives two tasks the same first weights or the same dice.
    Each task that is independent of the others brings h - 1 degrees of freedom, up to n - 1.
    """
    value = float(weights @ interquartile_mean(scores))
    seeds = scores.shape[1]
    if seeds < 2:
        return Aggregate(value, np.nan, np.nan)
    trimmed = seeds // 4
    kept = seeds - 2 * trimmed
    ordered = np.sort(scores, axis=1)
    lowest, highest = ordered[:, [trimmed]], ordered[:, [seeds - trimmed - 1]]
    winsorized = np.clip(scores, lowest, highest) - lowest  # so that equal scores give exactly 0
    deviations = weights[:, None] * (winsorized - winsorized.mean(axis=1, keepdims=True))
    covariance = deviations @ deviations.T / (kept * (kept - 1))
    if not covariance.any():
        return Aggregate(value, 0.0, kept - 1)
    independent_tasks = np.trace(covariance) ** 2 / np.sum(covariance**2)  # from 1 to all of them
    degrees_of_freedom = min(seeds - 1, (kept - 1) * independent_tasks)
    return Aggregate(value, max(0.0, float(covariance.sum())), float(degrees_of_freedom))


def at_least_as_noisy(score: Aggregate, run_variances: Array, weights: Array) -> Aggregate:
    """`score`, with at least the variance that its runs have from the luck of their games."""
    seeds = run_variances.shape[1]
    floor = float(weights**2 @ run_variances.mean(axis=1)) / seeds
    return score._replace(variance=float(np.maximum(score.variance, floor)))


def difference(first: Aggregate, second: Aggregate) -> Aggregate:
    """`first` less `second`, with the degrees of freedom of Welch's approximation."""
    lead = first.value - second.value
    variance = first.variance + second.variance
    if variance == 0:  # both were measured exactly
        return Aggregate(lead, 0.0, first.degrees_of_freedom)
    spread = sum(one.variance**2 / one.degrees_of_freedom for one in (first, second))
    return Aggregate(lead, variance, variance**2 / spread)


def is_ahead(first: Aggregate, second: Aggregate) -> bool:
    """Whether the 95% interval of `first` less `second` lies above 0."""
    lead = difference(first, second)
    return lead.value > lead.margin()


def improvement(first: Array, second: Array, weights: Array) -> WithInterval:
    """The chance that a run of `first` beats a run of `second` on one task. A tie counts half."""
    signs = np.sign(first[:, :, None] - second[:, None, :])
    chance = weights @ (1 + signs.mean(axis=(1, 2))) / 2
    return _share_of_runs(chance, min(first.shape[1], second.shape[1]), weights)


def share_above(scores: Array, thresholds: Array, weights: Array) -> WithInterval:
    """A performance profile: for each threshold, the share of the runs that score above it."""
    shares = (scores > thresholds[:, None, None]).mean(axis=2) @ weights
    return _share_of_runs(shares, scores.shape[1], weights)


def _share_of_runs(share: Array, seeds: int, weights: Array) -> WithInterval:
    """Clopper and Pearson's interval, which covers at least 95% however few the runs are."""
    share = np.clip(share, 0, 1)  # the weights add up to 1 only nearly
    if seeds < 2:
        return WithInterval(share, share * np.nan, share * np.nan)
    runs = seeds / np.sum(weights**2)  # with equal weights, the tasks times the seeds
    hits, misses = runs * share, runs * (1 - share)
    low = np.where(hits > 0, stats.beta.ppf(0.025, hits, misses + 1), 0.0)
    high = np.where(misses > 0, stats.beta.isf(0.025, hits + 1, misses), 1.0)
    return WithInterval(share, low, high)
