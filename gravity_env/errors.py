"""The errors that bad input raises, and the wording that they share."""

import difflib
import numbers
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np


class GravityError(Exception):
    """An error whose message is written for users."""


class InputError(GravityError, ValueError):
    """Something that a user gave is wrong. The message says what, and what would be right."""


class AgentError(GravityError, RuntimeError):
    """An agent raised or chose an illegal action. The message names it and the position."""


class GravityWarning(UserWarning):
    """Something was left out, and the work went on. The message is written for users."""


def brief(value: object) -> str:
    """`repr`, cut to a length that fits a message."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 80
    short.maxlevel = 3
    return short.repr(value)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with one that is close if there is one."""
    choices = list(choices)
    hint = guess(name, choices)
    offer = f"Choose from: {', '.join(choices)}." if choices else "There is none to choose."
    return InputError(f"Unknown {kind} {brief(name)}.{hint} {offer}")


def guess(name: object, choices: Sequence[str]) -> str:
    """A question to append, if `name` looks like a slip for one of `choices`; else nothing."""
    typed = str(name)[:80].lower()
    likeness = {one: difflib.SequenceMatcher(None, one.lower(), typed).ratio() for one in choices}
    enough = 0.6 if len(choices) == 1 else 0.75  # among several, `gamma` is that much like `game`
    close = [one for one in choices if likeness[one] >= enough or _is_slip(typed, one.lower())]
    return f" Did you mean {max(close, key=likeness.__getitem__)!r}?" if close else ""


def _is_slip(typed: str, choice: str) -> bool:
    """Whether it is some of the choice's words, or its letters with one wrong or out of order."""
    if len(typed) < 3:
        return False
    if len(typed) == len(choice):
        return sum(map(str.__ne__, typed, choice)) <= 1 or sorted(typed) == sorted(choice)
    return set(typed.split("_")) <= set(choice.split("_"))


def one_of(kind: str, name: object, choices: Iterable[str]) -> str:
    """Return `name` if it is among `choices`."""
    if not isinstance(name, str) or name not in choices:
        raise unknown(kind, name, choices)
    return name


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an `int` if it is an integer from `low` to `high`."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool | np.timedelta64):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be a whole number {span}, not {brief(value)}.")


class MissingExtraError(GravityError, ImportError):
    """An optional part of the package is not installed. The message says how to install it."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name}, which comes with the {extra!r} extra. "
            f'In a clone of gravity-env, run: pip install ".[{extra}]"'
        ) from error
