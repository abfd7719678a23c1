"""How long a run lasts."""

from typing import Self

from pydantic import Field, model_validator

from gravity_env.schema import Real, Schema, Whole


class Budget(Schema):
    """So many of the learner's decisions, or so many seconds of playing and learning."""

    steps: Whole | None = Field(default=None, ge=1, le=10**13)
    seconds: Real | None = Field(default=None, gt=0, le=10**8)

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.steps is None) == (self.seconds is None):
            raise ValueError("give either steps or seconds.")
        return self

    def share(self, steps: int, seconds: float) -> float:
        """The share of the budget that these have spent. It may be above 1."""
        return steps / self.steps if self.steps else seconds / (self.seconds or 1)

    def __str__(self) -> str:
        return f"{self.steps:,} steps" if self.steps else f"{self.seconds:,g} seconds"
