"""`Solution`: a finished table, and the exact values that follow from it."""

import os
import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot
from gravity_env.engine.interface import Array
from gravity_env.errors import GravityWarning, InputError, brief, did_you_mean
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.state import State, States, state_to_play
from gravity_env.solver import store
from gravity_env.solver.problem import Problem
from gravity_env.solver.problems import problem_of
from gravity_env.solver.table import OPPONENTS, Table


class Solution:
    """Perfect play in one game against one opponent. Get one from `solve` or `load_solution`.

    Values are chances to win, with the game's cap ignored. Endless play counts as half a win.
    """

    def __init__(self, game: Game, table: Table, path: Path):
        self.game = game
        self.table = table
        self.path = path

    @property
    def against(self) -> str:
        """The opponent to which this solution is the best response."""
        return self.table.against

    @property
    def bounds(self) -> tuple[float, float]:
        """A proven lower and upper bound on `value`."""
        return self.table.status.bounds

    @property
    def value(self) -> float:
        """The best possible chance from the start, with the first player drawn at random."""
        return sum(self.bounds) / 2

    @property
    def problem(self) -> Problem:
        return problem_of(self.game)

    def action_values(self, position: State | dict[str, Any]) -> dict[int, float]:
        """The mover's chance to win after each legal action, with perfect play from then on.

        `position` is a decision, as a `State` or in the form that `State.to_dict` gives.
        """
        state = position if isinstance(position, State) else state_to_play(self.game, position)
        values = self.batch_action_values([state])[0]
        return {action: float(values[action]) for action in state.legal_actions()}

    def batch_action_values(self, states: Iterable[State]) -> Array:
        """`action_values` as an array of shape (decisions, actions), with NaN for illegal ones."""
        decisions = States.decisions(self.game, states).array
        out = np.full((len(decisions), self.game.num_actions), np.nan)
        self.problem.write_action_values(self.table, self._values, decisions, out)
        return out

    def equilibrium_actions(self, states: Iterable[State]) -> Array:
        """Which actions `equilibrium` picks among, as booleans of shape (decisions, actions)."""
        if self.against != "equilibrium":
            raise InputError(f"{self.path} is a table against {self.against}, not equilibrium.")
        decisions = States.decisions(self.game, states).array
        return self.problem.equilibrium_policy(self.table, decisions)

    def values_at_cap(self, states: States, players: Array) -> Array:
        """The chance that a player had left in each of some truncated games."""
        return self.problem.values_at_cap(self._values, states.array, players)

    def to_dict(self) -> dict[str, Any]:
        """The summary that `gravity solve --json` prints."""
        status = self.table.status
        summary: dict[str, Any] = {
            "game": self.game.id,
            "options": self.game.stored_options(),
            "against": self.against,
            "table": str(self.path),
            "value": self.value,
            "bounds": list(self.bounds),
            "gap": self.table.gap,
            "positions": self.problem.positions,
            "sweeps": status.sweeps,
        }
        if self.against == "equilibrium":
            summary["best_response_gain"] = self.value - 1 / self.game.num_players
            summary["inductions"] = status.inductions
            summary["drift"] = status.drift
        return summary

    @cached_property
    def _values(self) -> Array:
        return self.problem.playing_values(self.table)

    def __repr__(self) -> str:
        return f"<solution of {self.game!r} against {self.against}: {self.value:.5f}>"


def checked_opponent(game: Game, against: str | None) -> str:
    """`against`, or the game's usual opponent, if the game can be solved against it at all."""
    problem = problem_of(game)
    against = problem.usual_opponent if against is None else against
    if not isinstance(against, str) or against not in OPPONENTS:
        raise InputError(
            f"There are no exact values against {brief(against)}."
            f"{did_you_mean(against, OPPONENTS)} "
            f"Solving and grading take one of: {', '.join(OPPONENTS)}. Against any other agent, "
            "`gravity evaluate AGENT --against OPPONENT` measures a win rate, and "
            "`gravity exploit OPPONENT` looks for the best response."
        )
    problem.check_opponent(against)
    return against


def load_solution(
    game: Game | str, against: str | None = None, table: str | Path | None = None
) -> Solution:
    """Load a solution that ships or was solved before, or the one in the file `table`.

    `against` is the opponent, as for `solve`. A missing or unfinished table is an `InputError`.
    """
    solution = _load(as_game(game, {}), against, table)
    if not solution.table.status.finished:
        raise _unfinished(solution, table)
    return solution


def load_equilibrium(game: Game, table: str | Path | None = None) -> Solution:
    """The table that `equilibrium` plays from. The best response to it need not be finished."""
    solution = _load(game, "equilibrium", table)
    if not solution.table.status.sweeps:
        raise _unfinished(solution, table)
    return solution


@runtime_checkable
class PlaysFromATable(Protocol):
    """An agent that knows the table of the best response to itself."""

    @property
    def best_response_table(self) -> Table | None: ...


def optimum(game: Game, opponent: Agent) -> float | None:
    """The best possible chance to win when `opponent` fills the other seats.

    Returns `None` if there is no table against that opponent. It also does so if the game's cap on
    its length is below the default, since tables ignore the cap.
    """
    table = opponent.best_response_table if isinstance(opponent, PlaysFromATable) else None
    # The tables against bots hold for their default parameters.
    if type(opponent) is Bot and opponent.parameters == Bot(game, opponent.kind).parameters:
        table = _table_or_none(game, opponent.kind) if opponent.kind in OPPONENTS else None
    if not (table and table.status.finished) or has_lower_cap(game):
        return None
    return sum(table.status.bounds) / 2


def has_lower_cap(game: Game) -> bool:
    """Whether the game's cap on its length is below the default."""
    problem = problem_of(game)
    cap = game.options_dict().get(problem.cap, 0)
    default_cap = problem.game.options_dict().get(problem.cap, 0)
    return cap < default_cap


def _table_or_none(game: Game, against: str) -> Table | None:
    """The table against an opponent, if there is one.

    A damaged table is only a warning, since the optimum is an extra beside some other result.
    """
    try:
        problem_of(game)
    except InputError:  # the game has no solver
        return None
    try:
        found = store.find(game, against)
    except (InputError, OSError) as error:
        warnings.warn(f"The optimum is left out. {error}", GravityWarning, stacklevel=1)
        return None
    if found is None:
        return None
    _path, table = found
    return table


def _no_table(game: Game, against: str) -> InputError:
    return InputError(
        f"There is no table for {game!r} against {against}. "
        f"`{store.command(game, against)}` makes one."
    )


def _load(game: Game, against: str | None, table: str | Path | None) -> Solution:
    """The solution in the file `table`, or else the best one that is stored, finished or not."""
    if table is not None:
        path = Path(os.path.expanduser(table))
        if against:
            against = checked_opponent(game, against)
        return Solution(game, store.read(path, game, against), path)

    against = checked_opponent(game, against)
    found = store.find(game, against)
    if found is None:
        problem_of(game).check_size()  # never advise a solve that would not fit in memory
        raise _no_table(game, against)
    path, stored_table = found
    return Solution(game, stored_table, path)


def _unfinished(solution: Solution, table: str | Path | None) -> InputError:
    command = store.command(solution.game, solution.against)
    if table:
        command += f" --out {table}"
    return InputError(f"The solve of {solution.path} is not finished. `{command}` goes on with it.")
