"""Each player's chance to win, estimated between two rounds as a sum of weighted terms.

The chances are the softmax of the players' scores. Three and four players have their own weights.
A *place* is a player's turn in the coming round, and the *stage* is how near the leader is to home.
"""

import math

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.grids import first_cell, in_each_row
from gravity_env.engine.interface import WON, Array
from gravity_env.games.gravity_delta.records import RULES, STATE, on_track
from gravity_env.games.gravity_delta.rules import seat_after
from gravity_env.games.gravity_delta.track import (
    BLACK_HOLE,
    bottom_of,
    count_riders,
    height,
    pull_on,
    space,
)
from gravity_env.games.gravity_delta.weights import FITTED
from gravity_env.games.tables import Terms, band, bands, read_weights, starts, total
from gravity_env.games.values import Chances

STAGE_BANDS = bands(4, 7, 11, 17)
DISTANCE_BANDS = bands(2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16)
GAP_BANDS = bands(1, 2, 3, 5, 7, 10)
ALONE, CARRIES, RIDES_EARLIER, RIDES_LATER, IN_HOLE = range(5)  # who moves first matters to a rider

SHAPES = {
    "distance": (2, 4, 2, 12),  # by its place, whether it is pulled homeward, and its way to go
    "place": (2, 5, 2, 4),  # by the stage, that pull, and its place
    "stack": (2, 5, 2, 5),  # by the stage, that pull, and its part in a stack
    "lag": (2, 5),  # times the root of its way to go, by the stage
    "rival": (2, 3, 2, 13),  # for each rival: by the stage, who moves first, and the gap
}
DISTANCE, PLACE, STACK, LAG, RIVAL, SIZE = starts(SHAPES)
WEIGHTS = read_weights(FITTED)


@inlined
def place_of(rules: Record, state: Record, player: int) -> int:
    return player - state.starter + rules.players * (player < state.starter)


@inlined
def stage_of(rules: Record, track: int) -> int:
    front = max(space(track, 0), space(track, 1), space(track, 2), space(track, 3))
    return band(STAGE_BANDS, rules.home_ship - front)


@inlined
def part_in_stack(rules: Record, state: Record, player: int) -> int:
    if height(state.track, player):
        carrier = first_cell(bottom_of(in_each_row(state.track), space(state.track, player)))
        return RIDES_EARLIER + (place_of(rules, state, carrier) > place_of(rules, state, player))
    if space(state.track, player) == BLACK_HOLE:
        return IN_HOLE
    return CARRIES if count_riders(state.track, player) else ALONE


@inlined
def rival_term(
    rules: Record, state: Record, player: int, seats: int, row: int
) -> tuple[int, float]:
    """The term for the rival `seats` after `player`, which is nothing if there is no such seat."""
    rival = seat_after(rules, player, seats)
    gap = space(state.track, rival) - space(state.track, player)
    column = 6 + band(GAP_BANDS, gap) - band(GAP_BANDS, -gap)
    later = place_of(rules, state, player) + seats < rules.players
    return RIVAL + 13 * (2 * row + later) + column, 1.0 * (seats < rules.players)


@inlined
def terms(rules: Record, state: Record, player: int) -> Terms:
    """The terms of a player's score. Without `int64`, Numba compiles a callee for each literal."""
    extra_players, place = rules.players - 3, place_of(rules, state, player)
    to_go, stage = rules.home_ship - space(state.track, player), stage_of(rules, state.track)
    homeward = int64(pull_on(state.track, rules.home_ship, player) > 0)
    row, rival_row = 2 * (5 * extra_players + stage) + homeward, 3 * extra_players + (stage >> 1)
    return (
        (
            DISTANCE
            + 12 * (2 * (4 * extra_players + place) + homeward)
            + band(DISTANCE_BANDS, to_go),
            1.0,
        ),
        (PLACE + 4 * row + place, 1.0),
        (STACK + 5 * row + part_in_stack(rules, state, player), 1.0),
        (LAG + 5 * extra_players + stage, math.sqrt(to_go)),
        rival_term(rules, state, player, int64(1), rival_row),
        rival_term(rules, state, player, int64(2), rival_row),
        rival_term(rules, state, player, int64(3), rival_row),
    )


@inlined
def strength(rules: Record, state: Record, player: int, weights: Array) -> float:
    """A number that is in proportion to a player's chance."""
    if state.phase == WON or player >= rules.players:
        return 1.0 * (player == state.winner)
    return math.exp(total(weights, terms(rules, state, player)))


@compiled
def win_chances(rules: Record, state: Record, weights: Array) -> Chances:
    """The chances by seat in a game that is between two rounds, or over."""
    a = strength(rules, state, int64(0), weights)
    b = strength(rules, state, int64(1), weights)
    c = strength(rules, state, int64(2), weights)
    d = strength(rules, state, int64(3), weights)
    share = 1 / (a + b + c + d)
    return a * share, b * share, c * share, d * share


@routine(RULES, STATE, FLOATS)
def estimate(rules: Record, state: Record, rewards: Array) -> int:
    """The rewards to expect, whatever part of the coming round's dice has been thrown."""
    chances = win_chances(on_track(rules, state), state, WEIGHTS)
    for player in range(rules.players):
        rewards[player] = (rules.players * chances[player] - 1) / (rules.players - 1)
    return 0
