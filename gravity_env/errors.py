"""The errors that bad input raises, and the wording that they share."""

import difflib
import numbers
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np


class GravityError(Exception):
    """An error whose message is written for users."""


class InputError(GravityError, ValueError):
    """Something that a user gave is wrong. The message says what, and what would be right."""


class AgentError(GravityError, RuntimeError):
    """An agent raised or chose an illegal action. The message names it and the position."""


def brief(value: object) -> str:
    """`repr`, cut to a length that fits a message."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 80
    short.maxlevel = 3
    return short.repr(value)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(name)[:80].lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    offer = f"Choose from: {', '.join(choices)}." if choices else "There is none to choose."
    return InputError(f"Unknown {kind} {brief(name)}.{hint} {offer}")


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
