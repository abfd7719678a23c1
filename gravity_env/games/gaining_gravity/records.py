"""The state and the rules of Gaining Gravity as fixed-size records.

Each player numbers the squares from its own seat, so one set of tables serves both:

    line -5    0  1  2  3  4  5  6     its prey lies on lines -5 to -1
    line  0   35 36 37 38 39 40 41     from here on it unloads
    line +5   70 71 72 73 74 75 76     its pieces start on lines +1 to +5

The square that one player calls `s`, the other calls `last_square - s`.
"""

import numpy as np

from gravity_env.engine.interface import HEADER, RULES_HEADER
from gravity_env.games.gaining_gravity.options import MAX_PIECES, MAX_PREY, MAX_WIDTH, ROWS

LINES = 2 * ROWS + 1
MAX_SQUARES = LINES * MAX_WIDTH
FACES = 6
DIRECTIONS = 8
PREY_GROUP = 4  # `prospects` is tabled for the prey in groups of this many

WAYS_TO_WIN = ("knock", "home", "tilt")
KNOCK, HOME, TILT = range(3)

STATE = np.dtype(
    [
        *HEADER,
        ("moment", "i2"),  # toward player 0's half
        ("turn", "i2"),
        ("lying", "i4", 2),  # by player, a bit set of its prey that still lies on the board
        ("square", "i2", (2, MAX_PIECES)),
        ("load", "i2", (2, MAX_PIECES)),  # the weight of the prey that a piece carries
        ("carried_count", "i1", (2, MAX_PIECES)),
        ("banked_count", "i1", 2),
        ("dice", "i1", 2),  # the higher first; a used die is 0
        ("moved_piece", "i1"),
        ("sets", "i1", 2),
        ("carried", "i1", (2, MAX_PIECES, MAX_PREY)),  # weights, oldest first, then zeros
        ("banked", "i1", (2, MAX_PREY)),
    ],
    align=True,
)

RULES = np.dtype(
    [
        *RULES_HEADER,
        ("width", "i8"),
        ("last_square", "i8"),
        ("pieces", "i8"),
        ("prey", "i8"),
        ("piece_weight", "i8"),
        ("limit", "i8"),
        ("sets_to_win", "i8"),
        ("max_turns", "i8"),
        ("split_dice", "?"),
        ("carry", "?"),
        ("line", "i1", MAX_SQUARES),
        ("column", "i1", MAX_SQUARES),
        ("prey_square", "i2", MAX_PREY),
        ("prey_bit", "i4", MAX_SQUARES),  # the own prey that starts here, or 0
        ("prey_weight", "i1", MAX_SQUARES),
        # Legs, by square and die.
        ("on_board", "i2", (MAX_SQUARES, FACES + 1)),  # a bit set of directions
        ("target", "i2", (MAX_SQUARES, FACES + 1, DIRECTIONS)),
        ("rival_prey", "i4", (MAX_SQUARES, FACES + 1, DIRECTIONS)),  # the bit of one on the target
        # Legs, by both ends: 8 * die + direction, or 0 if no leg joins them.
        ("leg_between", "i1", (MAX_SQUARES, MAX_SQUARES)),
        # For observations and bots. The chances are those of an otherwise empty board.
        ("heaviest_prey", "i8"),
        ("reach", "f4", (MAX_SQUARES, MAX_SQUARES)),  # of landing there within one turn
        ("prey_in_line", "i4", MAX_SQUARES),  # a bit set of the own prey one leg away
        ("prospects", "f4", (MAX_SQUARES, MAX_PREY // PREY_GROUP, 1 << PREY_GROUP)),
    ],
    align=True,
)
