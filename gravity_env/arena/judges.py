"""`Judge`: the source of the action values that `grade` uses, either a solved table or an agent."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np

from gravity_env.agents.abilities import GivesActionValues
from gravity_env.agents.agent import Agent
from gravity_env.agents.registry import agent_names, make_agent
from gravity_env.engine.interface import Array
from gravity_env.errors import AgentError, InputError, MissingExtraError
from gravity_env.games.game import Game
from gravity_env.games.state import States
from gravity_env.solver import Solution
from gravity_env.solver.problems import solver_of

ROUNDING = 1e-6  # how far outside 0 to 1 a chance may lie


class Judge(ABC):
    """Gives each action's chance to win, and sorts decisions into the kinds of the game's solver.

    A game without a solver has a single kind of decision.
    """

    thread_safe = True
    slow = False

    def __init__(self, game: Game):
        solver = solver_of(game)
        self.game = game
        self._problem = solver(game) if solver else None
        self.kinds = solver.kinds if solver else ("any",)
        self.late = solver.late if solver else 0  # how many last rounds or turns count as late

    def classify(self, states: States) -> tuple[Array, Array]:
        """For each state, its kind of decision, and the number of its round or turn."""
        if self._problem is None:
            return np.zeros(len(states), np.int64), np.zeros(len(states), np.int64)
        return self._problem.classify(states.array)

    @abstractmethod
    def action_values(self, states: States) -> Array:
        """For each decision, the mover's chance after each action; NaN for illegal ones."""

    def values_at_cap(self, states: States, players: Array) -> Array:
        """For each truncated game, the chance to win that its player still had; 0 if unknown."""
        return np.zeros(len(states))


class ExactJudge(Judge):
    """A judge that reads the exact values from a solution."""

    def __init__(self, solution: Solution):
        super().__init__(solution.game)
        self.solution = solution

    def action_values(self, states: States) -> Array:
        return self.solution.batch_action_values(states)

    def values_at_cap(self, states: States, players: Array) -> Array:
        return self.solution.values_at_cap(states, players)


class AgentJudge(Judge):
    """A judge that asks an agent for its `action_values`, and checks them."""

    def __init__(self, agent: Agent):
        if not isinstance(agent, GivesActionValues):
            raise InputError(
                f"{agent.name!r} cannot judge: it gives no chance for each action. "
                f"{who_judges(agent.game)} Where the rules are solved, leave the judge out."
            )
        super().__init__(agent.game)
        self.agent: Any = agent
        self.thread_safe = agent.thread_safe
        self.slow = agent.slow

    def action_values(self, states: States) -> Array:
        legal = states.action_mask.astype(bool)
        try:
            values = np.asarray(self.agent.action_values(states), float)
        except AgentError:
            raise
        except Exception as error:
            raise AgentError(f"The judge {self.agent.name!r} raised {error!r}.") from error

        if values.shape != legal.shape:
            complaint = f"gave action_values of the shape {values.shape}, not {legal.shape},"
            raise self.agent.fault(complaint, states[0])
        is_probability = (values >= -ROUNDING) & (values <= 1 + ROUNDING)
        is_invalid = (legal & ~is_probability).any(axis=1)
        if is_invalid.any():
            complaint = "gave a legal action a value that is no chance from 0 to 1"
            raise self.agent.fault(complaint, states[int(is_invalid.argmax())])
        return np.where(legal, values, np.nan)


def who_judges(game: Game) -> str:
    """A sentence for error messages, which names the agents that could judge `game`."""
    choices = []
    for name in agent_names(game):
        with suppress(InputError, MissingExtraError):
            if isinstance(make_agent(name, game), GivesActionValues):
                choices.append(name)
    if game.afterstates is not None:
        choices.append("a checkpoint of td")
    such_as = f", such as {' or '.join(choices)}" if choices else ""
    return f"A judge is an Agent with a method action_values(states){such_as}."
