"""Typed settings on Pydantic, with its complaints turned into one plain message."""

import inspect
import re
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, Self, TypeGuard, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from gravity_env.errors import InputError, brief, unknown


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}.")
    return value


def as_weights(given: Any) -> Any:
    """One name, or a list of names, as a mapping from name to weight. All else stays as it is."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: names.count(name) for name in names}
    return given


def _check_weights(given: object) -> object:
    if not isinstance(given, dict):
        raise ValueError(
            f"must be a name, a list of names or names with weights, not {brief(given)}."
        )
    return given


Whole = Annotated[int, BeforeValidator(_not_boolean)]  # an int that refuses true and false
Real = Annotated[float, BeforeValidator(_not_boolean)]  # a float that refuses true and false
WeightsByName = Annotated[
    dict[str, Annotated[Real, Field(gt=0, le=10**6)]],
    Field(min_length=1),
    BeforeValidator(_check_weights),
]
Weights = Annotated[WeightsByName, BeforeValidator(as_weights)]  # also one name, or a list

_BOUNDS = {"ge": "at least", "le": "at most", "gt": "above", "lt": "below"}


class UnknownKeyError(InputError):
    """Names its key, so that `Schema.parse` can look for it in the rest of the document."""

    def __init__(self, message: str, key: object = None):
        super().__init__(message)
        self.key = key


class Schema(BaseModel):
    """An immutable set of settings that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise UnknownKeyError(str(unknown("key", key, cls.model_fields)), key)
        return data

    def __setstate__(self, state: dict[Any, Any]) -> None:
        type(self).model_rebuild()  # a new process has not built it yet, and could not dump it
        super().__setstate__(state)

    @classmethod
    def without_empty_sections(cls, data: dict[str, Any]) -> dict[str, Any]:
        """`data` less the known keys that were left with no value, so that they take defaults."""
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}

    @classmethod
    def sections(cls, data: Mapping[Any, Any]) -> "dict[str, type[Schema]]":
        """The schema of each section, by which a misplaced key is sent to its own.

        Extend it where a section's schema depends on other keys. `data` is not yet checked.
        """
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {name: kind for name, kind in kinds.items() if _is_schema(kind)}

    @classmethod
    def parse(cls, data: object, source: str) -> Self:
        """Validate `data`. An `InputError` starts with `source`, which says where it came from."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
        raise InputError(f"{source}: {_misplaced(cls, data, first) or _explain(first)}")


def _is_schema(kind: object) -> TypeGuard[type[Schema]]:
    return isinstance(kind, type) and issubclass(kind, Schema)


def _misplaced(schema: type[Schema], data: object, error: ErrorDetails) -> str | None:
    """Where a key belongs, if `error` is about one that another section knows."""
    cause = error.get("ctx", {}).get("error")
    if not isinstance(cause, UnknownKeyError):
        return None
    given = ".".join(map(str, error["loc"]))
    homes = [".".join(path) for path in _homes(schema, data, cause.key)]
    places = [f"under {home!r}" if home else "at the top level" for home in homes if home != given]
    where = f", not under {given!r}" if given else ""
    return f"the key {cause.key!r} belongs {' or '.join(places)}{where}." if places else None


def _homes(schema: type[Schema], data: object, key: object) -> Iterator[tuple[str, ...]]:
    """The path to each section of `schema` that knows `key`."""
    if key in schema.model_fields:
        yield ()
    given = data if isinstance(data, Mapping) else {}
    for name, section in schema.sections(given).items():
        yield from ((name, *path) for path in _homes(section, given.get(name), key))


def typed_for(kind: type, texts: Mapping[str, str], source: str) -> dict[str, Any]:
    """Keywords for a class, each read as the type that the class annotates it with, if any."""
    typed = {}
    for key, text in texts.items():
        try:
            typed[key] = _reader(kind, key).validate_python(text)
        except ValidationError as error:
            first = error.errors()[0]
            first["loc"] = (key,)
            raise InputError(f"{source}: {_explain(first)}") from None
    return typed


def _reader(kind: type, key: str) -> TypeAdapter[Any]:
    """Annotations are resolved one by one, since another may name what only mypy imports."""
    parameter = inspect.signature(kind).parameters.get(key)
    if parameter is None or parameter.annotation is parameter.empty:
        return TypeAdapter(str)
    alone = SimpleNamespace(__annotations__={key: parameter.annotation})
    names = getattr(inspect.unwrap(kind.__init__), "__globals__", {})  # type: ignore[misc]
    try:
        return TypeAdapter(get_type_hints(alone, names, include_extras=True)[key])
    except (NameError, PydanticUserError):  # no text stands for such a type
        return TypeAdapter(str)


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
    if isinstance(error["input"], str) and error["input"] == "None":
        reason += " For no value, write null."
    return f"{key}: {reason}" if key else reason


def canonical(name: object) -> object:
    """The one spelling of a name typed as `Gravity Delta`, `gravity-delta` or `GravityDelta`."""
    if not isinstance(name, str):
        return name
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
