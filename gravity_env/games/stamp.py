"""`GameStamp`: how a stored file or a result says which game it is about."""

from typing import Any, Self

from pydantic import StrictInt

from gravity_env.games import stored_game
from gravity_env.games.game import Game
from gravity_env.schema import Schema


class GameStamp(Schema):
    """A game's name, version and rule options. A format's own schema may extend it."""

    game: str
    environment_version: StrictInt
    options: dict[str, Any]
    code: str | None = None  # the `module:attribute` of a game from outside

    @classmethod
    def of(cls, game: Game, **further_fields: Any) -> Self:
        """The stamp of `game`. `further_fields` are those that a subclass adds."""
        return cls(**stamp_fields(game), code=game.code, **further_fields)

    def load_game(self, trust: bool = False) -> Game:
        """The game itself. `trust` allows importing its `code`, if it is not registered."""
        return stored_game(self.game, self.environment_version, self.options, self.code, trust)


def stamp_fields(game: Game) -> dict[str, Any]:
    """The fields of a stamp except `code`, as results show them."""
    return {
        "game": game.name,
        "environment_version": game.version,
        "options": game.stored_options(),
    }
