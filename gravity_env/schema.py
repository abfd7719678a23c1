"""Typed settings, built on Pydantic, whose validation errors become one plain message."""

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
    """Turn a name or a list of names into a mapping from name to weight. Leave anything else."""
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
    """A schema does not know `key`. `Schema.parse` then looks for a section that does."""

    def __init__(self, message: str, key: object = None):
        super().__init__(message)
        self.key = key


class Schema(BaseModel):
    """An immutable set of settings that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise UnknownKeyError(str(unknown("key", key, cls.model_fields)), key)
        return data

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # A new process has not built the model yet, and could not dump the unpickled object.
        type(self).model_rebuild()
        super().__setstate__(state)

    @classmethod
    def without_empty_sections(cls, data: dict[str, Any]) -> dict[str, Any]:
        """`data` without the known keys whose value is `None`, so that those take defaults."""
        return {
            key: value
            for key, value in data.items()
            if value is not None or key not in cls.model_fields
        }

    @classmethod
    def sections(cls, data: Mapping[Any, Any]) -> "dict[str, type[Schema]]":
        """The schema of each section. An error uses these to say where a misplaced key belongs.

        Extend this where a section's schema depends on other keys. `data` is not yet checked.
        """
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {name: kind for name, kind in kinds.items() if _is_schema(kind)}

    @classmethod
    def parse(cls, data: object, source: str) -> Self:
        """Validate `data`. An `InputError` starts with `source`, which says where it came from."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first_error = error.errors()[0]
        raise InputError(f"{source}: {_misplaced(cls, data, first_error) or _explain(first_error)}")


def _is_schema(kind: object) -> TypeGuard[type[Schema]]:
    return isinstance(kind, type) and issubclass(kind, Schema)


def _misplaced(schema: type[Schema], data: object, error: ErrorDetails) -> str | None:
    """A message that says where a key belongs, if `error` is about a key of another section."""
    cause = error.get("ctx", {}).get("error")
    if not isinstance(cause, UnknownKeyError):
        return None

    given_section = ".".join(map(str, error["loc"]))
    places = []
    for path in _sections_with_key(schema, data, cause.key):
        section = ".".join(path)
        if section != given_section:
            places.append(f"under {section!r}" if section else "at the top level")
    if not places:
        return None

    instead = f", not under {given_section!r}" if given_section else ""
    return f"the key {cause.key!r} belongs {' or '.join(places)}{instead}."


def _sections_with_key(
    schema: type[Schema], data: object, key: object
) -> Iterator[tuple[str, ...]]:
    """The path to each section of `schema` that knows `key`."""
    if key in schema.model_fields:
        yield ()
    given = data if isinstance(data, Mapping) else {}
    for name, section in schema.sections(given).items():
        for path in _sections_with_key(section, given.get(name), key):
            yield (name, *path)


def typed_keywords(kind: type, texts: Mapping[str, str], source: str) -> dict[str, Any]:
    """Convert texts into keyword arguments for the class `kind`, by its parameters' annotations.

    A text whose parameter has no annotation stays a text. An `InputError` starts with `source`.
    """
    typed = {}
    for key, text in texts.items():
        try:
            typed[key] = _type_adapter(kind, key).validate_python(text)
        except ValidationError as error:
            first_error = error.errors()[0]
            first_error["loc"] = (key,)
            raise InputError(f"{source}: {_explain(first_error)}") from None
    return typed


def _type_adapter(kind: type, key: str) -> TypeAdapter[Any]:
    """The adapter that reads a text as the type of the class's parameter `key`."""
    parameter = inspect.signature(kind).parameters.get(key)
    if parameter is None or parameter.annotation is parameter.empty:
        return TypeAdapter(str)

    # Resolve this annotation alone, since another may name something that only mypy imports.
    annotated = SimpleNamespace(__annotations__={key: parameter.annotation})
    namespace = getattr(inspect.unwrap(kind.__init__), "__globals__", {})  # type: ignore[misc]
    try:
        return TypeAdapter(get_type_hints(annotated, namespace, include_extras=True)[key])
    except (NameError, PydanticUserError):  # no text stands for such a type
        return TypeAdapter(str)


def _explain(error: ErrorDetails) -> str:
    """One of Pydantic's errors as a plain sentence that names the key."""
    key = ".".join(map(str, error["loc"]))
    context = error.get("ctx", {})
    given = brief(error["input"])
    bounds = [f"{words} {context[bound]:,}" for bound, words in _BOUNDS.items() if bound in context]
    if error["type"] == "missing":
        return f"{key} is missing."
    if bounds:
        return f"{key} must be {bounds[0]}, not {given}."

    if error["type"] == "value_error":
        reason = str(context["error"])
    elif error["type"] == "literal_error" and "'" in context["expected"]:
        choices = re.findall("'(.*?)'", context["expected"])
        reason = str(unknown("value", error["input"], choices))
    elif error["type"] in ("model_type", "dict_type"):
        reason = f"must be a mapping of keys to values, not {given}."
    else:
        reason = f"{error['msg']}; got {given}."

    if isinstance(error["input"], str) and error["input"] == "None":
        reason += " For no value, write null."
    return f"{key}: {reason}" if key else reason


def canonical(name: object) -> object:
    """The name in snake case, if typed as `Gravity Delta`, `gravity-delta` or `GravityDelta`."""
    if not isinstance(name, str):
        return name
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
