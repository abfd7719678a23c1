"""The `planes` observation of Gaining Gravity, which is fixed for good.

A plane is the board from the observer's seat: a row for each line from -5 to +5, so that the
observer's square number `s` is entry `s`. docs/gaining-gravity.md draws every channel.
"""

from numba import float64, int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.interface import NOBODY, Array, bounded
from gravity_env.engine.intrinsics import LANES, array_at, lowest_bit
from gravity_env.games.encoding import PER_PIP, cap_nearness, fill, numbered
from gravity_env.games.gaining_gravity.options import Options
from gravity_env.games.gaining_gravity.records import LINES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import side
from gravity_env.games.observations import SCALAR, Observation

PER_WEIGHT, PER_LOAD = 1 / 2, 1 / 4
BOUND = 54.0  # the heaviest load of any layout

# The channels. Those of the pieces follow, the observer's first.
OWN_PREY, OTHER_PREY, LOAD, GATHERED, DIE_0, DIE_1, MOMENT, BY_ROW, PIECES = range(9)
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
    count, area = len(options.pieces), options.squares
    scalars = [SCALAR + name for name in ("die_0", "die_1", "moment", ",".join(ROW_NAMES))]
    labels = ("own_prey", "other_prey", "load", "gathered", *scalars)
    labels += (*numbered("own_piece", count), *numbered("other_piece", count))
    score = BY_ROW * area + ROW_NAMES.index("own_sets_to_go") * options.width
    return Observation(
        planes,
        len(labels) * area,
        16 * count,
        progress=MOMENT * area,
        score=range(score, score + 2 * options.width),
        bound=BOUND,
        labels=labels,
        plane=(LINES, options.width),
    )


@inlined
def write_player(rules: Record, state: Record, player: int, is_other: int, out: Array) -> None:
    """Write all that a player owns into zeros. The other's squares count from the far corner."""
    area, corner, step = rules.last_square + 1, is_other * rules.last_square, side(is_other)
    rest, layout = int64(state.lying[player]), layout_of(rules, state)
    while rest:
        square = layout.prey_square[lowest_bit(rest)]
        rest &= rest - 1
        weight = layout.prey_weight[square] * PER_WEIGHT
        out[(OWN_PREY + is_other) * area + corner + step * square] = weight

    # A player's last two rows stand for its blue lines, which hold all its prey in the end.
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
    """One number in each row, in the order of ROW_NAMES."""
    numbers = (
        float64(state.mover == player),
        float64(state.moved_piece - NOBODY),
        (rules.sets_to_win - 1 - state.sets[player]) / 2,
        (rules.sets_to_win - 1 - state.sets[1 - player]) / 2,
        cap_nearness(rules.max_turns - state.turn),
        7 * 7 / rules.limit,
        rules.piece_weight * PER_WEIGHT,
        float64(rules.leg_between[0, 1] != 0),
        float64(rules.split_dice),
        float64(rules.carry),
        rules.width / 8,
    )
    for number in numbers:
        fill(out, at, max(rules.width, LANES), number)  # it may spill over what is written next
        at += rules.width


@routine(RULES, STATE, int64, FLOATS)
def planes(rules: Record, state: Record, player: int, pointer: Array) -> int:
    area = rules.last_square + 1
    out = array_at(pointer, 0, (PIECES + 2 * rules.pieces) * area)
    fill(out, 0, DIE_0 * area, 0.0)
    fill(out, DIE_0 * area, area, state.dice[0] * PER_PIP)
    fill(out, DIE_1 * area, area, state.dice[1] * PER_PIP)
    fill(out, MOMENT * area, area, bounded(side(player) * state.moment / rules.limit))
    write_rows(rules, state, player, out, BY_ROW * area)
    fill(out, PIECES * area, 2 * rules.pieces * area, 0.0)
    write_player(rules, state, player, 0, out)
    write_player(rules, state, 1 - player, 1, out)
    return 0
