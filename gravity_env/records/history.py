"""`History`: one game as the frames that a spectator sees."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.games.presentation import TRAIL, apply_within_set
from gravity_env.games.state import State
from gravity_env.pictures.scene import Scene

MAX_GIF_FRAMES = 1000
END_SECONDS = 3  # the least time for which a GIF shows the end of a set or of the game


class Frame(NamedTuple):
    """One moment of a game that a spectator is shown."""

    state: State  # a decision, the end of a set, or the end of the game
    lines: list[str]  # what has happened since the frame before
    actions: int  # how many actions have been played so far


class History:
    """One game as the frames that a spectator sees, from its actions and chance outcomes."""

    def __init__(self, game: Game, moves: Iterable[int] = ()):
        self.game = game
        self.state = game.initial_state()
        self.frames: list[Frame] = []
        self.actions: list[int] = []
        self.moves: list[int] = []  # the actions and the chance outcomes
        self._moves_by_frame: list[int] = []  # how many moves lead to each frame
        self._lines: list[str] = []  # the narration since the last frame
        for move in moves:
            self.add(move)

    def add(self, move: int) -> None:
        """Apply an action or a chance outcome. An illegal one raises, and changes nothing."""
        before = self.state
        self.state = before.apply(move)
        self.moves.append(move)
        self._lines += [line.strip() for line in self.game.describe(before, move).splitlines()]

        if not before.is_chance:
            self.actions.append(move)
            # A set that ends within a match gets a frame, before the board is laid out again.
            ending = apply_within_set(before, move)
            if ending.is_terminal and not self.state.is_terminal:
                self._add_frame(ending)
        if not self.state.is_chance:
            self._add_frame(self.state)

    def rewind(self, frame: int) -> None:
        """Go back to a frame that is a decision."""
        del self.frames[frame + 1 :]
        del self.actions[self.frames[frame].actions :]
        del self._moves_by_frame[frame + 1 :]
        del self.moves[self._moves_by_frame[frame] :]
        self.state = self.frames[frame].state

    def moves_to(self, frame: int) -> list[int]:
        """The actions and chance outcomes that lead to a frame."""
        return self.moves[: self._moves_by_frame[frame]]

    def picture(self, frame: int, narrow: bool = False) -> Scene:
        """The picture of a frame, which marks the latest moves of its set."""
        trail = [past.state for past in self.frames[max(0, frame - TRAIL) : frame]]
        set_ends = [index for index, past in enumerate(trail) if past.is_terminal]
        set_start = max(set_ends, default=-1) + 1
        draw = self.game.narrow_picture if narrow else self.game.picture
        return draw(self.frames[frame].state, trail[set_start:])

    def write_gif(self, path: str | Path, seconds: float = 0.8) -> None:
        """Write an animation with `seconds` for each move. This needs the `render` extra."""
        from gravity_env.pictures.raster import write_gif

        if not 1 <= len(self.frames) <= MAX_GIF_FRAMES:
            raise InputError(
                f"A GIF has from 1 to {MAX_GIF_FRAMES:,} frames, and this game would need "
                f"{len(self.frames):,}. Step through it with `gravity play` instead."
            )
        if not 0.02 <= seconds <= 60:
            raise InputError(f"A frame lasts from 0.02 to 60 seconds, not {seconds}.")

        durations = [
            max(seconds, END_SECONDS) if frame.state.current_player is None else seconds
            for frame in self.frames
        ]
        write_gif(Path(path), map(self.picture, range(len(self.frames))), durations)

    def _add_frame(self, state: State) -> None:
        self.frames.append(Frame(state, self._lines, len(self.actions)))
        self._moves_by_frame.append(len(self.moves))
        self._lines = []
