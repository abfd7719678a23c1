"""Elo ratings from who won each matchup, by Luce's choice model.

In a matchup each agent wins in proportion to its strength, and a rating is 400 * log10(strength).
With two players that is Elo's own model.
"""

from collections.abc import Iterator

import choix
import numpy as np

from gravity_env.engine.interface import Array

ELO = 400 / np.log(10)
PRIOR_GAMES = 1.0  # shared evenly in each matchup, so that an unbeaten agent has a finite rating
RESAMPLES = 1000
# Jeffreys' 95% interval for a count of none, which no resampling of it would vary.
FEWEST_UNSEEN, MOST_UNSEEN = 0.0005, 2.5


def fit(lineups: Array, wins: Array, start: Array | None = None) -> Array:
    """Ratings of greatest likelihood, with mean 0.

    `lineups` holds the agent in each place of each matchup, and `wins` the games won from there.
    """
    count, places = lineups.max() + 1, lineups.shape[1]
    winners, losers = np.broadcast_arrays(lineups[:, :, None], lineups[:, None, :])
    wins = wins + PRIOR_GAMES / places
    logs = np.zeros(count) if start is None else start / ELO
    # choix takes matchup results only one game at a time, which is too slow to bootstrap. Its step
    # for counted pairs is the same step once each pair is scaled by its share of the matchup.
    for _ in range(200):
        strengths = np.exp(logs)
        share = (strengths[winners] + strengths[losers]) / strengths[losers].sum(2, keepdims=True)
        pairs = np.zeros((count, count))
        np.add.at(pairs, (winners, losers), wins[:, :, None] * share * (winners != losers))
        before, logs = logs, choix.lsr_pairwise_dense(pairs, initial_params=logs)
        if np.abs(logs - before).max() < 1e-6:
            return ELO * logs
    raise RuntimeError("The ratings did not converge.")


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

    again = np.array([fit(lineups, resampled(), ratings) for _ in range(RESAMPLES)])
    intervals = np.quantile(again - again[:, [anchor]], [0.025, 0.975], axis=0).T
    rivals = np.array([fit(lineups, other, ratings) for other in _as_likely(lineups, wins.sum(0))])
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
