"""`Game`: one game under one set of options, and what a new game has to supply."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gravity_env.engine.compiler import Record, Routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, Array, run_routine
from gravity_env.errors import InputError, one_of
from gravity_env.games.observations import FunctionObservation
from gravity_env.games.observations import Observation as Observation
from gravity_env.games.state import State
from gravity_env.pictures.scene import Scene
from gravity_env.registry import is_reference
from gravity_env.schema import Schema

if TYPE_CHECKING:
    from gravity_env.envs.batch import Batch

TRAIL = 8  # the most earlier states that a picture can use


@dataclass(frozen=True)
class Afterstates:
    """What a search over learned values needs of a game."""

    play: Routine  # like `apply_routine`, but a game ends where the values do: with the set
    encode: Routine  # (rules, state, inputs) sets a network's inputs, and returns `size`
    size: int
    active: int  # the most inputs that it sets at once
    throws: Sequence[tuple[int, float]] = ()  # every throw, if one chance node is a whole throw


class NoParameters(Schema):
    """The parameters of a bot that has none."""


@dataclass(frozen=True)
class BotKind:
    """A compiled bot. Its parameters reach the routine as numbers, in the order of the fields."""

    routine: Routine  # (rules, state, bot, key) -> the best actions as a bit set
    parameters: type[Schema] = NoParameters
    slow: bool = False  # whether a move takes more than some microseconds
    uses_estimate: bool = False  # whether it calls the game's `estimate_routine`, if there is one


class Game(ABC):
    """A game with its options fixed. Immutable; get one from `load_game`."""

    name: ClassVar[str]
    title: ClassVar[str]
    version: ClassVar[int]
    Options: ClassVar[type[Schema]]
    episode_options: ClassVar[tuple[str, ...]]  # they set an episode's length, not how to play
    usual_choices: ClassVar[Mapping[str, Sequence[int]]]  # the options that a menu offers
    ways_to_win: ClassVar[tuple[str, ...]]
    length_unit: ClassVar[str]
    state_dtype: ClassVar[np.dtype[Any]]
    apply_routine: ClassVar[Routine]
    draw_routine: ClassVar[Routine]
    # Optional: (rules, state, key) draws and applies a run of chance nodes, and counts them.
    throw_routine: ClassVar[Routine | None] = None
    # Optional: (rules, state, float32 pointer) guesses the rewards at a chance node after a move.
    estimate_routine: ClassVar[Routine | None] = None
    bots: ClassVar[Mapping[str, BotKind]]

    num_players: int
    num_actions: int
    observations: Mapping[str, Observation]
    afterstates: Afterstates
    keeps_score = False  # whether an episode is a match of several sets

    def __init__(self, options: Any):
        self.options = options
        self._own_observations: dict[str, Observation] = {}

    @abstractmethod
    def build_rules(self) -> Array:
        """The rules record, as an array of one, with the initial state but no routines."""

    @abstractmethod
    def chance_outcomes(self, record: Record) -> list[tuple[int, float]]:
        """The outcomes of a chance node, with their probabilities."""

    @abstractmethod
    def read_position(self, data: object, states: Array) -> None:
        """Check a position and write it into an array of one blank state."""

    @abstractmethod
    def write_position(self, record: Record) -> dict[str, Any]:
        """The plain form of a state that is no chance node."""

    @abstractmethod
    def draw_text(self, state: State) -> str:
        """A picture in plain text of a state that is no chance node."""

    @abstractmethod
    def picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        """The picture of any state. The states before it, if given, mark the last move."""

    @abstractmethod
    def rules_in_brief(self) -> list[str]:
        """A few sentences, for somebody who is about to play under these options."""

    @abstractmethod
    def describe(self, state: State, move: int) -> str:
        """An action or a chance outcome in the rulebook's words; empty in the midst of a throw."""

    @abstractmethod
    def length(self, draws: Array) -> Array:
        """The lengths, in `length_unit`, of games that met these numbers of chance nodes."""

    def initial_state(self) -> State:
        """The chance node that every game starts from."""
        return State(self, self.rules["initial"].copy())

    def state_from_dict(self, position: object) -> State:
        """The state for a position in plain form. An impossible one raises `ValueError`."""
        states = np.zeros(1, ANY_STATE)
        self.read_position(position, states)
        return State(self, states)

    def state_to_play(self, position: object) -> State:
        """Like `state_from_dict`, but a finished position is refused too."""
        state = self.state_from_dict(position)
        if state.current_player is None:
            raise InputError("That position is finished, so no game can start from it.")
        return state

    def batch(self, num_envs: int, seed: int | None = None, **settings: Any) -> "Batch":
        """Many games stepped at once; see `Batch` for the settings."""
        from gravity_env.envs.batch import Batch  # a shortcut to the layer above

        return Batch(self, num_envs, seed, **settings)

    def observation(self, name: str) -> Observation:
        """One of `observations`, or a user's `module:attribute`."""
        if not is_reference(name):
            return self.observations[one_of("observation", name, self.observations)]
        if name not in self._own_observations:
            self._own_observations[name] = FunctionObservation.named(self, name)
        return self._own_observations[name]

    def fields(self, states: Array) -> Record:
        """The first state of an array, with this game's field names. It shares the memory."""
        return np.ndarray(1, self.state_dtype, buffer=states)[0]

    def within_set(self, state: State, action: int) -> State:
        """Like `state.apply`, for showing a move: a won set stays on the board, and is the end."""
        state.apply(action)  # refuses an illegal one
        array = state.to_array()
        run_routine(self.afterstates.play.address, self.rules, array, int(action))
        return State(self, array)

    def plain(self, state: State) -> dict[str, Any]:
        """Like `state.to_dict`, for pictures: a chance node has one too, with no dice in it."""
        return self.write_position(state.to_record())

    @cached_property
    def own_rules(self) -> Array:
        """The rules record with all of this game's fields. Reading it compiles the rules."""
        rules = self.build_rules()
        rules["players"] = self.num_players
        rules["apply_routine"] = self.apply_routine.address
        rules["draw_routine"] = self.draw_routine.address
        rules["throw_routine"] = self.throw_routine.address if self.throw_routine else 0
        return rules

    @cached_property
    def rules(self) -> Array:
        """The same record, as code written for all games sees it."""
        return np.ndarray(1, ANY_RULES, buffer=self.own_rules)

    @property
    def id(self) -> str:
        return f"{self.name}_v{self.version}"

    def options_dict(self) -> dict[str, Any]:
        """Every option, as plain data."""
        return dict(self.options.model_dump(mode="json"))

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.options == other.options)

    def __hash__(self) -> int:
        return hash((self.id, self.options))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.options,)  # addresses mean nothing in another process

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self

    def __repr__(self) -> str:
        changed = self.options.model_dump(mode="json", exclude_defaults=True)
        return f"{self.id}({', '.join(f'{key}={value!r}' for key, value in changed.items())})"
