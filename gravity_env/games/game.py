"""`Game`: one game under one set of options, and what a new game has to supply."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gravity_env.engine.compiler import Record, Routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, CHANCE, NOBODY, Array, run_routine
from gravity_env.errors import InputError, one_of, whole_number
from gravity_env.games.afterstate_inputs import afterstate_observation
from gravity_env.games.fields import read_fields, write_fields
from gravity_env.games.observations import FunctionObservation
from gravity_env.games.observations import Observation as Observation
from gravity_env.games.state import MAX_STATES, State, States
from gravity_env.pictures.scene import Scene
from gravity_env.registry import is_reference, users_code
from gravity_env.schema import Schema

if TYPE_CHECKING:
    from gravity_env.envs.batch import Batch

TRAIL = 8  # the most earlier states that a picture can use


@dataclass(frozen=True)
class Afterstates:
    """What a search over learned values needs of a game.

    An afterstate is the chance node that a turn leaves. The network gives each player's chance
    from there, in the order of the seats from that state's `mover` on, which must be a player.
    """

    play: Routine  # like `apply_routine`, but a game ends where the values do: with the set
    encode: Routine  # (rules, state, inputs) sets a network's inputs, and returns `size`
    size: int  # how many inputs there are
    active: int  # the most inputs that it sets at once
    throws: Sequence[tuple[int, float]] = ()  # every throw, if one chance node is a whole throw
    labels: Sequence[str] = ()  # a name for each input


class NoParameters(Schema):
    """The parameters of a bot that has none."""


@dataclass(frozen=True)
class BotKind:
    """A compiled bot. Its parameters reach the routine as numbers, in the order of the fields."""

    routine: Routine  # (rules, state, bot, key) -> the best actions as a bit set
    parameters: type[Schema] = NoParameters
    slow: bool = False  # whether a move takes more than some microseconds
    uses_estimate: bool = False  # whether it calls the game's `estimate_routine`, if there is one


class NoOptions(Schema):
    """The options of a game that has none."""


class Game(ABC):
    """A game with its options fixed. Immutable; get one from `load_game`.

    A game of your own is a subclass. It gives `name`, `num_players`, `num_actions`, `state_dtype`,
    `apply_routine`, `draw_routine`, `chance_outcomes` and an observation called `board`.
    Everything else has a default.
    """

    name: ClassVar[str]  # as in `my_game`
    title: ClassVar[str]  # by default, the name with capitals
    version: ClassVar[int] = 0  # a change to the rules gets a new one
    Options: ClassVar[type[Schema]] = NoOptions  # the rule options, each with a default
    episode_options: ClassVar[tuple[str, ...]] = ()  # those that only limit an episode's length
    usual_choices: ClassVar[Mapping[str, Sequence[int]]] = {}  # the options that a menu offers
    ways_to_win: ClassVar[tuple[str, ...]] = ("won",)  # a won state's `reason` is an index into it
    length_unit: ClassVar[str] = "throws"  # what `length` counts
    state_dtype: ClassVar[np.dtype[Any]]  # from `state_record`
    rules_dtype: ClassVar[np.dtype[Any]] = ANY_RULES  # for the default `build_rules`
    apply_routine: ClassVar[Routine]  # (rules, state, action or chance outcome)
    draw_routine: ClassVar[Routine]  # (rules, state, key) -> the outcome of this chance node
    # Optional: (rules, state, key) draws and applies a run of chance nodes, and counts them.
    throw_routine: ClassVar[Routine | None] = None
    # Optional: (rules, state, float32 pointer) guesses the rewards at a chance node after a move.
    estimate_routine: ClassVar[Routine | None] = None
    bots: ClassVar[Mapping[str, BotKind]] = {}  # beside `random` and `mcts`, which every game has

    num_players: int  # from 2 to 4
    num_actions: int  # at most 63
    observations: Mapping[str, Observation]  # by name; one is `board`
    afterstates: Afterstates | None = None  # for the `td` algorithm
    keeps_score = False  # whether an episode is a match of several sets

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "name" in vars(cls) and "title" not in vars(cls):
            cls.title = str(cls.name).replace("_", " ").title()
        for name, method in [] if _is_shipped(cls) else list(vars(cls).items()):
            if inspect.isfunction(method) and name in vars(Game) and not name.startswith("_"):
                setattr(cls, name, users_code(f"{cls.__name__}.{name} failed")(method))

    def __init__(self, options: Any):
        self.options = options  # an instance of `Options`
        self._own_observations: dict[str, Observation] = {}

    @abstractmethod
    def chance_outcomes(self, record: Record) -> list[tuple[int, float]]:
        """The outcomes of a chance node, with their probabilities."""

    def possible_outcomes(self, record: Record) -> range | list[int]:
        """The same without the probabilities. A `range` keeps `State.apply` quick among many."""
        return [outcome for outcome, _ in self.chance_outcomes(record)]

    def build_rules(self) -> Array:
        """The rules record, as an array of one, with the initial state but no routines.

        By default each field of `rules_dtype` holds the option of its name, and the game starts
        from a chance node with no mover, whose other fields are 0.
        """
        rules = np.zeros(1, self.rules_dtype)
        for option, value in self.options:
            if option in (self.rules_dtype.names or ()):
                rules[option] = value
        initial = rules["initial"]
        initial["phase"], initial["mover"], initial["winner"] = CHANCE, NOBODY, NOBODY
        return rules

    def read_position(self, data: object, states: Array) -> None:
        """Check a position and write it into an array of one blank state.

        The default knows no rules: it checks only that each value fits its field.
        """
        read_fields(self, data, self.fields(states))

    def write_position(self, record: Record) -> dict[str, Any]:
        """The plain form of a state that is no chance node. By default, its fields."""
        return write_fields(record)

    def draw_text(self, state: State) -> str:
        """A picture in plain text of a state that is no chance node. By default, its position."""
        return "\n".join(f"{key}: {value}" for key, value in state.to_dict().items())

    def picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        """The picture of any state. The states before it, if given, mark the last move."""
        raise InputError(f"{self.title} has no picture, only text: its class lacks `picture`.")

    def narrow_picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        """Like `picture`, laid out for a phone that is 390 pixels wide. By default, the same."""
        return self.picture(state, trail)

    def rules_in_brief(self) -> list[str]:
        """A few sentences, for somebody who is about to play. By default, the class's docstring."""
        kinds = type(self).__mro__
        own = (kind.__doc__ for kind in kinds[: kinds.index(Game)])
        text = next(filter(None, own), f"{self.title} does not state its rules.")
        return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]

    def describe(self, state: State, move: int) -> str:
        """An action or a chance outcome in the rulebook's words; empty in the midst of a throw."""
        if state.is_chance:
            return f"The throw is {move}."
        return f"player_{state.current_player} plays action {move}."

    def length(self, draws: Array) -> Array:
        """The lengths, in `length_unit`, of games that met these numbers of chance nodes."""
        return draws

    def hidden_options(self, observation: str) -> set[str]:
        """The rule options that an observation cannot show, and that bear on the best move.

        An agent that learned from it would not notice if they changed. By default, these are all
        but the `episode_options`.
        """
        return set(self.Options.model_fields) - set(self.episode_options)

    @property
    def levels(self) -> range:
        """The numbers of the levels from which each episode draws one. Empty without levels."""
        return range(0)

    def level(self, number: int) -> "Game":
        """The plain game that a level stands for, be it one of `levels` or not.

        >>> load_game("gravity_delta", players=3).level(7)
        gravity_delta_v0(players=3, track_length=15)
        """
        raise InputError(f"{self.title} has no levels.")

    def initial_state(self) -> State:
        """The chance node that every game starts from."""
        return State(self, self.rules["initial"].copy())

    def initial_states(self, count: int) -> States:
        """So many of `initial_state`, to be stepped together."""
        firsts = np.zeros(whole_number("count", count, 0, MAX_STATES), np.int64)
        return States(self, self.rules["initial"].take(firsts))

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
        """One of `observations`, `afterstate` if it has afterstates, or a `module:attribute`."""
        derived = bool(self.afterstates) and name == "afterstate" and name not in self.observations
        if not (derived or is_reference(name)):
            return self.observations[one_of("observation", name, self.observations)]
        if name not in self._own_observations:
            made = (
                afterstate_observation(self) if derived else FunctionObservation.named(self, name)
            )
            self._own_observations[name] = made
        return self._own_observations[name]

    def needed_afterstates(self) -> Afterstates:
        """`afterstates`, for code that cannot do without them."""
        if self.afterstates is None:
            raise InputError(
                f"{self.title} has no afterstates, which `td` and its value networks need. "
                "Use an algorithm that learns from observations, such as maskable_ppo."
            )
        return self.afterstates

    def fields(self, states: Array) -> Record:
        """The first state of an array, with this game's field names. It shares the memory."""
        return np.ndarray(1, self.state_dtype, buffer=states)[0]

    def within_set(self, state: State, action: int) -> State:
        """Like `state.apply`, for showing a move: a won set stays on the board, and is the end."""
        after = state.apply(action)  # refuses an illegal one
        if self.afterstates is None:
            return after
        array = state.to_array()
        run_routine(self.afterstates.play.address, self.rules, array, int(action))
        return State(self, array)

    def plain(self, state: State) -> dict[str, Any]:
        """Like `state.to_dict`, for pictures: a chance node has one too, with no dice in it."""
        return self.write_position(state.to_record())

    @cached_property
    def own_rules(self) -> Array:
        """The rules record with all of this game's fields. Reading it compiles the rules."""
        rules, read = self.build_rules(), self.apply_routine.arguments[0]
        if not (isinstance(rules, np.ndarray) and rules.shape == (1,) and rules.dtype == read):
            raise InputError(
                f"{self.title}: rules_dtype, or the array of one that build_rules gives, must "
                f"have the RULES that {self.apply_routine.place} is declared with."
            )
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
        """The name with its version, as in `gravity_delta_v0`."""
        return f"{self.name}_v{self.version}"

    @property
    def reference(self) -> str:
        """What `load_game` takes in any process: the `id` if it ships, else `module:attribute`."""
        return reference_of(type(self))

    @property
    def code(self) -> str | None:
        """What another process has to import for it: the `reference` of a game from outside."""
        return None if self.reference == self.id else self.reference

    @property
    def usual_bot(self) -> str:
        """The default opponent: `greedy`, or else the game's first bot, or else `random`."""
        return "greedy" if "greedy" in self.bots else next(iter(self.bots), "random")

    @property
    def has_picture(self) -> bool:
        """Whether it can be drawn in pixels and SVG, and not only in text."""
        return type(self).picture is not Game.picture

    def options_dict(self) -> dict[str, Any]:
        """Every option, as plain data."""
        return dict(self.options.model_dump(mode="json"))

    def stored_options(self) -> dict[str, Any]:
        """The same for files and digests: by default, all of them.

        A game that gains an option leaves it out here while it is unused, so that what is stored
        about the game stays the same.
        """
        return self.options_dict()

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.options == other.options)

    def __hash__(self) -> int:
        return hash((self.id, self.options))

    def __reduce__(self) -> tuple[Any, ...]:
        if _script_name(type(self)):  # a worker has another __main__
            return _from_script, (self.reference, self.options_dict())
        return type(self), (self.options,)  # addresses mean nothing in another process

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self

    def __repr__(self) -> str:
        changed = self.options.model_dump(mode="json", exclude_defaults=True)
        return f"{self.id}({', '.join(f'{key}={value!r}' for key, value in changed.items())})"


def reference_of(kind: type[Game]) -> str:
    """`Game.reference`, of a class."""
    if _is_shipped(kind):
        return f"{kind.name}_v{kind.version}"
    return f"{_script_name(kind) or kind.__module__}:{kind.__qualname__}"


def _is_shipped(kind: type) -> bool:
    return kind.__module__.startswith("gravity_env.")


def _script_name(kind: type) -> str | None:
    """The name by which to import the script that is running, if `kind` is defined in it."""
    if kind.__module__ not in ("__main__", "__mp_main__"):
        return None
    script = sys.modules[kind.__module__]
    if script.__spec__:
        return script.__spec__.name
    return inspect.getmodulename(getattr(script, "__file__", ""))


def _from_script(reference: str, options: dict[str, Any]) -> Game:
    from gravity_env.games import load_game  # which imports this module

    return load_game(reference, **options)
