"""The errors that bad input raises, and the wording that they share."""

import difflib
import numbers
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

_MAX_QUOTED = 80  # the most characters of a user's value that a message looks at or shows


class GravityError(Exception):
    """An error whose message is written for users."""


class InputError(GravityError, ValueError):
    """Something that a user gave is wrong. The message says what, and what would be right."""


class AgentError(GravityError, RuntimeError):
    """An agent raised or chose an illegal action. The message names the agent and the position."""


class GravityWarning(UserWarning):
    """Something was left out, and the work went on. The message is written for users."""


def brief(value: object) -> str:
    """The `repr` of a value, cut to a length that fits a message."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = _MAX_QUOTED
    shortener.maxlevel = 3
    return shortener.repr(value)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`. It suggests a close one, if any."""
    choices = list(choices)
    hint = did_you_mean(name, choices)
    offer = f"Choose from: {', '.join(choices)}." if choices else "There is none to choose."
    return InputError(f"Unknown {kind} {brief(name)}.{hint} {offer}")


def did_you_mean(name: object, choices: Sequence[str]) -> str:
    """A "Did you mean" to append if `name` looks like a typo for a choice; else an empty text."""
    typed = str(name)[:_MAX_QUOTED].lower()
    similarity = {
        choice: difflib.SequenceMatcher(None, choice.lower(), typed).ratio() for choice in choices
    }
    # Among several choices a suggestion must be closer, since chance matches are more likely.
    threshold = 0.6 if len(choices) == 1 else 0.75
    close = [
        choice
        for choice in choices
        if similarity[choice] >= threshold or _is_typo(typed, choice.lower())
    ]
    if not close:
        return ""
    closest = max(close, key=similarity.__getitem__)
    return f" Did you mean {closest!r}?"


def _is_typo(typed: str, choice: str) -> bool:
    """Whether `typed` is `choice` with one wrong letter, shuffled letters or words left out."""
    if len(typed) < 3:
        return False
    if len(typed) == len(choice):
        wrong_letters = sum(map(str.__ne__, typed, choice))
        return wrong_letters <= 1 or sorted(typed) == sorted(choice)
    return set(typed.split("_")) <= set(choice.split("_"))


def one_of(kind: str, name: object, choices: Iterable[str]) -> str:
    """Return `name` if it is among `choices`, or else raise an `InputError`."""
    if not isinstance(name, str) or name not in choices:
        raise unknown(kind, name, choices)
    return name


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an `int` if it is an integer from `low` to `high`, or else raise."""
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
    """Turn a failed import in the block into a `MissingExtraError`, which names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name}, which comes with the {extra!r} extra. "
            f'In a clone of gravity-env, run: pip install ".[{extra}]"'
        ) from error
