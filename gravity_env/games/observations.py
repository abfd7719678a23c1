"""`Observation`: what a player is shown, by a game's compiled routine or by a user's function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, Routine, routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, OBSERVATION_BOUND, Array
from gravity_env.engine.intrinsics import overwrite, record_at
from gravity_env.errors import InputError
from gravity_env.games.state import States
from gravity_env.registry import imported, users_code

if TYPE_CHECKING:
    from gravity_env.games.game import Game

_SEEN = np.dtype([("state", ANY_STATE), ("player", "i8")], align=True)


@dataclass(frozen=True)
class Observation:
    """One kind of observation: the board, then perhaps a row for each action."""

    routine: Routine  # (rules, state, player, float32 pointer)
    board_size: int  # the entries before the rows
    num_actions: int = 0  # needed only with `row`
    progress: int | None = None  # an entry that grows as the observer nears a win, for shaping
    row: Sequence[str] = ()  # what each entry of an action's row means
    score: Sequence[int] = ()  # the entries that show the match score
    bound: float = OBSERVATION_BOUND  # no entry lies further from 0

    @property
    def size(self) -> int:
        return self.board_size + self.num_actions * len(self.row)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    @cached_property
    def floats_written(self) -> int:
        """By the routine, for one state."""
        return self.size

    def shown(self, written: Array) -> Array:
        """The observations for the rows that the routine wrote."""
        return written


@routine(ANY_RULES, ANY_STATE, int64, int64)
def _hand_over(rules: Record, state: Record, player: int, out: int) -> int:
    """Write the state itself, since compiled code may have dealt again before Python looks."""
    seen = record_at(out, _SEEN)
    overwrite(seen.state, state)
    seen.player = player
    return 0


@dataclass(frozen=True, kw_only=True)
class FunctionObservation(Observation):
    """A user's `function(states, players)`, which gives float32 with a row for each state."""

    game: "Game"
    name: str
    function: Callable[[States, Array], Any]
    row_shape: tuple[int, ...]

    @classmethod
    def named(cls, game: "Game", name: str) -> "FunctionObservation":
        """Import `module:attribute`, and learn its shape from two openings."""
        function = imported("observation", name)
        openings = States.of(game, map(game.initial_state().sample_chance, range(2)))
        shape = _checked(name, function, openings, openings.current_player).shape[1:]
        sizes = (math.prod(shape), game.num_actions)
        own = {"game": game, "name": name, "function": function, "row_shape": shape}
        return cls(_hand_over, *sizes, bound=math.inf, **own)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.row_shape

    @cached_property
    def floats_written(self) -> int:
        return _SEEN.itemsize // 4

    def shown(self, written: Array) -> Array:
        if not len(written):
            return np.empty((0, *self.shape), np.float32)
        seen = written.view(_SEEN)[:, 0]
        states = States(self.game, np.ascontiguousarray(seen["state"]))
        observations = _checked(self.name, self.function, states, seen["player"].copy())
        if observations.shape[1:] != self.shape:
            raise InputError(
                f"The observation {self.name!r} must keep one shape, but gave rows of "
                f"{self.shape} and then of {observations.shape[1:]}."
            )
        return observations


def _checked(name: str, function: Callable[..., Any], states: States, players: Array) -> Array:
    what = f"The observation {name!r}"
    with users_code(f"{what} failed when called as function(states, players)"):
        given = function(states, players)
    is_array = isinstance(given, np.ndarray)
    if not is_array or given.dtype != np.float32 or given.ndim < 2 or len(given) != len(states):
        found = f"{given.dtype} of shape {given.shape}" if is_array else type(given).__name__
        raise InputError(
            f"{what} must give a NumPy array of float32 with the shape ({len(states)}, ...) for "
            f"{len(states)} states, not {found}."
        )
    if not np.isfinite(given).all():
        at = int(np.isfinite(given).reshape(len(given), -1).all(axis=1).argmin())
        raise InputError(f"{what} gave NaN or an infinity for {states[at]!r}.")
    return given.copy()  # the function may reuse its array
