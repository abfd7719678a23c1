"""The arguments of an SB3 class, as a config gives them: plain data, with classes by name."""

import ast
import inspect
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import imported, is_reference

SET_BY_TRAINER = ("policy", "env", "seed", "device", "tensorboard_log", "_init_setup_model")

_LOOKS_LIKE_PYTHON = re.compile(r"\s*(dict\s*\(|[{\[(]|lambda\b|None$)")
_TORCH_CLASS = re.compile(r"(?:(?:torch|th)\.)?(nn|optim)[.:](\w+)")
_SB3_CLASSES = {
    "RMSpropTFLike": "stable_baselines3.common.sb2_compat.rmsprop_tf_like:RMSpropTFLike"
}


def parameters_of(model: type) -> dict[str, inspect.Parameter]:
    """The arguments that a config may give an SB3 class, by name.

    A class that takes `**kwargs` hands them on, so its parent's arguments count too.
    """
    found: dict[str, inspect.Parameter] = {}
    for parent in model.__mro__[:-1]:  # all but `object`
        if "__init__" not in vars(parent):
            continue
        signature = inspect.signature(vars(parent)["__init__"])
        parameters = list(signature.parameters.values())[1:]  # all but `self`
        named = {
            parameter.name: parameter
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        found = named | found  # a subclass's default replaces its parent's
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return {name: parameter for name, parameter in found.items() if name not in SET_BY_TRAINER}


def library_class(model: type) -> type:
    """The class of SB3 or sb3-contrib that `model` is, or else the nearest that it extends."""
    libraries = ("stable_baselines3.", "sb3_contrib.")
    return next(parent for parent in model.__mro__ if parent.__module__.startswith(libraries))


def as_data(key: str, value: Any) -> Any:
    """A setting with quoted Python read as data, and torch's classes as `module:attribute`."""
    if isinstance(value, Mapping):
        return {name: as_data(name, part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(key, part) for part in value]
    if not isinstance(value, str):
        return value
    if _LOOKS_LIKE_PYTHON.match(value):
        return _read_python(key, value)
    if key == "activation_fn" and value.isidentifier():
        return f"torch.nn:{value}"
    return _class_named(value) or value


def _class_named(name: str) -> str | None:
    """The `module:attribute` for a class as the RL Zoo writes it, such as `nn.ReLU`; or None."""
    if in_torch := _TORCH_CLASS.fullmatch(name):
        return f"torch.{in_torch[1]}:{in_torch[2]}"
    return _SB3_CLASSES.get(name)


def _read_python(key: str, text: str) -> Any:
    """The value of literals, `dict(...)` and classes' names. The text is parsed, and never run."""

    def value_of(node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.List(items) | ast.Tuple(items):
                return [value_of(item) for item in items]
            case ast.Dict(keys, items) if all(isinstance(name, ast.Constant) for name in keys):
                return dict(zip(map(value_of, keys), map(value_of, items), strict=True))
            case ast.Call(ast.Name("dict"), [], keywords) if all(pair.arg for pair in keywords):
                return {pair.arg: value_of(pair.value) for pair in keywords}
            case ast.Name() | ast.Attribute() if reference := _class_named(ast.unparse(node)):
                return reference
        raise InputError(
            f"{key} holds the Python expression {brief(node and ast.unparse(node))}, and nothing "
            "in a config is evaluated. Write its value, or a class or a function of your own as "
            "'module:attribute'."
        )

    try:
        return as_data(key, value_of(ast.parse(text.strip(), mode="eval").body))
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{key} looks like Python, but cannot be read: {brief(text)}.") from None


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
