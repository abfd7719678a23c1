"""A player's chance to win a set, estimated between two turns as a sum of weighted terms.

The log-odds are one player's score less the other's. Every table has two halves: for the player
who is about to throw, and for the one who waits.
"""

import math
from typing import NamedTuple

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import WON, Array
from gravity_env.engine.intrinsics import count_bits, lowest_bit
from gravity_env.games.gaining_gravity.heuristics import prospects, threat
from gravity_env.games.gaining_gravity.options import ROWS
from gravity_env.games.gaining_gravity.records import LINES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import side
from gravity_env.games.gaining_gravity.weights import FITTED
from gravity_env.games.tables import Terms, band, bands, read_weights, starts, total

PREY_BANDS = bands(1, 2, 3, 4, 6, 8)
LOAD_BANDS = bands(1, 2, 3, 4, 6)
MARGIN_BANDS = bands(1, 5, 9, 13, 18, 24, 31, 40, 50, 62)
CERTAIN = 30.0  # the log-odds of a set that is won
LIKELIEST = 18.0  # and the most for one that is not, which extreme options would overshoot

SHAPES = {
    "lying": (2, 7, 2),  # by its prey left lying, and whether it carries any
    "race": (2, 7, 7),  # by its prey left lying, and its rival's
    "prospects": (2, 7),  # times its prospects, by its prey left lying
    "margin": (2, 3, 11),  # by how it stands to bank, and the moment then lacking for a tilt
    "tilting_prey": (2, 11),  # times its prospects, by that moment
    "loads": (2, 6, 6),  # by its load and its rival's
    "line": (2, 3, LINES),  # by whether it is empty, laden or the heavier, and its line
    "chase": (2, 3, LINES),  # by the same, and its rival's line
    "amounts": (2, 11),  # times the plain amounts of `amount_terms`
}
LYING, RACE, PROSPECTS, MARGIN, TILTING_PREY, LOADS, LINE, CHASE, AMOUNTS, SIZE = starts(SHAPES)
WEIGHTS = read_weights(FITTED)


class Standing(NamedTuple):
    """What the terms need to know of one player."""

    waits: int  # 1 if the other player throws next, else 0
    lying: int  # how many of its prey
    lying_weight: float  # scaled by `per_weight`
    lying_depth: int  # the sum of their distances from line 0
    carried: int  # how many of its prey
    banking: int  # the moment that it would gain with all its pieces on line 0
    prospects: float  # of its best placed piece
    knock: float  # about how likely it is to knock a piece that stays where it is
    load: int  # of its heaviest piece, as are the next two
    line: int
    off_centre: float


@inlined
def per_weight(rules: Record) -> float:
    """The unit that makes the tables of the default layout serve for heavier or lighter prey."""
    return 2 / rules.heaviest_prey


@inlined
def lying_prey(rules: Record, layout: Record, lying: int) -> tuple[int, int]:
    """The total weight of a set of prey, and the sum of their distances from line 0."""
    weight = depth = 0
    while lying:
        square = layout.prey_square[lowest_bit(lying)]
        lying &= lying - 1
        weight, depth = weight + layout.prey_weight[square], depth - rules.line[square]
    return weight, depth


@inlined
def standing(rules: Record, state: Record, player: int) -> Standing:
    lying = int64(state.lying[player])
    knock = near_prey = 0.0
    carried = banking = heaviest = 0
    for piece in range(pieces(rules)):
        square, load = int64(state.square[player, piece]), int64(state.load[player, piece])
        knock += threat(rules, state, player, lying, square, load)
        near_prey = max(near_prey, prospects(rules, state, lying, square))
        carried += state.carried_count[player, piece]
        banking += load * (6 - rules.line[square]) - rules.piece_weight * rules.line[square]
        heaviest = piece if load > state.load[player, heaviest] else heaviest
    square = state.square[player, heaviest]
    weight, depth = lying_prey(rules, layout_of(rules, state), lying)
    return Standing(
        int64(player != state.mover),
        count_bits(lying),
        weight * per_weight(rules),
        depth,
        carried,
        banking,
        near_prey,
        min(knock, 1.0),
        int64(state.load[player, heaviest]),
        int64(rules.line[square]),
        abs(2 * rules.column[square] + 1 - rules.width) / rules.width,
    )


