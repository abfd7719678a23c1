"""An agent's name, taken apart."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from gravity_env.errors import InputError, brief


class Spec(NamedTuple):
    """`mcts:simulations=400` has the target `mcts` and one parameter."""

    text: str
    target: str
    parameters: dict[str, str]

    @classmethod
    def parse(cls, name: str | Path) -> "Spec":
        text = os.path.join(".", name) if isinstance(name, Path) else name.strip()
        match = re.fullmatch(r"(.+?):\s*(\w+\s*=.*)", text)
        if not match or exists(text):
            return cls(str(name).strip(), text, {})
        parameters = {}
        for part in re.split(r"[,:](?=\s*\w+\s*=)", match[2]):
            key, _, value = (word.strip() for word in part.partition("="))
            if key in parameters:
                raise InputError(f"The agent {brief(text)} gives the parameter {key!r} twice.")
            parameters[key] = value
        return cls(text, match[1].strip(), parameters)

    @property
    def path(self) -> Path | None:
        """The file or folder that the target points at, if it is written as one or one exists."""
        written_as_path = re.search(r"[/\\]|\.(safetensors|zip)$", self.target)
        if written_as_path or exists(self.target):
            return Path(os.path.expanduser(self.target))
        return None


def exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))
