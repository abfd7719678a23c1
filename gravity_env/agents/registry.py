"""Agents by name. `resolve` is the one place that interprets a name, and that takes `trust`.

This layer knows bots, functions and `module:attribute`. A layer above it adds its own kinds of
agent as a `Source`.
"""

import copy
import pkgutil
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from os.path import expanduser
from pathlib import Path
from typing import Any

from gravity_env.agents.abilities import Acts
from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, bot_kinds, bot_names
from gravity_env.agents.names import exists, split_name
from gravity_env.agents.outside import Actor, FunctionAgent
from gravity_env.agents.references import AgentReference, Kind, Trust
from gravity_env.errors import InputError, brief, unknown
from gravity_env.games import as_game, game_names, load_game
from gravity_env.games.game import Game, NoParameters
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, canonical, typed_keywords

AgentLike = Any
"""An `Agent`, an `AgentReference`, or anything that `resolve` makes one of."""

_WRITTEN_AS_A_PATH = re.compile(r"[/\\]|\.(safetensors|zip)$", re.IGNORECASE)


class Source:
    """A provider of more kinds of agent, which a layer above this one registers."""

    def built_in_names(self) -> Collection[str]:
        """The names of this source's built-in agents. Such a name never means a file."""
        return ()

    def plays(self, name: str, game: Game) -> bool:
        """Whether the built-in agent with this name can play `game`."""
        return False

    def load_built_in(self, reference: AgentReference, game: Game, seed: int | None) -> Agent:
        """The agent for one of the `built_in_names`."""
        raise NotImplementedError

    def reference_to_file(self, path: Path, **fields: Any) -> AgentReference | None:
        """A reference with these `fields` to a file or folder that this source reads, or None."""
        return None

    def adopt(
        self, thing: object, reference: AgentReference, game: Game, seed: int | None
    ) -> Agent | None:
        """The agent for an object that this source knows, such as a library's model, or None."""
        return None


_SOURCES: list[Source] = []


def register_source(source: Source) -> None:
    _SOURCES.append(source)


def _sources() -> list[Source]:
    _import_plugins()
    return _SOURCES


@cache
def _import_plugins() -> None:
    """Import the packages that register a source, so that this layer need not know them."""
    for plugin in entry_points(group="gravity_env.agents"):
        plugin.load()


def resolve(agent: AgentLike, trust: Trust = False) -> AgentReference:
    """The reference for a name, a path or an object. A reference stays as it is, trust included.

    A name is the first of these that fits: a built-in agent of any game, a file or a folder, and
    `module:attribute`. So a folder called `greedy` is written `./greedy`. A name that stands for
    nothing is refused only when it is loaded, since the choices depend on the game.
    """
    if isinstance(agent, AgentReference):
        return agent
    if not isinstance(agent, str | Path):
        return InMemory(name="", target="", thing=agent)

    parts = split_name(agent)
    target = parts.target
    fields: dict[str, Any] = {
        **parts._asdict(),
        "name": str(agent).strip(),
        "trusted": frozenset(trust) if isinstance(trust, Collection) else bool(trust),
    }
    if target in bot_names() or any(target in source.built_in_names() for source in _sources()):
        return BuiltIn(**fields)
    if _WRITTEN_AS_A_PATH.search(target) or exists(target):
        for source in _sources():
            if reference := source.reference_to_file(Path(expanduser(target)), **fields):
                return reference
    if is_reference(target):
        return Imported(**fields)
    return BuiltIn(**fields)


def resolve_with_game(
    agents: Iterable[AgentLike],
    game: Game | str | Path | None,
    trust: Trust = False,
    options: Mapping[str, Any] | None = None,
) -> tuple[list[AgentReference], Game]:
    """The references for some agents, and the game that they are to play.

    The game is `game` with `options`. Whatever those leave open is taken from the first agent that
    was trained on a particular game.
    """
    if is_reference(game):
        # A user's game is imported first: an agent may be one of its bots, or be trained on it.
        load_game(str(game))
    references = [resolve(agent, trust) for agent in agents]

    if not isinstance(game, Game):
        agents_games = (reference.trained_on() for reference in references)
        trained_on = next(filter(None, agents_games), None)
        if trained_on and (game is None or canonical(game) in (trained_on.name, trained_on.id)):
            game = trained_on
    if game is None:
        raise InputError(f"Say which game to play. Choose from: {', '.join(game_names())}.")
    return references, as_game(game if isinstance(game, Game) else str(game), dict(options or {}))


