"""The `board` and `features` observations of Gaining Gravity. Both are fixed for good.

The board has a block for the observer, one for its opponent, and one for the turn. A player's
block is from that player's own seat. docs/gaining-gravity.md lists every entry.
"""

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.interface import DECISION, NOBODY, Array, bounded
from gravity_env.engine.intrinsics import LANES, array_at, write_bits
from gravity_env.engine.vector_memory import read_vector, write_rows, write_vector
from gravity_env.engine.vectors import Numbers, as_float32, is_any, where
from gravity_env.games.encoding import fill, numbered, within
from gravity_env.games.gaining_gravity.bots import quarters_done
from gravity_env.games.gaining_gravity.heuristics import danger, prospects, threat
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import FACES, LINES, RULES, STATE, pieces
from gravity_env.games.gaining_gravity.rules import side
from gravity_env.games.gaining_gravity.shape import fitted_to
from gravity_env.games.gaining_gravity.turns import (
    Legs,
    later_movers,
    result,
    try_legs,
    try_second_leg,
    ways_on,
)
from gravity_env.games.observations import Observation
from gravity_env.games.values import WORST

ROW = (
    "legal",
    "wins",
    "loses",
    "taken",
    "banked",
    "line",
    "turn_work",
    "end_load",
    "end_line",
    "end_moment",
    "end_danger",
    "end_threat",
    "end_prospects",
    "least_danger",
)
ROW_SIZE = len(ROW)


def observations(options: Options) -> dict[str, Observation]:
    actions = 16 * len(options.pieces)
    size = board_size(len(options.pieces), options.width, len(options.prey))
    moment, score = size - 3, (size - 2, size - 1)
    labels = _labels(options)
    return {
        "board": Observation(
            fitted_to(options, board), size, actions, moment, score=score, labels=labels
        ),
        "features": Observation(
            fitted_to(options, features), size, actions, moment, ROW, score, labels=labels
        ),
    }


def _labels(options: Options) -> tuple[str, ...]:
    count, prey = len(options.pieces), len(options.prey)
    piece = [*numbered("line", LINES, -ROWS), *numbered("column", options.width), "load"]
    piece += numbered("carried", prey)
    player = within(numbered("piece", count), piece)
    player += numbered("lying", prey) + numbered("banked", prey)
    turn = within(numbered("die", 2), numbered("face", FACES, 1)) + numbered("moved_piece", count)
    ends = ("is_mover", "moment", "own.sets", "other.sets")
    return (*within(("own", "other"), player), *turn, *ends)


@inlined
def board_size(pieces: int, width: int, prey: int) -> int:
    player = pieces * (LINES + width + 1 + prey) + 2 * prey
    return 2 * player + 2 * FACES + pieces + 4


@inlined
def ratio(integers: Numbers, whole: int) -> Numbers:
    """The float32 that is nearest to each quotient."""
    return as_float32(integers) / whole


@inlined
def write_marks(out: Array, at: int, count: int, marks: int) -> int:
    """Write a bit set as `count` ones and zeros, and return where they end."""
    for first in range(0, count, LANES):
        write_bits(out, at + first, marks >> first)
    return at + count


@inlined
def write_weights(rules: Record, out: Array, at: int, weights: Array) -> int:
    """Write a list of prey, which has a place for each of a player's, and return where it ends."""
    for first in range(0, rules.prey, LANES):
        write_vector(out, at + first, ratio(read_vector(weights, first), rules.heaviest_prey))
    return at + rules.prey


