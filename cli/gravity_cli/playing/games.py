"""The games that the server holds."""

import secrets
from collections import OrderedDict
from dataclasses import dataclass, field

from werkzeug.exceptions import Conflict, NotFound

from gravity_cli.playing.menu import Menu
from gravity_cli.playing.saves import MOST_SAVES, Save, Saves
from gravity_cli.playing.session import HUMAN, Session
from gravity_env import Game
from gravity_env.errors import GravityError, whole_number
from gravity_env.pictures.look import NAMES
from gravity_env.records.history import History

MOST_GAMES = 16  # in memory


@dataclass
class Held:
    """A game in play, or with no `session` one that can only be looked at."""

    history: History
    names: list[str]
    session: Session | None = None
    id: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    version: int = 0  # counts its changes
    note: str = ""  # what the person should know about it
    warning: str = ""  # why it could not be saved

    def check(self, version: int | None) -> None:
        if version not in (None, self.version):
            raise Conflict("The game has moved on, perhaps in another tab, so nothing was changed.")

    def in_play(self, version: int | None = None) -> Session:
        if self.session is None:
            raise Conflict("This game can only be stepped through. Play on from it, to move.")
        self.check(version)
        return self.session

    def frame(self, number: int | None) -> int:
        last = len(self.history.frames) - 1
        return last if number is None else whole_number("frame", number, 0, last)

    def to_save(self) -> Save:
        game, state = self.history.game, self.history.state
        return Save(
            game=game.name,
            environment_version=game.version,
            options=game.stored_options(),
            code=game.code,
            seats=self.names,
            seed=self.session.seed if self.session else None,
            changes=self.version,
            moves=self.history.moves,
            actions=len(self.history.actions),
            begun=bool(self.session and self.session.undo_frame is not None),
            finished=state.current_player is None,
            winner=state.winner,
        )


class Shelf:
    """Holds the games that were used last. With `saves`, the others are read back from there."""

    def __init__(self, menu: Menu, saves: Saves | None):
        self._menu, self._saves = menu, saves
        self._games: OrderedDict[str, Held] = OrderedDict()

    def start(self, game: Game, seats: list[str], seed: int | None) -> Held:
        session = Session(game, self._menu.agents(game, seats), seed)
        return self.add(Held(session.history, seats, session))

    def play_on(self, old: Held, frame: int) -> Held:
        """A new game that goes on from a frame of `old`, which stays as it is."""
        game, mover = old.history.game, old.history.frames[frame].state.current_player
        if mover is None:
            raise Conflict("Nobody is to move here. Step back to a decision, and play on from it.")
        seats, notes = list(old.names), []
        if HUMAN not in seats:
            seats[mover] = HUMAN
            notes.append(f"You take {NAMES[mover]}'s seat.")
        stand_in = next(name for name in self._menu.usual_seats(game) if name != HUMAN)
        for name in self._absent(game, seats):
            seats = [stand_in if seated == name else seated for seated in seats]
            notes.append(f"{name} is not on offer here, so {stand_in} stands in.")
        seed = old.session.seed if old.session else None
        session = Session(game, self._menu.agents(game, seats), seed, old.history.moves_to(frame))
        return self.add(Held(session.history, seats, session, note=" ".join(notes)))

    def add(self, held: Held) -> Held:
        self.save(held)
        if self._saves:
            self._saves.prune()
        return self._hold(held)

    def save(self, held: Held) -> None:
        """A game that cannot be saved goes on, with a warning."""
        try:
            if self._saves:
                self._saves.write(held.id, held.to_save())
            held.warning = ""
        except OSError as error:
            held.warning = (
                f"This game will not outlast the server: {error.filename} cannot be written "
                f"({error.strerror}). Use Save record, or set GRAVITY_GAMES to another folder."
            )

    def latest(self) -> list[tuple[str, float | None, Save]]:
        """Each game's id, when it was saved, and its save, newest first."""
        if self._saves:
            return list(self._saves.latest())
        return [(held.id, None, held.to_save()) for held in reversed(self._games.values())]

    def __getitem__(self, name: str) -> Held:
        if name in self._games:
            self._games.move_to_end(name)
            return self._games[name]
        if save := self._saves and self._saves.read(name):
            return self._hold(self._restore(name, save))
        most = MOST_SAVES if self._saves else MOST_GAMES
        raise NotFound(f"There is no such game here. The server keeps the latest {most}.")

    def _hold(self, held: Held) -> Held:
        self._games[held.id] = held
        if len(self._games) > MOST_GAMES:
            self._games.popitem(last=False)
        return held

    def _restore(self, name: str, save: Save) -> Held:
        history, note = save.history(), ""
        if save.seed is not None:
            if not (absent := self._absent(history.game, save.seats)):
                agents = self._menu.agents(history.game, save.seats)
                session = Session(history.game, agents, save.seed, save.moves)
                return Held(session.history, save.seats, session, name, save.changes)
            note = (
                f"{absent[0]} is not on offer now. To go on against it, start the server with: "
                f"gravity play {absent[0]}"
            )
        return Held(history, save.seats, None, name, save.changes, note)

    def _absent(self, game: Game, seats: list[str]) -> list[str]:
        absent = []
        for name in dict.fromkeys(seats):
            try:
                self._menu.agent(game, name)
            except GravityError:
                absent.append(name)
        return absent