def make_agent(agent: AgentLike, game: Game, seed: int | None = None, trust: bool = False) -> Agent:
    """The `Agent` that `agent` stands for, ready to play `game`.

    `agent` may be a bot's or a shipped agent's name, a checkpoint, a run folder,
    `module:attribute`, a function from observation and mask to action, an object with `act(state)`,
    or an SB3 model. Loading an SB3 `.zip`, or a checkpoint that names a user's code, needs `trust`.
    """
    return resolve(agent, trust).load(_checked_game(game), seed)


def make_bot(name: str, game: Game, seed: int | None = None) -> Bot:
    """The scripted bot called `name`, such as `greedy` or `lookahead:depth=3`.

    `seed` fixes how `act` picks among equally good actions.

    >>> game = load_game("miniature")
    >>> state = game.initial_state().sample_chance(0)
    >>> make_bot("greedy", game, seed=0).act(state) in state.legal_actions()
    True
    """
    reference = resolve(str(name))
    return Bot(_checked_game(game), reference.target, reference.parameters, reference.name, seed)


def agent_names(game: Game) -> list[str]:
    """The names of the built-in agents that play `game`, each once."""
    names = list(bot_kinds(game))
    for source in _sources():
        names += [name for name in source.built_in_names() if source.plays(name, game)]
    return list(dict.fromkeys(names))


def _checked_game(game: Game) -> Game:
    if not isinstance(game, Game):
        raise InputError(f"Expected a game from load_game(), not {brief(game)}.")
    return game


class BuiltIn(AgentReference):
    """A reference by a bare word: to a bot, an exact player or a shipped checkpoint."""

    kind = Kind.BUILT_IN

    def load(self, game: Game, seed: int | None = None) -> Agent:
        if self.target in bot_kinds(game):
            return Bot(game, self.target, self.parameters, self.name, seed)
        for source in _sources():
            if self.target in source.built_in_names():
                return source.load_built_in(self, game, seed)
        raise unknown("agent", self.target, agent_names(game))


class Imported(AgentReference):
    """A reference to a user's `module:attribute`. Whoever writes that name trusts the code."""

    kind = Kind.IMPORT

    def load(self, game: Game, seed: int | None = None) -> Agent:
        try:
            thing = pkgutil.resolve_name(self.target)
        except Exception as error:
            raise InputError(
                f"Could not import the agent {self.target!r} as module:attribute: {error!r}. "
                "A bot's parameters are written name:key=value."
            ) from error
        return _adopt(thing, self, game, seed)

    def code(self) -> list[str]:
        return [self.target]


@dataclass(frozen=True)
class InMemory(AgentReference):
    """A reference to an object that was given as it is. The agent supplies its own name."""

    kind = Kind.OBJECT

    thing: Any = field(default=None, hash=False)

    def load(self, game: Game, seed: int | None = None) -> Agent:
        return _adopt(self.thing, self, game, seed)

    def trained_on(self) -> Game | None:
        return self.thing.game if isinstance(self.thing, Agent) else None


class _FunctionParameters(Schema):
    """The parameters in the name of an agent that is a plain function."""

    observation: str = "board"


def _adopt(thing: Any, reference: AgentReference, game: Game, seed: int | None) -> Agent:
    """The agent for a class, an `Agent`, a library's model, an actor or a function."""
    if isinstance(thing, type):
        thing = _construct(thing, reference, game)
        reference = InMemory(reference.name, reference.target)  # the class took the parameters
    name, parameters = reference.name, reference.parameters
    error_prefix = f"Parameters of {reference.target}"

    if isinstance(thing, Agent):
        NoParameters.parse(parameters, error_prefix)
        if thing.game != game:
            raise InputError(f"Agent {thing.name!r} was made for {thing.game!r}, not for {game!r}.")
        if name:
            thing = copy.copy(thing)
            thing.name = name
        return thing
    for source in _sources():
        if agent := source.adopt(thing, reference, game, seed):
            return agent
    if isinstance(thing, Acts):
        NoParameters.parse(parameters, error_prefix)
        return Actor(game, thing, name)
    if callable(thing):
        observation = _FunctionParameters.parse(parameters, error_prefix).observation
        return FunctionAgent(game, thing, name, observation)
    raise InputError(
        f"{name or brief(thing)} is no agent: give a name, a path, an Agent, "
        "a function of observation and mask, an object with act(state), or an SB3 model."
    )


def _construct(agent_class: type, reference: AgentReference, game: Game) -> Any:
    """An instance of a user's class, built from the game and the parameters in its name."""
    keywords = typed_keywords(
        agent_class, reference.parameters, f"Parameters of {reference.target}"
    )
    try:
        return agent_class(game, **keywords)
    except Exception as error:
        raise InputError(
            f"Could not build the agent {agent_class.__name__}(game): {error!r}"
        ) from error
