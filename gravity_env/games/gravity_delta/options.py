"""The options of Gravity Delta."""

from pydantic import Field

from gravity_env.schema import Schema, Whole


class Options(Schema):
    """The rule options. docs/gravity-delta.md explains each."""

    players: Whole = Field(4, ge=3, le=4)
    track_length: Whole = Field(30, ge=5, le=200)
    max_rounds: Whole = Field(1000, ge=1, le=30_000)
