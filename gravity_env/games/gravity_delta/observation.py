"""The `board` and `features` observations of Gravity Delta. Both are fixed for good.

Players come in seat order from the observer on. docs/gravity-delta.md lists every entry.
"""

import numpy as np
from numba import float32, int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.grids import (
    SIDE,
    Grid,
    bit_set,
    clip,
    columns,
    full,
    in_each_row,
    rows,
    transposed,
    where,
    write_grid,
)
from gravity_env.engine.interface import NOBODY, OBSERVATION_BOUND, Array
from gravity_env.engine.intrinsics import array_at, count_bits, lowest_bit
from gravity_env.games.encoding import within
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    ACTIONS,
    FIRST_SHOVE,
    OF_A_GREEN,
    OF_A_YELLOW,
    RULES,
    STATE,
    on_track,
)
from gravity_env.games.gravity_delta.rollout import rush
from gravity_env.games.gravity_delta.rules import (
    after_doubles,
    after_move,
    doubles,
    pairs,
    seat_after,
    winner,
)
from gravity_env.games.gravity_delta.track import level_of, marker, pull, seen_from, space
from gravity_env.games.observations import Observation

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
_ONE, _PER_SPACE = np.float32(1), np.float32(1 / SPACES)
_OBSERVER = 0  # in a track that is `seen_from` it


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
def gap(spaces: Grid) -> Grid:
    return clip(spaces, -_FURTHEST, _FURTHEST)


@inlined
def side_by_side(a: Grid, b: Grid, c: Grid, d: Grid) -> Grid:
    """A column of each."""
    return where(columns() < 2, where(columns() == 0, a, b), where(columns() == 2, c, d))


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    """Each row of the grids is about one player."""
    track, shape = seen_from(state.track, rules.players, player), (rules.players, SIDE)
    levels, seats = transposed(in_each_row(track)), seat_after(rules, player, rows())
    spaces, pulls = levels >> 2, pull(in_each_row(track), rules.home_ship, marker(rows()))
    markers = side_by_side(spaces, gap(spaces - space(track, _OBSERVER)), levels & 3, pulls)
    units = float32(1 / rules.home_ship), _PER_SPACE, _ONE, _ONE
    write_grid(out, 0, PER_PLAYER, markers, units, shape)

    starter = NOBODY if state.mover == NOBODY else state.starter
    greens, yellows = pairs(state)
    turn = side_by_side(seats == state.mover, seats == starter, greens, transposed(yellows))
    write_grid(out, SIDE, PER_PLAYER, turn, (_ONE, _ONE, _PER_SPACE, _PER_SPACE), shape)
    out[PER_PLAYER * rules.players] = state.doubles / SPACES


@inlined
def result(rules: Record, tracks: Grid) -> Grid:
    won = winner(rules, tracks)
    return where(won == NOBODY, 0, where(won == _OBSERVER, 1, -1))


@inlined
def write_four_rows(rules: Record, state: Record, track: int, first: int, out: Array) -> None:
    """Describe the actions from `first` on, and where the rest of the round may leave everyone."""
    greens, yellows = in_each_row(state.green), in_each_row(state.yellow)
    if first >= FIRST_SHOVE:
        after = after_doubles(rules, track, _OBSERVER, first + rows(), int64(state.doubles))
        face, doubles_left = full(0), full(doubles(state))
    else:
        green, yellow = state.green[first >> 2], transposed(yellows)
        after = after_move(rules, track, _OBSERVER, green - yellow)
        greens = where(columns() == first >> 2, 0, greens)
        yellows = where(columns() == rows(), 0, yellows)
        face = where(yellow == green, yellow, 0)
        doubles_left = doubles(state) & ~(OF_A_GREEN << first) & -1 - (OF_A_YELLOW << rows())
    turns = count_bits(bit_set(greens) & 0xF)
    end = rush(rules, after, greens, yellows, turns)

    one, start = marker(_OBSERVER), space(track, _OBSERVER)
    moved, level = (level_of(after, one) >> 2) - start, level_of(end, one)
    legal, size = state.legal >> first >> rows() & 1, ROW_START + rules.players
    at, whole = first * size, (SIDE, SIDE)
    now = side_by_side(legal, result(rules, after), face, moved)
    write_grid(out, at, size, legal * now, (_ONE, _ONE, _PER_SPACE, _PER_SPACE), whole)
    later = side_by_side(
        doubles_left != 0, result(rules, end), level & 3, pull(end, rules.home_ship, one)
    )
    write_grid(out, at + SIDE, size, legal * later, (_ONE, _ONE, _ONE, _ONE), whole)
    gaps = gap((end >> 2) - where(one, start, level >> 2))
    units = _PER_SPACE, _PER_SPACE, _PER_SPACE, _PER_SPACE
    write_grid(out, at + ROW_START, size, legal * gaps, units, (SIDE, rules.players))


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, out: Array) -> int:
    rules = on_track(rules, state)
    write_board(rules, state, player, array_at(out, 0, PER_PLAYER * rules.players + 1))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, out: Array) -> int:
    rules = on_track(rules, state)
    size, row_size = PER_PLAYER * rules.players + 1, ROW_START + rules.players
    write_board(rules, state, player, array_at(out, 0, size))
    by_action = array_at(out, size, ACTIONS * row_size)
    for index in range(len(by_action)):
        by_action[index] = 0
    track = seen_from(state.track, rules.players, player)
    rest = state.legal if state.mover == player else 0
    while rest:
        first = lowest_bit(rest) & -SIDE
        rest &= -1 << first + SIDE
        write_four_rows(rules, state, track, first, by_action)
    return 0
