"""Elo ratings from who won each matchup, by Luce's choice model.

In a matchup each agent wins in proportion to its strength, and a rating is 400 * log10(strength).
With two players that is Elo's own model.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import softmax

from gravity_env.engine.interface import Array

ELO = 400 / np.log(10)  # rating points for each unit of the natural logarithm of strength
PRIOR_GAMES = 1.0  # shared evenly in each matchup, so that an unbeaten agent has a finite rating
RESAMPLES = 1000  # of the bootstrap
_TABLES_AT_ONCE = 100  # how many tables of wins are fitted in one call
_MAX_STEPS = 20_000  # a few are usual, but a long chain of unbeaten agents takes thousands
_TOLERANCE = 1e-6  # a fit has converged when no strength changes by this fraction in a step
# The ends of Jeffreys' 95% interval for a count of 0, which no resampling would vary.
ZERO_COUNT_LOW, ZERO_COUNT_HIGH = 0.0005, 2.5


def fit(lineups: Array, wins: Array, start: Array | None = None) -> Array:
    """The maximum-likelihood ratings, with mean 0.

    Args:
        lineups: the agent in each place of each matchup, as (matchups, places).
        wins: the games won from each place, in the same shape. With a further first axis, it holds
            several tables of wins, which are fitted at once.
        start: the ratings to start the iteration from.

    Returns:
        A rating for each agent, or a row of them for each table of wins.
    """
    num_agents = lineups.max() + 1
    places = lineups.shape[1]
    tables = (wins + PRIOR_GAMES / places).reshape(-1, *lineups.shape)
    log_strengths = np.zeros((len(tables), num_agents)) + (0 if start is None else start / ELO)

    unconverged = np.arange(len(tables))
    for _ in range(_MAX_STEPS):
        factors = _balancing_factors(lineups, tables[unconverged], log_strengths[unconverged])
        log_strengths[unconverged, 1:] += np.log(factors)
        has_converged = (np.abs(factors - 1) < _TOLERANCE).all(axis=1)
        unconverged = unconverged[~has_converged]
        if not len(unconverged):
            log_strengths -= log_strengths.mean(axis=1, keepdims=True)
            return ELO * log_strengths.reshape(*wins.shape[:-2], num_agents)
    raise RuntimeError("The ratings did not converge.")


def _balancing_factors(lineups: Array, tables: Array, log_strengths: Array) -> Array:
    """A step of Maystre and Grossglauser's spectral ranking (2015), for each table of wins.

    Strength flows from losers to winners. Summed over the matchups that agents i and j share,

        flow[i, j] = wins of i * probability that j wins

    is the flow from j to i. The step finds the factors x for the strengths at which every agent
    gains as much as it loses, with x[0] = 1:

        sum over j of flow[i, j] * x[j] = x[i] * sum over j of flow[j, i]

    `tables` is (tables, matchups, places), and `log_strengths` is (tables, agents). The result is
    x without its first entry, as (tables, agents - 1).
    """
    num_agents = log_strengths.shape[1]
    places = lineups.shape[1]
    probabilities = softmax(log_strengths[:, lineups], axis=2)

    # These broadcast to (tables, matchups, the winner's place, the loser's place).
    table_index = np.arange(len(tables))[:, None, None, None]
    winners = lineups[:, :, None]
    losers = lineups[:, None, :]
    flows_by_place = tables[..., None] * probabilities[:, :, None] * (1 - np.eye(places))

    flows = np.zeros((len(tables), num_agents, num_agents))
    np.add.at(flows, (table_index, winners, losers), flows_by_place)
    flows -= np.eye(num_agents) * flows.sum(axis=1, keepdims=True)  # what each agent loses
    return np.linalg.solve(flows[:, 1:, 1:], -flows[:, 1:, :1])[..., 0]


def rate(lineups: Array, wins: Array, anchor: int, seed: int) -> tuple[Array, Array]:
    """The ratings with the agent `anchor` at 0, and their 95% intervals as (agents, 2).

    `wins` is (groups of deals, matchups, places). The bootstrap resamples whole groups, and does so
    for each matchup separately, since no two matchups share dice.
    """
    ratings = fit(lineups, wins.sum(axis=0))
    groups = len(wins)
    rng = np.random.default_rng(seed)

    def resampled() -> Array:
        # Drawing one fewer, and scaling up, keeps a bootstrap of few groups from being too narrow.
        drawn = rng.integers(groups, size=(groups - 1, len(lineups), 1))
        return np.take_along_axis(wins, drawn, axis=0).sum(axis=0) * groups / (groups - 1)

    def fit_each(tables: Iterator[Array]) -> Array:
        chunks = iter(lambda: list(islice(tables, _TABLES_AT_ONCE)), [])
        return np.vstack([fit(lineups, np.array(chunk), ratings) for chunk in chunks])

    bootstrap = fit_each(resampled() for _ in range(RESAMPLES))
    intervals = np.quantile(bootstrap - bootstrap[:, [anchor]], [0.025, 0.975], axis=0).T

    # Widen each interval to hold the ratings from all other counts that are as plausible.
    alternatives = fit_each(_plausible_counts(lineups, wins.sum(axis=0)))
    candidates = np.hstack([intervals, (alternatives - alternatives[:, [anchor]]).T])
    widened = np.stack([candidates.min(axis=1), candidates.max(axis=1)], axis=1)
    return ratings - ratings[anchor], widened


def _plausible_counts(lineups: Array, wins: Array) -> Iterator[Array]:
    """Yield tables of wins that the games played cannot tell apart from `wins`.

    The first has most of the prior taken out. Then each agent gets one table with a few more wins,
    and one with almost none of its prior wins. These decide an interval only where the deals ended
    too much alike for the bootstrap to vary.
    """
    prior_wins = PRIOR_GAMES / lineups.shape[1]
    yield wins - 0.9 * prior_wins  # with less prior, a long chain of unbeaten agents would not fit
    for agent in range(lineups.max() + 1):
        own_places = lineups == agent
        yield wins + own_places * ZERO_COUNT_HIGH / own_places.sum()
        yield wins + own_places * (ZERO_COUNT_LOW / own_places.sum() - prior_wins)
