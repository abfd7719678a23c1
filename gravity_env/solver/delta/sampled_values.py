"""The hero's values in a fixed sample of rounds.

With K throws in a position, and a prior that counts as W more, the values V are the fixed point of

    V = (sum over the throws of (max over the turns of E[V(next position)] - luck) + W * prior)
        / (K + W)

With W = 0 this is a sample average approximation (Mak, Morton and Wood, 1999). The hero makes the
most of whatever the sample got wrong, so V is too high on average: an upper bound. In a game of
hundreds of rounds those errors add up to more than the truth, and V is no good to play by. A prior
keeps them from adding up.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from gravity_env.engine.interface import Array
from gravity_env.solver.delta.sampled_rounds import Rounds, Turns

PRIOR_WEIGHTS = (0.0, 1.0, 4.0, 16.0, 1000.0)  # the values of W to choose from

_MAX_IMPROVEMENTS = 40
_TRIAL_IMPROVEMENTS = 6  # while prior weights are compared
_ROUNDS_PER_IMPROVEMENT = 100
_TOLERANCE = 1e-4  # an improvement that changes no value by this much is the last
_NEGLIGIBLE = 1e-4  # a probability that a game is still going on
_LONGEST_GAME = _MAX_IMPROVEMENTS * _ROUNDS_PER_IMPROVEMENT
# A small sample has cycles that real dice would soon leave. Few games meet one in this many rounds.
_HORIZON = 50


class _Chain(NamedTuple):
    """Where a round leads from each position, once the hero's turns are fixed."""

    transitions: Any  # sparse, (positions, positions): the probability of each next position
    wins: Array  # the chance to win in this round, minus the luck


class Sample:
    """Rounds with one throw each. Every position occurs among both the even and the odd rounds.

    Args:
        positions: the position of each round.
        turns: the hero's turns in each round.
        luck: the luck of each round's throw; see luck.py.
        luck_values: the values by which that luck was measured.
        tick: a function to call now and then during long work.
    """

    def __init__(
        self,
        rounds: Rounds,
        positions: Array,
        turns: Turns,
        luck: Array,
        luck_values: Array,
        tick: Callable[[], None],
    ):
        self._rounds = rounds
        self._positions = positions
        self._turns = turns
        self._tick = tick
        self._position_means = self._averaging(np.arange(len(positions)))
        self.throws = np.bincount(positions)

        # Scale the luck by its least-squares coefficient in the chances, which is
        # cov(luck, chance) / var(luck) within a position.
        _chosen, chances = turns.best(luck_values)
        centred_luck = self._centred(luck)
        self._luck = luck * (centred_luck @ chances) / (centred_luck @ centred_luck)

    def values(self, prior: Array, prior_weight: float) -> Array:
        """The fixed point V for each position, with W as `prior_weight`."""
        return self._solve(self._position_means, prior, prior_weight, _MAX_IMPROVEMENTS)

    def best_prior_weight(self, prior: Array) -> float:
        """The weight with which values from half of the rounds play best in the other half."""
        even = self._averaging(np.arange(0, len(self._positions), 2))
        odd = self._averaging(np.arange(1, len(self._positions), 2))

        def held_out_chance(prior_weight: float) -> float:
            values = self._solve(even, prior, prior_weight, _TRIAL_IMPROVEMENTS)
            chain = self._chain(odd, values)
            visits, unfinished = self._follow(chain, _HORIZON)
            return float(visits @ chain.wins + unfinished @ prior)

        return max(PRIOR_WEIGHTS, key=held_out_chance)

    def visits(self, values: Array) -> Array:
        """How often a game's first rounds come to each position, if the hero plays by `values`."""
        visits, _unfinished = self._follow(self._chain(self._position_means, values), _HORIZON)
        return visits

    def standard_error(self, values: Array) -> float:
        """The standard error of a fixed point at the start of a game.

        Its square is the sum, over the positions, of visits^2 * the variance of their mean.
        """
        _chosen, chances = self._turns.best(values)
        squared_deviations = self._centred(chances - self._luck) ** 2
        variances = self._position_means @ squared_deviations / (self.throws - 1)
        visits, _unfinished = self._follow(self._chain(self._position_means, values), _LONGEST_GAME)
        return float(np.sqrt(visits**2 @ variances))

    def _solve(self, averaging: Any, prior: Array, prior_weight: float, improvements: int) -> Array:
        """Modified policy iteration: fix the best turns, follow them for a while, and repeat."""
        throws = np.diff(averaging.indptr)  # the entries in each row of the sparse matrix
        prior_share = prior_weight / (throws + prior_weight)
        values = prior
        for _ in range(improvements):
            self._tick()
            chain = self._chain(averaging, values)
            before_improvement = values
            for _ in range(_ROUNDS_PER_IMPROVEMENT):
                before_round = values
                sampled = np.clip(chain.transitions @ values + chain.wins, 0, 1)
                values = sampled + prior_share * (prior - sampled)
                if abs(values - before_round).max() < _TOLERANCE / _ROUNDS_PER_IMPROVEMENT:
                    break
            if abs(values - before_improvement).max() < _TOLERANCE:
                break
        return values

    def _chain(self, averaging: Any, values: Array) -> _Chain:
        """The chain in which the hero plays its best turns by `values`, in the averaged rounds."""
        chosen, _chances = self._turns.best(values)
        outcomes = averaging @ self._turns.outcomes[chosen]
        win_column = outcomes[:, [-1]].toarray().ravel()
        wins = win_column - averaging @ self._luck
        return _Chain(outcomes[:, : self._rounds.size], wins)

    def _follow(self, chain: _Chain, rounds: int) -> tuple[Array, Array]:
        """Each position's expected visits in a game's first `rounds`, and its probability after."""
        visits = np.zeros(self._rounds.size)
        transposed = chain.transitions.T
        distribution = self._rounds.start
        for _ in range(rounds):
            visits += distribution
            distribution = transposed @ distribution
            if distribution.sum() < _NEGLIGIBLE:
                break
        return visits, distribution

    def _averaging(self, some_rounds: Array) -> Any:
        """The sparse matrix that averages a figure over `some_rounds`, position by position.

        Its shape is (positions, all rounds).
        """
        positions = self._positions[some_rounds]
        weights = 1 / np.bincount(positions)[positions]
        shape = (self._rounds.size, len(self._positions))
        return scipy.sparse.csr_array((weights, (positions, some_rounds)), shape)

    def _centred(self, figures: Array) -> Array:
        """Each round's figure, minus the mean in its position."""
        return np.asarray(figures - (self._position_means @ figures)[self._positions])
