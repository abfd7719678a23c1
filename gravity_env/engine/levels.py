"""Levels as compiled code sees them.

The rules of a game with levels have the fields of `LEVEL_RULES`, and its state has an `i4` called
`level`. That counts from 1 at `start_level`, and is 0 without levels and until one is drawn.
"""

from typing import Any

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.randomness import derive

LEVEL_RULES: list[Any] = [("num_levels", "i8"), ("start_level", "i8")]
_LEVEL = -2  # no die has this label, so a level's dice are those of the plain game


@inlined
def is_level_due(rules: Record, state: Record) -> bool:
    return rules.num_levels != 0 and state.level == 0


@inlined
def draw_level(rules: Record, key: int) -> int:
    """The level of the game whose dice are `key`. `below` would overflow for so many."""
    return rules.start_level + (derive(key, _LEVEL) & 2**62 - 1) % rules.num_levels


@inlined
def place_of(rules: Record, level: int) -> int:
    """What a state's `level` holds for the level of this number."""
    return level - rules.start_level + 1


def rules_and_boards(rules: np.dtype[Any], board: np.dtype[Any], count: int) -> tuple[Array, Array]:
    """Blank arrays of one rules record, and of a record for each board, in the game's own form.

    The boards follow the rules in memory, where `record_after` finds them. So the rules must be
    passed on as they are, and never copied.
    """
    memory = np.zeros(rules.itemsize + count * board.itemsize, np.uint8)
    return memory[: rules.itemsize].view(rules), memory[rules.itemsize :].view(board)
