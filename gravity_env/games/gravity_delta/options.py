"""The options of Gravity Delta."""

from typing import Self

from pydantic import Field, model_validator

from gravity_env.games.levels import NumLevels, StartLevel, check_levels
from gravity_env.schema import Schema, Whole


class Options(Schema):
    """The rule options. docs/gravity-delta.md explains each."""

    players: Whole = Field(4, ge=3, le=4)
    track_length: Whole = Field(30, ge=5, le=200)
    max_rounds: Whole = Field(1000, ge=1, le=30_000)
    num_levels: NumLevels = 0
    start_level: StartLevel = 0

    @model_validator(mode="after")
    def _one_source_of_boards(self) -> Self:
        check_levels(self, "track_length")
        return self
