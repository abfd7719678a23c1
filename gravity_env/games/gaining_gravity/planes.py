"""The observation `planes` of Gaining Gravity, which must never change.

A plane is the board from the observer's seat: a row for each line from -5 to +5, so that the
observer's square number `s` is entry `s`. docs/gaining-gravity.md draws every channel.
"""

from numba import float64, int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.interface import NOBODY, Array, bounded
from gravity_env.engine.intrinsics import LANES, array_at, lowest_bit
from gravity_env.games.encoding import PER_PIP, cap_nearness, fill, numbered
from gravity_env.games.gaining_gravity.options import LAST_LINE, Options
from gravity_env.games.gaining_gravity.records import (
    ACTIONS_PER_PIECE,
    LINES,
    RULES,
    STATE,
    layout_of,
    pieces,
)
from gravity_env.games.gaining_gravity.rules import half_sign
from gravity_env.games.observations import SCALAR, Observation

PER_WEIGHT = 1 / 2  # the entry for one unit of a prey's weight
PER_LOAD = 1 / 4  # the entry for one unit of a piece's load
BOUND = 54.0  # the entry for the heaviest load of any layout: 24 prey of weight 9

# The channels. From PIECES on there is one for each piece, the observer's first.
OWN_PREY, OTHER_PREY, LOAD, GATHERED, DIE_0, DIE_1, MOMENT, BY_ROW, PIECES = range(9)

# The channel BY_ROW holds one of these numbers in each row.
ROW_NAMES = (
    "is_mover",
    "moved_piece",
    "own_sets_to_go",
    "other_sets_to_go",
    "cap",
    "counterweight",
    "piece_weight",
    "sideways",
    "split_dice",
    "carry",
    "width",
)


def observation(options: Options) -> Observation:
    num_pieces = len(options.pieces)
    area = options.squares
    scalars = [SCALAR + name for name in ("die_0", "die_1", "moment", ",".join(ROW_NAMES))]
    labels = (
        "own_prey",
        "other_prey",
        "load",
        "gathered",
        *scalars,
        *numbered("own_piece", num_pieces),
        *numbered("other_piece", num_pieces),
    )
    score_start = BY_ROW * area + ROW_NAMES.index("own_sets_to_go") * options.width
    return Observation(
        routine=planes,
        board_size=len(labels) * area,
        num_actions=ACTIONS_PER_PIECE * num_pieces,
        progress=MOMENT * area,
        score=range(score_start, score_start + 2 * options.width),
        bound=BOUND,
        labels=labels,
        plane=(LINES, options.width),
    )


@inlined
def write_player(rules: Record, state: Record, player: int, is_other: int, out: Array) -> None:
    """Write a player's prey and pieces into planes of zeros. `is_other` is 0 for the observer.

    The player's square `s` is entry `corner + step * s` of a plane, since the other player's
    squares count backward from the far corner.
    """
    area = rules.last_square + 1
    corner = is_other * rules.last_square
    step = half_sign(is_other)

    layout = layout_of(rules, state)
    remaining = int64(state.lying[player])
    while remaining:
        square = layout.prey_square[lowest_bit(remaining)]
        remaining &= remaining - 1
        weight = layout.prey_weight[square] * PER_WEIGHT
        out[(OWN_PREY + is_other) * area + corner + step * square] = weight

    # In GATHERED, a player's last two rows stand for its blue lines. The banked prey come first,
    # and then the carried prey, which are negative.
    at = GATHERED * area + corner + step * (area - 2 * rules.width)
    for prey in range(state.banked_count[player]):
        out[at] = state.banked[player, prey] * PER_WEIGHT
        at += step

    for piece in range(pieces(rules)):
        square = corner + step * state.square[player, piece]
        out[(PIECES + is_other * rules.pieces + piece) * area + square] = 1
        out[LOAD * area + square] += step * state.load[player, piece] * PER_LOAD
        for prey in range(state.carried_count[player, piece]):
            out[at] = -state.carried[player, piece, prey] * PER_WEIGHT
            at += step


@inlined
def write_rows(rules: Record, state: Record, player: int, out: Array, at: int) -> None:
    """Write the channel BY_ROW from index `at` on, in the order of ROW_NAMES."""
    numbers = (
        float64(state.mover == player),
        float64(state.moved_piece - NOBODY),
        (rules.sets_to_win - 1 - state.sets[player]) / 2,
        (rules.sets_to_win - 1 - state.sets[1 - player]) / 2,
        cap_nearness(rules.max_turns - state.turn),
        7 * LAST_LINE / rules.limit,  # 7 over the counterweight, so 1 by default
        rules.piece_weight * PER_WEIGHT,
        float64(rules.leg_between[0, 1] != 0),  # only a sideways leg joins squares 0 and 1
        float64(rules.split_dice),
        float64(rules.carry),
        rules.width / 8,
    )
    for number in numbers:
        # Filling a whole vector is quickest. What spills past the row is overwritten next.
        fill(out, at, max(rules.width, LANES), number)
        at += rules.width


@routine(RULES, STATE, int64, FLOATS)
def planes(rules: Record, state: Record, player: int, pointer: Array) -> int:
    area = rules.last_square + 1
    out = array_at(pointer, 0, (PIECES + 2 * rules.pieces) * area)
    fill(out, 0, DIE_0 * area, 0.0)
    fill(out, DIE_0 * area, area, state.dice[0] * PER_PIP)
    fill(out, DIE_1 * area, area, state.dice[1] * PER_PIP)
    fill(out, MOMENT * area, area, bounded(half_sign(player) * state.moment / rules.limit))
    write_rows(rules, state, player, out, BY_ROW * area)
    fill(out, PIECES * area, 2 * rules.pieces * area, 0.0)

    write_player(rules, state, player, 0, out)
    write_player(rules, state, 1 - player, 1, out)
    return 0
