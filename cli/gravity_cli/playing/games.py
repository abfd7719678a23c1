"""The games that the server holds, and what the page is shown of one."""

import secrets
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from werkzeug.exceptions import Conflict, NotFound

from gravity_cli.playing.session import Session
from gravity_env.arena.history import History
from gravity_env.errors import whole_number
from gravity_env.pictures.svg import svg

MOST_GAMES = 16
LOG_FRAMES = 40


@dataclass
class Held:
    """A game in play, or with no `session` one from a record."""

    history: History
    names: list[str]
    session: Session | None = None
    id: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    version: int = 0  # counts its changes

    def in_play(self, version: int | None = None) -> Session:
        if self.session is None:
            raise Conflict("This game is from a record, so it can only be stepped through.")
        if version not in (None, self.version):
            raise Conflict("The game has moved on since that was sent, so nothing was changed.")
        return self.session

    def frame(self, number: int | None) -> int:
        last = len(self.history.frames) - 1
        return last if number is None else whole_number("frame", number, 0, last)

    def view(self, number: int | None = None) -> dict[str, Any]:
        frames, number = self.history.frames, self.frame(number)
        state = frames[number].state
        scene = self.history.picture(number) if state.game.has_picture else None
        spots = scene.spots if scene else {}
        live = self.session if number == len(frames) - 1 else None
        moves = [
            {
                "action": action,
                "words": words,
                "spots": [spot[:4] for spot in spots.get(action, ())],
            }
            for action, words in (live.moves() if live else {}).items()
        ]
        recent = frames[max(0, number - LOG_FRAMES) : number + 1]
        return {
            "id": self.id,
            "version": self.version,
            "title": self.history.game.title,
            "rules": self.history.game.rules_in_brief(),
            "names": self.names,
            "frame": number,
            "frames": len(frames),
            "picture": scene and svg(scene),
            "text": None if scene else str(state),
            "position": state.to_dict(),
            "mover": state.current_player,
            "winner": state.winner,
            "moves": moves,
            "log": [line for frame in recent for line in frame.lines],
            "in_play": self.session is not None,
            "agent_is_due": bool(live and live.mover and not live.waits_for_person),
            "can_undo": bool(self.session and self.session.undo_frame is not None),
        }


class Shelf:
    """It forgets the game that was used longest ago."""

    def __init__(self) -> None:
        self._games: OrderedDict[str, Held] = OrderedDict()

    def add(self, held: Held) -> Held:
        self._games[held.id] = held
        if len(self._games) > MOST_GAMES:
            self._games.popitem(last=False)
        return held

    def __getitem__(self, name: str) -> Held:
        if name not in self._games:
            raise NotFound(f"There is no such game. The server keeps the latest {MOST_GAMES}.")
        self._games.move_to_end(name)
        return self._games[name]
