"""The observations `board` and `features` of Gaining Gravity. Neither may ever change.

`board` has a block for the observer, one for its rival, and one for the turn. A player's block is
from that player's own seat. `features` adds a row for each action. docs/gaining-gravity.md lists
every entry.
"""

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.interface import DECISION, NOBODY, Array, bounded
from gravity_env.engine.intrinsics import LANES, array_at, write_bits
from gravity_env.engine.vector_memory import read_vector, write_rows, write_vector
from gravity_env.engine.vectors import Numbers, as_float32, is_any, where
from gravity_env.games.encoding import dotted_labels, fill, numbered
from gravity_env.games.gaining_gravity.bots import quarters_done
from gravity_env.games.gaining_gravity.heuristics import danger, prospects, threat
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import (
    ACTIONS_PER_PIECE,
    FACES,
    LINES,
    RULES,
    STATE,
    pieces,
)
from gravity_env.games.gaining_gravity.rules import half_sign
from gravity_env.games.gaining_gravity.shape import fitted_to
from gravity_env.games.gaining_gravity.turns import (
    Legs,
    next_pieces,
    second_leg_starts,
    try_legs,
    try_second_leg,
    turn_result,
)
from gravity_env.games.observations import Observation
from gravity_env.games.values import WORST

# The entries of an action's row.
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

# A first leg's row describes the second leg with the best score. In units of work, that score is
#     1000 * result + work done + 0.04 * moment - 8 * danger + prospects
QUARTERS_PER_WIN = 4000
WORK_PER_MOMENT = 0.04
WORK_PER_DANGER = 8


def observations(options: Options) -> dict[str, Observation]:
    """`board` and `features`, by name."""
    num_actions = ACTIONS_PER_PIECE * len(options.pieces)
    size = board_size(len(options.pieces), options.width, len(options.prey))
    labels = _labels(options)

    # The board ends with the moment and the two players' sets.
    moment = size - 3
    score = (size - 2, size - 1)
    return {
        "board": Observation(
            routine=fitted_to(options, board),
            board_size=size,
            num_actions=num_actions,
            progress=moment,
            score=score,
            labels=labels,
        ),
        "features": Observation(
            routine=fitted_to(options, features),
            board_size=size,
            num_actions=num_actions,
            progress=moment,
            row=ROW,
            score=score,
            labels=labels,
        ),
    }


def _labels(options: Options) -> tuple[str, ...]:
    """A name for each entry of `board`."""
    num_pieces = len(options.pieces)
    num_prey = len(options.prey)
    piece = [
        *numbered("line", LINES, -ROWS),
        *numbered("column", options.width),
        "load",
        *numbered("carried", num_prey),
    ]
    player = [
        *dotted_labels(numbered("piece", num_pieces), piece),
        *numbered("lying", num_prey),
        *numbered("banked", num_prey),
    ]
    return (
        *dotted_labels(("own", "other"), player),
        *dotted_labels(numbered("die", 2), numbered("face", FACES, 1)),
        *numbered("moved_piece", num_pieces),
        "is_mover",
        "moment",
        "own.sets",
        "other.sets",
    )


@inlined
def board_size(num_pieces: int, width: int, num_prey: int) -> int:
    """The number of entries in `board`, which `_labels` names."""
    player_size = num_pieces * (LINES + width + 1 + num_prey) + 2 * num_prey
    return 2 * player_size + 2 * FACES + num_pieces + 4


@inlined
def ratio(integers: Numbers, divisor: int) -> Numbers:
    """The float32 that is nearest to each quotient."""
    return as_float32(integers) / divisor


@inlined
def write_bit_set(out: Array, at: int, count: int, bits: int) -> int:
    """Write a bit set as `count` ones and zeros, and return where they end."""
    for first in range(0, count, LANES):
        write_bits(out, at + first, bits >> first)
    return at + count


@inlined
def write_weights(rules: Record, out: Array, at: int, weights: Array) -> int:
    """Write a list of weights, with an entry for each of a player's prey. Returns where it ends."""
    for first in range(0, rules.prey, LANES):
        write_vector(out, at + first, ratio(read_vector(weights, first), rules.heaviest_prey))
    return at + rules.prey


