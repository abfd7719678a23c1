"""The registered games, and their ids in PettingZoo and Gymnasium."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

import gymnasium
import pettingzoo

from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game
from gravity_env.games.requirements import check_class, check_instance
from gravity_env.games.storage import reference_of
from gravity_env.registry import users_code
from gravity_env.schema import Schema, canonical
from gravity_env.storage.documents import shipped

GameClass = TypeVar("GameClass", bound=type[Game])

game_classes: dict[str, type[Game]] = {}
"""The registered classes, by id."""
_environments: dict[str, str] = {}  # for each id, the reference that its environments load


def register_game(kind: GameClass) -> GameClass:
    """Make a `Game` subclass known by its name, and return it, so that this works as a decorator.

    A game called `my_game` also gets the PettingZoo id `gravity_env/my_game-v0` and the Gymnasium
    id `gravity_env/MyGame-v0`. A class that cannot work raises `InputError`; `check_game` tests
    the rest by playing. A class that is defined again, as in a notebook, replaces the old one.
    """
    if not (isinstance(kind, type) and issubclass(kind, Game)):
        raise InputError(f"A game is a subclass of gravity_env.Game, and {brief(kind)} is not.")
    if kind in game_classes.values():
        return kind

    try:
        check_class(kind)
        game_id = f"{kind.name}_v{kind.version}"
        owner = reference_of(
            game_classes.get(game_id, kind)
        )  # of the class that has this id, if any
        if owner != reference_of(kind) or kind.name in shipped("variants"):
            taken_by = owner if game_id in game_classes else "a shipped variant"
            raise InputError(f"the name {kind.name!r} is taken by {taken_by}. Choose another.")
        build(kind, {})
    except InputError as error:
        raise InputError(f"Cannot register the game {kind.__name__}: {error}") from None

    game_classes[game_id] = kind
    if _environments.get(game_id) != owner:
        _register_environments(kind)
        _environments[game_id] = owner
    return kind


def registered_class(name: object) -> type[Game] | None:
    """The registered class with this name, id or reference."""
    if not isinstance(name, str):
        return None
    by_reference = (kind for kind in game_classes.values() if reference_of(kind) == name)
    spelling = str(canonical(name))
    return (
        game_classes.get(spelling) or game_classes.get(f"{spelling}_v0") or next(by_reference, None)
    )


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
    """Make and check a game. The cache lets equal options share one game and its tables."""
    with users_code(f"{kind.__name__}(options) failed"):
        game = kind(options)
    check_instance(game)
    return game


def gymnasium_id(kind: type[Game]) -> str:
    return f"gravity_env/{kind.name.title().replace('_', '')}-v{kind.version}"


def _register_environments(kind: type[Game]) -> None:
    arguments = {"game": reference_of(kind)}
    for api, environment in (("aec", "GravityAEC"), ("parallel", "GravityParallel")):
        pettingzoo.register(
            api,
            f"gravity_env/{kind.name}-v{kind.version}",
            entry_point=f"gravity_env.envs.{api}:{environment}",
            kwargs=arguments,
        )
    gymnasium.register(
        gymnasium_id(kind),
        entry_point="gravity_env.envs.single:GravityEnv",
        vector_entry_point="gravity_env.envs.vector:GravityVectorEnv",
        kwargs=arguments,
    )
