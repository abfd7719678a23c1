"""Elo ratings from who won each matchup, by Luce's choice model.

In a matchup each agent wins in proportion to its strength, and a rating is 400 * log10(strength).
With two players that is Elo's own model.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import softmax

from gravity_env.engine.interface import Array

ELO = 400 / np.log(10)
PRIOR_GAMES = 1.0  # shared evenly in each matchup, so that an unbeaten agent has a finite rating
RESAMPLES, _AT_ONCE = 1000, 100
_MOST_STEPS = 20_000  # a few are usual, but a long chain of unbeaten agents takes thousands
# Jeffreys' 95% interval for a count of none, which no resampling of it would vary.
FEWEST_UNSEEN, MOST_UNSEEN = 0.0005, 2.5


def fit(lineups: Array, wins: Array, start: Array | None = None) -> Array:
    """Ratings of greatest likelihood, with mean 0.

    `lineups` holds the agent in each place of each matchup, and `wins` the games won from there.
    Several tables of `wins`, on a first axis, are fitted at once.
    """
    count, places = lineups.max() + 1, lineups.shape[1]
    tables = (wins + PRIOR_GAMES / places).reshape(-1, *lineups.shape)
    logs = np.zeros((len(tables), count)) + (0 if start is None else start / ELO)
    due = np.arange(len(tables))
    for _ in range(_MOST_STEPS):
        scales = _balancing(lineups, tables[due], logs[due])
        logs[due, 1:] += np.log(scales)
        due = due[~(np.abs(scales - 1) < 1e-6).all(axis=1)]
        if not len(due):
            logs -= logs.mean(axis=1, keepdims=True)
            return ELO * logs.reshape(*wins.shape[:-2], count)
    raise RuntimeError("The ratings did not converge.")


def _balancing(lineups: Array, tables: Array, logs: Array) -> Array:
    """A step of Maystre and Grossglauser's spectral ranking (2015), for each table of wins.

    Strength flows from losers to winners. These factors, for the strengths of all agents but the
    first, make each gain as much as it loses.
    """
    count, places = logs.shape[1], lineups.shape[1]
    chances = softmax(logs[:, lineups], axis=2)
    pairs = np.arange(len(tables))[:, None, None, None], lineups[:, :, None], lineups[:, None, :]
    flows = np.zeros((len(tables), count, count))
    np.add.at(flows, pairs, tables[..., None] * chances[:, :, None] * (1 - np.eye(places)))
    flows -= np.eye(count) * flows.sum(axis=1, keepdims=True)
    return np.linalg.solve(flows[:, 1:, 1:], -flows[:, 1:, :1])[..., 0]


def rate(lineups: Array, wins: Array, anchor: int, seed: int) -> tuple[Array, Array]:
    """Ratings with `anchor` at 0, and their 95% intervals.

    `wins` has a first axis over groups of deals. The bootstrap resamples those whole, and for each
    matchup separately, since no two matchups share dice.
    """
    ratings, groups, rng = fit(lineups, wins.sum(axis=0)), len(wins), np.random.default_rng(seed)

    def resampled() -> Array:
        # Drawing one fewer, and scaling up, keeps a bootstrap of few groups from being too narrow.
        drawn = rng.integers(groups, size=(groups - 1, len(lineups), 1))
        return np.take_along_axis(wins, drawn, axis=0).sum(axis=0) * groups / (groups - 1)

    def fit_each(tables: Iterator[Array]) -> Array:
        parts = iter(lambda: list(islice(tables, _AT_ONCE)), [])
        return np.vstack([fit(lineups, np.array(part), ratings) for part in parts])

    again = fit_each(resampled() for _ in range(RESAMPLES))
    intervals = np.quantile(again - again[:, [anchor]], [0.025, 0.975], axis=0).T
    rivals = fit_each(_as_likely(lineups, wins.sum(axis=0)))
    ends = np.hstack([intervals, (rivals - rivals[:, [anchor]]).T])
    return ratings - ratings[anchor], np.stack([ends.min(axis=1), ends.max(axis=1)], axis=1)


def _as_likely(lineups: Array, wins: Array) -> Iterator[Array]:
    """Counts that the games cannot tell from these: a few more wins, or hardly any imagined ones.

    They decide an interval only where the deals ended too much alike for the bootstrap.
    """
    imagined = PRIOR_GAMES / lineups.shape[1]
    yield wins - 0.9 * imagined  # with still fewer, a long chain of unbeaten agents would not fit
    for agent in range(lineups.max() + 1):
        own = lineups == agent
        yield wins + own * MOST_UNSEEN / own.sum()
        yield wins + own * (FEWEST_UNSEEN / own.sum() - imagined)
