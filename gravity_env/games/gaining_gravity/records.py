"""The state and the rules of Gaining Gravity as fixed-size records.

Each player numbers the squares from its own seat, so one set of tables serves both:

    line -5    0  1  2  3  4  5  6     its prey lies on lines -5 to -1
    line  0   35 36 37 38 39 40 41     from here on it unloads
    line +5   70 71 72 73 74 75 76     its pieces start on lines +1 to +5

The square that one player calls `s`, the other calls `last_square - s`.
"""

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import HEADER, RULES_HEADER
from gravity_env.engine.intrinsics import record_after
from gravity_env.engine.levels import LEVEL_RULES
from gravity_env.games.gaining_gravity.options import MAX_PIECES, MAX_PREY, MAX_WIDTH, ROWS

LINES = 2 * ROWS + 1
MAX_SQUARES = LINES * MAX_WIDTH
FACES = 6
FACE_SLOTS = 8  # the length of a table by face
DIRECTIONS = 8
MAX_WEIGHT = 9
PREY_GROUP = 5  # a table on sets of prey covers every subset of each group of this many
MAX_GROUPS = -(-MAX_PREY // PREY_GROUP)

WAYS_TO_WIN = ("knock", "home", "tilt")
KNOCK, HOME, TILT = range(3)

STATE = np.dtype(
    [
        *HEADER,
        ("moment", "i2"),  # toward player 0's half
        ("turn", "i2"),
        ("level", "i4"),  # see engine/levels.py
        ("lying", "i4", 2),  # by player, a bit set of its prey that still lies on the board
        ("load", "i2", (2, MAX_PIECES)),  # the weight of the prey that a piece carries
        ("square", "u1", (2, MAX_PIECES)),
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

# Where things start. It is small, as each level has one. The first is that of the option `layout`.
LAYOUT = np.dtype(
    [
        ("start", "u1", MAX_PIECES),  # each piece's square
        ("prey_square", "i1", MAX_PREY),
        ("prey_weight", "i1", MAX_SQUARES),
        ("heavier", "i4", MAX_WEIGHT + 1),  # a bit set of the own prey that weigh more than this
        ("prey_bit", "i4", MAX_SQUARES),  # the own prey that starts here, or 0
        ("rival_prey_in_line", "i4", MAX_SQUARES),  # a bit set of those one leg away
    ],
    align=True,
)

RULES = np.dtype(
    [
        *RULES_HEADER,
        *LEVEL_RULES,
        ("width", "i8"),
        ("last_square", "i8"),
        ("pieces", "i8"),
        ("prey", "i8"),
        ("prey_groups", "i8"),
        ("piece_weight", "i8"),
        ("limit", "i8"),
        ("sets_to_win", "i8"),
        ("max_turns", "i8"),
        ("split_dice", "i8"),
        ("carry", "i8"),
        ("line", "i1", MAX_SQUARES),
        ("column", "i1", MAX_SQUARES),
        ("square_step", "i4", DIRECTIONS),  # what one step in a direction adds to the square
        ("line_step", "i4", DIRECTIONS),
        ("leg_between", "i1", (MAX_SQUARES, MAX_SQUARES)),  # 8 * face + direction, or 0 for none
        # By square and face, bit sets of directions. The face 0 has none.
        ("on_board", "u1", (MAX_SQUARES, FACE_SLOTS)),
        # By square and the face to come: after these legs, nothing could block that face.
        ("roomy", "u1", (MAX_SQUARES, FACE_SLOTS, FACE_SLOTS)),
        # For observations and bots. The chances are those of an otherwise empty board.
        ("heaviest_prey", "i8"),
        ("reach", "f4", (MAX_SQUARES, MAX_SQUARES)),  # of landing there within one turn
        ("reaching_throws", "i1", (MAX_SQUARES, MAX_SQUARES)),  # the same, in 36ths
        # Sums over sets of prey, worked out ahead. They are too large to keep for each level.
        ("onto_rival_prey", "u1", (MAX_GROUPS, 1 << PREY_GROUP, MAX_SQUARES, FACE_SLOTS)),
        ("prospects", "f4", (MAX_GROUPS, 1 << PREY_GROUP, MAX_SQUARES)),
    ],
    align=True,
)


@inlined
def layout_of(rules: Record, state: Record) -> Record:
    return record_after(rules, state.level, LAYOUT)


@inlined
def pieces(rules: Record) -> int:
    """How many pieces a player has. The bound lets the compiler unroll a loop over them."""
    return max(1, min(rules.pieces, MAX_PIECES))


@inlined
def prey_groups(rules: Record) -> int:
    return max(1, min(rules.prey_groups, MAX_GROUPS))


@inlined
def in_group(prey: int, group: int) -> int:
    """The part of a bit set of prey that lies in one group."""
    return prey >> PREY_GROUP * group & (1 << PREY_GROUP) - 1
