"""Games on disk, a small JSON file each. They outlast the server, and servers share them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import Field, StrictInt

from gravity_cli.playing.session import HUMAN
from gravity_env import Game, InputError
from gravity_env.games.stamp import GameStamp
from gravity_env.records.history import History
from gravity_env.storage.files import writing
from gravity_env.storage.formats import Contents, Format, LaterReleaseError

MAX_UNPLAYED = 200  # how many games that no person has played are kept
LOCK_SECONDS = 10
_ID = re.compile(r"[A-Za-z0-9_-]{16}")


def _from_version_1(stored: Contents) -> Contents:
    """Version 1 knew an agent only by its name."""
    return stored | {"sha256": {}}


FORMAT = Format("saved game", migrations=(_from_version_1,))


class SavedGame(GameStamp):
    """The contents of a saved game's file, after its header."""

    seats: list[str] = Field(min_length=2, max_length=4)
    sha256: dict[str, str]  # of each seated agent's file, as it was when the game began
    seed: StrictInt | None = Field(ge=0)  # none for a game from a record
    changes: StrictInt  # the open game's `version`
    moves: list[StrictInt]  # actions and chance outcomes
    # The rest is for the list of games, which then needs no replay.
    actions: StrictInt  # how many were played
    begun: bool  # whether a person has moved
    finished: bool
    winner: StrictInt | None = Field(ge=0, le=3)

    @property
    def is_untouched(self) -> bool:
        """Whether the game was dealt to a person who never moved, like the page's first game."""
        return self.seed is not None and not self.begun and HUMAN in self.seats

    @property
    def was_played_by_a_person(self) -> bool:
        return HUMAN in self.seats and not self.is_untouched

    def rules(self) -> Game:
        """Load the game's rules. A game of the user's own must be known to the server."""
        try:
            return self.load_game()
        except InputError:
            if self.code is None:
                raise
        raise InputError(
            f"To open this game, start the server with: gravity play --game {self.code}"
        )

    def history(self) -> History:
        """Replay the moves, and check that they and the seats fit the rules."""
        game = self.rules()
        with suppress(InputError):
            history = History(game, self.moves)
            if len(self.seats) == game.num_players and not history.state.is_chance:
                return history
        raise InputError("This saved game is damaged: its moves or seats do not fit its rules.")


class ListedGame(NamedTuple):
    """A row of the list of games."""

    id: str
    written: float | None  # when it was saved; none if it is only in memory
    saved: SavedGame | None  # none if its file cannot be read
    problem: InputError | None = None


class StaleGameError(Exception):
    """Another server has changed the game since this one read it."""


def default_folder() -> Path:
    """`$GRAVITY_GAMES`, or else `gravity-env/games` in the user's state folder."""
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    folder = os.environ.get("GRAVITY_GAMES") or os.path.join(state, "gravity-env", "games")
    return Path(os.path.expanduser(folder))


class SavedGames:
    """A folder of saved games. Whoever writes or removes one holds the folder's lock."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._lock = FileLock(folder / ".lock", timeout=LOCK_SECONDS)

    def __contains__(self, game_id: str) -> bool:
        return bool(_ID.fullmatch(game_id)) and os.path.isfile(self._path(game_id))

    def read(self, game_id: str) -> SavedGame | None:
        """Read a saved game, or return None if there is none. A bad file raises `InputError`."""
        if game_id not in self:
            return None
        path = self._path(game_id)
        try:
            stored = FORMAT.upgraded(json.loads(path.read_bytes()), str(path))
            fields = {key: stored[key] for key in stored if key not in FORMAT.header}
            return SavedGame.parse(fields, str(path))
        except LaterReleaseError:
            raise
        except OSError as error:
            raise InputError(f"The saved game {path} cannot be read: {error.strerror}.") from None
        except (ValueError, RecursionError):
            raise InputError(f"The saved game {path} is damaged.") from None

    def write(self, game_id: str, game: SavedGame, replacing: SavedGame | None) -> None:
        """Write `game`, or raise `StaleGameError` if its file differs from `replacing`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            if self.read(game_id) not in (None, replacing):
                raise StaleGameError
            with writing(self._path(game_id)) as file:
                json.dump(FORMAT.header | game.model_dump(), file)

    def delete(self, game_id: str) -> None:
        if game_id in self:
            with self._lock:
                self._path(game_id).unlink(missing_ok=True)

    def newest_first(self) -> Iterator[ListedGame]:
        for written, game_id in self._by_age():
            try:
                if saved := self.read(game_id):
                    yield ListedGame(game_id, written, saved)
            except InputError as error:
                yield ListedGame(game_id, written, None, error)

    def prune(self) -> None:
        """Remove the oldest of the games that were only dealt or watched."""
        if len(self._by_age()) <= MAX_UNPLAYED:
            return
        with suppress(OSError), self._lock:
            unplayed = [
                listed.id
                for listed in self.newest_first()
                if listed.saved and not listed.saved.was_played_by_a_person
            ]
            for game_id in unplayed[MAX_UNPLAYED:]:
                self._path(game_id).unlink()

    def _by_age(self) -> list[tuple[float, str]]:
        """The time of writing and the id of each saved game, newest first."""
        found = []
        for path in self.folder.glob("game-*.json"):
            with suppress(OSError):  # another server may just have removed it
                found.append((path.stat().st_mtime, path.stem.removeprefix("game-")))
        return sorted(found, reverse=True)

    def _path(self, game_id: str) -> Path:
        return self.folder / f"game-{game_id}.json"