@inlined
def write_player(rules: Record, state: Record, player: int, out: Array, at: int) -> int:
    """Write a player's block from index `at` on, and return where it ends."""
    for piece in range(pieces(rules)):
        square = state.square[player, piece]
        place = 1 << ROWS + rules.line[square] | 1 << LINES + rules.column[square]
        at = write_marks(out, at, LINES + rules.width, place)
        out[at] = bounded(state.load[player, piece] / (2 * rules.heaviest_prey))
        at = write_weights(rules, out, at + 1, state.carried[player, piece])
    at = write_marks(out, at, rules.prey, int64(state.lying[player]))
    return write_weights(rules, out, at, state.banked[player])


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    """Entries are written eight at a time, so each part may spill over what is written next."""
    at = write_player(rules, state, player, out, 0)
    at = write_player(rules, state, 1 - player, out, at)
    marks = (1 << state.dice[0] >> 1) | (1 << state.dice[1] >> 1) << FACES
    marks |= (1 << state.moved_piece - NOBODY >> 1) << 2 * FACES
    at = write_marks(out, at, 2 * FACES + pieces(rules), marks)
    out[at] = state.mover == player
    out[at + 1] = bounded(side(player) * state.moment / rules.limit)
    out[at + 2] = state.sets[player] / rules.sets_to_win
    out[at + 3] = state.sets[1 - player] / rules.sets_to_win


@inlined
def describe_legs(rules: Record, state: Record, legs: Legs, rows: Array) -> None:
    """Write the row of each of `legs`: the leg, and the most promising end to its turn."""
    mover, leg = int64(state.mover), legs.landing
    end, best, least_risk = leg, WORST, 1.0
    more_quarters, risk, near_prey = 0, 0.0, 0.0
    for piece in later_movers(rules, state, legs):
        start, directions = ways_on(rules, state, legs, piece)
        while is_any(directions):
            last, is_open, directions = try_second_leg(rules, state, legs, start, directions)
            last_quarters = quarters_done(start, last)
            last_risk = danger(rules, state, mover, last.square, last.load)
            last_near_prey = prospects(rules, state, leg.lying, last.square)
            least_risk = where(is_open, min(least_risk, last_risk), least_risk)
            promise = (4000 * result(rules, last) + last_quarters) / 4
            promise = promise + 0.04 * last.moment - 8 * last_risk + last_near_prey
            is_better = is_open & (promise > best)
            best = where(is_better, promise, best)
            end = where(is_better, last, end)
            more_quarters = where(is_better, last_quarters, more_quarters)
            risk = where(is_better, last_risk, risk)
            near_prey = where(is_better, last_near_prey, near_prey)
    ends_turn = best == WORST
    if is_any(ends_turn):
        risk = where(ends_turn, danger(rules, state, mover, leg.square, leg.load), risk)
        near_prey = where(ends_turn, prospects(rules, state, leg.lying, leg.square), near_prey)

    heaviest = rules.heaviest_prey
    row = (
        1.0,
        result(rules, end) > 0,
        result(rules, end) < 0,
        ratio(leg.taken, heaviest),
        bounded(ratio(leg.banked, 2 * heaviest)),
        ratio(leg.line, ROWS),
        bounded(ratio(quarters_done(legs.start, leg) + more_quarters, 4 * heaviest)),
        bounded(ratio(end.load, 2 * heaviest)),
        ratio(end.line, ROWS),
        bounded(ratio(end.moment, rules.limit)),
        bounded(4 * as_float32(risk)),
        bounded(4 * as_float32(threat(rules, state, mover, end.lying, end.square, end.load))),
        bounded(as_float32(near_prey)),
        bounded(4 * as_float32(min(least_risk, risk))),
    )
    write_rows(rows, (16 * legs.piece + legs.choice) * ROW_SIZE, row)


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, pointer: Array) -> int:
    size = board_size(rules.pieces, rules.width, rules.prey)
    write_board(rules, state, player, array_at(pointer, 0, size))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, pointer: Array) -> int:
    size = board_size(rules.pieces, rules.width, rules.prey)
    write_board(rules, state, player, array_at(pointer, 0, size))
    rows = array_at(pointer, size, 16 * rules.pieces * ROW_SIZE)
    fill(rows, 0, len(rows), 0.0)
    rest = state.legal if state.phase == DECISION and state.mover == player else 0
    while rest:
        legs, rest = try_legs(rules, state, rest)
        describe_legs(rules, state, legs, rows)
    return 0
