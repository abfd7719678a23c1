"""The layout that each level of Gaining Gravity stands for. These layouts must never change."""

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.engine.randomness import derive
from gravity_env.games.gaining_gravity.options import ROWS

WIDTH = 7
LEVEL_PREY = 10  # the number of each player's prey
# Every level is a shuffle of these characters.
_CONTENTS = np.frombuffer(b"P2221111111".ljust(ROWS * WIDTH, b"."), np.uint8)


def marks(levels: range) -> Array:
    """For each level, the characters of its layout, row after row, as bytes.

    The squares are sorted by a hash of the level and the square, and get the characters of
    `_CONTENTS` in that order. No two squares of a level have the same hash. Every such layout is
    playable, since line 0 starts empty.
    """
    numbers = np.arange(levels.start, levels.stop, dtype=np.uint64)[:, None]
    squares = np.arange(len(_CONTENTS), dtype=np.uint64)
    hashes: Array = derive(numbers, squares)  # type: ignore[arg-type, assignment]
    order = hashes.view(np.uint64).argsort(axis=1)

    layouts = np.empty(hashes.shape, np.uint8)
    np.put_along_axis(layouts, order, _CONTENTS, axis=1)
    return layouts


def layout(level: int) -> tuple[str, ...]:
    """A level's rows, in the form of the option `layout`."""
    rows = marks(range(level, level + 1)).reshape(ROWS, WIDTH)
    return tuple(row.tobytes().decode() for row in rows)
