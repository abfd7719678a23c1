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

PRIOR_WEIGHTS = (0.0, 1.0, 4.0, 16.0, 1000.0)

_MOST_IMPROVEMENTS = 40
_TRIAL_IMPROVEMENTS = 6
_ROUNDS_PER_IMPROVEMENT = 100
_SETTLED = 1e-4  # the largest change in the last improvement
_LONGEST_GAME = _MOST_IMPROVEMENTS * _ROUNDS_PER_IMPROVEMENT
# A small sample has circles that real dice would soon leave. In so many rounds few games meet one.
_HORIZON = 50


class _Chain(NamedTuple):
    """Where a round leads from each position, once the hero's turns are fixed."""

    moves: Any  # sparse: the chance of each next position
    wins: Array  # the chance to win in this round, less the luck


class Sample:
    """Rounds with one throw each. Every position is among both the even and the odd ones.

    Args:
        positions: the position of each round.
        luck: of each round's throw, by the values `luck_values`.
        tick: it is called now and then during long work.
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
        self._all = self._averaging(np.arange(len(positions)))
        self.throws = np.bincount(positions)

        # Take out as much of the luck as least squares finds in the chances.
        _chosen, chances = turns.best(luck_values)
        centred_luck = self._centred(luck)
        self._luck = luck * (centred_luck @ chances) / (centred_luck @ centred_luck)

    def values(self, prior: Array, prior_weight: float) -> Array:
        """For each position, the fixed point."""
        return self._solve(self._all, prior, prior_weight, _MOST_IMPROVEMENTS)

    def best_prior_weight(self, prior: Array) -> float:
        """The weight with which values from half of the rounds play best in the other half."""
        even, odd = (self._averaging(np.arange(start, len(self._positions), 2)) for start in (0, 1))

        def held_out_chance(prior_weight: float) -> float:
            values = self._solve(even, prior, prior_weight, _TRIAL_IMPROVEMENTS)
            chain = self._chain(odd, values)
            visits, unfinished = self._follow(chain, _HORIZON)
            return float(visits @ chain.wins + unfinished @ prior)

        return max(PRIOR_WEIGHTS, key=held_out_chance)

    def visits(self, values: Array) -> Array:
        """How often a game's first rounds come to each position, if the hero plays by `values`."""
        visits, _unfinished = self._follow(self._chain(self._all, values), _HORIZON)
        return visits

    def standard_error(self, values: Array) -> float:
        """That of a fixed point at the start of a game. Each position's error counts per visit."""
        _chosen, chances = self._turns.best(values)
        variances = self._all @ self._centred(chances - self._luck) ** 2 / (self.throws - 1)
        visits, _unfinished = self._follow(self._chain(self._all, values), _LONGEST_GAME)
        return float(np.sqrt(visits**2 @ variances))

    def _solve(self, averaging: Any, prior: Array, prior_weight: float, improvements: int) -> Array:
        """Modified policy iteration: fix the best turns, follow them for a while, and repeat."""
        throws = np.diff(averaging.indptr)
        prior_share = prior_weight / (throws + prior_weight)
        values = prior
        for _ in range(improvements):
            self._tick()
            chain = self._chain(averaging, values)
            before = values
            for _ in range(_ROUNDS_PER_IMPROVEMENT):
                last = values
                sampled = np.clip(chain.moves @ values + chain.wins, 0, 1)
                values = sampled + prior_share * (prior - sampled)
                if abs(values - last).max() < _SETTLED / _ROUNDS_PER_IMPROVEMENT:
                    break
            if abs(values - before).max() < _SETTLED:
                break
        return values

    def _chain(self, averaging: Any, values: Array) -> _Chain:
        chosen, _chances = self._turns.best(values)
        outcomes = averaging @ self._turns.outcomes[chosen]
        wins = outcomes[:, [-1]].toarray().ravel() - averaging @ self._luck
        return _Chain(outcomes[:, : self._rounds.size], wins)

    def _follow(self, chain: _Chain, rounds: int) -> tuple[Array, Array]:
        """Each position's visits in a game's first `rounds`, and its chance to come after those."""
        visits = np.zeros(self._rounds.size)
        backward = chain.moves.T
        now = self._rounds.start
        for _ in range(rounds):
            visits += now
            now = backward @ now
            if now.sum() < 1e-4:
                break
        return visits, now

    def _averaging(self, some_rounds: Array) -> Any:
        """The matrix that takes a figure for every round to each position's mean over these."""
        positions = self._positions[some_rounds]
        weights = 1 / np.bincount(positions)[positions]
        shape = (self._rounds.size, len(self._positions))
        return scipy.sparse.csr_array((weights, (positions, some_rounds)), shape)

    def _centred(self, figures: Array) -> Array:
        """Each round's figure, less the mean in its position."""
        return np.asarray(figures - (self._all @ figures)[self._positions])
