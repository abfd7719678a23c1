"""What agents remember within each of many games."""

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import Array
from gravity_env.games.state import States


class Memories:
    """The agents' memories in a batch of games.

    `array` has the shape (slots, seats, size), where `size` grows to the largest `memory_size` of
    any agent so far.
    """

    def __init__(self, slots: int, seats: int):
        self.array = np.zeros((slots, seats, 0), np.float32)
        self._episodes = np.zeros(slots, np.int64)

    def follow(self, episodes: Array) -> None:
        """Clear the memories of the slots that have gone on to another episode."""
        self.array[episodes != self._episodes] = 0
        self._episodes[:] = episodes

    def ask(self, agent: Agent, states: States, keys: Array, slots: Array) -> Array:
        """The agent's actions in `states`, which are the positions of the games in `slots`."""
        if not agent.memory_size:
            return agent.answer(states, keys)

        self._widen_for(agent)
        rows = (slots, states.current_player, slice(agent.memory_size))
        memory = self.array[rows]
        actions = agent.answer(states, keys, memory)
        self.array[rows] = memory
        return actions

    def show(self, agent: Agent, states: States, actions: Array, slots: Array, sits: Array) -> None:
        """Let an agent that watches see the other players' `actions` in the games in `slots`.

        `sits` holds booleans of shape (len(slots), seats), which say where the agent sits.
        """
        is_mover = states.current_player[:, None] == np.arange(sits.shape[1])
        decisions, seats = np.nonzero(sits & ~is_mover)
        if not (agent.watches and len(seats)):
            return

        self._widen_for(agent)
        rows = (slots[decisions], seats, slice(agent.memory_size))
        memory = self.array[rows]
        agent.checked_watch(states[decisions], actions[decisions], memory)
        self.array[rows] = memory

    def _widen_for(self, agent: Agent) -> None:
        lacking = agent.memory_size - self.array.shape[2]
        if lacking > 0:
            self.array = np.pad(self.array, [(0, 0), (0, 0), (0, lacking)])
