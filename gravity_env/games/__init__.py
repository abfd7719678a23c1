"""Loading games: by name, from a variant file, or as `module:attribute`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gravity_env.errors import InputError, brief, unknown
from gravity_env.games.gaining_gravity import GainingGravity
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.games.registration import build, game_classes, register_game, registered_class
from gravity_env.games.variants import read_variant, variant_file
from gravity_env.registry import imported, is_reference
from gravity_env.storage.documents import shipped

register_game(GainingGravity)
register_game(GravityDelta)


def game_names() -> list[str]:
    """The names of the registered games, and then those of the shipped variants."""
    # Version 0 goes by its bare name, and any later version by its id.
    names = [
        game_id if game_class.version else game_class.name
        for game_id, game_class in game_classes.items()
    ]
    return [*names, *shipped("variants")]


def load_game(name: str | Path, /, **options: Any) -> Game:
    """Load a game with the given rule options.

    >>> load_game("gravity_delta", players=3)
    gravity_delta_v0(players=3)

    Args:
        name: a game's or a shipped variant's name, the path of a variant file, or a `Game` class
            of your own as `module:attribute`. A name takes precedence over a file of the same
            name. It may end in a version, as in `gravity_delta_v0`, and without one it means v0.
        options: rule options, which override those of a variant.
    """
    # A variant may name another variant, so follow the files until one names a game.
    files: list[Path] = []
    while not (game_class := registered_class(name)):
        if path := variant_file(name, files):
            files.append(path)
            variant = read_variant(path)
            name = variant.game
            options = variant.options | options
        elif is_reference(name):
            game_class = register_game(imported("game", str(name)))
            break
        else:
            where = f"{files[-1]}: " if files else ""
            raise InputError(
                f"{where}{unknown('game', name, game_names())} "
                "Or give a variant file's path, or your own game as module:attribute."
            )
    return build(game_class, options, " and ".join(map(str, files)))


def as_game(game: str | Path | Game, options: dict[str, Any]) -> Game:
    """The game that a name or a `Game` stands for, with `options` overriding its own."""
    if isinstance(game, Game):
        return build(type(game), game.options_dict() | options) if options else game
    return load_game(game, **options)


def stored_game(
    name: str, version: int, options: Mapping[str, Any], code: str | None, trust: bool
) -> Game:
    """The game that a stored file names. Nothing in the file is treated as a path.

    `code` is the `module:attribute` of a game from outside this package. It is imported only if
    the game is not registered yet, and only with `trust`.
    """
    game_id = f"{name}_v{version}"
    if game_id not in game_classes and code is not None:
        if not trust:
            raise InputError(
                f"Its game {brief(name)} is not registered, and opening it would import "
                f"{brief(code)}, which runs code. If you trust it, pass --trust (trust=True), "
                "or load the game first, as `gravity play --game` does for the page."
            )
        found = register_game(imported("game", code))
        if game_classes.get(game_id) is not found:
            raise InputError(
                f"Its game is {brief(game_id)}, but {code!r} is now {found.name}_v{found.version}."
            )
    if game_id not in game_classes:
        raise unknown("game", game_id, game_classes)
    return build(game_classes[game_id], options)
