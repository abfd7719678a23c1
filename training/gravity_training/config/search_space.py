"""The `tune` section of a config: what to search, and for how long."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from gravity_env.schema import Real, Schema, Whole


class Span(Schema):
    """A list of `choices`, or the numbers from `low` to `high`: whole ones if both ends are."""

    choices: list[Any] | None = Field(default=None, min_length=1, max_length=100)
    low: StrictInt | Real | None = None
    high: StrictInt | Real | None = None
    log: bool = False

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.choices is not None and (self.low, self.high, self.log) == (None, None, False):
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give a list of choices, or low and high.")
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above 0.")
        return self

    def extremes(self) -> list[Any]:
        return self.choices or [self.low, self.high]


def _as_span(given: Any) -> Any:
    return {"choices": given} if isinstance(given, list) else given


class Tuning(Schema):
    trials: Whole = Field(default=20, ge=1, le=10_000)
    check_seeds: Whole = Field(default=3, ge=1, le=100)
    space: dict[str, Annotated[Span, BeforeValidator(_as_span)]] = Field(default={}, max_length=50)
