"""`AgentReference`: what an agent's name stands for. `registry.resolve` makes one."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from gravity_env.agents.agent import Agent
from gravity_env.games.game import Game
from gravity_env.storage.files import check_size

Trust = bool | Collection[str]
"""Whether stored agents may run code; or the only `module:attribute` names that they may import."""


class Kind(StrEnum):
    """The kinds of thing that an agent can be."""

    BUILT_IN = "built-in"  # a bot, an exact player or a shipped checkpoint
    CHECKPOINT = "checkpoint"  # a file, or a run folder
    SB3_ZIP = "SB3 zip"
    RESPONDER = "responder"  # what `gravity exploit` keeps
    IMPORT = "import"  # `module:attribute`
    OBJECT = "object"  # one in this process's memory


@dataclass(frozen=True)
class AgentReference(ABC):
    """An agent that is not loaded yet. Making a reference runs no code and opens no file.

    There is a subclass for each `Kind`. Any place that takes an agent takes a reference.

    Attributes:
        name: the name as it was written, with its parameters. Results show it.
        target: the name without its parameters.
        parameters: the parameters' values as text, by their keys.
        parameter_text: the end of the name, from the parameters' colon on.
        path: the file or the folder that the name points at, whether it is there or not.
        file: the file that holds the agent, if it is there. A run folder's is its best checkpoint.
        trusted: whether the agent's file may run code, or the names that it may import.
    """

    kind: ClassVar[Kind]
    suffix: ClassVar[str] = ".safetensors"  # by which `resolve` knows a copy of its file

    name: str
    target: str
    parameters: Mapping[str, str] = field(default_factory=dict, hash=False)
    parameter_text: str = ""
    path: Path | None = None
    file: Path | None = None
    trusted: bool | frozenset[str] = False

    @abstractmethod
    def load(self, game: Game, seed: int | None = None) -> Agent:
        """The agent, for `game`. One that would run code which is not trusted is refused."""

    def trained_on(self) -> Game | None:
        """The game that the agent was made for, or None if it was made for no particular game."""
        return None

    def members(self) -> list["AgentReference"]:
        """Every checkpoint of a run folder, oldest first. Any other agent is its only member."""
        return [self]

    def code(self) -> list[str]:
        """The user's `module:attribute` names that a new process would import to play the agent."""
        return []

    def needs_trust(self) -> bool:
        """Whether a new process would refuse the agent for lack of trust."""
        return False

    def may_import(self, code: str) -> bool:
        """Whether the agent's file is trusted to import this `module:attribute`."""
        return self.trusted if isinstance(self.trusted, bool) else code in self.trusted

    def content(self) -> bytes | None:
        """The bytes of the agent's file, if it has one."""
        if self.file is None:
            return None
        check_size(self.file)
        return self.file.read_bytes()

    def digest(self) -> str | None:
        """The SHA-256 of the agent's file, if it has one."""
        content = self.content()
        return None if content is None else hashlib.sha256(content).hexdigest()
