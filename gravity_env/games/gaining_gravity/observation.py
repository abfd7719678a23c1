"""The `board` and `features` observations of Gaining Gravity. Both are fixed for good.

The board has a block for the observer, one for its opponent, and one for the turn. A player's
block is from that player's own seat. docs/gaining-gravity.md lists every entry.
"""

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import DECISION, NOBODY, Array, bounded
from gravity_env.engine.intrinsics import LANES, array_at, clone, lowest_bit, write_bits
from gravity_env.games.encoding import numbered, within
from gravity_env.games.gaining_gravity.bots import work_done
from gravity_env.games.gaining_gravity.heuristics import danger, prospects, threat
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import FACES, LINES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import (
    Landing,
    landing,
    move_piece,
    other_die,
    second_legs,
    side,
    tilt,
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
        "board": Observation(board, size, actions, moment, score=score, labels=labels),
        "features": Observation(features, size, actions, moment, ROW, score, labels=labels),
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
def write_player(rules: Record, state: Record, player: int, out: Array, at: int) -> int:
    """Write a player's block into zeros from index `at` on, and return where it ends."""
    per_weight, width, all_prey = 1 / rules.heaviest_prey, rules.width, rules.prey
    for piece in range(pieces(rules)):
        square = state.square[player, piece]
        out[at + ROWS + rules.line[square]] = 1
        out[at + LINES + rules.column[square]] = 1
        at += LINES + width
        if state.carried_count[player, piece]:
            out[at] = bounded(state.load[player, piece] * per_weight / 2)
        for prey in range(state.carried_count[player, piece]):
            out[at + 1 + prey] = state.carried[player, piece, prey] * per_weight
        at += 1 + all_prey
    for prey in range(0, all_prey, LANES):  # it may spill zeros over what is written next
        write_bits(out, at + prey, state.lying[player] >> prey)
    for prey in range(state.banked_count[player]):
        out[at + all_prey + prey] = state.banked[player, prey] * per_weight
    return at + 2 * all_prey


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    for index in range(len(out)):
        out[index] = 0
    at = write_player(rules, state, player, out, 0)
    at = write_player(rules, state, 1 - player, out, at)
    marks = (1 << state.dice[0] >> 1) | (1 << state.dice[1] >> 1) << FACES
    marks |= (1 << state.moved_piece - NOBODY >> 1) << 2 * FACES
    write_bits(out, at, marks)
    write_bits(out, at + LANES, marks >> LANES)
    at += 2 * FACES + rules.pieces
    out[at] = state.mover == player
    out[at + 1] = bounded(side(player) * state.moment / rules.limit)
    out[at + 2] = state.sets[player] / rules.sets_to_win
    out[at + 3] = state.sets[1 - player] / rules.sets_to_win


@inlined
def result(rules: Record, leg: Landing) -> int:
    """1 if a turn that ends with this leg wins the set, -1 if it loses it, else 0."""
    return 1 if leg.knock | leg.home else tilt(rules, leg.moment)


@compiled
def write_row(rules: Record, state: Record, action: int, row: Array) -> None:
    """Describe a leg, and the most promising end to the turn that goes on with it."""
    mover, leg = int64(state.mover), landing(rules, state, action)
    work = work_done(state, leg)
    lying = state.lying[mover] & ~layout_of(rules, state).prey_bit[leg.square]
    end, more_work = leg, 0.0
    rest = 0
    after = clone(state)
    if state.dice[other_die(action)] and not (leg.knock or leg.home):
        move_piece(rules, after, action, leg)
        rest = second_legs(rules, after, other_die(action))
    risk = least_risk = 1.0 if rest else danger(rules, state, mover, leg.square, leg.load)
    best = WORST
    while rest:
        last = landing(rules, after, lowest_bit(rest))
        rest &= rest - 1
        last_work, last_result = work_done(after, last), result(rules, last)
        last_risk = danger(rules, state, mover, last.square, last.load)
        least_risk = min(least_risk, last_risk)
        promise = 1000 * last_result + last_work + 0.04 * last.moment - 8 * last_risk
        promise += prospects(rules, state, lying, last.square)
        if promise > best:
            best, end, more_work, risk = promise, last, last_work, last_risk
    per_weight = 1 / rules.heaviest_prey
    row[0] = 1
    row[1] = result(rules, end) > 0
    row[2] = result(rules, end) < 0
    row[3] = leg.taken * per_weight
    row[4] = bounded(leg.banked * per_weight / 2)
    row[5] = rules.line[leg.square] * (1 / ROWS)
    row[6] = bounded((work + more_work) * per_weight)
    row[7] = bounded(end.load * per_weight / 2)
    row[8] = rules.line[end.square] * (1 / ROWS)
    row[9] = bounded(end.moment / rules.limit)
    row[10] = bounded(4 * risk)
    row[11] = bounded(4 * threat(rules, after, mover, end.square, end.load))
    row[12] = bounded(prospects(rules, state, lying, end.square))
    row[13] = bounded(4 * least_risk)


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, pointer: Array) -> int:
    size = board_size(rules.pieces, rules.width, rules.prey)
    write_board(rules, state, player, array_at(pointer, 0, size))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, pointer: Array) -> int:
    size = board_size(rules.pieces, rules.width, rules.prey)
    out = array_at(pointer, 0, size + 16 * rules.pieces * ROW_SIZE)
    write_board(rules, state, player, out)
    rest = state.legal if state.phase == DECISION and state.mover == player else 0
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        write_row(rules, state, action, array_at(pointer, size + action * ROW_SIZE, ROW_SIZE))
    return 0
