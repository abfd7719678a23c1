"""A policy network as the `evaluate` of `gravity_env.search`."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from gravity_env import States, search
from gravity_env.engine.interface import Array
from gravity_env.schema import Real, Schema, Whole
from gravity_env.searches.gumbel import MAX_EVALUATIONS, MAX_SIMULATIONS, SearchResult

Outputs = Callable[[States, Array], tuple[Array, Array]]
"""The scores and the value that a network gives for each state, as seen by the player beside it."""

_TREES_AT_ONCE = 4096


class Search(Schema):
    """How a network is searched, and which values it has learnt."""

    simulations: Whole = Field(default=0, ge=0, le=MAX_SIMULATIONS)
    afterstate_weight: Real = Field(default=0.0, ge=0)  # above 0, it knows chance nodes' values
    value_scale: Real = Field(default=0.1, ge=0, le=1000)  # how far values move the policy
    every_seat: bool = False  # whether it knows the values of those who are not to move

    def views(self, states: States) -> tuple[States, Array]:
        """Each state once for every player whose value the network gives, the mover's first."""
        players, movers = states.game.num_players, np.maximum(states.mover, 0)
        turns = np.arange(players if self.every_seat else 1)
        return States.concatenate([states] * len(turns)), (
            (movers + turns[:, None]) % players
        ).ravel()

    def evaluate(self, outputs: Outputs, states: States) -> tuple[Array, Array]:
        """Where it knows only the mover's value, the others share the opposite."""
        players, count, (seen, seats) = states.game.num_players, len(states), self.views(states)
        scores, own = outputs(seen, seats)
        own = own.clip(-1 / (players - 1), 1)
        values = np.repeat(own[:count, None] / (1 - players), players, 1)
        values[np.arange(len(seats)) % count, seats] = own
        return scores[:count], values - values.mean(1, keepdims=True)

    def run(self, outputs: Outputs, states: States, keys: Array, noise: float) -> SearchResult:
        size = max(1, min(_TREES_AT_ONCE, MAX_EVALUATIONS // 8 // (self.simulations + 1)))
        parts = [
            search(
                states[start : start + size],
                lambda leaves: self.evaluate(outputs, leaves),
                self.simulations,
                keys[start : start + size],
                noise=noise,
                afterstate_weight=self.afterstate_weight,
                value_scale=self.value_scale,
            )
            for start in range(0, len(states), size)
        ]
        return SearchResult(*map(np.concatenate, zip(*parts, strict=True)))


def masks_for(states: States, players: Array) -> Array:
    """Only the mover has legal actions."""
    return states.action_mask & (states.current_player == players)[:, None]
