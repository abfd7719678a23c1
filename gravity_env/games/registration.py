"""The registered games, their ids in PettingZoo and Gymnasium, and what a game must have."""

import inspect
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

import gymnasium
import numpy as np
import pettingzoo

from gravity_env.documents import shipped
from gravity_env.engine.compiler import Routine
from gravity_env.engine.interface import BOT, HEADER, MAX_PLAYERS, STATE_BYTES
from gravity_env.errors import InputError, brief, whole_number
from gravity_env.games.game import BotKind, Game, Observation, reference_of
from gravity_env.registry import users_code
from gravity_env.schema import Schema, canonical

MAX_ACTIONS = 63  # the legal ones are a bit set in an int64
Kind = TypeVar("Kind", bound=type[Game])

kinds: dict[str, type[Game]] = {}
"""The registered classes, by id."""
_environments: dict[str, str] = {}  # for each id, the reference that its environments load


def register_game(kind: Kind) -> Kind:
    """Make a `Game` subclass known by its name, and return it, so that this works as a decorator.

    A game called `my_game` also gets the PettingZoo id `gravity_env/my_game-v0` and the Gymnasium
    id `gravity_env/MyGame-v0`. A class that cannot work raises `InputError`; `check_game` tests
    the rest by playing. A class that is defined again, as in a notebook, replaces its old self.
    """
    if not (isinstance(kind, type) and issubclass(kind, Game)):
        raise InputError(f"A game is a subclass of gravity_env.Game, and {brief(kind)} is not.")
    if kind in kinds.values():
        return kind
    try:
        check_class(kind)
        known = f"{kind.name}_v{kind.version}"
        holder = reference_of(kinds.get(known, kind))
        if holder != reference_of(kind) or kind.name in shipped("variants"):
            by = holder if known in kinds else "a shipped variant"
            raise InputError(f"the name {kind.name!r} is taken by {by}. Choose another.")
        if not any(field.is_required() for field in kind.Options.model_fields.values()):
            build(kind, {})
    except InputError as error:
        raise InputError(f"Cannot register the game {kind.__name__}: {error}") from None
    kinds[known] = kind
    if _environments.get(known) != holder:
        _register_environments(kind)
        _environments[known] = holder
    return kind


def kind_called(name: object) -> type[Game] | None:
    """The registered class with this name, id or reference."""
    if not isinstance(name, str):
        return None
    referred = (kind for kind in kinds.values() if reference_of(kind) == name)
    spelling = str(canonical(name))
    return kinds.get(spelling) or kinds.get(f"{spelling}_v0") or next(referred, None)


def build(kind: type[Game], options: Mapping[str, Any], source: str = "") -> Game:
    """The game with these options. `source` says where they came from, if from a file."""
    where = f"{kind.title} options{f' in {source}' if source else ''}"
    parsed = kind.Options.parse(options, where)
    try:
        hash(parsed)
    except TypeError:
        raise InputError(f"{where} must be hashable: declare a tuple, not a list.") from None
    return _build(kind, parsed)


@lru_cache(maxsize=64)
def _build(kind: type[Game], options: Schema) -> Game:
    with users_code(f"{kind.__name__}(options) failed"):
        game = kind(options)
    check_sizes(game)
    return game


def check_class(kind: type[Game]) -> None:
    """Refuse a class that lacks a part, or whose state compiled code could not hold."""
    needed = ("name", "state_dtype", "apply_routine", "draw_routine")
    missing = [part for part in needed if getattr(kind, part, None) is None]
    if missing := missing + sorted(kind.__abstractmethods__):
        raise InputError(f"it lacks {', '.join(missing)}.")
    if not re.fullmatch(r"(?!.*_v\d+$)[a-z][a-z0-9_]*", str(kind.name)):
        raise InputError(f"its name must be like my_game, with no version; not {kind.name!r}.")
    whole_number("version", kind.version, 0)
    if not (inspect.isclass(kind.Options) and issubclass(kind.Options, Schema)):
        raise InputError("Options must be a subclass of gravity_env.authoring.Schema.")
    for part in ("apply_routine", "draw_routine", "throw_routine", "estimate_routine"):
        if not isinstance(getattr(kind, part), Routine | None):
            raise InputError(f"{part} must be a function under @routine(...).")
    state, header = kind.state_dtype, np.dtype(HEADER)
    fields = getattr(state, "fields", None) or {}
    if any(fields.get(name) != place for name, place in (header.fields or {}).items()):
        raise InputError("state_dtype must start with the common fields: use state_record(...).")
    if state.itemsize > STATE_BYTES:
        raise InputError(f"its state has {state.itemsize:,} bytes, and the most is {STATE_BYTES}.")
    for name, bot in kind.bots.items():
        if not (isinstance(bot, BotKind) and isinstance(bot.routine, Routine)):
            raise InputError(f"the bot {name!r} must be a BotKind of a routine.")
        if len(bot.parameters.model_fields) > (most := BOT["parameters"].shape[0]):
            raise InputError(f"the bot {name!r} has more than {most} parameters.")


def check_sizes(game: Game) -> None:
    """Refuse a game whose options give it more than compiled code can hold."""
    whole_number("num_players", getattr(game, "num_players", None), 2, MAX_PLAYERS)
    whole_number("num_actions", getattr(game, "num_actions", None), 1, MAX_ACTIONS)
    if "board" not in getattr(game, "observations", ()):
        raise InputError("observations must hold one called 'board'.")
    for name, shown in game.observations.items():
        if not (isinstance(shown, Observation) and isinstance(shown.routine, Routine)):
            raise InputError(f"the observation {name!r} must be an Observation of a routine.")


def _register_environments(kind: type[Game]) -> None:
    arguments = {"game": reference_of(kind)}
    pettingzoo.register(
        "aec",
        f"gravity_env/{kind.name}-v{kind.version}",
        entry_point="gravity_env.envs.aec:GravityAEC",
        kwargs=arguments,
    )
    gymnasium.register(
        f"gravity_env/{kind.name.title().replace('_', '')}-v{kind.version}",
        entry_point="gravity_env.envs.single:GravityEnv",
        vector_entry_point="gravity_env.envs.vector:GravityVectorEnv",
        kwargs=arguments,
    )
