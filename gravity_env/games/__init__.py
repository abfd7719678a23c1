"""Games by name, by variant file and as `module:attribute`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gravity_env.errors import InputError, brief, unknown
from gravity_env.games.gaining_gravity import GainingGravity
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.games.registration import build, kind_called, kinds, register_game
from gravity_env.games.variants import read_variant, variant_file
from gravity_env.registry import imported, is_reference
from gravity_env.storage.documents import shipped

register_game(GainingGravity)
register_game(GravityDelta)


def game_names() -> list[str]:
    """The registered games, and then the shipped variants."""
    names = [known if kind.version else kind.name for known, kind in kinds.items()]
    return [*names, *shipped("variants")]


def load_game(name: str | Path, /, **options: Any) -> Game:
    """A game with the given rule options.

    >>> load_game("gravity_delta", players=3)
    gravity_delta_v0(players=3)

    Args:
        name: a game's or a shipped variant's name, the path of a variant file, or a `Game` class
            of your own as `module:attribute`. A name keeps its meaning even if a file is called
            so. It may end in a version, as in `gravity_delta_v0`, and without one it means v0.
        options: rule options, which are laid over those of a variant.
    """
    files: list[Path] = []
    while not (kind := kind_called(name)):
        if path := variant_file(name, files):
            files.append(path)
            variant = read_variant(path)
            name, options = variant.game, variant.options | options
        elif is_reference(name):
            kind = register_game(imported("game", str(name)))
            break
        else:
            raise InputError(
                f"{f'{files[-1]}: ' if files else ''}{unknown('game', name, game_names())} "
                "Or give a variant file's path, or your own game as module:attribute."
            )
    return build(kind, options, " and ".join(map(str, files)))


def as_game(game: str | Path | Game, options: dict[str, Any]) -> Game:
    """The game that a name or a `Game` stands for, with `options` laid over its own."""
    if isinstance(game, Game):
        return build(type(game), game.options_dict() | options) if options else game
    return load_game(game, **options)


def stored_game(
    name: str, version: int, options: Mapping[str, Any], code: str | None, trust: bool
) -> Game:
    """The game that a stored file names. Nothing in the file is taken for a path.

    `code` is the `reference` of a game from outside. It is imported only if the game is not
    registered yet, and only with `trust`.
    """
    wanted = f"{name}_v{version}"
    if wanted not in kinds and code is not None:
        if not trust:
            raise InputError(
                f"Its game {brief(name)} is not registered, and opening it would import "
                f"{brief(code)}, which runs code. If you trust it, pass --trust (trust=True), "
                "or load the game first, as `gravity play --game` does for the page."
            )
        found = register_game(imported("game", code))
        if kinds.get(wanted) is not found:
            raise InputError(
                f"Its game is {brief(wanted)}, but {code!r} is now {found.name}_v{found.version}."
            )
    if wanted not in kinds:
        raise unknown("game", wanted, kinds)
    return build(kinds[wanted], options)
