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
from gravity_env.errors import InputError, brief
from gravity_env.games.state import States
from gravity_env.registry import imported, users_code

if TYPE_CHECKING:
    from gravity_env.games.game import Game

SCALAR = "scalar:"  # begins the name of a channel that is no map of the board

# What `hand_over` writes in place of an observation: the state, and who observes it.
_STATE_AND_PLAYER = np.dtype([("state", ANY_STATE), ("player", "i8")], align=True)


@dataclass(frozen=True)
class Observation:
    """One kind of observation, which is either flat or a stack of planes.

    A flat observation has `board_size` entries for the board, and then perhaps a row for each
    action. `progress` and `score` count entries as if the observation were flat.
    """

    routine: Routine  # (rules, state, player, float32 pointer)
    board_size: int  # the entries before the rows
    num_actions: int = 0  # needed only with `row`
    progress: int | None = None  # an entry that grows as the observer nears a win, for shaping
    row: Sequence[str] = ()  # what each entry of an action's row means
    score: Sequence[int] = ()  # the entries that show the match score
    bound: float = OBSERVATION_BOUND  # no entry lies further from 0
    labels: Sequence[str] = ()  # the names of the board's entries, or of the channels
    plane: tuple[int, ...] = ()  # (rows, columns), if the board is a stack of planes

    @property
    def size(self) -> int:
        """The number of entries."""
        return self.board_size + self.num_actions * len(self.row)

    @property
    def shape(self) -> tuple[int, ...]:
        """`(size,)` for a flat observation, and `(channels, rows, columns)` for planes."""
        return (self.size // math.prod(self.plane), *self.plane)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A name for each channel, or for each entry of a flat observation."""
        rows = [
            f"action_{action}.{entry}" for action in range(self.num_actions) for entry in self.row
        ]
        word = "channel" if self.plane else "entry"
        numbered = (f"{word}_{number}" for number in range(self.shape[0] - len(rows)))
        return (*(self.labels or numbered), *rows)

    @cached_property
    def scalars(self) -> dict[str, tuple[int, int]]:
        """The (channel, row) of each number that planes repeat along a row.

        A channel called `scalar:a` holds `a` in every row. `scalar:a,b` holds `a` in row 0 and `b`
        in row 1.
        """
        places = {}
        for channel, name in enumerate(self.names):
            if name.startswith(SCALAR):
                for row, scalar in enumerate(name.removeprefix(SCALAR).split(",")):
                    places[scalar] = (channel, row)
        return places

    @cached_property
    def floats_written(self) -> int:
        """How many floats the routine writes for one state."""
        return self.size

    def shown(self, written: Array) -> Array:
        """Turn what the routine wrote, a row for each state, into the observations."""
        return written.reshape(len(written), *self.shape) if self.plane else written


@routine(ANY_RULES, ANY_STATE, int64, int64)
def hand_over(rules: Record, state: Record, player: int, out: int) -> int:
    """The routine of a `FunctionObservation`: copy the state and the player to `out`.

    Python computes the observation later, when a batch may have begun a new game in that slot.
    """
    seen = record_at(out, _STATE_AND_PLAYER)
    overwrite(seen.state, state)
    seen.player = player
    return 0


@dataclass(frozen=True, kw_only=True)
class FunctionObservation(Observation):
    """A user's `function(states, players)`, which gives float32 with a row for each state.

    If the function has an attribute `names`, they name the observation's entries or channels.
    """

    game: "Game"
    name: str
    function: Callable[[States, Array], Any]

    @classmethod
    def named(cls, game: "Game", name: str) -> "FunctionObservation":
        """Import `module:attribute`, and learn its shape from two openings."""
        function = imported("observation", name)
        openings = States.of(game, map(game.initial_state().sample_chance, range(2)))
        shape = _call_checked(name, function, openings, openings.mover).shape[1:]
        labels = getattr(function, "names", ())
        check_labels(f"The observation {name!r}", labels, shape[0])
        return cls(
            routine=hand_over,
            board_size=math.prod(shape),
            num_actions=game.num_actions,
            bound=math.inf,
            labels=labels,
            plane=shape[1:],
            game=game,
            name=name,
            function=function,
        )

    @cached_property
    def floats_written(self) -> int:
        return _STATE_AND_PLAYER.itemsize // np.dtype(np.float32).itemsize

    def shown(self, written: Array) -> Array:
        if not len(written):
            return np.empty((0, *self.shape), np.float32)
        seen = written.view(_STATE_AND_PLAYER)[:, 0]
        states = States.unchecked(self.game, np.ascontiguousarray(seen["state"]))
        observations = _call_checked(self.name, self.function, states, seen["player"].copy())
        if observations.shape[1:] != self.shape:
            raise InputError(
                f"The observation {self.name!r} must keep one shape, but gave rows of "
                f"{self.shape} and then of {observations.shape[1:]}."
            )
        return observations


def check_labels(what: str, labels: object, count: int) -> None:
    """Refuse `labels` unless they are empty, or `count` different strings."""
    given = labels if isinstance(labels, list | tuple) else [None]  # any other type fails below
    different = {label for label in given if isinstance(label, str)}
    if given and not len(different) == len(given) == count:
        raise InputError(f"{what} needs a list of {count} different names, not {brief(labels)}.")


def _call_checked(name: str, function: Callable[..., Any], states: States, players: Array) -> Array:
    """Call a user's observation function, check its result, and return a copy."""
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
        is_row_finite = np.isfinite(given).reshape(len(given), -1).all(axis=1)
        first_bad = int(is_row_finite.argmin())
        raise InputError(f"{what} gave NaN or an infinity for {states[first_bad]!r}.")
    return given.copy()  # the function may reuse its array
