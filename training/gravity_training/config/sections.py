"""The small sections of a training config."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_serializer, model_validator

from gravity_env.errors import brief
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, Weights, Whole
from gravity_training.config.schedules import Fraction, Weight

MAX_WIDTH, MAX_LAYERS = 2048, 8
MAX_LEAGUE = MAX_NAMED_OPPONENTS = MAX_PARTS = 16
LAYERED = (
    "mlp",
    "shared_head",
    "afterstate",
    "cnn",
    "landing",
)  # the networks that `trunk` and `head` describe

Widths = Annotated[
    tuple[Annotated[Whole, Field(ge=1, le=MAX_WIDTH)], ...],
    Field(min_length=1, max_length=MAX_LAYERS),
]


class Network(Schema):
    """A registered network, an SB3 policy or `module:attribute`, and what it is built with."""

    kind: str
    trunk: Widths = (64,)
    head: Widths = (32, 32)
    parameters: dict[str, Any] = {}

    @model_validator(mode="after")
    def _widths_in_one_place(self) -> Self:
        if self.kind in LAYERED and self.parameters:
            raise ValueError(
                f"{self.kind} takes `trunk` and `head`, and not {', '.join(self.parameters)}. "
                "For SB3's own network, set the kind to MlpPolicy."
            )
        return self

    @model_serializer(mode="wrap")
    def _what_applies(self, as_mapping: Any) -> Any:
        applies = {"kind", *self.arguments(), *(["parameters"] if self.parameters else [])}
        return {key: value for key, value in as_mapping(self).items() if key in applies}

    def arguments(self) -> dict[str, Any]:
        """The keywords of its class."""
        given = {"trunk", "head"} if self.kind in LAYERED else self.model_fields_set
        widths = {key: getattr(self, key) for key in ("trunk", "head") if key in given}
        return widths | self.parameters


class Stage(Schema):
    """Once the share `after` of the run is done, these opponents take over."""

    after: Fraction
    opponents: Weights


class League(Schema):
    """The frozen snapshots that the opponent `self` stands for.

    `snapshot_every` is a twentieth of the run unless given.
    """

    size: Whole = Field(default=4, ge=1, le=MAX_LEAGUE)
    snapshot_every: Annotated[Whole, Field(ge=1)] | None = None
    focus: Weight = 1.0  # a member's weight is multiplied by the learner's loss rate to this power


class Selection(Schema):
    """The arena games by which `best` is chosen. `every` is a tenth of the run unless given."""

    every: Annotated[Whole, Field(ge=1)] | None = None
    games: Whole = Field(default=2000, ge=1, le=10**7)
    against: str | tuple[str, ...] = "greedy"

    @field_validator("against", mode="before")
    @classmethod
    def _names(cls, given: Any) -> Any:
        names = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) for name in names):
            raise ValueError(f"must be an agent's name or a list of names, not {brief(given)}.")
        if not 1 <= len(set(names)) == len(names) <= MAX_NAMED_OPPONENTS:
            raise ValueError(f"must list 1 to {MAX_NAMED_OPPONENTS} agents, each once.")
        return given

    @property
    def opponents(self) -> tuple[str, ...]:
        return (self.against,) if isinstance(self.against, str) else self.against


class Shaping(Schema):
    """A potential of one's own: `function(states, players)` gives a number for each state."""

    potential: str
    weight: Weight = 1.0


def _as_parts(given: Any) -> Any:
    """Let one part stand for a list of one, and a part's keywords be left empty."""
    entries: list[Any] = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        for name, keywords in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if not is_reference(name) or not isinstance(keywords, dict | None):
                raise ValueError(
                    "write each as module:Class, or as {module:Class: {keyword: value}}; "
                    f"not {brief(entry)}."
                )
            entries.append({name: keywords} if keywords else name)
    return entries


Part = str | dict[str, dict[str, Any]]
Parts = Annotated[tuple[Part, ...], Field(max_length=MAX_PARTS), BeforeValidator(_as_parts)]


def with_keywords(parts: Iterable[Part]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the keywords of each wrapper or callback."""
    for part in parts:
        yield from part.items() if isinstance(part, dict) else [(part, {})]
