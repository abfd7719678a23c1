"""Typed settings on Pydantic, with its complaints turned into one plain message."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from gravity_env.errors import InputError, brief, unknown


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}.")
    return value


def _as_weights(given: Any) -> Any:
    """Read one name, or a list of names, as a mapping from name to weight."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: names.count(name) for name in names}
    if not isinstance(given, dict):
        raise ValueError(
            f"must be a name, a list of names or names with weights, not {brief(given)}."
        )
    return given


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Weights = Annotated[
    dict[str, Annotated[Real, Field(gt=0, le=10**6)]],
    Field(min_length=1),
    BeforeValidator(_as_weights),
]

_BOUNDS = {"ge": "at least", "le": "at most", "gt": "above", "lt": "below"}


class Schema(BaseModel):
    """An immutable set of settings that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return data

    def __setstate__(self, state: dict[Any, Any]) -> None:
        type(self).model_rebuild()  # a new process has not built it yet, and could not dump it
        super().__setstate__(state)

    @classmethod
    def without_empty_sections(cls, data: dict[str, Any]) -> dict[str, Any]:
        """`data` less the known keys that were left with no value, so that they take defaults."""
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}

    @classmethod
    def parse(cls, data: object, source: str) -> Self:
        """Validate `data`. An `InputError` starts with `source`, which says where it came from."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InputError(f"{source}: {_explain(error.errors()[0])}") from None


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    context, given = error.get("ctx", {}), brief(error["input"])
    bounds = [f"{words} {context[bound]:,}" for bound, words in _BOUNDS.items() if bound in context]
    if error["type"] == "missing":
        return f"{key} is missing."
    if bounds:
        return f"{key} must be {bounds[0]}, not {given}."
    if error["type"] == "value_error":
        reason = str(context["error"])
    elif error["type"] == "literal_error" and "'" in context["expected"]:
        reason = str(unknown("value", error["input"], re.findall("'(.*?)'", context["expected"])))
    elif error["type"] in ("model_type", "dict_type"):
        reason = f"must be a mapping of keys to values, not {given}."
    else:
        reason = f"{error['msg']}; got {given}."
    return f"{key}: {reason}" if key else reason


def canonical(name: object) -> object:
    """The one spelling of a name typed as `Gravity Delta`, `gravity-delta` or `GravityDelta`."""
    if not isinstance(name, str):
        return name
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
