"""Things by name: those that are registered, and users' own as `module:attribute`."""

import pkgutil
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from gravity_env.errors import GravityError, InputError, unknown

Thing = TypeVar("Thing")

_OURS = re.compile(r"gravity_(env|training|cli)|stable_baselines3|sb3_contrib|torch|<frozen")


def is_reference(name: object) -> bool:
    """Whether `name` is written as `module:attribute`."""
    return isinstance(name, str) and bool(re.fullmatch(r"[\w.]+:[\w.]+", name))


def imported(key: str, name: str) -> Any:
    """What `module:attribute` stands for. `key` is the setting that named it."""
    if not is_reference(name):
        raise InputError(f"{key}: write {name!r} as module:attribute, such as mine:Thing.")
    with users_code(f"Could not import the {key} {name!r}"):
        return pkgutil.resolve_name(name)


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Turn an exception into an `InputError` that starts with `what` and has the user's frames."""
    try:
        yield
    except GravityError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {with_own_frames(error)}") from error


def with_own_frames(error: BaseException) -> str:
    """An exception in words, and then the part of its traceback that lies in the user's files."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(_OURS.match, Path(frame.filename).parts))
        and Path(frame.filename).parent != Path(traceback.__file__).parent
    ]
    summary = "".join(traceback.format_exception_only(error))
    return (summary + "".join(traceback.format_list(frames))).rstrip()


class Registry(Generic[Thing]):
    """The things of one kind. `adapt` checks each, and gives it the kind's one interface."""

    def __init__(self, kind: str, adapt: Callable[[str, Any], Thing]):
        self._kind = kind
        self._adapt = adapt
        self._registered: dict[str, Any] = {}

    def register(self, name: str, thing: Any) -> None:
        """Give a name to a thing, or to a `module:attribute` that is imported on first use."""
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(f"Name the {self._kind} in lower case, as in my_own; not {name!r}.")
        if self._registered.setdefault(name, thing) != thing:
            raise InputError(f"Another {self._kind} is called {name!r} already.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._registered)

    def __getitem__(self, name: str) -> Thing:
        if name not in self._registered and not is_reference(name):
            raise InputError(
                f"{unknown(self._kind, name, self)} Or name your own as module:attribute."
            )
        thing = self._registered.get(name, name)
        return self._adapt(name, imported(self._kind, thing) if isinstance(thing, str) else thing)

    def portable(self, name: str) -> str:
        """The name by which another process finds the same: ours, or else `module:attribute`."""
        if name not in self._registered:
            self[name]  # refuses a name that stands for nothing
        thing = self._registered.get(name, name)
        reference = thing if isinstance(thing, str) else reference_to(thing)
        return reference if is_reference(reference) and not _is_ours(reference) else name

    def vouches_for(self, name: str) -> bool:
        """Whether the program has registered it, so that a stored file may name it untrusted."""
        return any(name in (known, self.portable(known)) for known in self)


def reference_to(thing: Any) -> str:
    """`module:attribute` for a class or a function. A local one's cannot be imported."""
    return f"{getattr(thing, '__module__', '')}:{getattr(thing, '__qualname__', '')}"


def _is_ours(reference: str) -> bool:
    return bool(re.match(r"gravity_(env|training)[.:]", reference))
