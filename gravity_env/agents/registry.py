"""Agents by name. Every place that takes an agent resolves it here."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, bot_kinds
from gravity_env.errors import InputError, brief, unknown
from gravity_env.games.game import Game

AgentLike = Any
"""An `Agent`, or a name or path that stands for one."""


class Spec(NamedTuple):
    """An agent's name taken apart, as in `mcts:simulations=400`."""

    text: str
    target: str
    parameters: dict[str, str]

    @classmethod
    def parse(cls, name: str | Path) -> "Spec":
        text = str(name).strip()
        match = re.fullmatch(r"(.+?):\s*(\w+\s*=[^/\\]*)", text)
        if not match or _exists(text):
            return cls(text, text, {})
        parameters = {}
        for part in re.split("[,:]", match[2]):
            key, equals, value = (word.strip() for word in part.partition("="))
            if not equals or key in parameters:
                raise InputError(
                    f"In the agent {brief(text)}, give each parameter once, as name:key=value,key=value."
                )
            parameters[key] = value
        return cls(text, match[1], parameters)

    @property
    def path(self) -> Path | None:
        """The file or folder that the name points at, if it is written as one or one exists."""
        written_as_path = re.search(r"[/\\]|\.(safetensors|zip)$", self.target)
        return Path(self.target).expanduser() if written_as_path or _exists(self.target) else None


def _exists(name: str) -> bool:
    return bool(name) and os.path.exists(os.path.expanduser(name))


def make_bot(name: str, game: Game, seed: int | None = None) -> Bot:
    """The scripted bot called `name`, such as `greedy` or `lookahead:depth=3`."""
    spec = Spec.parse(name)
    return Bot(_checked(game), spec.target, spec.parameters, spec.text, seed)


def make_agent(agent: AgentLike, game: Game, seed: int | None = None) -> Agent:
    """The agent that `agent` stands for: a bot's name, a checkpoint, a run folder or an `Agent`."""
    _checked(game)
    if isinstance(agent, Agent):
        if agent.game != game:
            raise InputError(f"Agent {agent.name!r} was made for {agent.game!r}, not for {game!r}.")
        return agent
    if not isinstance(agent, str | Path):
        raise InputError(f"An agent is a name, a path or an Agent, not {brief(agent)}.")
    spec = Spec.parse(agent)
    if isinstance(agent, str) and spec.target in bot_kinds(game):
        return make_bot(agent, game, seed)
    if spec.path or isinstance(agent, Path):
        return _file_loader()(spec, game, seed)
    raise unknown("agent", spec.target, bot_kinds(game))


def _file_loader() -> Callable[[Spec, Game, int | None], Agent]:
    """Reading files is the training layer's work, and torch is imported only for that."""
    return import_module("gravity_training.loading").load_file  # type: ignore[no-any-return]


def _checked(game: Game) -> Game:
    if not isinstance(game, Game):
        raise InputError(f"Expected a game from load_game(), not {brief(game)}.")
    return game
