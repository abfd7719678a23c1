"""A policy network as the `evaluate` of `gravity_env.search`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pydantic import Field

from gravity_env import States, search
from gravity_env.engine.interface import Array
from gravity_env.schema import Real, Schema, Whole
from gravity_env.searches.gumbel import MAX_EVALUATIONS, MAX_SIMULATIONS, SearchResult

Outputs = Callable[[States, Array], tuple[Array, Array]]
"""A function from states, and an observer for each, to a network's scores and values."""

_MAX_TREES = 4096  # in one call of `search`
_MAX_NODES = MAX_EVALUATIONS // 8  # likewise, since several threads may search at once


class SearchSettings(Schema):
    """The settings of a search over a policy network, and which values that network has learnt."""

    simulations: Whole = Field(default=0, ge=0, le=MAX_SIMULATIONS)
    afterstate_weight: Real = Field(default=0.0, ge=0)  # above 0, chance nodes are valued too
    value_scale: Real = Field(default=0.1, ge=0, le=1000)  # how far values move the policy
    every_seat: bool = False  # whether the network also values the players who are not to move

    def views(self, states: States) -> tuple[States, Array]:
        """The states once for each player whose value the network gives, and those players.

        The movers' views come first.
        """
        players = states.game.num_players
        seats_from_mover = np.arange(players if self.every_seat else 1)
        observers = (states.mover + seats_from_mover[:, None]) % players
        return States.concatenate([states] * len(seats_from_mover)), observers.ravel()

    def evaluate(self, outputs: Outputs, states: States) -> tuple[Array, Array]:
        """The movers' scores, and each player's value. The values of a state add up to 0.

        Where the network gives only the mover's value, each other player gets
        -value / (players - 1).
        """
        players = states.game.num_players
        count = len(states)
        views, observers = self.views(states)
        scores, observers_values = outputs(views, observers)
        loss_reward = -1 / (players - 1)
        observers_values = observers_values.clip(loss_reward, 1)

        movers_values = observers_values[:count, None]
        values = np.repeat(movers_values / (1 - players), players, axis=1)
        values[np.arange(len(observers)) % count, observers] = observers_values
        return scores[:count], values - values.mean(axis=1, keepdims=True)

    def run(self, outputs: Outputs, states: States, keys: Array, noise: float) -> SearchResult:
        """Search from each decision, a part at a time, so that memory stays bounded."""
        trees = max(1, min(_MAX_TREES, _MAX_NODES // (self.simulations + 1)))
        parts = [
            search(
                states[start : start + trees],
                partial(self.evaluate, outputs),
                self.simulations,
                keys[start : start + trees],
                noise=noise,
                afterstate_weight=self.afterstate_weight,
                value_scale=self.value_scale,
            )
            for start in range(0, len(states), trees)
        ]
        fields = zip(*parts, strict=True)
        return SearchResult(*(np.concatenate(field) for field in fields))


def masks_for(states: States, players: Array) -> Array:
    """The legal actions of a player in each state. Only the mover has any."""
    return states.action_mask & (states.current_player == players)[:, None]
