"""The state and the rules of Gaining Gravity as fixed-size records.

Each player numbers the squares from its own seat, so one set of tables serves both:

    line -5    0  1  2  3  4  5  6     the player's prey lies on lines -5 to -1
    line  0   35 36 37 38 39 40 41     a piece unloads on lines 0 to +5
    line +5   70 71 72 73 74 75 76     the player's pieces start on lines +1 to +5

The square that one player calls `s`, the other calls `last_square - s`.

A *bit set* is an integer whose bit `n` says whether prey, direction or action number `n` is in the
set. A *face* is the number that a die shows.
"""

import math

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import HEADER, RULES_HEADER
from gravity_env.engine.intrinsics import record_after
from gravity_env.engine.levels import LEVEL_RULES
from gravity_env.games.gaining_gravity.options import MAX_PIECES, MAX_PREY, MAX_WIDTH, ROWS

LINES = 2 * ROWS + 1  # on which pieces move
MAX_SQUARES = LINES * MAX_WIDTH
FACES = 6
FACE_SLOTS = 8  # the length of a table's axis that is indexed by a face
DIRECTIONS = 8
ACTIONS_PER_PIECE = 2 * DIRECTIONS  # an action is 16 * piece + 8 * die + direction
MAX_WEIGHT = 9

# A table with an entry for every set of prey would be too large. So the prey are split into groups
# of this many, and a table has an entry for every subset of each group.
PREY_GROUP = 5
MAX_GROUPS = math.ceil(MAX_PREY / PREY_GROUP)

WAYS_TO_WIN = ("knock", "home", "tilt")
KNOCK, HOME, TILT = range(3)

# A first axis of 2 is by player, except in `dice`. An axis of MAX_PIECES is by piece.
STATE = np.dtype(
    [
        *HEADER,
        ("moment", "i2"),  # toward player 0's half
        ("turn", "i2"),  # the number of finished turns in this set
        ("level", "i4"),  # see engine/levels.py
        ("lying", "i4", 2),  # a bit set of the prey that still lie on the board
        ("load", "i2", (2, MAX_PIECES)),  # the weight of the prey that a piece carries
        ("square", "u1", (2, MAX_PIECES)),
        ("carried_count", "i1", (2, MAX_PIECES)),
        ("banked_count", "i1", 2),
        ("dice", "i1", 2),  # the higher first; a used die is 0
        ("moved_piece", "i1"),  # the piece that made the first leg, or NOBODY
        ("sets", "i1", 2),  # the number of sets won
        ("carried", "i1", (2, MAX_PIECES, MAX_PREY)),  # weights, oldest first, then zeros
        ("banked", "i1", (2, MAX_PREY)),  # weights on the blue squares, in the same form
    ],
    align=True,
)

# Where a player's pieces and prey start. The rules record is followed in memory by one of these for
# the option `layout`, and then one for each level, so the record has to stay small.
LAYOUT = np.dtype(
    [
        ("start", "u1", MAX_PIECES),  # each piece's square
        ("prey_square", "i1", MAX_PREY),  # by prey
        ("prey_weight", "i1", MAX_SQUARES),  # by square
        ("heavier", "i4", MAX_WEIGHT + 1),  # by weight, a bit set of the prey that weigh more
        ("prey_bit", "i4", MAX_SQUARES),  # by square, the bit of the prey that starts there, or 0
        # By square, a bit set of the rival's prey that start one leg away.
        ("rival_prey_in_line", "i4", MAX_SQUARES),
    ],
    align=True,
)

RULES = np.dtype(
    [
        *RULES_HEADER,
        *LEVEL_RULES,
        ("width", "i8"),
        ("last_square", "i8"),
        ("pieces", "i8"),  # the number that each player has
        ("prey", "i8"),  # likewise
        ("prey_groups", "i8"),
        ("piece_weight", "i8"),
        ("limit", "i8"),  # the largest moment that the counterweight can level
        ("sets_to_win", "i8"),
        ("max_turns", "i8"),
        ("split_dice", "i8"),
        ("carry", "i8"),
        ("line", "i1", MAX_SQUARES),  # by square
        ("column", "i1", MAX_SQUARES),
        ("square_step", "i4", DIRECTIONS),  # what one step in a direction adds to the square
        ("line_step", "i4", DIRECTIONS),
        # By two squares, the leg from the first to the second: 8 * face + direction, or 0 for none.
        ("leg_between", "i1", (MAX_SQUARES, MAX_SQUARES)),
        # By square and face, a bit set of the directions that stay on the board. Face 0 has none.
        ("on_board", "u1", (MAX_SQUARES, FACE_SLOTS)),
        # By square, second face and first face: a bit set of the first leg's directions that are
        # sure to leave a second leg, wherever the other pieces stand.
        ("sure_of_second_leg", "u1", (MAX_SQUARES, FACE_SLOTS, FACE_SLOTS)),
        # For observations and bots. The chances are those of an otherwise empty board.
        ("heaviest_prey", "i8"),
        # By two squares, the chance that a throw lets a piece on the first land on the second.
        ("reach", "f4", (MAX_SQUARES, MAX_SQUARES)),
        ("reaching_throws", "i1", (MAX_SQUARES, MAX_SQUARES)),  # the same, in 36ths
        # Sums over sets of prey, by group, subset and square, for the functions of the same names.
        # They are too large to keep for each level.
        ("onto_rival_prey", "u1", (MAX_GROUPS, 1 << PREY_GROUP, MAX_SQUARES, FACE_SLOTS)),
        ("prospects", "f4", (MAX_GROUPS, 1 << PREY_GROUP, MAX_SQUARES)),
    ],
    align=True,
)


@inlined
def layout_of(rules: Record, state: Record) -> Record:
    """The LAYOUT record of the state's level."""
    return record_after(rules, state.level, LAYOUT)


@inlined
def pieces(rules: Record) -> int:
    """How many pieces a player has. The bound lets the compiler unroll a loop over them."""
    return max(1, min(rules.pieces, MAX_PIECES))


@inlined
def prey_groups(rules: Record) -> int:
    """How many groups a player's prey make up. The bound serves as it does in `pieces`."""
    return max(1, min(rules.prey_groups, MAX_GROUPS))


@inlined
def in_group(prey: int, group: int) -> int:
    """The part of a bit set of prey that lies in one group."""
    return (prey >> (PREY_GROUP * group)) & ((1 << PREY_GROUP) - 1)
