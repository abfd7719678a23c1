"""`GameRules`: the part of a game that says how it is played."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gravity_env.engine.compiler import Record, Routine
from gravity_env.engine.interface import ANY_RULES, CHANCE, NOBODY, Array
from gravity_env.errors import InputError, brief
from gravity_env.schema import Schema

if TYPE_CHECKING:
    from gravity_env.games.game import Game


class NoOptions(Schema):
    """The options of a game that has none."""


class GameRules(ABC):
    """A game's options, its two records, and the routines and the dice that act on them."""

    name: ClassVar[str]  # as in `my_game`
    version: ClassVar[int] = 0  # a change to the rules gets a new one
    Options: ClassVar[type[Schema]] = NoOptions  # the rule options, each with a default
    episode_options: ClassVar[tuple[str, ...]] = ()  # options that only limit an episode's length
    ways_to_win: ClassVar[tuple[str, ...]] = ("won",)  # a won state's `reason` is an index into it
    state_dtype: ClassVar[np.dtype[Any]]  # from `state_record`
    rules_dtype: ClassVar[np.dtype[Any]] = ANY_RULES  # for the default `build_rules`
    apply_routine: Routine  # (rules, state, action or chance outcome)
    draw_routine: Routine  # (rules, state, key) -> the outcome of this chance node
    # Optional: (rules, state, key) draws and applies a run of chance nodes, and counts them.
    throw_routine: Routine | None = None

    options: Any  # an instance of `Options`
    num_players: int  # from 2 to 4
    num_actions: int  # at most 63
    keeps_score = False  # whether an episode is a match of several sets
    max_outcome = 999  # no throw has a higher number; OpenSpiel asks for this
    max_moves = 10**9  # no game has more decisions, nor more chance nodes; OpenSpiel asks too

    @abstractmethod
    def chance_outcomes(self, record: Record) -> list[tuple[int, float]]:
        """The outcomes of a chance node, with their probabilities."""

    def possible_outcomes(self, record: Record) -> range | list[int]:
        """A chance node's outcomes without their probabilities.

        Where there are many, a `range` keeps the check in `State.apply` quick.
        """
        return [outcome for outcome, _ in self.chance_outcomes(record)]

    @property
    def levels(self) -> range:
        """The numbers of the levels from which each episode draws one. Empty without levels."""
        return range(0)

    def level(self, number: int) -> "Game":
        """The game without levels that a level stands for. It need not be one of `levels`.

        >>> load_game("gravity_delta", players=3).level(7)
        gravity_delta_v0(players=3, track_length=15)
        """
        raise InputError(f"The game {self.name} has no levels.")

    def build_rules(self) -> Array:
        """The rules record, as an array of one, with the initial state but no routines.

        By default each field of `rules_dtype` holds the option of its name, and the game starts
        from a chance node with no mover, whose other fields are 0.
        """
        rules = np.zeros(1, self.rules_dtype)
        for option, value in self.options:
            if option in own_fields(self.rules_dtype):
                what = f"The option {option} of {self.name}"
                rules[option] = fitted(what, value, self.rules_dtype[option])

        initial = rules["initial"]
        initial["phase"] = CHANCE
        initial["mover"] = initial["winner"] = NOBODY
        return rules

    @cached_property
    def own_rules(self) -> Array:
        """The rules record with all of this game's fields. The first use compiles the routines."""
        rules = self.build_rules()
        declared = self.apply_routine.arguments[0]
        if not (isinstance(rules, np.ndarray) and rules.shape == (1,) and rules.dtype == declared):
            raise InputError(
                f"The game {self.name}: rules_dtype, or the array of one that build_rules gives, "
                f"must have the RULES that {self.apply_routine.place} is declared with."
            )

        rules["players"] = self.num_players
        rules["apply_routine"] = self.apply_routine.address
        rules["draw_routine"] = self.draw_routine.address
        rules["throw_routine"] = self.throw_routine.address if self.throw_routine else 0
        return rules

    @cached_property
    def rules(self) -> Array:
        """The rules record, as code written for all games sees it."""
        return np.ndarray(1, ANY_RULES, buffer=self.own_rules)

    def fields(self, states: Array) -> Record:
        """The first state of an array, with this game's field names. It shares the memory."""
        return np.ndarray(1, self.state_dtype, buffer=states)[0]


def own_fields(rules_dtype: np.dtype[Any]) -> list[str]:
    """The names in a rules record that are the game's, and not the engine's."""
    return [name for name in rules_dtype.names or () if name not in (ANY_RULES.names or ())]


def fitted(what: str, value: Any, field: np.dtype[Any]) -> Array:
    """Convert `value` to a record field's type, or raise an error that calls it `what`.

    A value that would change is refused, except that a float field may round.
    """
    try:
        with np.errstate(all="raise"):
            array = np.array(value, field.base)
        is_float = field.base.kind == "f"
        is_unchanged = np.isfinite(array).all() if is_float else np.array_equal(array, value)
        if array.shape == field.shape and is_unchanged:
            return array
    except (TypeError, ValueError, ArithmeticError):
        pass
    shape = f" of shape {field.shape}" if field.shape else ""
    raise InputError(f"{what} must fit {field.base}{shape}, and {brief(value)} does not.")
