"""Each player's chance to win, estimated between two rounds from fitted tables.

A player's logit is the sum of its `terms`, and the chances are the softmax of the logits. A *place*
is a player's position in the coming round's order, from 0 for the starter. The *stage* says how far
the leader is from the Home Ship, from 0 for the nearest.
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
from gravity_env.games.tables import Terms, band, bands, read_weights, table_offsets, weighted_sum
from gravity_env.games.values import Chances

STAGE_BANDS = bands(4, 7, 11, 17)
DISTANCE_BANDS = bands(2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16)
GAP_BANDS = bands(1, 2, 3, 5, 7, 10)

# A marker's role in a stack. For a rider, it matters whether the bottom marker moves before it.
ALONE, CARRIES, RIDES_EARLIER, RIDES_LATER, IN_HOLE = range(5)

# The lengths of the tables' axes.
_PLACES = 4
_STAGES = 5
_COARSE_STAGES = 3  # stage // 2
_DISTANCES = 12
_ROLES = 5
_GAPS = 13  # six bands behind, the same space, and six bands ahead
_NO_GAP = 6

# Each table's first axis is for three or four players. "Homeward" is whether the pull is forward.
SHAPES = {
    "distance": (2, _PLACES, 2, _DISTANCES),  # place, homeward, distance to the Home Ship
    "place": (2, _STAGES, 2, _PLACES),  # stage, homeward, place
    "stack": (2, _STAGES, 2, _ROLES),  # stage, homeward, role
    "lag": (2, _STAGES),  # stage; the weight is multiplied by the root of the distance
    "rival": (2, _COARSE_STAGES, 2, _GAPS),  # stage, whether the rival moves later, its lead
}
DISTANCE, PLACE, STACK, LAG, RIVAL, SIZE = table_offsets(SHAPES)
WEIGHTS = read_weights(FITTED)


@inlined
def place_of(rules: Record, state: Record, player: int) -> int:
    # This is `(player - starter) % players` without a division.
    return player - state.starter + rules.players * (player < state.starter)


@inlined
def stage_of(rules: Record, track: int) -> int:
    leader_space = max(space(track, 0), space(track, 1), space(track, 2), space(track, 3))
    return band(STAGE_BANDS, rules.home_ship - leader_space)


@inlined
def role_in_stack(rules: Record, state: Record, player: int) -> int:
    if height(state.track, player):
        carrier = first_cell(bottom_of(in_each_row(state.track), space(state.track, player)))
        carrier_is_later = place_of(rules, state, carrier) > place_of(rules, state, player)
        return RIDES_EARLIER + carrier_is_later  # or RIDES_LATER, without a branch
    if space(state.track, player) == BLACK_HOLE:
        return IN_HOLE
    return CARRIES if count_riders(state.track, player) else ALONE


@inlined
def rival_term(
    rules: Record, state: Record, player: int, seats: int, row: int
) -> tuple[int, float]:
    """The term for the rival `seats` after `player`. Its amount is 0 if there is no such seat.

    `row` is the flat index along the first two axes of the table "rival".
    """
    rival = seat_after(rules, player, seats)
    gap = space(state.track, rival) - space(state.track, player)
    column = _NO_GAP + band(GAP_BANDS, gap) - band(GAP_BANDS, -gap)

    # The two booleans serve as numbers, so that the search's leaves take no branch on them.
    moves_later = place_of(rules, state, player) + seats < rules.players
    is_seated = seats < rules.players
    return RIVAL + _GAPS * (2 * row + moves_later) + column, 1.0 * is_seated


@inlined
def terms(rules: Record, state: Record, player: int) -> Terms:
    """The terms of a player's logit: one from each table in SHAPES, and one for each rival."""
    extra_players = rules.players - 3
    place = place_of(rules, state, player)
    to_home = rules.home_ship - space(state.track, player)
    stage = stage_of(rules, state.track)
    homeward = int64(pull_on(state.track, rules.home_ship, player) > 0)

    # Flat indices along the tables' leading axes.
    stage_row = 2 * (_STAGES * extra_players + stage) + homeward
    rival_row = _COARSE_STAGES * extra_players + (stage >> 1)
    distance_row = 2 * (_PLACES * extra_players + place) + homeward
    return (
        (DISTANCE + _DISTANCES * distance_row + band(DISTANCE_BANDS, to_home), 1.0),
        (PLACE + _PLACES * stage_row + place, 1.0),
        (STACK + _ROLES * stage_row + role_in_stack(rules, state, player), 1.0),
        (LAG + _STAGES * extra_players + stage, math.sqrt(to_home)),
        # Without `int64`, Numba would compile the callee once for each literal.
        rival_term(rules, state, player, int64(1), rival_row),
        rival_term(rules, state, player, int64(2), rival_row),
        rival_term(rules, state, player, int64(3), rival_row),
    )


@inlined
def strength(rules: Record, state: Record, player: int, weights: Array) -> float:
    """A number in proportion to a player's chance: exp(logit) while the game goes on."""
    if state.phase == WON or player >= rules.players:
        return 1.0 * (player == state.winner)  # 1 for the winner; 0 for a loser or an empty seat
    return math.exp(weighted_sum(weights, terms(rules, state, player)))


@compiled
def win_chances(rules: Record, state: Record, weights: Array) -> Chances:
    """The chances by seat in a game that is between two rounds, or over."""
    strength_0 = strength(rules, state, int64(0), weights)
    strength_1 = strength(rules, state, int64(1), weights)
    strength_2 = strength(rules, state, int64(2), weights)
    strength_3 = strength(rules, state, int64(3), weights)
    scale = 1 / (strength_0 + strength_1 + strength_2 + strength_3)
    return strength_0 * scale, strength_1 * scale, strength_2 * scale, strength_3 * scale


@routine(RULES, STATE, FLOATS)
def estimate(rules: Record, state: Record, rewards: Array) -> int:
    """Write each player's expected reward, ignoring any dice of the coming round."""
    chances = win_chances(on_track(rules, state), state, WEIGHTS)
    for player in range(rules.players):
        rewards[player] = (rules.players * chances[player] - 1) / (rules.players - 1)
    return 0
