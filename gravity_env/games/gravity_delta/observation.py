"""The `board` and `features` observations of Gravity Delta. Both are fixed for good.

Players come in seat order from the observer on. docs/gravity-delta.md lists every entry.
"""

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import DECISION, MAX_PLAYERS, WON, Array, bounded
from gravity_env.engine.intrinsics import array_at, clone, lowest_bit
from gravity_env.games.game import Observation
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import ACTIONS, FIRST_SHOVE, RULES, STATE
from gravity_env.games.gravity_delta.rules import (
    fly,
    pull,
    resolve_doubles,
    seat_after,
)

PER_SPACE = 1 / 8  # the scale of dice and of distances
PER_PLAYER = 8
ROW = ("legal", "wins", "loses", "doubles", "moved", "doubles_left", "end_result", "end_height")
ROW_START = len(ROW)
ROW_PER_PLAYER = ("end_gap", "end_pull")
EMPTY = 99  # sorts after every face


def observations(options: Options) -> dict[str, Observation]:
    size = PER_PLAYER * options.players + 1
    players = [f"{name}_{seat}" for seat in range(options.players) for name in ROW_PER_PLAYER]
    return {
        "board": Observation(board, size, ACTIONS),
        "features": Observation(features, size, ACTIONS, (*ROW, *players)),
    }


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    per_track = 1 / rules.home_ship
    for seats in range(rules.players):
        other, at = seat_after(rules, player, seats), PER_PLAYER * seats
        out[at] = state.spaces[other] * per_track
        out[at + 1] = bounded((state.spaces[other] - state.spaces[player]) * PER_SPACE)
        out[at + 2] = state.heights[other]
        out[at + 3] = pull(rules, state, other)
        out[at + 4] = other == state.mover
        out[at + 5] = other == state.starter and state.mover >= 0
        out[at + 6] = state.green[seats] * PER_SPACE
        out[at + 7] = state.yellow[seats] * PER_SPACE
    out[PER_PLAYER * rules.players] = state.doubles * PER_SPACE


@inlined
def extremes(dice: Array) -> tuple[int, int]:
    """Which of the unused dice of a colour are the lowest and the highest."""
    lowest, highest = 4 * EMPTY, 0
    for die in range(MAX_PLAYERS):  # the die's number rides in the low bits, to spare branches
        lowest = min(lowest, 4 * (dice[die] if dice[die] else EMPTY) + die)
        highest = max(highest, 4 * dice[die] + die)
    return lowest & 3, highest & 3


@inlined
def rush(rules: Record, state: Record) -> None:
    """Guess the rest of the round: each later player takes the pair that carries it furthest."""
    player = seat_after(rules, state.mover, 1)
    while player != state.starter and state.phase != WON:
        direction = pull(rules, state, player)
        low_green, high_green = extremes(state.green)
        low_yellow, high_yellow = extremes(state.yellow)
        green = high_green if direction >= 0 else low_green
        yellow = low_yellow if direction >= 0 else high_yellow
        distance = (state.green[green] - state.yellow[yellow]) * direction
        state.green[green] = state.yellow[yellow] = 0
        fly(rules, state, player, distance)
        player = seat_after(rules, player, 1)


@inlined
def result(state: Record, player: int) -> int:
    return (state.phase == WON) * (1 if state.winner == player else -1)


@inlined
def doubles_left(state: Record) -> bool:
    greens = yellows = 0
    for die in range(MAX_PLAYERS):
        greens |= 1 << state.green[die]
        yellows |= 1 << state.yellow[die]
    return greens & yellows > 1


@inlined
def write_row(rules: Record, state: Record, action: int, direction: int, row: Array) -> None:
    """Describe what an action does, and where a guess at the rest of the round leaves everyone."""
    mover, after = int64(state.mover), clone(state)
    if action >= FIRST_SHOVE:
        resolve_doubles(rules, after, action, int64(state.doubles))
    else:
        green, yellow = state.green[action >> 2], state.yellow[action & 3]
        after.green[action >> 2] = after.yellow[action & 3] = 0
        fly(rules, after, mover, (green - yellow) * direction)
        row[3] = green * PER_SPACE * (green == yellow)
    row[0] = 1
    row[1] = result(after, mover) > 0
    row[2] = result(after, mover) < 0
    row[4] = (after.spaces[mover] - state.spaces[mover]) * PER_SPACE
    row[5] = doubles_left(after)
    rush(rules, after)
    row[6] = result(after, mover)
    row[7] = after.heights[mover]
    for seats in range(rules.players):
        other = seat_after(rules, mover, seats)
        since = after.spaces[mover] if seats else state.spaces[mover]
        row[ROW_START + 2 * seats] = bounded((after.spaces[other] - since) * PER_SPACE)
        row[ROW_START + 2 * seats + 1] = pull(rules, after, other)


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, pointer: Array) -> int:
    write_board(rules, state, player, array_at(pointer, PER_PLAYER * rules.players + 1))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, pointer: Array) -> int:
    size, row_size = PER_PLAYER * rules.players + 1, ROW_START + 2 * rules.players
    out = array_at(pointer, size + ACTIONS * row_size)
    for index in range(len(out)):
        out[index] = 0
    write_board(rules, state, player, out)
    direction = pull(rules, state, player)
    rest = state.legal if state.phase == DECISION and state.mover == player else 0
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        at = size + action * row_size
        write_row(rules, state, action, direction, out[at : at + row_size])
    return 0
