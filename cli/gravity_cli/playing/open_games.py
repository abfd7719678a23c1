"""The games that the server has in memory, kept in step with their files."""

import secrets
import shlex
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from werkzeug.exceptions import Conflict, NotFound

from gravity_cli.playing.evaluators import has_evaluator
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.saves import ListedGame, SavedGame, SavedGames, StaleGameError
from gravity_cli.playing.session import HUMAN, Session, as_record
from gravity_env import Game
from gravity_env.errors import InputError, whole_number
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History
from gravity_env.records.replay import RecordedGame

MAX_OPEN_GAMES = 16
GAME_MOVED_ON = "The game has moved on, perhaps in another tab, so nothing was changed."


@dataclass
class OpenGame:
    """A game in the server's memory. Without a `session`, it can only be stepped through."""

    history: History
    names: list[str]  # the players' names, by seat
    sha256: dict[str, str]  # of each agent's file, as it was when the game began
    seed: int | None = None  # None for a game from a record
    session: Session | None = None
    id: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    version: int = 0  # counts its changes
    note: str = ""  # what the person should know about it
    on_disk: SavedGame | None = None  # its file, as this server last read or wrote it
    save_failure: str = ""  # why the last save failed, if it did

    @property
    def is_over(self) -> bool:
        return self.history.state.current_player is None

    @cached_property
    def evaluated_seats(self) -> list[int]:
        """The seats for which there are hints and a review."""
        seats = range(len(self.names))
        return [seat for seat in seats if has_evaluator(self.history.game, self.names, seat)]

    def check_version(self, version: int | None) -> None:
        """Refuse a request that was made for another version of the game."""
        if version not in (None, self.version):
            raise Conflict(GAME_MOVED_ON)

    def in_play(self) -> Session:
        """Return the session, or refuse the request if the game cannot be played."""
        if self.session is None:
            raise Conflict("This game can only be stepped through. Play on from it, to move.")
        return self.session

    def frame(self, number: int | None) -> int:
        """Check a frame's number, and return it. None stands for the latest frame."""
        last = len(self.history.frames) - 1
        return last if number is None else whole_number("frame", number, 0, last)

    def can_undo_at(self, frame: int) -> bool:
        """Whether Undo is offered: at the latest frame, or at the result of a set just played."""
        if self.session is None or self.session.undo_frame is None:
            return False
        frames_after = len(self.history.frames) - 1 - frame
        is_result = self.history.frames[frame].state.current_player is None
        return frames_after == 0 or (frames_after == 1 and is_result)

    def record(self) -> str:
        """The game as a record. An agent whose file changed during the game has no SHA-256."""
        sha256 = self.sha256
        if self.session:
            now = _sha256_of(self.session, self.names)
            sha256 = {name: value for name, value in sha256.items() if now.get(name) == value}
        return as_record(self.history, [(name, sha256.get(name)) for name in self.names])

    def to_saved(self) -> SavedGame:
        return SavedGame.of(
            self.history.game,
            seats=self.names,
            sha256=self.sha256,
            seed=self.seed,
            changes=self.version,
            moves=list(self.history.moves),
            actions=len(self.history.actions),
            begun=self.session is not None and self.session.undo_frame is not None,
            finished=self.is_over,
            winner=self.history.state.winner,
        )


