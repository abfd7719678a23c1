"""Levels as compiled code sees them.

The rules of a game with levels have the fields of `LEVEL_RULES`, and its state has an `i4` called
`level`. That field is 1 for the level `start_level`, 2 for the next, and so on. It is 0 in a game
without levels, and until the level is drawn.
"""

from typing import Any

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.randomness import derive

LEVEL_RULES: list[Any] = [("num_levels", "i8"), ("start_level", "i8")]
# The label for `derive`. No die uses it, so drawing a level leaves the game's dice as they are.
_LEVEL_LABEL = -2


@inlined
def is_level_due(rules: Record, state: Record) -> bool:
    """Whether the next chance node draws the level."""
    return rules.num_levels != 0 and state.level == 0


@inlined
def draw_level(rules: Record, key: int) -> int:
    """The number of the level in the game whose dice come from `key`."""
    # A remainder, and not `below`, since a seed must keep the level that it has always drawn.
    bits = derive(key, _LEVEL_LABEL) & (2**62 - 1)
    return rules.start_level + bits % rules.num_levels


@inlined
def level_field(rules: Record, level: int) -> int:
    """The value of a state's field `level` that stands for the level of this number."""
    return level - rules.start_level + 1


def rules_and_boards(rules: np.dtype[Any], board: np.dtype[Any], count: int) -> tuple[Array, Array]:
    """Two arrays of zeros: one record of the dtype `rules`, and `count` of the dtype `board`.

    The boards follow the rules in memory, where `record_after` finds them. So the rules must be
    passed on as they are, and never copied.
    """
    memory = np.zeros(rules.itemsize + count * board.itemsize, np.uint8)
    return memory[: rules.itemsize].view(rules), memory[rules.itemsize :].view(board)
