"""Classes and functions by name. A name is looked up among loaded modules, and never imported."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

from gravity_training.storage.saved import CannotSaveError


def name_of(thing: Any) -> tuple[str, str]:
    """The module that holds a class or a function, and its name there."""
    own_module = getattr(thing, "__module__", None) or "numpy"  # a ufunc names no module
    with suppress(LookupError):
        if found(own_module, name := getattr(thing, "__qualname__", "?")) is thing:
            return own_module, name
    # A named tuple or a lambda may be assigned to any name, and `types` names Python's own classes.
    for module in (own_module, "types"):
        for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if value is thing:
                return module, name
    raise CannotSaveError(f"{thing!r} is not defined at the top level of a module")


def found(module: str, name: str) -> Any:
    """What `name_of` gave this module and name for."""
    if module not in sys.modules:
        raise LookupError(f"it needs {module}:{name}, and the config does not import that module")
    thing: Any = sys.modules[module]
    for step in name.split("."):
        try:
            # A module's own `__getattr__` might import.
            thing = inspect.getattr_static(thing, step)
        except AttributeError:
            raise LookupError(f"{module} has no {name}") from None
    return thing.__func__ if isinstance(thing, staticmethod | classmethod) else thing


def place_of(code: CodeType) -> tuple[str, str, int]:
    """Where a lambda or an inner function is written: a module, a function, and a number in it."""
    module = inspect.getmodule(code)
    outer = code.co_qualname.split(".<locals>")[0]
    with suppress(LookupError, AttributeError, ValueError):
        if module is not None:
            written = _codes_in(module.__name__, outer)
            return module.__name__, outer, [id(one) for one in written].index(id(code))
    raise CannotSaveError(f"the function {code.co_qualname} cannot be found again by name")


def code_at(module: str, outer: str, number: int) -> CodeType:
    return _codes_in(module, outer)[number]


def _codes_in(module: str, function: str) -> list[CodeType]:
    return list(_nested(inspect.unwrap(found(module, function)).__code__))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
