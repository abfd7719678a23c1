"""The games, by name. To add one, give it a folder here and an entry in `GAMES`."""

from functools import lru_cache
from typing import Any, Literal

from gravity_env.documents import read_yaml, shipped
from gravity_env.errors import unknown
from gravity_env.games.gaining_gravity import GainingGravity
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.schema import Schema, canonical

GAMES: tuple[type[Game], ...] = (GainingGravity, GravityDelta)


class _Variant(Schema):
    version: Literal[1]
    game: str
    options: dict[str, Any] = {}


def game_names() -> list[str]:
    """The games, and then the shipped variants."""
    return [*dict.fromkeys(kind.name for kind in GAMES), *shipped("variants")]


def load_game(name: str, /, **options: Any) -> Game:
    """A game, or a named variant of one, with the given rule options.

    A name may end in a version, as in `gravity_delta_v0`. Without one it always means v0.

    >>> load_game("gravity_delta", players=3)
    gravity_delta_v0(players=3)
    """
    spelling = str(canonical(name))
    for kind in GAMES:
        if f"{kind.name}_v{kind.version}" in (spelling, f"{spelling}_v0"):
            return _build(kind, kind.Options.parse(options, f"{kind.title} options"))
    if path := shipped("variants").get(spelling):
        variant = _Variant.parse(read_yaml(path), str(path))
        return load_game(variant.game, **variant.options | options)
    raise unknown("game", name, game_names())


def as_game(game: str | Game, options: dict[str, Any]) -> Game:
    """The game that a name or a `Game` stands for, with `options` laid over its own."""
    if isinstance(game, Game):
        return load_game(game.id, **game.options_dict() | options) if options else game
    return load_game(game, **options)


@lru_cache(maxsize=64)
def _build(kind: type[Game], options: Schema) -> Game:
    return kind(options)
