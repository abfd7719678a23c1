"""Games on disk, a small JSON file each, so that they outlast the server."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, StrictInt

from gravity_cli.playing.session import HUMAN
from gravity_env import Game, InputError
from gravity_env.games import stored_game
from gravity_env.records.history import History
from gravity_env.schema import Schema
from gravity_env.storage.files import writing

MOST_SAVES = 200
_ID = re.compile(r"[A-Za-z0-9_-]{16}")


class Save(Schema):
    format: Literal["gravity-env saved game"] = "gravity-env saved game"
    version: Literal[1] = 1
    game: str
    environment_version: StrictInt
    options: dict[str, Any]
    code: str | None
    seats: list[str] = Field(min_length=2, max_length=4)
    seed: StrictInt | None = Field(ge=0)  # none for a game from a record
    changes: StrictInt
    moves: list[StrictInt]  # actions and chance outcomes
    # For the list of games, which then needs no replay.
    actions: StrictInt
    begun: bool  # whether a person has moved
    finished: bool
    winner: StrictInt | None = Field(ge=0, le=3)

    @property
    def is_untouched(self) -> bool:
        """Whether it was dealt and left, like the game with which the page opens."""
        return self.seed is not None and not self.begun and HUMAN in self.seats

    def rules(self) -> Game:
        try:
            return stored_game(self.game, self.environment_version, self.options, self.code, False)
        except InputError:
            if self.code is None:
                raise
        raise InputError(
            f"To open this game, start the server with: gravity play --game {self.code}"
        )

    def history(self) -> History:
        game = self.rules()
        with suppress(InputError):
            history = History(game, self.moves)
            if len(self.seats) == game.num_players and not history.state.is_chance:
                return history
        raise InputError("This saved game is damaged: its moves or seats do not fit its rules.")


def usual_folder() -> Path:
    """`$GRAVITY_GAMES`, or else `gravity-env/games` in the user's state folder."""
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    folder = os.environ.get("GRAVITY_GAMES") or os.path.join(state, "gravity-env", "games")
    return Path(os.path.expanduser(folder))


class Saves:
    def __init__(self, folder: Path):
        self._folder = folder

    def write(self, name: str, save: Save) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with writing(self._path(name)) as file:
            json.dump(save.model_dump(), file)

    def read(self, name: str) -> Save | None:
        path = self._path(name)
        if not (_ID.fullmatch(name) and os.path.isfile(path)):
            return None
        try:
            return Save.parse(json.loads(path.read_bytes()), str(path))
        except (ValueError, RecursionError, OSError):
            raise InputError(
                f"The saved game {path} is damaged, or is from a later release of gravity-env."
            ) from None

    def latest(self) -> Iterator[tuple[str, float, Save]]:
        """Those that can be read, newest first, with their ids and times."""
        for written, name in self._by_age():
            with suppress(InputError):
                if save := self.read(name):
                    yield name, written, save

    def prune(self) -> None:
        """Remove the oldest, but never one that a person has begun and not finished."""
        for _, name in self._by_age()[MOST_SAVES:]:
            with suppress(InputError, OSError):
                if (save := self.read(name)) and (save.finished or not save.begun):
                    self._path(name).unlink()

    def _by_age(self) -> list[tuple[float, str]]:
        found = []
        for path in self._folder.glob("game-*.json"):
            with suppress(OSError):
                found.append((path.stat().st_mtime, path.stem.removeprefix("game-")))
        return sorted((one for one in found if _ID.fullmatch(one[1])), reverse=True)

    def _path(self, name: str) -> Path:
        return self._folder / f"game-{name}.json"
