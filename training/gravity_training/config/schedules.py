"""Settings that change over a run."""

import math
import numbers
from typing import Annotated, Any, Generic, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, model_serializer, model_validator

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import imported, is_reference, users_code
from gravity_env.schema import Real, Schema

_FINITE = ConfigDict(allow_inf_nan=False)
Value = TypeVar("Value", bound=float)
Fraction = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0, le=1000)]
Weight = Annotated[Real, Field(ge=0, le=1000)]


class Schedule(Schema, Generic[Value]):
    """A setting that may change over a run.

    A config writes it as a constant number; or as a straight line from `start` to `end` over the
    share `until` of the run; or as the `module:attribute` of a `function` of the share of the run
    that remains, as in SB3.
    """

    start: Value
    end: Value
    until: Real = Field(default=1.0, gt=0, le=1)
    function: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, data: Any, validate: Any) -> Any:
        """Accept a number or a function's name, as well as the fields."""
        if isinstance(data, dict | Schedule):
            return validate(data)
        if is_reference(data):  # both its ends must lie within the setting's limits
            ends = {"start": _value_of(data, progress=0), "end": _value_of(data, progress=1)}
            return validate(ends | {"function": data})
        # A number is checked alone first, so that a complaint names its key and not `start`.
        reader = TypeAdapter(cls.model_fields["start"].rebuild_annotation(), config=_FINITE)
        number = reader.validate_python(data)
        return validate({"start": number, "end": number})

    @model_serializer(mode="wrap")
    def _write(self, as_mapping: Any) -> Any:
        """The shortest form that `_read` reads back."""
        if self.function:
            return self.function
        if self.start == self.end:
            return self.start
        return {key: value for key, value in as_mapping(self).items() if key != "function"}

    def as_line(self) -> dict[str, float]:
        """The schedule's `start`, `end` and `until`, even if it is constant."""
        return {"start": self.start, "end": self.end, "until": self.until}

    def at(self, progress: float) -> float:
        """The value once this share of the run is done."""
        if self.function:
            return _value_of(self.function, progress)
        return self.start + (self.end - self.start) * min(1.0, progress / self.until)


# These have names because a config travels to its worker as a pickle, which finds classes by name.
class ScheduledPositive(Schedule[Positive]):
    """A schedule that starts above 0, and may end at 0."""

    end: Weight


class ScheduledWeight(Schedule[Weight]):
    """A schedule that is never below 0."""


class ScheduledFraction(Schedule[Fraction]):
    """A schedule that stays from 0 to 1."""


class ScheduledNumber(Schedule[Real]):
    """A schedule of any finite numbers."""


def is_line(value: Any) -> bool:
    """Whether a setting is written as a straight line, with both its ends."""
    return isinstance(value, dict) and {"start", "end"} <= value.keys() <= {"start", "end", "until"}


def is_schedule(value: Any) -> bool:
    """Whether a setting of no known type is a straight line, or names a function."""
    if is_reference(value):
        found = imported("hyperparameter", value)
        return callable(found) and not isinstance(found, type)
    return is_line(value)


def _value_of(name: str, progress: float) -> float:
    """What the user's function `name` gives once this share of the run is done."""
    function = imported("schedule", name)
    with users_code(f"The schedule {name!r} failed when called as function(share_remaining)"):
        value = function(1.0 - progress)
    if not (isinstance(value, numbers.Real) and math.isfinite(value)):
        raise InputError(f"The schedule {name!r} must give a finite number, not {brief(value)}.")
    return float(value)
