"""`GameWithLevels`: what the options `num_levels` and `start_level` mean for any game."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar

from pydantic import Field

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, brief, whole_number
from gravity_env.games.game import Game
from gravity_env.games.registration import build
from gravity_env.games.state import State
from gravity_env.pictures.look import FAINT
from gravity_env.pictures.scene import Scene, Text
from gravity_env.schema import Schema, Whole

MAX_LEVELS = 100_000
MAX_START = 2_000_000_000  # a level is a chance outcome, which has 31 bits
LEVEL_OPTIONS = ("num_levels", "start_level")

NumLevels = Annotated[Whole, Field(ge=0, le=MAX_LEVELS)]
StartLevel = Annotated[Whole, Field(ge=0, le=MAX_START)]


def check_levels(options: Any, board_option: str) -> None:
    """Refuse level options that contradict the others. A game's `Options` call this to validate.

    `board_option` is the option whose value a level decides.
    """
    default = type(options).model_fields[board_option].default
    if options.num_levels and getattr(options, board_option) != default:
        raise ValueError(
            f"each level has its own {board_option}, so give {board_option} or num_levels, "
            "not both."
        )
    if options.start_level and not options.num_levels:
        raise ValueError(
            f"start_level is {options.start_level}, but num_levels is 0, which means no levels. "
            "For that level alone, set num_levels to 1."
        )


class GameWithLevels(Game):
    """A game in which a level stands for the value of one option.

    With `num_levels`, its first chance node draws the level. A subclass writes the methods that
    depend on the board. They get the options of the *plain game*: the game without levels that the
    state's level stands for.

    A state's field `level` is 0 until the level is drawn, and then 1 + its index in `levels`.
    """

    board_option: ClassVar[str]  # the name of the option that a level decides

    @staticmethod
    @abstractmethod
    def board_of(level: int) -> Any:
        """The value of `board_option` on a level. It never changes."""

    @abstractmethod
    def throw_outcomes(self, record: Record) -> list[tuple[int, float]]:
        """Like `chance_outcomes`, for any chance node but the draw of the level."""

    @abstractmethod
    def read_board(self, options: Any, data: object, states: Array) -> None:
        """Like `read_position`, for everything but the level, which is in the state already."""

    @abstractmethod
    def write_board(self, options: Any, record: Record) -> dict[str, Any]:
        """Like `write_position`, for everything but the level."""

    @abstractmethod
    def describe_move(self, state: State, move: int) -> str:
        """Like `describe`, for any move but the draw of the level."""

    @abstractmethod
    def describe_board(self, options: Any) -> str:
        """A level's board in a few words."""

    def describe_option(self, name: str) -> str:
        if name not in LEVEL_OPTIONS:
            return super().describe_option(name)
        first = self.options.start_level
        count = self.options.num_levels
        if count <= 1:
            return f"level {first:,}" if count else "no levels"
        return f"{count:,} levels (numbers {first:,} to {first + count - 1:,})"

    @property
    def levels(self) -> range:
        return range(self.options.start_level, self.options.start_level + self.options.num_levels)

    def level(self, number: int) -> Game:
        number = whole_number("level", number, 0, MAX_START + MAX_LEVELS - 1)
        return build(type(self), _plain_options(self, number).model_dump())

    def level_of(self, record: Record) -> int | None:
        """The number of a state's level; `None` without levels, and until it is drawn."""
        return self.levels[record["level"] - 1] if record["level"] else None

    def options_at(self, record: Record) -> Any:
        """The options of the plain game that a state is played by."""
        level = self.level_of(record)
        return self.options if level is None else _plain_options(self, level)

    def chance_outcomes(self, record: Record) -> list[tuple[int, float]]:
        return (
            list(self._level_outcomes)
            if self._is_level_due(record)
            else self.throw_outcomes(record)
        )

    def possible_outcomes(self, record: Record) -> range | list[int]:
        return self.levels if self._is_level_due(record) else super().possible_outcomes(record)

    def read_position(self, data: object, states: Array) -> None:
        record = self.fields(states)
        if isinstance(data, Mapping) and (self.levels or "level" in data):
            record["level"] = 1 + self.levels.index(self._level_in(data))
            data = {key: value for key, value in data.items() if key != "level"}
        self.read_board(self.options_at(record), data, states)

    def write_position(self, record: Record) -> dict[str, Any]:
        position = self.write_board(self.options_at(record), record)
        return position | {"level": self.level_of(record)} if self.levels else position

    def describe(self, state: State, move: int) -> str:
        if not self._is_level_due(state.to_record()):
            return self.describe_move(state, move)
        options = self.options_at(state.apply(move).to_record())
        return f"Level {move} is drawn: {self.describe_board(options)}."

    def with_level_heading(self, state: State, text: str) -> str:
        """`text` under a heading with the state's level, if it has one."""
        level = self.level_of(state.to_record())
        return text if level is None else f"level {level}\n{text}"

    def with_level_caption(self, state: State, scene: Scene) -> Scene:
        """Write the state's level, if it has one, in a corner of `scene`, and return the scene."""
        if (level := self.level_of(state.to_record())) is not None:
            corner = (scene.width - 10, scene.height - 9)
            scene.add(Text(corner, f"level {level}", 12, FAINT, "end"))
        return scene

    def length(self, draws: Array) -> Array:
        level_draws = 1 if self.levels else 0  # the draw of the level is no throw
        return draws - level_draws

    def stored_options(self) -> dict[str, Any]:
        return self.options_dict() if self.levels else _without_levels(self)

    @cached_property
    def _level_outcomes(self) -> tuple[tuple[int, float], ...]:
        return tuple((level, 1 / len(self.levels)) for level in self.levels)

    def _is_level_due(self, record: Record) -> bool:
        return bool(self.levels) and not record["level"]

    def _level_in(self, position: Mapping[Any, Any]) -> int:
        """The checked number of the level that a position names."""
        if not self.levels:
            raise InputError(
                f"Position: it is on level {brief(position['level'])}, but {self!r} has no levels. "
                "Set num_levels and start_level, or leave the key out and use game.level(n)."
            )
        first, last = self.levels[0], self.levels[-1]
        if "level" not in position:
            raise InputError(f"Position: level is missing. Give one from {first:,} to {last:,}.")
        return whole_number("Position: level", position["level"], first, last)


def _without_levels(game: Game) -> dict[str, Any]:
    return {key: value for key, value in game.options_dict().items() if key not in LEVEL_OPTIONS}


@lru_cache(maxsize=1024)
def _plain_options(game: GameWithLevels, level: int) -> Schema:
    """The options of the game without levels that `level` stands for."""
    options = _without_levels(game) | {game.board_option: game.board_of(level)}
    return game.Options.parse(options, f"Level {level}")