class OpenGames:
    """The games that were used last.

    With `saved_games`, every change is saved, and a game's file overrides the copy in memory.
    """

    def __init__(self, menu: Menu, saved_games: SavedGames | None):
        self._menu = menu
        self._saved_games = saved_games
        self._games: OrderedDict[str, OpenGame] = OrderedDict()  # the last used comes last

    def __getitem__(self, game_id: str) -> OpenGame:
        """A game as it stands now, though another server may have moved in it."""
        game = self._games.get(game_id)
        saved = self._saved_games.read(game_id) if self._saved_games else None
        if saved and (game is None or game.on_disk != saved):
            game = self._restore(game_id, saved)
        if game is None:
            raise NotFound(
                "There is no such game here. If it is from a record, open that record again."
            )
        return self._keep_open(game)

    def start(
        self, rules: Game, names: list[str], seed: int | None, moves: list[int] | None = None
    ) -> OpenGame:
        """Start and save a new game, which begins after `moves`."""
        session = Session(rules, self._menu.agents(rules, names), seed, moves or ())
        game = OpenGame(session.history, names, _sha256_of(session, names), session.seed, session)
        self._save(game)
        if self._saved_games:
            self._saved_games.prune()
        return self._keep_open(game)

    def open_recorded(self, recorded: RecordedGame) -> OpenGame:
        """Open a game of a record, to look at. It is not saved."""
        names = [seat.name for seat in recorded.agents]
        sha256 = {seat.name: seat.sha256 for seat in recorded.agents if seat.sha256}
        return self._keep_open(OpenGame(recorded.history(), names, sha256))

    def change(self, game: OpenGame, step: Callable[[Session], None]) -> OpenGame:
        """Apply `step` to a game in play, and save the game."""
        step(game.in_play())
        game.version += 1
        self._save(game)
        return game

    def undo(self, game: OpenGame) -> OpenGame:
        """Go back to a person's last decision. A finished game is kept, and a copy is undone."""
        frame = game.in_play().undo_frame
        if frame is None or not game.is_over:
            return self.change(game, Session.undo)
        copy = self.play_on(game, frame)
        copy.note = "This is a copy. The finished game stays under Games."
        return copy

    def play_on(self, old: OpenGame, frame: int, seat: int | None = None) -> OpenGame:
        """Start a new game from a frame of `old`, which stays as it is.

        The person takes `seat`. If none is given and no person sat in `old`, that is the mover's.
        """
        rules = old.history.game
        mover = old.history.frames[frame].state.current_player
        if mover is None:
            raise Conflict("Nobody is to move here. Step back to a decision, and play on from it.")

        names = list(old.names)
        notes = []
        if seat is None and HUMAN not in names:
            seat = mover
        if seat is not None and names[seat] != HUMAN:
            notes.append(f"You take {NAMES[seat]}'s seat.")
            if names.count(HUMAN) == 1:
                former_seat = names.index(HUMAN)
                names[former_seat] = names[seat]
                notes.append(f"{names[seat]} takes {NAMES[former_seat]}'s.")
            names[seat] = HUMAN

        stand_in = next(name for name in self._menu.default_seats(rules) if name != HUMAN)
        offered = self._offered_names(rules, names, old.sha256)
        for name in offered:
            if offered[name] is None:
                notes.append(f"{name} is not on offer here, so {stand_in} stands in.")
        seated = [offered[name] or stand_in for name in names]

        game = self.start(rules, seated, old.seed, old.history.moves_to(frame))
        game.note = " ".join([*notes, *_changed_agents(old.sha256, offered, game.sha256)])
        return game

    def delete(self, game_id: str) -> None:
        try:
            if self._saved_games:
                self._saved_games.delete(game_id)
        except OSError as error:
            raise InputError(f"The game cannot be deleted: {error}.") from None
        self._games.pop(game_id, None)

    def newest_first(self) -> list[ListedGame]:
        """The games in play that could not be saved, and then the saved ones."""
        unsaved = {
            game.id: ListedGame(game.id, None, game.to_saved())
            for game in reversed(self._games.values())
            if game.session and (game.save_failure or not self._saved_games)
        }
        saved = self._saved_games.newest_first() if self._saved_games else ()
        return [*unsaved.values(), *(listed for listed in saved if listed.id not in unsaved)]

    def _save(self, game: OpenGame) -> None:
        """Write a game's file. If that is impossible, the game goes on in memory and says so."""
        if self._saved_games is None:
            return
        saved = game.to_saved()
        try:
            self._saved_games.write(game.id, saved, replacing=game.on_disk)
        except StaleGameError:
            del self._games[game.id]
            raise Conflict(GAME_MOVED_ON) from None
        except OSError as error:
            game.save_failure = (
                f"This game will not outlast the server: {self._saved_games.folder} cannot be "
                f"written ({error.strerror or 'it is locked'}). Use Save record, or set "
                "GRAVITY_GAMES to another folder."
            )
        else:
            game.on_disk = saved
            game.save_failure = ""

    def _keep_open(self, game: OpenGame) -> OpenGame:
        """Mark `game` as the last used, and close the oldest games. Unsaved games stay open."""
        self._games[game.id] = game
        self._games.move_to_end(game.id)
        closable = [other.id for other in self._games.values() if not other.save_failure]
        for game_id in closable[:-MAX_OPEN_GAMES]:
            del self._games[game_id]
        return game

    def _restore(self, game_id: str, saved: SavedGame) -> OpenGame:
        """Open a saved game. It is in play if all of its agents are on offer."""
        game = OpenGame(saved.history(), saved.seats, saved.sha256, saved.seed, id=game_id)
        game.version = saved.changes
        game.on_disk = saved
        if saved.seed is None:  # release 0.1.0 also saved the recorded games that were opened
            return game

        rules = game.history.game
        offered = self._offered_names(rules, saved.seats, saved.sha256)
        if absent := [name for name in offered if offered[name] is None]:
            game.note = (
                f"{absent[0]} is not on offer now. To go on against it, start the server with: "
                f"gravity play {shlex.quote(absent[0])}"
            )
            return game

        game.names = [offered[name] or name for name in saved.seats]
        game.sha256 = {offered.get(name) or name: value for name, value in saved.sha256.items()}
        game.session = Session(rules, self._menu.agents(rules, game.names), saved.seed, saved.moves)
        game.history = game.session.history
        now = _sha256_of(game.session, game.names)
        game.note = " ".join(_changed_agents(saved.sha256, offered, now))
        return game

    def _offered_names(
        self, rules: Game, names: list[str], sha256: dict[str, str]
    ) -> dict[str, str | None]:
        """For each of a stored game's players, its name in the menu, or None."""
        return {name: self._menu.find(rules, name, sha256.get(name)) for name in names}


def _sha256_of(session: Session, names: list[str]) -> dict[str, str]:
    """The SHA-256 of each seated agent that has a file, by the agent's name."""
    seated = zip(names, session.seats, strict=True)
    return {name: agent.digest for name, agent in seated if agent.digest}


def _changed_agents(
    before: dict[str, str], offered: dict[str, str | None], now: dict[str, str]
) -> list[str]:
    """A sentence for each agent whose file is no longer the one that began the game."""
    return [
        f"The weights of {new_name} have changed since this game began. The new ones play on."
        for name, new_name in offered.items()
        if new_name and name in before and now.get(new_name) != before[name]
    ]
