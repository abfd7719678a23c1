"""The agents that play from a table: `optimal` and `equilibrium`."""

import hashlib
from abc import abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gravity_env.agents.abilities import GivesProbabilities
from gravity_env.agents.agent import Agent, sample
from gravity_env.agents.references import AgentReference
from gravity_env.agents.registry import BuiltIn, Source
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.games.state import State, States
from gravity_env.schema import Schema
from gravity_env.solver.responders import StoredResponder, responder_file
from gravity_env.solver.solution import Solution, load_equilibrium, load_solution
from gravity_env.solver.table import Table


class SolvedAgent(Agent, GivesProbabilities):
    """An agent that picks uniformly among the actions that a solution finds best."""

    thread_safe = True

    def __init__(self, solution: Solution, name: str | None = None, seed: int | None = None):
        super().__init__(solution.game, name or type(self).__name__.lower(), seed)
        self.solution = solution
        self.digest = hashlib.sha256(solution.path.read_bytes()).hexdigest()

    @abstractmethod
    def _is_best(self, states: Iterable[State]) -> Array:
        """Which actions are best, as booleans of shape (decisions, actions)."""

    def choose(self, states: States, keys: Array) -> Array:
        return sample(self._is_best(states), keys)

    def probabilities(self, states: Iterable[State]) -> Array:
        """The probability of each action, of shape (decisions, actions)."""
        best = self._is_best(states)
        return np.asarray(best / best.sum(axis=1, keepdims=True))


class Optimal(SolvedAgent):
    """The agent that plays the best response to the solution's opponent."""

    def _is_best(self, states: Iterable[State]) -> Array:
        values = self.solution.batch_action_values(states)
        return np.asarray(values == np.fmax.reduce(values, axis=1, keepdims=True))

    @property
    def best_response_table(self) -> Table | None:
        """The table of the best response to this agent, if it is known. `optimum` reads it.

        Between two players, the best response to the equilibrium is an equilibrium itself.
        """
        is_equilibrium = self.game.num_players == 2 and self.solution.against == "equilibrium"
        return self.solution.table if is_equilibrium else None


class Equilibrium(SolvedAgent):
    """The agent that plays for its own best chance, and expects the same of everyone."""

    def _is_best(self, states: Iterable[State]) -> Array:
        return self.solution.equilibrium_actions(states)

    @property
    def best_response_table(self) -> Table | None:
        """The table of the best response to this agent. `optimum` reads it."""
        return self.solution.table


class _EquilibriumParameters(Schema):
    """The parameters of `equilibrium`. `table` is a file to play from, in place of the usual."""

    table: str | None = None


class _OptimalParameters(_EquilibriumParameters):
    """The parameters of `optimal`. `against` is the opponent that it responds to."""

    against: str | None = None


class SolvedAgents(Source):
    """The built-in agents `optimal` and `equilibrium`, and the responders that `exploit` keeps."""

    def built_in_names(self) -> Collection[str]:
        return ("optimal", "equilibrium")

    def plays(self, name: str, game: Game) -> bool:
        try:
            self.load_built_in(BuiltIn(name, name), game, None)
        except InputError:  # there is no table for this game
            return False
        return True

    def reference_to_file(self, path: Path, **fields: Any) -> AgentReference | None:
        file = responder_file(path)
        if file is None:
            return None
        return StoredResponder(path=path, file=file if file.is_file() else None, **fields)

    def load_built_in(self, reference: AgentReference, game: Game, seed: int | None) -> Agent:
        error_prefix = f"Parameters of {reference.target}"
        if reference.target == "optimal":
            parameters = _OptimalParameters.parse(reference.parameters, error_prefix)
            return Optimal(
                load_solution(game, parameters.against, parameters.table), reference.name, seed
            )
        table = _EquilibriumParameters.parse(reference.parameters, error_prefix).table
        return Equilibrium(load_equilibrium(game, table), reference.name, seed)
