"""The small sections of a training config, in their canonical form."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, field_validator, model_validator

from gravity_env.errors import brief
from gravity_env.records.exams import is_exam
from gravity_env.registry import is_reference
from gravity_env.schema import Real, Schema, WeightsByName, Whole
from gravity_training.config.schedules import Fraction, Weight

MAX_LEAGUE = 16
MAX_NAMED_OPPONENTS = 16
MAX_PARTS = 16


class Stage(Schema):
    """A stage of a curriculum, whose `opponents` take over after the share `after` of the run."""

    after: Fraction
    opponents: WeightsByName


class LeagueSettings(Schema):
    """The frozen snapshots of the learner that the opponent `self` stands for.

    The latest `size` snapshots are kept. One is taken every `snapshot_every` steps, which is a
    twentieth of the run unless given.
    """

    size: Whole = Field(default=4, ge=1, le=MAX_LEAGUE)
    snapshot_every: Annotated[Whole, Field(ge=1)] | None = None
    focus: Weight = 1.0  # a member's weight is multiplied by the learner's loss rate to this power


class Selection(Schema):
    """The evaluations during a run, by which its best checkpoint is chosen.

    One takes place every `every` steps, which is a tenth of the run unless given.
    """

    every: Annotated[Whole, Field(ge=1)] | None = None
    games: Whole = Field(default=2000, ge=1, le=10**7)
    against: str | tuple[str, ...] = "greedy"

    @field_validator("against", mode="before")
    @classmethod
    def _check_names(cls, given: Any) -> Any:
        names = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) for name in names):
            raise ValueError(f"must be an agent's name or a list of names, not {brief(given)}.")
        has_repeats = len(set(names)) != len(names)
        if has_repeats or not 1 <= len(names) <= MAX_NAMED_OPPONENTS:
            raise ValueError(f"must list 1 to {MAX_NAMED_OPPONENTS} agents, each once.")
        return given

    @property
    def opponents(self) -> tuple[str, ...]:
        """The names in `against`, as a tuple even if there is only one."""
        return (self.against,) if isinstance(self.against, str) else self.against


class PositionsFile(Schema):
    """A file of positions. `imitation` learns their values; other algorithms begin games there."""

    file: str = Field(min_length=1)
    share: Fraction = 0.25  # of the training games, which begin from one of the positions

    @field_validator("file")
    @classmethod
    def _refuse_exams(cls, file: str) -> str:
        if is_exam(file):
            raise ValueError(
                "an exam is no test of an agent that was trained on it. Write a file of other "
                "positions with `gravity grade AGENT --save-positions FILE`."
            )
        return file


class Shaping(Schema):
    """Reward shaping by a potential of one's own.

    `potential` is the `module:attribute` of a `function(states, players)` that gives a number for
    each state.
    """

    potential: str
    weight: Weight = 1.0


def _check_parts(given: Any) -> Any:
    parts = given if isinstance(given, list | tuple) else [given]
    for part in parts:
        is_well_formed = all(
            is_reference(name) and isinstance(keywords, dict)
            for name, keywords in with_keywords([part])
        )
        if not is_well_formed:
            raise ValueError(
                "write each as module:Class, or as {module:Class: {keyword: value}}; "
                f"not {brief(part)}."
            )
    return given


Part = str | dict[str, dict[str, Any]]
"""A wrapper or a callback: its class as `module:Class`, alone or with its keywords."""
Parts = Annotated[tuple[Part, ...], Field(max_length=MAX_PARTS), BeforeValidator(_check_parts)]


def with_keywords(parts: Iterable[Part]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the keywords of each wrapper or callback."""
    for part in parts:
        if isinstance(part, dict):
            yield from part.items()
        else:
            yield part, {}


class Span(Schema):
    """The values that `gravity tune` may try for one setting.

    They are a list of `choices`, or the numbers from `low` to `high`, which are whole if both ends
    are. With `log`, the numbers are drawn on a logarithmic scale.
    """

    choices: list[Any] | None = Field(default=None, min_length=1, max_length=100)
    low: StrictInt | Real | None = None
    high: StrictInt | Real | None = None
    log: bool = False

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if self.choices is not None and (self.low, self.high, self.log) == (None, None, False):
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give a list of choices, or low and high.")
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above 0.")
        return self

    def extremes(self) -> list[Any]:
        """Every choice, or else both ends."""
        return self.choices or [self.low, self.high]


class Tuning(Schema):
    """What `gravity tune` searches, and for how long."""

    trials: Whole = Field(default=20, ge=1, le=10_000)
    check_seeds: Whole = Field(default=3, ge=1, le=100)
    space: dict[str, Span] = Field(default={}, max_length=50)
