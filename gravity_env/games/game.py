"""`Game`: one game under one set of options.

Its rules are in rules.py, its words and pictures in presentation.py, and its plain forms in
storage.py. This file joins those three, and adds what agents use: states, observations and bots.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gravity_env.engine.compiler import Routine
from gravity_env.engine.interface import ANY_STATE
from gravity_env.errors import one_of, whole_number
from gravity_env.games.afterstates import Afterstates, afterstate_observation
from gravity_env.games.landings import Landings
from gravity_env.games.observations import FunctionObservation, Observation
from gravity_env.games.presentation import GamePresentation
from gravity_env.games.state import MAX_STATES, State, States
from gravity_env.games.storage import GameStorage, is_shipped
from gravity_env.registry import is_reference, users_code
from gravity_env.schema import Schema

if TYPE_CHECKING:
    from gravity_env.envs.batch import Batch


class NoParameters(Schema):
    """The parameters of a bot that has none."""


@dataclass(frozen=True)
class BotKind:
    """A compiled bot. Its parameters reach the routine as numbers, in the order of the fields."""

    routine: Routine  # (rules, state, bot, key) -> the best actions as a bit set
    parameters: type[Schema] = NoParameters
    slow: bool = False  # whether a move takes more than some microseconds
    uses_estimate: bool = False  # whether it calls the game's `estimate_routine`, if there is one


class Game(GamePresentation, GameStorage):
    """A game with its options fixed. Immutable; get one from `load_game`.

    A game of your own is a subclass. It gives `name`, `num_players`, `num_actions`, `state_dtype`,
    `apply_routine`, `draw_routine`, `chance_outcomes` and an observation called `board`.
    Everything else has a default.
    """

    observations: Mapping[str, Observation]  # by name; one is `board`
    bots: Mapping[str, BotKind] = {}  # beside `random` and `mcts`, which every game has
    afterstates: Afterstates | None = None  # for the `td` algorithm
    landings: Landings | None = None  # for the network `landing`
    # Optional: (rules, state, float32 pointer) estimates the rewards at a chance node after a move.
    estimate_routine: ClassVar[Routine | None] = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Wrap a user's methods, so that an exception names the method and shows their lines."""
        super().__init_subclass__(**keywords)
        if is_shipped(cls):
            return
        for name, method in list(vars(cls).items()):
            is_override = inspect.isfunction(method) and hasattr(Game, name)
            if is_override and not name.startswith("_"):
                setattr(cls, name, users_code(f"{cls.__name__}.{name} failed")(method))

    def __init__(self, options: Any):
        self.options = options
        self._own_observations: dict[str, Observation] = {}

    def initial_state(self) -> State:
        """The chance node that every game starts from."""
        return State.unchecked(self, self.rules["initial"].copy())

    def initial_states(self, count: int) -> States:
        """`count` copies of `initial_state`, to be stepped together."""
        indices = np.zeros(whole_number("count", count, 0, MAX_STATES), np.int64)
        return States.unchecked(self, self.rules["initial"].take(indices))

    def state_from_dict(self, position: object) -> State:
        """The state for a position in plain form. An impossible one raises `ValueError`."""
        states = np.zeros(1, ANY_STATE)
        self.read_position(position, states)
        return State.unchecked(self, states)

    def batch(self, num_envs: int, seed: int | None = None, **settings: Any) -> "Batch":
        """Make a `Batch` of `num_envs` games that are stepped at once; see it for the settings."""
        from gravity_env.envs.batch import Batch  # a shortcut for users, to the layer above

        return Batch(self, num_envs, seed, **settings)

    def observation(self, name: str) -> Observation:
        """Look up an observation by name.

        The name is a key of `observations`, `afterstate` in a game that has afterstates, or the
        `module:attribute` of a function.
        """
        is_derived = (
            bool(self.afterstates) and name == "afterstate" and name not in self.observations
        )
        if not (is_derived or is_reference(name)):
            return self.observations[one_of("observation", name, self.observations)]

        if name not in self._own_observations:
            if is_derived:
                self._own_observations[name] = afterstate_observation(self)
            else:
                self._own_observations[name] = FunctionObservation.named(self, name)
        return self._own_observations[name]

    def hidden_options(self, observation: str) -> set[str]:
        """The rule options that an observation cannot show, and that bear on the best move.

        An agent that learned from the observation would not notice if they changed. By default,
        these are all but the `episode_options`.
        """
        return set(self.Options.model_fields) - set(self.episode_options)

    def as_single_sets(self, states: States) -> States:
        """The set that each state is in, as a game that ends with it and has the score 0-0.

        A game that `keeps_score` overrides this. In any other, a game is a single set already.
        """
        return states

    @property
    def usual_bot(self) -> str:
        """The default opponent: `greedy`, or else the game's first bot, or else `random`."""
        return "greedy" if "greedy" in self.bots else next(iter(self.bots), "random")

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.options == other.options)

    def __hash__(self) -> int:
        return hash((self.id, self.options))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self

    def __repr__(self) -> str:
        changed = self.options.model_dump(mode="json", exclude_defaults=True)
        return f"{self.id}({', '.join(f'{key}={value!r}' for key, value in changed.items())})"
