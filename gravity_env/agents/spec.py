"""An agent's name, taken apart."""

import os
import re
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from gravity_env.errors import InputError, brief

_PATH_END = re.compile(r"[:,+]|$")
_MOST_MARKS = 100  # in one path


class Spec(NamedTuple):
    """`mcts:simulations=400` has the target `mcts` and one parameter."""

    text: str
    target: str
    parameters: dict[str, str]

    @classmethod
    def parse(cls, name: str | Path) -> "Spec":
        text = os.path.join(".", name) if isinstance(name, Path) else name.strip()
        target, *parts = _split(text, r"(?<=.):(?=\s*\w+\s*=)", most=1)
        if not parts:
            return cls(str(name).strip(), text, {})
        parameters = {}
        for part in _split(parts[0], r"[,:](?=\s*\w+\s*=)"):
            key, _, value = (word.strip() for word in part.partition("="))
            if key in parameters:
                raise InputError(f"The agent {brief(text)} gives the parameter {key!r} twice.")
            parameters[key] = value
        return cls(text, target, parameters)

    @property
    def path(self) -> Path | None:
        """The file or folder that the target points at, if it is written as one or one exists."""
        written_as_path = re.search(r"[/\\]|\.(safetensors|zip)$", self.target)
        if written_as_path or exists(self.target):
            return Path(os.path.expanduser(self.target))
        return None


def split_lineup(text: str) -> list[str]:
    """The names in `a+b`."""
    return _split(text, r"\+")


def _split(text: str, separator: str, most: int | None = None) -> list[str]:
    """The parts of `text`. A mark inside a path that exists separates nothing."""
    cuts = [mark.start() for mark in re.finditer(separator, _without_paths(text))][:most]
    return [text[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(text)])]


def _without_paths(text: str) -> str:
    """`text` with the longest path blanked out wherever a name or a value begins."""
    end = 0
    for start in [mark.end() for mark in re.finditer(r"^|[=+]", text)]:
        if start >= end:
            ends = (mark.start() for mark in islice(_PATH_END.finditer(text, start), _MOST_MARKS))
            end = max((at for at in ends if exists(text[start:at].strip())), default=start)
            text = text[:start] + "/" * (end - start) + text[end:]
    return text


def exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))