@inlined
def prey_terms(rules: Record, own: Standing, rival: Standing, moment: int) -> Terms:
    """How near a player is to winning by home or by tilt."""
    left, laden = 7 * own.waits + band(PREY_BANDS, own.lying), int64(own.load > 0)
    margin = band(MARGIN_BANDS, int((rules.limit - moment - own.banking) * per_weight(rules)))
    to_bank = laden + laden * (own.line < -2)
    return (
        (LYING + 2 * left + laden, 1.0),
        (RACE + 7 * left + band(PREY_BANDS, rival.lying), 1.0),
        (PROSPECTS + left, own.prospects),
        (MARGIN + 11 * (3 * own.waits + to_bank) + margin, 1.0),
        (TILTING_PREY + 11 * own.waits + margin, own.prospects),
    )


@inlined
def piece_terms(rules: Record, own: Standing, rival: Standing) -> Terms:
    """How a player's heaviest piece stands against its rival's."""
    load = band(LOAD_BANDS, math.ceil(own.load * per_weight(rules)))
    rival_load = band(LOAD_BANDS, math.ceil(rival.load * per_weight(rules)))
    row = LINES * (3 * own.waits + (own.load > 0) + (own.load > rival.load)) + ROWS
    return (
        (LOADS + 6 * (6 * own.waits + load) + rival_load, 1.0),
        (LINE + row + own.line, 1.0),
        (CHASE + row + rival.line, 1.0),
    )


@inlined
def amount_terms(rules: Record, own: Standing, rival: Standing, moment: int) -> Terms:
    first, per_moment = AMOUNTS + 11 * own.waits, 1 / rules.limit
    return (
        (first, own.lying / 4),
        (first + 1, own.lying_weight / 4),
        (first + 2, own.lying_depth / 16),
        (first + 3, own.carried / 4),
        (first + 4, moment * per_moment),
        (first + 5, own.banking * per_moment),
        (first + 6, own.knock),
        (first + 7, own.knock * (moment + own.banking - rival.banking) * per_moment),
        (first + 8, own.knock * (own.lying - rival.lying) / 4),
        (first + 9, own.off_centre),
        (first + 10, own.off_centre * (own.load > rival.load)),
    )


@inlined
def terms(rules: Record, state: Record, player: int) -> Terms:
    """The terms of a player's score, one by one."""
    own, rival = standing(rules, state, player), standing(rules, state, 1 - player)
    moment = side(player) * state.moment
    tabled = prey_terms(rules, own, rival, moment) + piece_terms(rules, own, rival)
    return tabled + amount_terms(rules, own, rival, moment)


@inlined
def score(rules: Record, own: Standing, rival: Standing, moment: int, weights: Array) -> float:
    """The weighted sum of `terms`, from standings that both players' scores can share."""
    return (
        total(weights, prey_terms(rules, own, rival, moment))
        + total(weights, piece_terms(rules, own, rival))
        + total(weights, amount_terms(rules, own, rival, moment))
    )


@compiled
def log_odds(rules: Record, state: Record, player: int, weights: Array) -> float:
    """The log-odds that `player` wins a set that is between two turns, or over."""
    if state.phase == WON:
        return CERTAIN if state.winner == player else -CERTAIN
    own, rival = standing(rules, state, player), standing(rules, state, 1 - player)
    moment = side(player) * state.moment
    odds = score(rules, own, rival, moment, weights) - score(rules, rival, own, -moment, weights)
    return max(-LIKELIEST, min(LIKELIEST, odds))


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
