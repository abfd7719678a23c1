"""The layout that each level of Gaining Gravity stands for. It is fixed for good."""

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.engine.randomness import derive
from gravity_env.games.gaining_gravity.options import ROWS

WIDTH, LEVEL_PREY = 7, 10
_SHUFFLED = np.frombuffer(b"P2221111111".ljust(ROWS * WIDTH, b"."), np.uint8)


def marks(levels: range) -> Array:
    """For each level, the characters of its layout, row after row, as bytes.

    The squares are put in the order of a hash, and get those of `_SHUFFLED` in turn. Every such
    layout is playable, since line 0 starts empty. No two squares of a level have the same hash.
    """
    numbers = np.arange(levels.start, levels.stop, dtype=np.uint64)[:, None]
    squares = np.arange(len(_SHUFFLED), dtype=np.uint64)
    hashes: Array = derive(numbers, squares)  # type: ignore[arg-type, assignment]
    layouts = np.empty(hashes.shape, np.uint8)
    np.put_along_axis(layouts, hashes.view(np.uint64).argsort(axis=1), _SHUFFLED, axis=1)
    return layouts


def layout(level: int) -> tuple[str, ...]:
    rows = marks(range(level, level + 1)).reshape(ROWS, WIDTH)
    return tuple(row.tobytes().decode() for row in rows)