@inlined
def write_player(rules: Record, state: Record, player: int, out: Array, at: int) -> int:
    """Write a player's block from index `at` on, and return where it ends."""
    for piece in range(pieces(rules)):
        square = state.square[player, piece]
        line_bit = 1 << (ROWS + rules.line[square])
        column_bit = 1 << (LINES + rules.column[square])
        at = write_bit_set(out, at, LINES + rules.width, line_bit | column_bit)
        out[at] = bounded(state.load[player, piece] / (2 * rules.heaviest_prey))
        at = write_weights(rules, out, at + 1, state.carried[player, piece])
    at = write_bit_set(out, at, rules.prey, int64(state.lying[player]))
    return write_weights(rules, out, at, state.banked[player])


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    """Write the entries of `board`.

    They are written eight at a time, and a part may spill into the next. So the order matters.
    """
    at = write_player(rules, state, player, out, 0)
    at = write_player(rules, state, 1 - player, out, at)

    # Three one-hot codes. `(1 << n) >> 1` is bit n - 1, or no bit for a used die or for NOBODY.
    high_die = (1 << state.dice[0]) >> 1
    low_die = (1 << state.dice[1]) >> 1
    moved_piece = (1 << (state.moved_piece - NOBODY)) >> 1
    bits = high_die | (low_die << FACES)
    bits |= moved_piece << (2 * FACES)
    at = write_bit_set(out, at, 2 * FACES + pieces(rules), bits)

    out[at] = state.mover == player
    out[at + 1] = bounded(half_sign(player) * state.moment / rules.limit)
    out[at + 2] = state.sets[player] / rules.sets_to_win
    out[at + 3] = state.sets[1 - player] / rules.sets_to_win


@inlined
def describe_legs(rules: Record, state: Record, legs: Legs, rows: Array) -> None:
    """Write the row of each of `legs`: the leg, and the most promising end to its turn."""
    mover = int64(state.mover)
    leg = legs.landing

    # In each lane, the best second leg so far and what is known of it.
    end = leg
    best_score = WORST
    end_quarters, end_danger, end_prospects = 0, 0.0, 0.0
    least_danger = 1.0
    for piece in next_pieces(rules, state, legs):
        start, directions = second_leg_starts(rules, state, legs, piece)
        while is_any(directions):
            last, is_open, directions = try_second_leg(rules, state, legs, start, directions)
            last_quarters = quarters_done(start, last)
            last_danger = danger(rules, state, mover, last.square, last.load)
            last_prospects = prospects(rules, state, leg.lying, last.square)
            least_danger = where(is_open, min(least_danger, last_danger), least_danger)

            work = (QUARTERS_PER_WIN * turn_result(rules, last) + last_quarters) / 4
            score = (
                work
                + WORK_PER_MOMENT * last.moment
                - WORK_PER_DANGER * last_danger
                + last_prospects
            )
            is_better = is_open & (score > best_score)
            best_score = where(is_better, score, best_score)
            end = where(is_better, last, end)
            end_quarters = where(is_better, last_quarters, end_quarters)
            end_danger = where(is_better, last_danger, end_danger)
            end_prospects = where(is_better, last_prospects, end_prospects)

    # A leg that has no second leg is the end of its turn.
    ends_turn = best_score == WORST
    if is_any(ends_turn):
        leg_danger = danger(rules, state, mover, leg.square, leg.load)
        end_danger = where(ends_turn, leg_danger, end_danger)
        leg_prospects = prospects(rules, state, leg.lying, leg.square)
        end_prospects = where(ends_turn, leg_prospects, end_prospects)

    heaviest = rules.heaviest_prey
    turn_quarters = quarters_done(legs.start, leg) + end_quarters
    end_threat = threat(rules, state, mover, end.lying, end.square, end.load)
    row = (
        1.0,  # legal
        turn_result(rules, end) > 0,  # wins
        turn_result(rules, end) < 0,  # loses
        ratio(leg.taken, heaviest),
        bounded(ratio(leg.banked, 2 * heaviest)),
        ratio(leg.line, ROWS),
        bounded(ratio(turn_quarters, 4 * heaviest)),  # turn_work
        bounded(ratio(end.load, 2 * heaviest)),
        ratio(end.line, ROWS),
        bounded(ratio(end.moment, rules.limit)),
        bounded(4 * as_float32(end_danger)),
        bounded(4 * as_float32(end_threat)),
        bounded(as_float32(end_prospects)),
        bounded(4 * as_float32(min(least_danger, end_danger))),
    )
    actions = ACTIONS_PER_PIECE * legs.piece + legs.choice
    write_rows(rows, actions * ROW_SIZE, row)


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, pointer: Array) -> int:
    size = board_size(rules.pieces, rules.width, rules.prey)
    write_board(rules, state, player, array_at(pointer, 0, size))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, pointer: Array) -> int:
    """Write `board`, and then the rows. A row is zeros unless `player` can take its action now."""
    size = board_size(rules.pieces, rules.width, rules.prey)
    write_board(rules, state, player, array_at(pointer, 0, size))

    rows = array_at(pointer, size, ACTIONS_PER_PIECE * rules.pieces * ROW_SIZE)
    fill(rows, 0, len(rows), 0.0)
    remaining = state.legal if state.phase == DECISION and state.mover == player else 0
    while remaining:
        legs, remaining = try_legs(rules, state, remaining)
        describe_legs(rules, state, legs, rows)
    return 0
