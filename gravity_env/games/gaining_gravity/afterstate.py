"""The inputs of a value network for a position between two turns.

Checkpoints depend on these inputs, so they must never change. Each `put_` function writes from the
input number `at` on, and returns the number of the next input.
"""

from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import bounded
from gravity_env.engine.intrinsics import count_bits, lowest_bit
from gravity_env.engine.sparse_network import INPUTS, put, put_one_of
from gravity_env.games.afterstates import Afterstates
from gravity_env.games.encoding import dotted_labels, numbered
from gravity_env.games.gaining_gravity.dice import THROWS
from gravity_env.games.gaining_gravity.heuristics import danger, prospects
from gravity_env.games.gaining_gravity.options import FIRST_BLUE_LINE, ROWS, Options
from gravity_env.games.gaining_gravity.records import LINES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import half_sign, play_within_set

LOADS = 7  # how many loads are told apart
LOAD_GAPS = 5  # how many differences between the two players' loads are told apart
KNOTS = 17  # how many evenly spaced moments a moment is interpolated between


def afterstates(options: Options) -> Afterstates:
    """The game's `Afterstates`. The labels are in the order in which `encode` writes the inputs."""
    num_pieces = len(options.pieces)
    num_prey = len(options.prey)
    piece = [
        *numbered("square", options.squares),
        *numbered("line", LINES, -ROWS),
        *numbered("load_on_line", LINES, -ROWS),
        *numbered("load", LOADS),
        "danger",
        "prospects",
    ]
    player = [
        *dotted_labels(numbered("piece", num_pieces), piece),
        *numbered("lying", num_prey),
        *numbered("reach", num_prey),
        *numbered("lying_count", num_prey + 1),
        *numbered("banked_count", num_prey + 1),
        "work",
        *numbered("moment_when_banked_knot", KNOTS),
    ]
    labels = (
        *dotted_labels(("mover", "other"), player),
        "moment",
        *numbered("moment_knot", KNOTS),
        *numbered("load_gap", LOAD_GAPS, -(LOAD_GAPS // 2)),
    )

    # The most inputs that are set at once.
    active_per_piece = 6 + num_prey  # one for each part of `piece`, and its reach of each prey
    active_per_player = num_pieces * active_per_piece + num_prey + 5  # 2 counts, work and 2 knots
    active = 2 * active_per_player + 4  # the moment, 2 knots and the load gap
    return Afterstates(play, encode, len(labels), active, THROWS, labels)


@routine(RULES, STATE, int64)
def play(rules: Record, state: Record, move: int) -> int:
    """Apply a move within one set: a won set ends the game, and there is no cap on turns."""
    play_within_set(rules, state, move)
    return 0


@inlined
def put_moment(rules: Record, inputs: Record, at: int, moment: int) -> int:
    """Split a total of 1 between the two knots that are nearest to a moment.

    The knots run from -2 to +2 times the limit.
    """
    unclipped = (moment / rules.limit + 2) * (KNOTS - 1) / 4
    place = max(0.0, min(KNOTS - 1.001, unclipped))  # short of the last knot, so that one follows
    knot = int(place)
    fraction = place - knot
    put(inputs, at + knot, 1 - fraction)
    put(inputs, at + knot + 1, fraction)
    return at + KNOTS


@inlined
def put_player(rules: Record, state: Record, player: int, inputs: Record, at: int) -> int:
    """Write one player's pieces and prey, from that player's own seat."""
    lying = int64(state.lying[player])
    weight_scale = 1 / rules.heaviest_prey
    moment_when_banked = half_sign(player) * state.moment
    for piece in range(pieces(rules)):
        square = int64(state.square[player, piece])
        load = int64(state.load[player, piece])
        line = rules.line[square]
        at = put_one_of(inputs, at, rules.last_square + 1, square)
        at = put_one_of(inputs, at, LINES, line + ROWS)
        put(inputs, at + line + ROWS, bounded(load * weight_scale / 2))
        at = put_one_of(inputs, at + LINES, LOADS, load)
        put(inputs, at, bounded(4 * danger(rules, state, player, square, load)))
        put(inputs, at + 1, bounded(prospects(rules, state, lying, square)))
        at += 2
        moment_when_banked += load * (FIRST_BLUE_LINE - line)

    # The inputs `lying` and `reach`, each with a place for every prey.
    lying_weight = 0.0
    layout = layout_of(rules, state)
    remaining = lying
    while remaining:
        prey = lowest_bit(remaining)
        remaining &= remaining - 1
        square = int64(layout.prey_square[prey])
        lying_weight += layout.prey_weight[square] * weight_scale
        put(inputs, at + prey, 1.0)
        for piece in range(pieces(rules)):
            reach = rules.reach[state.square[player, piece], square]
            put(inputs, at + rules.prey + prey, 4.0 * reach)

    at = put_one_of(inputs, at + 2 * rules.prey, rules.prey + 1, count_bits(lying))
    at = put_one_of(inputs, at, rules.prey + 1, int64(state.banked_count[player]))
    put(inputs, at, 2 * lying_weight / rules.prey)  # the input `work`
    return put_moment(rules, inputs, at + 1, moment_when_banked)


@routine(RULES, STATE, INPUTS)
def encode(rules: Record, state: Record, inputs: Record) -> int:
    """Write all the inputs, and return their number. The player about to throw comes first."""
    mover = int64(state.mover)
    at = 0
    for player in (mover, 1 - mover):
        at = put_player(rules, state, player, inputs, at)

    moment = half_sign(mover) * state.moment
    put(inputs, at, bounded(moment / rules.limit))
    at = put_moment(rules, inputs, at + 1, moment)
    load_gap = state.load[mover, 0] - state.load[1 - mover, 0]
    return put_one_of(inputs, at, LOAD_GAPS, load_gap + LOAD_GAPS // 2)
