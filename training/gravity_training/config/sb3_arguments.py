"""The arguments of an SB3 class, as a config gives them: plain data, with classes by name."""

import ast
import inspect
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import imported, is_reference

SET_BY_TRAINER = ("policy", "env", "seed", "device", "tensorboard_log", "_init_setup_model")
_TORCH = re.compile(r"(?:(?:torch|th)\.)?(nn|optim)[.:](\w+)")


def parameters_of(model: type) -> dict[str, inspect.Parameter]:
    """What a config may give an SB3 class, with what it hands on to its parents as `**kwargs`."""
    found: dict[str, inspect.Parameter] = {}
    for parent in model.__mro__[:-1]:
        if "__init__" not in vars(parent):
            continue
        own = list(inspect.signature(vars(parent)["__init__"]).parameters.values())[1:]
        named = (one for one in own if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD))
        found = {one.name: one for one in named} | found
        if all(one.kind != one.VAR_KEYWORD for one in own):
            break
    return {name: one for name, one in found.items() if name not in SET_BY_TRAINER}


def as_data(key: str, value: Any) -> Any:
    """A setting with torch's classes in one spelling. Python in a string is refused."""
    if isinstance(value, Mapping):
        return {name: as_data(name, part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(key, part) for part in value]
    if not isinstance(value, str):
        return value
    if re.match(r"\s*(dict\s*\(|[{\[(]|lambda\b)", value):
        raise InputError(
            f"{key} holds the Python expression {brief(value)}, and nothing in a config is "
            f"evaluated. Write it as YAML, with no quotes: {key}: {_as_yaml(value)}"
        )
    spelled = _TORCH.fullmatch(f"nn.{value}" if key == "activation_fn" else value)
    spelled = spelled or _TORCH.fullmatch(value)
    return f"torch.{spelled[1]}:{spelled[2]}" if spelled else value


def with_classes(key: str, value: Any) -> Any:
    """A setting with each `module:attribute` in it imported."""
    if isinstance(value, Mapping):
        return {name: with_classes(name, part) for name, part in value.items()}
    if isinstance(value, list):
        return [with_classes(key, part) for part in value]
    return imported(key, value) if is_reference(value) else value


def references_in(value: Any) -> list[str]:
    """Each `module:attribute` in a setting."""
    if isinstance(value, Mapping | list | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        return [name for part in parts for name in references_in(part)]
    return [value] if is_reference(value) else []


def typed(parameter: inspect.Parameter, value: Any) -> Any:
    """`value` as the type that the class asks for, so that `1e5` can be a buffer's size."""
    value = with_classes(parameter.name, value)
    if parameter.annotation is parameter.empty:
        return value
    try:
        allowed = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
        return TypeAdapter(parameter.annotation, config=allowed).validate_python(value)
    except PydanticUserError:  # the annotation is a name that only a type checker can find
        return value
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise InputError(f"{parameter.name}: {reason}; got {brief(value)}.") from None


def _as_yaml(expression: str) -> str:
    """The same in YAML. It is only parsed, never run."""

    def text(node: ast.expr | None) -> str:
        match node:
            case ast.Call(func=ast.Name("dict"), keywords=keywords):
                return "{" + ", ".join(f"{one.arg}: {text(one.value)}" for one in keywords) + "}"
            case ast.Dict(keys, values):
                pairs = (f"{text(k)}: {text(v)}" for k, v in zip(keys, values, strict=True))
                return "{" + ", ".join(pairs) + "}"
            case ast.List(parts) | ast.Tuple(parts):
                return "[" + ", ".join(map(text, parts)) + "]"
            case ast.Constant(value):
                return value if isinstance(value, str) else json.dumps(value, default=repr)
            case ast.Attribute() | ast.UnaryOp():
                return str(as_data("", ast.unparse(node)))
        return "module:attribute"

    with suppress(SyntaxError, RecursionError, MemoryError, ValueError):
        return text(ast.parse(expression.strip(), mode="eval").body)
    return "{key: value}"
