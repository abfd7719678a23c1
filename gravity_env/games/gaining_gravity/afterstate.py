"""What a value network is told of a position between turns. Checkpoints need it fixed for good."""

from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import bounded
from gravity_env.engine.intrinsics import count_bits, lowest_bit
from gravity_env.engine.sparse_network import INPUTS, put, put_one_of
from gravity_env.games.afterstates import Afterstates
from gravity_env.games.encoding import numbered, within
from gravity_env.games.gaining_gravity.dice import THROWS
from gravity_env.games.gaining_gravity.heuristics import danger, prospects
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import LINES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import play_within_set, side

LOADS, LOAD_GAPS, KNOTS = 7, 5, 17


def afterstates(options: Options) -> Afterstates:
    count, prey = len(options.pieces), len(options.prey)
    piece = numbered("square", options.squares) + numbered("line", LINES, -ROWS)
    piece += numbered("load_on_line", LINES, -ROWS) + numbered("load", LOADS)
    player = within(numbered("piece", count), [*piece, "danger", "prospects"])
    player += numbered("lying", prey) + numbered("reach", prey)
    player += numbered("lying_count", prey + 1) + numbered("banked_count", prey + 1)
    player += ["work", *numbered("moment_when_banked_knot", KNOTS)]
    labels = (*within(("mover", "other"), player), "moment", *numbered("moment_knot", KNOTS))
    labels += (*numbered("load_gap", LOAD_GAPS, -(LOAD_GAPS // 2)),)
    active = 2 * (count * (6 + prey) + prey + 5) + 4
    return Afterstates(play, encode, len(labels), active, THROWS, labels)


@routine(RULES, STATE, int64)
def play(rules: Record, state: Record, move: int) -> int:
    play_within_set(rules, state, move)
    return 0


@inlined
def put_moment(rules: Record, inputs: Record, at: int, moment: int) -> int:
    """Share one unit between the two nearest of knots that span twice the limit each way."""
    place = max(0.0, min(KNOTS - 1.001, (moment / rules.limit + 2) * (KNOTS - 1) / 4))
    put(inputs, at + int(place), 1 - (place - int(place)))
    put(inputs, at + int(place) + 1, place - int(place))
    return at + KNOTS


@inlined
def put_player(rules: Record, state: Record, player: int, inputs: Record, at: int) -> int:
    lying, per_weight = int64(state.lying[player]), 1 / rules.heaviest_prey
    when_banked, work = side(player) * state.moment, 0.0
    for piece in range(pieces(rules)):
        square, load = int64(state.square[player, piece]), int64(state.load[player, piece])
        line = rules.line[square]
        at = put_one_of(inputs, at, rules.last_square + 1, square)
        at = put_one_of(inputs, at, LINES, line + ROWS)
        put(inputs, at + line + ROWS, bounded(load * per_weight / 2))
        at = put_one_of(inputs, at + LINES, LOADS, load)
        put(inputs, at, bounded(4 * danger(rules, state, player, square, load)))
        put(inputs, at + 1, bounded(prospects(rules, state, lying, square)))
        at += 2
        when_banked += load * (6 - line)
    rest, layout = lying, layout_of(rules, state)
    while rest:
        prey = lowest_bit(rest)
        rest &= rest - 1
        square = int64(layout.prey_square[prey])
        work += layout.prey_weight[square] * per_weight
        put(inputs, at + prey, 1.0)
        for piece in range(pieces(rules)):
            put(
                inputs,
                at + rules.prey + prey,
                4.0 * rules.reach[state.square[player, piece], square],
            )
    at = put_one_of(inputs, at + 2 * rules.prey, rules.prey + 1, count_bits(lying))
    at = put_one_of(inputs, at, rules.prey + 1, int64(state.banked_count[player]))
    put(inputs, at, 2 * work / rules.prey)
    return put_moment(rules, inputs, at + 1, when_banked)


@routine(RULES, STATE, INPUTS)
def encode(rules: Record, state: Record, inputs: Record) -> int:
    """The player about to throw comes first, and each player is seen from its own seat."""
    mover, at = int64(state.mover), 0
    for player in (mover, 1 - mover):
        at = put_player(rules, state, player, inputs, at)
    moment = side(mover) * state.moment
    put(inputs, at, bounded(moment / rules.limit))
    at = put_moment(rules, inputs, at + 1, moment)
    heavier = state.load[mover, 0] - state.load[1 - mover, 0]
    return put_one_of(inputs, at, LOAD_GAPS, heavier + LOAD_GAPS // 2)
