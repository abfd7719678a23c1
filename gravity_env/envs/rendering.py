"""What `render` does, for all the environments."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium import logger

from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, one_of
from gravity_env.games.game import Game
from gravity_env.games.presentation import TRAIL
from gravity_env.games.state import States

RENDERING: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}
MAX_IN_WINDOW = 9
_PICTURE_MODES = ("rgb_array", "human")


def rendering(game: Game, mode: str | None = None) -> dict[str, Any]:
    """The metadata of an environment of `game`. Raises if the game cannot render in `mode`."""
    if game.has_picture:
        return dict(RENDERING)
    if mode in _PICTURE_MODES:
        raise InputError(f"{game.title} has no picture, so render_mode can be only 'ansi'.")
    return RENDERING | {"render_modes": ["ansi"]}


class Renderer:
    """Renders an environment's games. It keeps their latest states, to mark the last moves."""

    def __init__(self, mode: str | None):
        self.mode = None if mode is None else one_of("render_mode", mode, RENDERING["render_modes"])
        self.draws = mode in _PICTURE_MODES  # only then need the environment call `note`
        self._past: deque[States] = deque(maxlen=TRAIL + 1)
        self._ages = np.zeros(1, np.int64)  # for each slot, the steps since its game began
        self._has_window = False

    def note(self, states: States, new: Array | bool, metadata: dict[str, Any]) -> None:
        """Record the states after a step or a reset. `new` says which slots began a new game."""
        self._past.append(states)
        self._ages = np.where(new, 0, self._ages + np.ones(len(states), np.int64))
        if self.mode == "human":
            self.render(states, metadata)

    def render(self, states: States, metadata: dict[str, Any]) -> tuple[Any, ...] | None:
        """A text or an image for each slot. The mode `human` shows a window, and returns `None`."""
        if self.mode is None:
            logger.warn("There is nothing to render: pass a render_mode to the environment.")
            return None
        if self.mode == "ansi":
            return tuple(map(str, states))
        if self.mode == "rgb_array":
            return tuple(self._frame(states, slot) for slot in range(len(states)))
        from gravity_env.pictures import window

        frames = [self._frame(states, slot) for slot in range(min(len(states), MAX_IN_WINDOW))]
        window.show(frames, states.game.title, metadata["render_fps"])
        self._has_window = True
        return None

    def close(self) -> None:
        if self._has_window:
            from gravity_env.pictures import window

            window.close()
        self._has_window = False

    def _frame(self, states: States, slot: int) -> Array:
        """One slot's picture, which marks the last moves of its current game."""
        earlier = list(self._past)[-1 - self._ages[slot] : -1]
        return states[slot].to_image([past[slot] for past in earlier])
