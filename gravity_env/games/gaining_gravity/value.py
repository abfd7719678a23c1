"""A player's chance to win a set, estimated between two turns from hand-written terms.

The log-odds are one player's score less the other's. Every table has two halves: for the player
who is about to throw, and for the one who waits.
"""

import math

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import WON, Array
from gravity_env.engine.intrinsics import count_bits
from gravity_env.games.gaining_gravity.options import ROWS
from gravity_env.games.gaining_gravity.outlook import prospects, threat
from gravity_env.games.gaining_gravity.records import LINES, RULES, STATE, pieces
from gravity_env.games.gaining_gravity.rules import side
from gravity_env.games.gaining_gravity.weights import FITTED
from gravity_env.games.tables import Terms, band, bands, read_weights, starts, total

PREY_BANDS = bands(1, 2, 3, 4, 6, 8)
LOAD_BANDS = bands(1, 2, 3, 4, 6)
MARGIN_BANDS = bands(1, 5, 9, 13, 18, 24, 31, 40, 50, 62)
CERTAIN = 30.0  # the log-odds of a set that is won

SHAPES = {
    "lying": (2, 7, 2),  # by its prey left lying, and whether it carries any
    "prospects": (2, 7),  # times its prospects, by its prey left lying
    "loads": (2, 6, 6),  # by its load and its rival's
    "line": (2, 3, LINES),  # by whether it is empty, laden or the heavier, and its line
    "margin": (2, 3, 11),  # by how it stands to bank, and the moment then lacking for a tilt
    "amounts": (2, 9),  # times the plain amounts at the end of `terms`
}
LYING, PROSPECTS, LOADS, LINE, MARGIN, AMOUNTS, SIZE = starts(SHAPES)
WEIGHTS = read_weights(FITTED)


@inlined
def heaviest_piece(rules: Record, state: Record, player: int) -> int:
    heaviest = 0
    for piece in range(1, pieces(rules)):
        if state.load[player, piece] > state.load[player, heaviest]:
            heaviest = piece
    return heaviest


@inlined
def terms(rules: Record, state: Record, player: int) -> Terms:
    """The terms of a player's score. Where a term needs one piece, that is its heaviest."""
    waits, lying = int64(player != state.mover), int64(state.lying[player])
    knock = near_prey = 0.0
    carried = banking = 0
    for piece in range(pieces(rules)):
        square, load = state.square[player, piece], state.load[player, piece]
        knock += threat(rules, state, player, square, load)
        near_prey = max(near_prey, prospects(rules, lying, square))
        carried += state.carried_count[player, piece]
        banking += load * (6 - rules.line[square]) - rules.piece_weight * rules.line[square]

    piece = heaviest_piece(rules, state, player)
    square, load = state.square[player, piece], state.load[player, piece]
    rival_load = state.load[1 - player, heaviest_piece(rules, state, 1 - player)]
    line, laden, heavier = rules.line[square], int64(load > 0), int64(load > rival_load)
    off_centre = abs(2 * rules.column[square] + 1 - rules.width) / rules.width
    moment, knock = side(player) * state.moment, min(knock, 1.0)

    per_weight = 2 / rules.heaviest_prey  # the bands are for layouts whose heaviest prey weighs 2
    left = 7 * waits + band(PREY_BANDS, count_bits(lying))
    own_band = band(LOAD_BANDS, math.ceil(load * per_weight))
    rival_band = band(LOAD_BANDS, math.ceil(rival_load * per_weight))
    margin = band(MARGIN_BANDS, int((rules.limit - moment - banking) * per_weight))
    to_bank = laden + laden * (line < -2)
    amounts = AMOUNTS + 9 * waits
    return (
        (LYING + 2 * left + laden, 1.0),
        (PROSPECTS + left, near_prey),
        (LOADS + 6 * (6 * waits + own_band) + rival_band, 1.0),
        (LINE + LINES * (3 * waits + laden + heavier) + line + ROWS, 1.0),
        (MARGIN + 11 * (3 * waits + to_bank) + margin, 1.0),
        (amounts, count_bits(lying) / 4),
        (amounts + 1, carried / 4),
        (amounts + 2, moment / rules.limit),
        (amounts + 3, banking / rules.limit),
        (amounts + 4, knock),
        (amounts + 5, knock * moment / rules.limit),
        (amounts + 6, knock * (count_bits(lying) - count_bits(state.lying[1 - player])) / 4),
        (amounts + 7, off_centre),
        (amounts + 8, off_centre * heavier),
    )


@compiled
def log_odds(rules: Record, state: Record, player: int, weights: Array) -> float:
    """The log-odds that `player` wins a set that is between two turns, or over."""
    if state.phase == WON:
        return CERTAIN if state.winner == player else -CERTAIN
    own, rival = terms(rules, state, player), terms(rules, state, 1 - player)
    return total(weights, own) - total(weights, rival)


@inlined
def as_chance(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


@inlined
def match_chance(own_needed: int, rival_needed: int) -> float:
    """The chance to win that many even sets before the rival wins its number."""
    if own_needed == 0:
        return 1.0
    chance, way = 0.0, 1 / (1 << own_needed)
    for lost in range(rival_needed):
        chance += way
        way *= (own_needed + lost) / (2 * lost + 2)
    return chance


@routine(RULES, STATE, FLOATS)
def estimate(rules: Record, state: Record, rewards: Array) -> int:
    """The rewards to expect from the match, taking its later sets to be even."""
    this_set = as_chance(log_odds(rules, state, int64(0), WEIGHTS))
    own, rival = rules.sets_to_win - state.sets[0], rules.sets_to_win - state.sets[1]
    match = this_set * match_chance(own - 1, rival) + (1 - this_set) * match_chance(own, rival - 1)
    rewards[0], rewards[1] = 2 * match - 1, 1 - 2 * match
    return 0
