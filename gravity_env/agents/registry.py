"""Agents by name. Every place that takes an agent resolves it here.

This layer knows bots, functions and `module:attribute`. Layers above it add a `Source` for theirs.
"""

import copy
import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, bot_kinds
from gravity_env.agents.outside import Actor, FunctionAgent
from gravity_env.agents.spec import Spec, exists
from gravity_env.errors import InputError, brief, unknown
from gravity_env.games import as_game, game_names, load_game
from gravity_env.games.game import Game, NoParameters
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, canonical, typed_for

AgentLike = Any
"""An `Agent`, or anything that `make_agent` turns into one."""


class Source:
    """More kinds of agent. Each method answers `None` for what is not its own."""

    def names(self, game: Game) -> Iterable[str]:
        """The names that it offers for `game`."""
        return ()

    def reserves(self, name: str) -> bool:
        """Whether `name` is its own in every game, whatever files there are."""
        return False

    def load(self, spec: Spec, game: Game, seed: int | None, trust: bool) -> Agent | None:
        """The agent for a name or a path."""
        return None

    def adopt(self, thing: object, spec: Spec, game: Game, seed: int | None) -> Agent | None:
        """The agent for an object, such as a model of some library."""
        return None

    def trained_on(self, spec: Spec, trust: bool = False) -> Game | None:
        """The game that a stored agent was made for."""
        return None

    def members(self, spec: Spec) -> list[str] | None:
        """The names of all the agents in a folder."""
        return None


class _FunctionParameters(Schema):
    observation: str = "board"


_SOURCES: list[Source] = []


def register_source(source: Source) -> None:
    _SOURCES.append(source)


def make_bot(name: str, game: Game, seed: int | None = None) -> Bot:
    """The scripted bot called `name`, such as `greedy` or `lookahead:depth=3`.

    `seed` fixes how `act` picks among equally good actions.

    >>> game = load_game("miniature")
    >>> state = game.initial_state().sample_chance(0)
    >>> make_bot("greedy", game, seed=0).act(state) in state.legal_actions()
    True
    """
    spec = Spec.parse(str(name))
    return Bot(_checked(game), spec.target, spec.parameters, spec.text, seed)


def make_agent(agent: AgentLike, game: Game, seed: int | None = None, trust: bool = False) -> Agent:
    """The `Agent` that `agent` stands for.

    That may be a bot's or a shipped agent's name, a checkpoint, a run folder, `module:attribute`,
    a function from observation and mask to action, an object with `act(state)`, or an SB3 model.
    Loading an SB3 `.zip` can run code, so it needs `trust`.
    """
    _checked(game)
    if not isinstance(agent, str | Path):
        return _adopt(agent, Spec("", "", {}), game, seed)
    spec = Spec.parse(agent)
    if spec.target in bot_kinds(game):
        return make_bot(spec.text, game, seed)
    for source in _sources():
        if loaded := source.load(spec, game, seed, trust):
            return loaded
    if re.fullmatch(r"[\w.]+:[\w.]+", spec.target):
        return _adopt(_import(spec.target), spec, game, seed)
    raise unknown("agent", spec.target, agent_names(game))


def agent_names(game: Game) -> list[str]:
    """The bots and the shipped agents that play `game`."""
    return [*bot_kinds(game), *(name for source in _sources() for name in source.names(game))]


def game_for(
    agents: Iterable[AgentLike],
    game: Game | str | None,
    options: dict[str, Any] | None = None,
    trust: bool = False,
) -> Game:
    """The game to play: `game` with `options`, each defaulting to what an agent was made for."""
    if isinstance(game, Game):
        return as_game(game, options or {})
    if isinstance(game, str | Path) and is_reference(game):
        load_game(game)  # a checkpoint may then name it
    known = next(filter(None, (made_for(agent, trust) for agent in agents)), None)
    if game is None and known is None:
        raise InputError(f"Say which game to play. Choose from: {', '.join(game_names())}.")
    if known is not None and (game is None or canonical(game) in (known.name, known.id)):
        return as_game(known, options or {})
    return as_game(str(game), options or {})


def members_of(agent: AgentLike) -> list[AgentLike]:
    """Every checkpoint, if `agent` is a run folder, and else just `agent`."""
    spec = _stored(agent)
    found = (source.members(spec) for source in _sources()) if spec else ()
    return next(filter(None, found), [agent])


def made_for(agent: AgentLike, trust: bool = False) -> Game | None:
    """The game of an agent that plays only one."""
    if isinstance(agent, Agent):
        return agent.game
    spec = _stored(agent)
    found = (source.trained_on(spec, trust) for source in _sources()) if spec else ()
    return next(filter(None, found), None)


def is_reserved(name: str) -> bool:
    """Whether `name` never means a file. A folder called `greedy` is written `./greedy`."""
    is_bot = any(name in bot_kinds(load_game(game)) for game in game_names())
    return is_bot or any(source.reserves(name) for source in _sources())


def _stored(agent: AgentLike) -> Spec | None:
    """The spec of an agent that may be a file or a folder."""
    spec = Spec.parse(agent) if isinstance(agent, str | Path) else None
    return None if spec and exists(spec.target) and is_reserved(spec.target) else spec


def _adopt(thing: Any, spec: Spec, game: Game, seed: int | None) -> Agent:
    if isinstance(thing, type):
        thing = _construct(thing, spec, game)
        spec = spec._replace(parameters={})
    for source in () if isinstance(thing, Agent) else _sources():
        if adopted := source.adopt(thing, spec, game, seed):
            return adopted
    if callable(thing) and not hasattr(thing, "act"):
        parameters = _FunctionParameters.parse(spec.parameters, f"Parameters of {spec.target}")
        return FunctionAgent(game, thing, spec.text, parameters.observation)
    if not hasattr(thing, "act"):
        raise InputError(
            f"{spec.text or brief(thing)} is no agent: give a name, a path, an Agent, "
            "a function of observation and mask, an object with act(state), or an SB3 model."
        )
    NoParameters.parse(spec.parameters, f"Parameters of {spec.target}")
    if not isinstance(thing, Agent):
        return Actor(game, thing, spec.text)
    if thing.game != game:
        raise InputError(f"Agent {thing.name!r} was made for {thing.game!r}, not for {game!r}.")
    if spec.text:
        thing = copy.copy(thing)
        thing.name = spec.text
    return thing


def _construct(kind: type, spec: Spec, game: Game) -> Any:
    parameters = typed_for(kind, spec.parameters, f"Parameters of {spec.target}")
    try:
        return kind(game, **parameters)
    except Exception as error:
        raise InputError(f"Could not build the agent {kind.__name__}(game): {error!r}") from error


def _import(target: str) -> Any:
    try:
        return pkgutil.resolve_name(target)
    except Exception as error:
        raise InputError(
            f"Could not import the agent {target!r} as module:attribute: {error!r}. "
            "A bot's parameters are written name:key=value."
        ) from error


def _sources() -> list[Source]:
    _import_plugins()
    return _SOURCES


@cache
def _import_plugins() -> None:
    """Import the packages that register a source, so that this layer need not know them."""
    for plugin in entry_points(group="gravity_env.agents"):
        plugin.load()


def _checked(game: Game) -> Game:
    if not isinstance(game, Game):
        raise InputError(f"Expected a game from load_game(), not {brief(game)}.")
    return game
