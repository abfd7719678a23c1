"""`Problem`: what the solver, its agents and grading need to know about one game."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.solver import memory
from gravity_env.solver.table import Status, Table

PROCESS_BYTES = 4 * 10**8  # Python, the compiler and the compiled code
NO_EQUILIBRIUM = np.zeros((0, 0), np.float32)


class Problem(ABC):
    """A game as the solver sees it. Making one is cheap, whatever the game's size.

    A problem ignores the game's *cap*, which is the option that limits its length. Values are the
    chances to win of one player, the *hero*. Endless play counts as half a win.
    """

    cap: ClassVar[str]  # the name of the option that a solve ignores
    usual_opponent: ClassVar[str]  # whom a solve responds to, unless it is told otherwise
    kinds: ClassVar[tuple[str, ...]]  # of decision; the last is any decision late in a game
    late: ClassVar[int]  # how many of a game's last rounds or turns count as late

    def __init__(self, game: Game):
        self.game = game

    @property
    @abstractmethod
    def positions(self) -> int:
        """How many positions between throws there are, seen from the player who moves next."""

    @property
    @abstractmethod
    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape of a table's bounds, and that of its equilibrium."""

    @property
    @abstractmethod
    def bytes_needed(self) -> int:
        """The bytes of memory that a solve takes."""

    @abstractmethod
    def what_fits(self, room: int) -> str:
        """A sentence about the problems like this one that can be solved in `room` bytes."""

    @abstractmethod
    def check_opponent(self, against: str) -> None:
        """Raise an `InputError` if the game cannot be solved against this opponent at any size."""

    @abstractmethod
    def improve(self, table: Table, tolerance: float, threads: int) -> Iterator[Table]:
        """Yield ever better tables, until the caller stops asking or no better one is found."""

    @abstractmethod
    def playing_values(self, table: Table) -> Array:
        """The values within the table's bounds that the hero should play from."""

    @abstractmethod
    def write_action_values(self, table: Table, values: Array, states: Array, out: Array) -> None:
        """Write the mover's chance after each legal action of each decision.

        `values` comes from `playing_values`, and `out` has the shape (decisions, actions).
        """

    @abstractmethod
    def equilibrium_policy(self, table: Table, states: Array) -> Array:
        """Which actions `equilibrium` picks among, as booleans of shape (decisions, actions)."""

    @abstractmethod
    def values_at_cap(self, values: Array, states: Array, heroes: Array) -> Array:
        """What truncated games would have been worth to each hero, had they gone on."""

    @abstractmethod
    def classify(self, states: Array) -> tuple[Array, Array]:
        """Two arrays: each state's kind of decision, and the number of its round or turn."""

    def check_size(self) -> None:
        """Refuse a solve that needs more memory than there is."""
        room = memory.available()
        if self.bytes_needed > room:
            raise InputError(
                f"{self.game!r} has {memory.count(self.positions)} positions between throws. "
                f"Solving it takes {memory.size(self.bytes_needed)} of memory, and this machine "
                f"has {memory.size(room)}. {self.what_fits(room)}"
            )

    def blank_table(self, against: str) -> Table:
        """The table that a solve starts from, in which every value lies between 0 and 1."""
        bounds_shape, equilibrium_shape = self.shapes
        equilibrium = NO_EQUILIBRIUM
        if against == "equilibrium":
            equilibrium = np.full(equilibrium_shape, 1 / self.game.num_players, np.float32)
        lower = np.zeros(bounds_shape, np.float32)
        upper = np.ones(bounds_shape, np.float32)
        return Table(self.game, against, lower, upper, equilibrium, Status())

    def fields(self, states: Array) -> Array:
        """A copy of the states as this game's own records."""
        size = self.game.state_dtype.itemsize
        rows = np.ascontiguousarray(states).view(np.uint8).reshape(-1, states.itemsize)
        return rows[:, :size].copy().view(self.game.state_dtype).ravel()


class Responses(NamedTuple):
    """The best responses to one agent."""

    bounds: list[tuple[float, float]]  # on a response's chance, with the agent in each seat
    exact: bool  # whether the agent's policy was known exactly
    values: Array | None  # for each seat of the hero, what `write_action_values` takes


class Responding(Problem):
    """A problem that can also be solved against any agent, which `exploitability` needs."""

    @abstractmethod
    def best_responses(
        self,
        agent: Agent,
        tolerance: float,
        threads: int,
        seed: int,
        progress: Callable[[str, float, float], None],
    ) -> tuple[list[tuple[float, float]], bool]:
        """Solve for the best response to `agent` in each seat.

        Returns a lower and an upper bound on the response's chance for each seat of the agent, and
        whether the agent's policy was known exactly.
        """

    def respond(
        self,
        agent: Agent,
        tolerance: float,
        threads: int,
        seed: int,
        progress: Callable[[str, float, float], None],
    ) -> Responses:
        """`best_responses`, with the values to play them from if the problem can give those."""
        bounds, exact = self.best_responses(agent, tolerance, threads, seed, progress)
        return Responses(bounds, exact, None)


def with_status(table: Table, **changes: Any) -> Table:
    """The table, with changes to its status."""
    return replace(table, status=table.status.model_copy(update=changes))


def after_induction(table: Table, chances: Array, steps: int, drift: float) -> Table:
    """The table with the equilibrium's `chances` after `steps` more steps of backward induction.

    `drift` is the largest change in the last of those steps.
    """
    table = replace(table, equilibrium=np.ascontiguousarray(chances.clip(0, 1), np.float32))
    return with_status(
        table, inductions=table.status.inductions + steps, drift=min(1.0, float(drift))
    )


def with_tighter_bounds(table: Table, lower: Array, upper: Array, sweeps: int) -> Table:
    """The table with the tighter of its own bounds and these. Rounding cannot make them cross."""
    lower = np.clip(lower, table.lower, table.upper).astype(np.float32, order="C")
    upper = np.clip(upper, lower, table.upper).astype(np.float32, order="C")
    return with_status(
        replace(table, lower=lower, upper=upper), sweeps=table.status.sweeps + sweeps
    )
