"""Agents that users wrote without subclassing `Agent`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gravity_env.agents.abilities import Acts
from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import Array
from gravity_env.games.game import Game
from gravity_env.games.state import State, States, as_action


class _OneAtATime(Agent):
    """An agent that asks a user's code about one decision at a time."""

    def _checked(self, state: State, decide: Callable[..., Any], *arguments: Any) -> int:
        """The action that `decide(*arguments)` gives. A failure names the agent and `state`."""
        try:
            action = decide(*arguments)
        except Exception as error:
            raise self.raised(error, state) from error
        number = as_action(action)
        if number < 0:
            raise self.fault(f"played the illegal action {action!r}", state)
        return number


class FunctionAgent(_OneAtATime):
    """An agent made of a plain function from an observation and a boolean mask to an action."""

    def __init__(
        self,
        game: Game,
        function: Callable[[Array, Array], Any],
        name: str | None = None,
        observation: str = "board",
    ):
        super().__init__(game, name or getattr(function, "__name__", type(function).__name__))
        game.observation(observation)  # refuses an unknown name
        self.function = function
        self.observation: str = observation

    def choose(self, states: States, keys: Array) -> Array:
        decisions = zip(states, states.observe(self.observation), states.action_mask, strict=True)
        actions = [
            self._checked(state, self.function, observation, mask)
            for state, observation, mask in decisions
        ]
        return np.array(actions, int)


class Actor(_OneAtATime):
    """An agent made of any object with a method `act(state)`."""

    def __init__(self, game: Game, actor: Acts, name: str | None = None):
        super().__init__(game, name or type(actor).__name__)
        self.actor = actor

    def choose(self, states: States, keys: Array) -> Array:
        return np.array([self._checked(state, self.actor.act, state) for state in states], int)
