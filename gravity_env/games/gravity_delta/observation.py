"""The `board` and `features` observations of Gravity Delta, which never change.

Players come in seat order from the observer on. docs/gravity-delta.md lists every entry. Entries
are worked out as integers in grids, and `write_grid` scales each column as it writes four at once.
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
from gravity_env.games.encoding import dotted_labels
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import (
    ACTIONS,
    DRAFTS_OF_FIRST_GREEN,
    DRAFTS_OF_FIRST_YELLOW,
    FIRST_SHOVE,
    RULES,
    STATE,
    on_track,
)
from gravity_env.games.gravity_delta.rollout import roll_out
from gravity_env.games.gravity_delta.rules import (
    after_doubles,
    after_move,
    draft_faces,
    drafts_of_doubles,
    seat_after,
    winner,
)
from gravity_env.games.gravity_delta.track import (
    HEIGHT_BITS,
    HEIGHT_MASK,
    entry_of,
    marker,
    pull,
    seen_from,
    space,
)
from gravity_env.games.observations import Observation

SPACES_PER_UNIT = 8  # dice and distances are divided by this
PLAYER_ENTRIES = ("space", "gap", "height", "pull", "is_mover", "is_starter")
PER_PLAYER = len(PLAYER_ENTRIES) + 2  # with a green and a yellow die

# An action's row starts with these, and ends with a distance for each player.
ACTION_ENTRIES = (
    "legal",
    "result",
    "doubles",
    "moved",
    "doubles_left",
    "end_result",
    "end_height",
    "end_pull",
)
FIRST_DISTANCE = len(ACTION_ENTRIES)

_FURTHEST = int(OBSERVATION_BOUND * SPACES_PER_UNIT)
_ONE = np.float32(1)
_PER_SPACE = np.float32(1 / SPACES_PER_UNIT)
_OBSERVER = 0  # the observer's seat in a track that is `seen_from` the observer
_FIRST_ROW = 0xF  # of a grid, as a bit set


def observations(options: Options) -> dict[str, Observation]:
    """The two observations by name, with a label for each entry."""
    size = PER_PLAYER * options.players + 1
    gaps = [f"end_gap_{seats}" for seats in range(1, options.players)]
    row = (*ACTION_ENTRIES, "end_moved", *gaps)

    by_seat = []
    for seats in range(options.players):
        by_seat += [
            *dotted_labels([f"seat_{seats}"], PLAYER_ENTRIES),
            f"green_{seats}",
            f"yellow_{seats}",
        ]
    labels = (*by_seat, "doubles")
    return {
        "board": Observation(board, size, ACTIONS, progress=0, labels=labels),
        "features": Observation(features, size, ACTIONS, progress=0, row=row, labels=labels),
    }


@inlined
def bounded(distances: Grid) -> Grid:
    """Distances, clipped so that they stay within the observation's bound once scaled."""
    return clip(distances, -_FURTHEST, _FURTHEST)


@inlined
def side_by_side(first: Grid, second: Grid, third: Grid, fourth: Grid) -> Grid:
    """A grid that takes its first column from `first`, its second from `second`, and so on."""
    return where(
        columns() < 2, where(columns() == 0, first, second), where(columns() == 2, third, fourth)
    )


@inlined
def write_board(rules: Record, state: Record, player: int, out: Array) -> None:
    """Write the `board` observation. Each row of the grids here is about one player."""
    track = seen_from(state.track, rules.players, player)
    shape = (rules.players, SIDE)
    locations = transposed(in_each_row(track))
    seats = seat_after(rules, player, rows())

    # The entries space, gap, height and pull.
    spaces = locations >> HEIGHT_BITS
    pulls = pull(in_each_row(track), rules.home_ship, marker(rows()))
    gaps = bounded(spaces - space(track, _OBSERVER))
    markers = side_by_side(spaces, gaps, locations & HEIGHT_MASK, pulls)
    units = (float32(1 / rules.home_ship), _PER_SPACE, _ONE, _ONE)
    write_grid(out, 0, PER_PLAYER, markers, units, shape)

    # The entries is_mover and is_starter, and the two dice.
    starter = NOBODY if state.mover == NOBODY else state.starter
    greens, yellows = draft_faces(state)
    turn = side_by_side(seats == state.mover, seats == starter, greens, transposed(yellows))
    write_grid(out, SIDE, PER_PLAYER, turn, (_ONE, _ONE, _PER_SPACE, _PER_SPACE), shape)

    out[PER_PLAYER * rules.players] = state.doubles / SPACES_PER_UNIT


