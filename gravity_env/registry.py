"""Looking things up by name: registered ones, and a user's own as `module:attribute`."""

import pkgutil
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from gravity_env.errors import GravityError, InputError, unknown

Thing = TypeVar("Thing")

# A part of a file's path that shows the file to be ours or a library's, and not the user's.
_LIBRARY_PATH = re.compile(
    r"gravity_(env|training|cli)|stable_baselines3|sb3_contrib|torch|<frozen"
)


def is_reference(name: object) -> bool:
    """Whether `name` is written as `module:attribute`."""
    return isinstance(name, str) and bool(re.fullmatch(r"[\w.]+:[\w.]+", name))


def imported(key: str, name: str) -> Any:
    """Import the object that `name` gives as `module:attribute`. Errors name the setting `key`."""
    if not is_reference(name):
        raise InputError(f"{key}: write {name!r} as module:attribute, such as mine:Thing.")
    with users_code(f"Could not import the {key} {name!r}"):
        return pkgutil.resolve_name(name)


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Turn an exception in a user's code into an `InputError`.

    The message starts with `what`, and shows the traceback's frames in the user's files.
    """
    try:
        yield
    except GravityError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {with_own_frames(error)}") from error


def with_own_frames(error: BaseException) -> str:
    """An exception in words, and then the part of its traceback that lies in the user's files."""
    frames = traceback.extract_tb(error.__traceback__)
    users_frames = [frame for frame in frames if _is_users_file(Path(frame.filename))]
    summary = "".join(traceback.format_exception_only(error))
    return (summary + "".join(traceback.format_list(users_frames))).rstrip()


def _is_users_file(path: Path) -> bool:
    standard_library = Path(traceback.__file__).parent
    return not any(map(_LIBRARY_PATH.match, path.parts)) and path.parent != standard_library


class Registry(Generic[Thing]):
    """The things of one kind, such as algorithms, by name.

    Args:
        kind: what messages call such a thing.
        adapt: called as `adapt(name, thing)` at each look-up. It checks the thing, and returns it
            with the interface that all of this kind share.
    """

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
        if isinstance(thing, str):
            thing = imported(self._kind, thing)
        return self._adapt(name, thing)

    def portable(self, name: str) -> str:
        """A name by which another process finds the same thing.

        That is `module:attribute` for a user's thing that can be imported, and otherwise `name`.
        """
        if name not in self._registered:
            self[name]  # refuses a name that stands for nothing
        thing = self._registered.get(name, name)
        reference = thing if isinstance(thing, str) else reference_to(thing)
        return reference if is_reference(reference) and not _is_ours(reference) else name

    def vouches_for(self, name: str) -> bool:
        """Whether this program has registered `name`, so that a file may use it without trust."""
        return any(name in (known, self.portable(known)) for known in self)


def reference_to(thing: Any) -> str:
    """`module:attribute` for a class or a function. For a local one, it cannot be imported."""
    return f"{getattr(thing, '__module__', '')}:{getattr(thing, '__qualname__', '')}"


def _is_ours(reference: str) -> bool:
    return bool(re.match(r"gravity_(env|training)[.:]", reference))
