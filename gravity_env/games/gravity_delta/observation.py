"""The `board` and `features` observations of Gravity Delta. Both are fixed for good.

Players come in seat order from the observer on. docs/gravity-delta.md lists every entry.
"""

from numba import float32, int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.interface import MAX_PLAYERS, NOBODY, OBSERVATION_BOUND, Array
from gravity_env.engine.intrinsics import array_at, count_bits, lowest_bit, on_stack
from gravity_env.games.game import Observation
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.outlook import (
    ROUNDS,
    distinct_actions,
    faces,
    first_showing,
    pool,
    pool_bit,
    rush,
)
from gravity_env.games.gravity_delta.records import ACTIONS, FIRST_SHOVE, RULES, STATE
from gravity_env.games.gravity_delta.rules import after_doubles, seat_after, winner
from gravity_env.games.gravity_delta.track import fly, height, pull, space
from gravity_env.games.labels import within

SPACES = 8  # dice and distances are in units of this many spaces
PLAYER = ("space", "gap", "height", "pull", "is_mover", "is_starter")
PER_PLAYER = len(PLAYER) + 2  # with a green and a yellow die
ROW = (
    "legal",
    "result",
    "doubles",
    "moved",
    "doubles_left",
    "end_result",
    "end_height",
    "end_pull",
)
ROW_START = len(ROW)
_FURTHEST = int(OBSERVATION_BOUND * SPACES)


def observations(options: Options) -> dict[str, Observation]:
    size = PER_PLAYER * options.players + 1
    gaps = [f"end_gap_{seats}" for seats in range(1, options.players)]
    row, labels = (*ROW, "end_moved", *gaps), []
    for seats in range(options.players):
        labels += [*within([f"seat_{seats}"], PLAYER), f"green_{seats}", f"yellow_{seats}"]
    return {
        "board": Observation(board, size, ACTIONS, progress=0, labels=(*labels, "doubles")),
        "features": Observation(features, size, ACTIONS, 0, row, labels=(*labels, "doubles")),
    }


@inlined
def scaled(spaces: int) -> float:
    return float32(spaces) * float32(1 / SPACES)


@inlined
def gap(spaces: int) -> float:
    return scaled(max(-_FURTHEST, min(_FURTHEST, spaces)))


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    track, per_track = state.track, float32(1 / rules.home_ship)
    for seats in range(min(rules.players, MAX_PLAYERS)):
        other, at = seat_after(rules, player, seats), PER_PLAYER * seats
        out[at] = float32(space(track, other)) * per_track
        out[at + 1] = gap(space(track, other) - space(track, player))
        out[at + 2] = height(track, other)
        out[at + 3] = pull(track, rules.home_ship, other)
        out[at + 4] = other == state.mover
        out[at + 5] = (other == state.starter) & (state.mover != NOBODY)
        out[at + 6] = scaled(int64(state.green[seats]))
        out[at + 7] = scaled(int64(state.yellow[seats]))
    out[PER_PLAYER * rules.players] = scaled(int64(state.doubles))


@inlined
def result(rules: Record, track: int, player: int) -> int:
    won = winner(rules, track)
    return 0 if won == NOBODY else 1 if won == player else -1


@inlined
def write_rows(rules: Record, state: Record, out: Array, start: int, row_size: int) -> None:
    """Describe what each action does, and where the rest of the round may leave everyone."""
    mover, track = int64(state.mover), state.track
    own, direction = space(track, mover), pull(track, rules.home_ship, mover)
    all_greens, all_yellows = pool(state.green), pool(state.yellow)
    rest = distinct = distinct_actions(state)
    rounds, count = on_stack(ROUNDS), 0
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        row = array_at(out, start + action * row_size, row_size)
        greens, yellows = all_greens, all_yellows
        if action >= FIRST_SHOVE:
            after = after_doubles(rules, track, mover, action, int64(state.doubles))
        else:
            green, yellow = state.green[action >> 2], state.yellow[action & 3]
            greens ^= pool_bit(state.green, action >> 2)
            yellows ^= pool_bit(state.yellow, action & 3)
            after = fly(track, rules.home_ship, mover, (green - yellow) * direction)
            row[2] = scaled(green * (green == yellow))
        row[0] = 1
        row[1] = result(rules, after, mover)
        row[3] = scaled(space(after, mover) - own)
        row[4] = faces(greens) & faces(yellows) != 0
        rounds.track[count], rounds.greens[count], rounds.yellows[count] = after, greens, yellows
        count += 1

    rush(rules, rounds, count, mover, count_bits(rounds.greens[0]) if count else 0)
    rest = distinct
    for index in range(count):
        row, end = array_at(out, start + lowest_bit(rest) * row_size, row_size), rounds.track[index]
        rest &= rest - 1
        row[5] = result(rules, end, mover)
        row[6] = height(end, mover)
        row[7] = pull(end, rules.home_ship, mover)
        row[ROW_START] = gap(space(end, mover) - own)
        for seats in range(1, min(rules.players, MAX_PLAYERS)):
            other = seat_after(rules, mover, seats)
            row[ROW_START + seats] = gap(space(end, other) - space(end, mover))

    rest = state.legal & ~distinct
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        twin = 4 * first_showing(all_greens, state.green[action >> 2])
        twin += first_showing(all_yellows, state.yellow[action & 3])
        for entry in range(ROW_START + min(rules.players, MAX_PLAYERS)):
            out[start + action * row_size + entry] = out[start + twin * row_size + entry]


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, out: Array) -> int:
    write_board(rules, state, player, array_at(out, 0, PER_PLAYER * rules.players + 1))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, out: Array) -> int:
    size, row_size = PER_PLAYER * rules.players + 1, ROW_START + rules.players
    write_board(rules, state, player, array_at(out, 0, size))
    array_at(out, size, ACTIONS * row_size)[:] = 0
    if state.mover == player:
        write_rows(rules, state, out, size, row_size)
    return 0