@inlined
def result(rules: Record, tracks: Grid) -> Grid:
    """1 if the observer has won, -1 if another player has, and otherwise 0."""
    winners = winner(rules, tracks)
    return where(winners == NOBODY, 0, where(winners == _OBSERVER, 1, -1))


@inlined
def write_four_rows(rules: Record, state: Record, track: int, first: int, out: Array) -> None:
    """Write the rows of the four actions from `first` on, which is a multiple of four.

    `track` is seen from the observer. Each row of the grids here is about one action.
    """
    greens = in_each_row(state.green)
    yellows = in_each_row(state.yellow)
    if first >= FIRST_SHOVE:
        after = after_doubles(rules, track, _OBSERVER, first + rows(), int64(state.doubles))
        doubles_face = full(0)
        doubles_left = full(drafts_of_doubles(state))
    else:
        # The four drafts take the same green die, and each takes the yellow die of its row.
        green_die = first >> 2
        green = state.green[green_die]
        yellow = transposed(yellows)
        after = after_move(rules, track, _OBSERVER, green - yellow)
        greens = where(columns() == green_die, 0, greens)
        yellows = where(columns() == rows(), 0, yellows)
        doubles_face = where(yellow == green, yellow, 0)
        without_green = drafts_of_doubles(state) & ~(DRAFTS_OF_FIRST_GREEN << first)
        # Grids have no `~`, and -1 - x is the same.
        doubles_left = without_green & (-1 - (DRAFTS_OF_FIRST_YELLOW << rows()))

    turns_left = count_bits(bit_set(greens) & _FIRST_ROW)  # one for each green die
    end = roll_out(rules, after, greens, yellows, turns_left)

    own = marker(_OBSERVER)
    start_space = space(track, _OBSERVER)
    moved = (entry_of(after, own) >> HEIGHT_BITS) - start_space
    end_location = entry_of(end, own)
    legal = ((state.legal >> first) >> rows()) & 1  # as a factor, it blanks an illegal action's row
    row_size = FIRST_DISTANCE + rules.players
    offset = first * row_size
    shape = (SIDE, SIDE)

    # The entries legal, result, doubles and moved.
    now = side_by_side(legal, result(rules, after), doubles_face, moved)
    write_grid(out, offset, row_size, legal * now, (_ONE, _ONE, _PER_SPACE, _PER_SPACE), shape)

    # The entries doubles_left, end_result, end_height and end_pull.
    later = side_by_side(
        doubles_left != 0,
        result(rules, end),
        end_location & HEIGHT_MASK,
        pull(end, rules.home_ship, own),
    )
    write_grid(out, offset + SIDE, row_size, legal * later, (_ONE, _ONE, _ONE, _ONE), shape)

    # The entry end_moved in the observer's column, and an end_gap in each of the others.
    gaps = bounded((end >> HEIGHT_BITS) - where(own, start_space, end_location >> HEIGHT_BITS))
    units = (_PER_SPACE, _PER_SPACE, _PER_SPACE, _PER_SPACE)
    write_grid(out, offset + FIRST_DISTANCE, row_size, legal * gaps, units, (SIDE, rules.players))


@routine(RULES, STATE, int64, FLOATS)
def board(rules: Record, state: Record, player: int, out: Array) -> int:
    rules = on_track(rules, state)
    write_board(rules, state, player, array_at(out, 0, PER_PLAYER * rules.players + 1))
    return 0


@routine(RULES, STATE, int64, FLOATS)
def features(rules: Record, state: Record, player: int, out: Array) -> int:
    """Write the board, and then a row for each action, which is 0 unless `player` can take it."""
    rules = on_track(rules, state)
    board_size = PER_PLAYER * rules.players + 1
    row_size = FIRST_DISTANCE + rules.players
    write_board(rules, state, player, array_at(out, 0, board_size))

    by_action = array_at(out, board_size, ACTIONS * row_size)
    for index in range(len(by_action)):
        by_action[index] = 0

    track = seen_from(state.track, rules.players, player)
    remaining = state.legal if state.mover == player else 0
    while remaining:
        first = lowest_bit(remaining) & -SIDE  # rounded down to a multiple of four
        remaining &= -1 << (first + SIDE)
        write_four_rows(rules, state, track, first, by_action)
    return 0
