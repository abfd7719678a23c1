"""`History`: one game as the frames that a spectator sees."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.games.presentation import TRAIL, within_set
from gravity_env.games.state import State
from gravity_env.pictures.scene import Scene

MOST_GIF_FRAMES = 1000
END_SECONDS = 3


class Frame(NamedTuple):
    state: State  # a decision, the end of a set, or the end of the game
    lines: list[str]  # what has happened since the frame before
    actions: int  # how many have been played


class History:
    """One game as the frames that a spectator sees, from its actions and chance outcomes."""

    def __init__(self, game: Game, moves: Iterable[int] = ()):
        self.game, self.state = game, game.initial_state()
        self.frames: list[Frame] = []
        self.actions: list[int] = []
        self.moves: list[int] = []  # the actions and the chance outcomes
        self._moves_by_frame: list[int] = []
        self._lines: list[str] = []
        for move in moves:
            self.add(move)

    def add(self, move: int) -> None:
        """Go on by an action or a chance outcome. An illegal one changes nothing."""
        before, self.state = self.state, self.state.apply(move)
        self.moves.append(move)
        self._lines += [line.strip() for line in self.game.describe(before, move).splitlines()]
        if not before.is_chance:
            self.actions.append(move)
            ending = within_set(before, move)
            if ending.is_terminal and not self.state.is_terminal:
                self._show(ending)
        if not self.state.is_chance:
            self._show(self.state)

    def rewind(self, frame: int) -> None:
        """Go back to a frame that is a decision."""
        del self.frames[frame + 1 :], self.actions[self.frames[frame].actions :]
        del self._moves_by_frame[frame + 1 :], self.moves[self._moves_by_frame[frame] :]
        self.state = self.frames[frame].state

    def moves_to(self, frame: int) -> list[int]:
        """The actions and chance outcomes that lead to a frame."""
        return self.moves[: self._moves_by_frame[frame]]

    def picture(self, frame: int, narrow: bool = False) -> Scene:
        trail = [past.state for past in self.frames[max(0, frame - TRAIL) : frame]]
        ended = [place for place, past in enumerate(trail) if past.is_terminal]
        draw = self.game.narrow_picture if narrow else self.game.picture
        return draw(self.frames[frame].state, trail[max(ended, default=-1) + 1 :])

    def write_gif(self, path: str | Path, seconds: float = 0.8) -> None:
        """An animation with `seconds` for each move. It needs the `render` extra."""
        from gravity_env.pictures.raster import write_gif

        if not 1 <= len(self.frames) <= MOST_GIF_FRAMES:
            raise InputError(
                f"A GIF has from 1 to {MOST_GIF_FRAMES:,} frames, and this game would need "
                f"{len(self.frames):,}. Step through it with `gravity play` instead."
            )
        if not 0.02 <= seconds <= 60:
            raise InputError(f"A frame lasts from 0.02 to 60 seconds, not {seconds}.")
        ends = (frame.state.current_player is None for frame in self.frames)
        lengths = [max(seconds, END_SECONDS * is_end) for is_end in ends]
        write_gif(Path(path), map(self.picture, range(len(self.frames))), lengths)

    def _show(self, state: State) -> None:
        self.frames.append(Frame(state, self._lines, len(self.actions)))
        self._moves_by_frame.append(len(self.moves))
        self._lines = []
