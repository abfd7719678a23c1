"""`State`, one immutable moment of a game, and `States`, many of them in one array."""

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from gravity_env.engine import interface
from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import ANY_STATE, CHANCE, DECISION, NOBODY, TRUNCATED, WON, Array
from gravity_env.errors import InputError, brief, whole_number
from gravity_env.pictures.svg import svg

if TYPE_CHECKING:
    from gravity_env.games.game import Game

MAX_STATES = 2**20  # the most that `Game.initial_states` makes at once


def set_bits(bits: int) -> list[int]:
    """The members of a bit set, in order."""
    return [member for member in range(bits.bit_length()) if bits >> member & 1]


def as_mask(actions: Array, width: int) -> Array:
    """Bit sets of actions as rows of booleans."""
    as_bytes = np.ascontiguousarray(actions, "<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(as_bytes, axis=1, count=width, bitorder="little").view(bool)


def as_array(given: Any) -> Array:
    """Like `np.asarray`, but ragged input raises `InputError`."""
    try:
        return np.asarray(given)
    except ValueError:
        raise InputError(f"{brief(given)} is no array: its rows differ in length.") from None


def checked_actions(actions: Any, count: int) -> Array:
    """`actions` as an array of `count` integers."""
    given = as_array(actions)
    if given.shape != (count,) or (count and given.dtype.kind not in "iu"):
        raise InputError(
            f"Actions must be integers of shape ({count},), "
            f"not {given.dtype} of shape {given.shape}."
        )
    return given


def as_action(action: Any) -> int:
    """`action` as an `int` that compiled code can take, or -1 if it could be no action."""
    try:
        number = operator.index(action)
    except TypeError:
        return -1
    return number if 0 <= number < 2**31 and not isinstance(action, bool) else -1


def _generator(rng: object, name: str) -> np.random.Generator:
    """`rng` itself, or a generator with that seed. Error messages call `rng` `name`."""
    if not (rng is None or isinstance(rng, np.random.Generator)):
        if not isinstance(rng, int | np.integer):
            raise InputError(f"{name} must be a NumPy Generator, a seed or None, not {brief(rng)}.")
        rng = whole_number(name, rng, 0)
    return np.random.default_rng(rng)


def random_keys(rng: object, count: int, name: str) -> Array:
    """Draw `count` random keys from a generator or a seed. Error messages call `rng` `name`."""
    return _generator(rng, name).integers(2**63, size=count)


def illegal_action(action: object, legal: Sequence[int], where: str = "") -> InputError:
    """The error to raise for an illegal action."""
    shown = brief(action.item() if isinstance(action, np.generic) else action)
    return InputError(f"Action {shown} is illegal{where}. The legal actions are {list(legal)}.")


def impossible(why: str) -> InputError:
    """The error for `read_position` to raise. `why` has no capital and no full stop."""
    return InputError(f"Impossible position: {why}.")


class State:
    """A decision, a chance node or a finished game. Immutable, hashable and picklable.

    It holds no seed and no generator, so nothing in it tells what the dice will show. States come
    from a `Game` and from other states.

    >>> state = load_game("miniature").initial_state().sample_chance(0)
    >>> state.apply(state.legal_actions()[0]) == state
    False
    """

    __slots__ = ("_array", "game")
    game: "Game"  # whose state it is
    _array: Array

    def __init__(self, *_: object, **__: object):
        raise InputError(
            "A State comes from game.initial_state(), game.state_from_dict(position) or another "
            "state. It cannot be built from an array, which may hold another game's."
        )

    @classmethod
    def unchecked(cls, game: "Game", array: Array) -> "State":
        """For the engine: wrap an array of one record, which `game` itself must have written."""
        state = object.__new__(cls)
        object.__setattr__(state, "game", game)
        object.__setattr__(state, "_array", array)
        return state

    @property
    def is_chance(self) -> bool:
        """Whether a throw is due."""
        return self._field("phase") == CHANCE

    @property
    def is_terminal(self) -> bool:
        """Whether the game has been decided. A truncated game has not."""
        return self._field("phase") in (WON, interface.FORFEITED)

    @property
    def is_truncated(self) -> bool:
        """Whether the game was stopped at its cap."""
        return self._field("phase") == TRUNCATED

    @property
    def current_player(self) -> int | None:
        """The player to act; `None` at a chance node and when the game is over."""
        return self._field("mover") if self._field("phase") == DECISION else None

    @property
    def winner(self) -> int | None:
        """The player who has won, or `None`."""
        return self._field("winner") if self._field("phase") == WON else None

    @property
    def reason(self) -> str | None:
        """How the game was won: one of `game.ways_to_win`."""
        return None if self.winner is None else self.game.ways_to_win[self._field("reason")]

    @property
    def returns(self) -> tuple[float, ...]:
        """Each player's reward: zeros until the game is decided."""
        returns = np.empty(self.game.num_players)
        interface.write_returns(self.game.rules, self._array, returns)
        return tuple(returns.tolist())

    def legal_actions(self) -> list[int]:
        """The legal actions in order; none at a chance node or when the game is over."""
        return set_bits(self._field("legal"))

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """The (outcome, probability) pairs of a chance node; none for any other state."""
        return self.game.chance_outcomes(self.game.fields(self._array)) if self.is_chance else []

    def apply(self, action: int) -> "State":
        """The state after a legal action, or after an outcome of a chance node."""
        move = as_action(action)
        phase = self._field("phase")
        if phase == CHANCE:
            outcomes = self.game.possible_outcomes(self.game.fields(self._array))
            if move not in outcomes:
                raise InputError(f"{brief(action)} is no outcome of this throw: use {outcomes}.")
        elif phase != DECISION:
            raise InputError("The game is over, so no action can be applied.")
        elif move < 0 or not self._field("legal") >> move & 1:
            raise illegal_action(action, self.legal_actions())

        array = self.to_array()
        interface.run_routine(self.game.apply_routine.address, self.game.rules, array, move)
        return State.unchecked(self.game, array)

    def sample_chance(self, rng: np.random.Generator | int | None = None) -> "State":
        """Throw dice with `rng`, a generator or a seed, up to the next decision or the end."""
        generator = _generator(rng, "rng")
        state = self
        while state.is_chance:
            state = state.apply(state.outcome_for(int(generator.integers(2**63))))
        return state

    def outcome_for(self, key: int) -> int:
        """The outcome of this chance node in the game whose dice are the 64-bit `key`."""
        if not self.is_chance:
            raise InputError("No throw is due in this state.")
        address = self.game.draw_routine.address
        key = whole_number("key", key, -(2**63), 2**63 - 1)
        return interface.run_routine(address, self.game.rules, self._array, key)

    def observe(self, player: int | None = None, observation: str = "board") -> Array:
        """What `player` (by default the mover) sees, as a float32 array."""
        players = None if player is None else [player]
        return States.unchecked(self.game, self._array).observe(observation, players)[0]

    def to_dict(self) -> dict[str, Any]:
        """The position in plain form, which `state_from_dict` and `reset` accept."""
        if self.is_chance:
            raise InputError("A chance node has no position: apply a throw or sample_chance first.")
        return self.game.write_position(self.game.fields(self._array))

    def to_array(self) -> Array:
        """A copy of the engine's own record, as an array of one. Its layout may change."""
        return self._array.take([0])

    def to_record(self) -> Record:
        """A copy of the engine's record, with the game's own field names."""
        return self.game.fields(self.to_array())

    def to_image(self, trail: Sequence["State"] = ()) -> Array:
        """A picture as rows of RGB bytes; see `Game.picture`. It needs the `render` extra."""
        from gravity_env.pictures.raster import image

        return np.array(image(self.game.picture(self, trail)))

    def _repr_svg_(self) -> str | None:
        """The picture that a notebook shows."""
        return svg(self.game.picture(self)) if self.game.has_picture else None

    def _field(self, name: str) -> int:
        return int(self._array[name].item())

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A State is immutable: apply() returns a new one.")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, State):
            return NotImplemented
        return self._array.tobytes() == other._array.tobytes() and self.game == other.game

    def __hash__(self) -> int:
        return hash(self._array.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.game, self._array.tobytes())

    def __str__(self) -> str:
        return f"{self.game.title}: a throw is due" if self.is_chance else self.game.draw_text(self)

    def __repr__(self) -> str:
        return f"<State of {self.game!r}: {'chance' if self.is_chance else self.to_dict()}>"


def state_to_play(game: "Game", position: object) -> State:
    """Like `game.state_from_dict`, but a finished position is refused too."""
    state = game.state_from_dict(position)
    if state.current_player is None:
        raise InputError("That position is finished, so no game can start from it.")
    return state


def _are_seats(given: Array, last: int) -> bool:
    """Whether `given` is a flat array of integers from 0 to `last`."""
    is_whole = given.ndim == 1 and given.dtype.kind in "iu"
    return is_whole and bool(((given >= 0) & (given <= last)).all())


def _restore(game: "Game", data: bytes) -> State:
    return State.unchecked(game, np.frombuffer(data, ANY_STATE).copy())


class States(Sequence[State]):
    """Many states of one game, stepped together. Every method leaves them as they are.

    They come from `Game.initial_states`, from a batch, or from `States.of`.

    >>> states = load_game("miniature").initial_states(100).sample_chance(0)
    >>> states.apply(states.action_mask.argmax(axis=1)).returns.shape
    (100, 2)
    """

    game: "Game"  # whose states they are
    array: Array  # the engine's own records, whose layout may change

    def __init__(self, *_: object, **__: object):
        raise InputError(
            "Build States with States.of(game, states). They cannot be built from an array, which "
            "may hold another game's."
        )

    @classmethod
    def unchecked(cls, game: "Game", array: Array) -> "States":
        """For the engine: wrap an array of records, which `game` itself must have written."""
        states = object.__new__(cls)
        states.game = game
        states.array = array
        return states

    @classmethod
    def of(cls, game: "Game", states: Iterable[State]) -> "States":
        """Gather states of `game`."""
        gathered = list(states)
        for state in gathered:
            if not isinstance(state, State) or state.game != game:
                found = state.game if isinstance(state, State) else state
                raise InputError(f"Expected a State of {game!r}, not of {brief(found)}.")
        data = b"".join(state._array.tobytes() for state in gathered)
        return cls.unchecked(game, np.frombuffer(data, ANY_STATE).copy())

    @classmethod
    def decisions(cls, game: "Game", states: Iterable[State]) -> "States":
        """Like `of`, but each must have a player to act."""
        if not (isinstance(states, States) and states.game == game):
            states = cls.of(game, states)
        if (states.current_player < 0).any():
            raise InputError("Only a decision has actions, not a throw or a finished game.")
        return states

    @classmethod
    def concatenate(cls, parts: Iterable["States"]) -> "States":
        """Join one or more `States` of one game, end to end."""
        listed = list(parts) if isinstance(parts, Iterable) else []
        if not listed:
            raise InputError(f"concatenate needs a list of one or more States, not {brief(parts)}.")
        for index, part in enumerate(listed):
            if not isinstance(part, States):
                raise InputError(f"Part {index} must be States, not {type(part).__name__}.")
            if part.game != listed[0].game:
                raise InputError(f"Part {index} is of {part.game!r}, not of {listed[0].game!r}.")

        raw_bytes = np.dtype((np.void, ANY_STATE.itemsize))  # or NumPy would copy field by field
        joined = np.concatenate([part.array.view(raw_bytes) for part in listed])
        return cls.unchecked(listed[0].game, joined.view(ANY_STATE))

    @property
    def is_chance(self) -> Array:
        """For each state, whether a throw is due."""
        return self.array["phase"] == CHANCE

    @property
    def is_terminal(self) -> Array:
        """For each state, whether the game has been decided. A truncated game has not."""
        return (self.array["phase"] >= WON) & ~self.is_truncated

    @property
    def is_truncated(self) -> Array:
        """For each state, whether the game was stopped at its cap."""
        return self.array["phase"] == TRUNCATED

    @property
    def returns(self) -> Array:
        """The rewards, as float32 with a column for each seat: zeros until a game is decided."""
        out = np.empty((len(self), self.game.num_players), np.float32)
        interface.write_each_returns(self.game.rules, self.array, out)
        return out

    @property
    def mover(self) -> Array:
        """The seat that `observe` looks from by default.

        It is the player to act, or at a chance node the one whose throw it is; at the start, 0.
        """
        return np.maximum(self.array["mover"], 0).astype(np.int64)

    @property
    def current_player(self) -> Array:
        """The player to act in each state, or -1."""
        return np.where(self.array["phase"] == DECISION, self.array["mover"], np.int64(NOBODY))

    @property
    def action_mask(self) -> Array:
        """Which actions are legal, as booleans of shape (states, actions)."""
        return as_mask(self.array["legal"], self.game.num_actions)

    def apply(self, actions: Any) -> "States":
        """The states after a legal action for each, or after an outcome at a chance node.

        A finished game stays as it is, whatever its action.
        """
        given = checked_actions(actions, len(self))
        for index in np.flatnonzero(self.is_chance).tolist():
            outcomes = self.game.possible_outcomes(self[index].to_record())
            if int(given[index]) not in outcomes:
                raise InputError(
                    f"A throw is due at index {index}, and {given[index]} is no outcome of it: "
                    f"call sample_chance first, or use {outcomes}."
                )

        out = np.empty(len(self), ANY_STATE)
        index = interface.apply_each(self.game.rules, self.array, given.astype(np.int64), out)
        if index >= 0:  # the state whose action is illegal
            raise illegal_action(given[index], self[index].legal_actions(), f" at index {index}")
        return States.unchecked(self.game, out)

    def sample_chance(self, rng: np.random.Generator | int | None = None) -> "States":
        """Throw dice with `rng`, a generator or a seed, up to each game's next decision or end."""
        out = np.empty(len(self), ANY_STATE)
        interface.throw_each(self.game.rules, self.array, random_keys(rng, len(self), "rng"), out)
        return States.unchecked(self.game, out)

    def observe(
        self, observation: str = "board", players: Iterable[int] | int | None = None
    ) -> Array:
        """The observations, as float32 with a row for each state, as its mover sees it.

        `players` gives other observers: one for all the states, or one for each.
        """
        kind = self.game.observation(observation)
        last = self.game.num_players - 1
        if players is None:
            seats = self.mover
        elif not np.iterable(players):
            player = players.item() if isinstance(players, np.ndarray) else players
            seats = np.full(len(self), whole_number("player", player, 0, last), np.int64)
        elif isinstance(players, np.ndarray) and _are_seats(players, last):
            seats = players.astype(np.int64)
        else:
            seats = np.array([whole_number("player", seat, 0, last) for seat in players], np.int64)
        if len(seats) != len(self):
            raise InputError(f"{len(self)} states need as many players, not {len(seats)}.")

        out = np.empty((len(self), kind.floats_written), np.float32)
        interface.observe_each(kind.routine.address, self.game.rules, self.array, seats, out)
        return kind.shown(out)

    def __call__(self) -> "States":
        """Return these states, so that `batch.states()` works like `batch.states`."""
        return self

    def __repr__(self) -> str:
        return f"<{len(self)} States of {self.game!r}>"

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, index: int) -> State: ...
    @overload
    def __getitem__(self, index: slice | Array) -> "States": ...
    def __getitem__(self, index: int | slice | Array) -> "State | States":
        if isinstance(index, int | np.integer):
            return State.unchecked(self.game, self.array.take([index]))
        return States.unchecked(self.game, self.array.take(np.arange(len(self))[index]))
