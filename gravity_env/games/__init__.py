"""The games, by name. To add one, give it a folder here and an entry in `GAMES`."""

from functools import lru_cache
from typing import Any

from gravity_env.errors import unknown
from gravity_env.games.gaining_gravity import GainingGravity
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.schema import Schema, canonical

GAMES: tuple[type[Game], ...] = (GainingGravity, GravityDelta)


def find_game(name: object) -> type[Game]:
    """The game called `gravity_delta_v0`, say. A name without a version always means v0."""
    for kind in GAMES:
        if f"{kind.name}_v{kind.version}" in (canonical(name), f"{canonical(name)}_v0"):
            return kind
    raise unknown("game", name, dict.fromkeys(kind.name for kind in GAMES))


def load_game(name: str, /, **options: Any) -> Game:
    """A game with the given rule options.

    >>> load_game("gravity_delta", players=3)
    gravity_delta_v0(players=3)
    """
    kind = find_game(name)
    return _build(kind, kind.Options.parse(options, f"{kind.title} options"))


def as_game(game: str | Game, options: dict[str, Any]) -> Game:
    """The game that a name or a `Game` stands for, with `options` laid over its own."""
    if isinstance(game, Game):
        return load_game(game.id, **game.options_dict() | options) if options else game
    return load_game(game, **options)


@lru_cache(maxsize=64)
def _build(kind: type[Game], options: Schema) -> Game:
    return kind(options)
