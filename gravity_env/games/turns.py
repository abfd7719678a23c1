"""`TurnEnds`: the ways in which a turn can end, once one of its actions is chosen."""

from typing import NamedTuple

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.games.state import States


class TurnEnds(NamedTuple):
    """Where some actions can lead by the time that a throw or another player's decision is due.

    An action that ends its turn has one end. A first leg, or a draft of doubles, has one for each
    way to go on.
    """

    states: States
    origins: Array  # for each end, the index of the action that it follows
    actions: int  # how many actions there are

    @classmethod
    def after(cls, states: States, actions: Array) -> "TurnEnds":
        """The ends that follow from playing one of `actions` in each of the decisions `states`."""
        movers = states.current_player
        origins = np.arange(len(states))
        reached = states.apply(actions)
        ends = []
        end_origins = []
        while True:
            goes_on = reached.current_player == movers[origins]
            ends.append(reached[~goes_on])
            end_origins.append(origins[~goes_on])
            if not goes_on.any():
                return cls(States.concatenate(ends), np.concatenate(end_origins), len(states))

            # Where the same player is to act again, follow every legal action.
            rows, further_actions = np.nonzero(reached.action_mask & goes_on[:, None])
            reached = reached[rows].apply(further_actions)
            origins = origins[rows]

    def least(self, numbers: Array) -> Array:
        """For each action, the minimum over its ends of `numbers`, which has one for each end."""
        least = np.full(self.actions, np.inf)
        np.minimum.at(least, self.origins, numbers.astype(float))
        return least


def own_records(states: States) -> Array:
    """A view of the states' array with their game's own field names. It shares the memory."""
    array = states.array
    return np.ndarray(len(array), states.game.state_dtype, buffer=array, strides=array.strides)
