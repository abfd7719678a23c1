"""The syntax of agents' names: `target:key=value,key=value`, and `a+b` for several agents.

A path that exists may hold any of these marks, and is never taken apart.
"""

import os
import re
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from gravity_env.errors import InputError, brief

_KEY = r"(?=\s*\w+\s*=)"  # looks ahead for `key=`
_FIRST_PARAMETER = rf"(?<=.):{_KEY}"
_NEXT_PARAMETER = rf"[,:]{_KEY}"
_PATH_START = re.compile(r"^|[=+]")
_PATH_END = re.compile(r"[:,+]|$")
_MAX_MARKS = 100  # so many of the marks `:`, `,` and `+` are tried as the end of one path


class NameParts(NamedTuple):
    """An agent's name, taken apart.

    For example, `mcts:simulations=400` has the target `mcts` and one parameter.
    """

    target: str
    parameters: dict[str, str]
    parameter_text: str  # as it was written, from its colon on


def split_name(name: str | Path) -> NameParts:
    """Take a name apart. A `Path` gets a `./`, so that it is never taken for a bot."""
    text = os.path.join(".", name) if isinstance(name, Path) else name.strip()
    target, *rest = _split(text, _FIRST_PARAMETER, max_cuts=1)
    if not rest:
        return NameParts(text, {}, "")

    parameters = {}
    for assignment in _split(rest[0], _NEXT_PARAMETER):
        key, _, value = assignment.partition("=")
        key = key.strip()
        if key in parameters:
            raise InputError(f"The agent {brief(text)} gives the parameter {key!r} twice.")
        parameters[key] = value.strip()
    return NameParts(target, parameters, text[len(target) :])


def split_lineup(text: str) -> list[str]:
    """The names in `a+b`."""
    return _split(text, r"\+")


def exists(path: str) -> bool:
    """Whether there is such a file or folder. Text that is no valid path gives False."""
    return os.path.exists(os.path.expanduser(path))


def _split(text: str, separator: str, max_cuts: int | None = None) -> list[str]:
    """The parts of `text` between the matches of `separator` that lie in no path."""
    cuts = [mark.start() for mark in re.finditer(separator, _without_paths(text))]
    edges = [-1, *cuts[:max_cuts], len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(edges)]


def _without_paths(text: str) -> str:
    """`text` with its existing paths overwritten by slashes, so that their marks are not seen.

    A path may start wherever a name or a value begins. The longest one that exists is taken.
    """
    blanked_until = 0
    for start in [mark.end() for mark in _PATH_START.finditer(text)]:
        if start < blanked_until:
            continue
        marks = islice(_PATH_END.finditer(text, start), _MAX_MARKS)
        ends = [mark.start() for mark in marks if exists(text[start : mark.start()].strip())]
        blanked_until = max(ends, default=start)
        text = text[:start] + "/" * (blanked_until - start) + text[blanked_until:]
    return text
