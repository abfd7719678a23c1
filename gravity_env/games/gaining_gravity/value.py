"""A player's chance to win a set, estimated between two turns as a sum of weighted terms.

    chance = sigmoid(the player's score - the rival's score)
    score = the sum, over the player's terms (index, amount), of WEIGHTS[index] * amount

WEIGHTS holds the tables of SHAPES end to end, each flattened row by row. The first axis of every
table is 0 for the player who is about to throw, and 1 for the one who waits.
"""

import math
from typing import NamedTuple

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import WON, Array
from gravity_env.engine.intrinsics import count_bits, lowest_bit
from gravity_env.games.gaining_gravity.heuristics import prospects, threat
from gravity_env.games.gaining_gravity.options import FIRST_BLUE_LINE, ROWS
from gravity_env.games.gaining_gravity.records import LINES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import half_sign
from gravity_env.games.gaining_gravity.weights import FITTED
from gravity_env.games.tables import Terms, band, bands, read_weights, table_offsets, weighted_sum

# A table is indexed by the band that a number falls in. These are the bands' lowest numbers.
PREY_BANDS = bands(1, 2, 3, 4, 6, 8)
LOAD_BANDS = bands(1, 2, 3, 4, 6)
MARGIN_BANDS = bands(1, 5, 9, 13, 18, 24, 31, 40, 50, 62)
NUM_PREY_BANDS = 7
NUM_LOAD_BANDS = 6
NUM_MARGIN_BANDS = 11
NUM_AMOUNTS = 11

WON_LOG_ODDS = 30.0
MAX_LOG_ODDS = 18.0  # of a set that is not over; extreme options would overshoot this

# The tables. A term's amount is 1 unless the comment names another.
SHAPES = {
    # By the player's lying prey, and by whether its heaviest piece is laden.
    "lying": (2, NUM_PREY_BANDS, 2),
    # By the player's lying prey, and by the rival's.
    "race": (2, NUM_PREY_BANDS, NUM_PREY_BANDS),
    # By the player's lying prey. The amount is its prospects.
    "prospects": (2, NUM_PREY_BANDS),
    # By whether the piece is empty, laden near line 0 or laden far from it; and by the margin,
    # which is the moment that would still be lacking for a tilt after banking.
    "margin": (2, 3, NUM_MARGIN_BANDS),
    # By the margin. The amount is the player's prospects.
    "tilting_prey": (2, NUM_MARGIN_BANDS),
    # By the piece's load, and by the rival piece's.
    "loads": (2, NUM_LOAD_BANDS, NUM_LOAD_BANDS),
    # By whether the piece is empty, laden or heavier than the rival's; and by its line.
    "line": (2, 3, LINES),
    # By the same three cases, and by the rival piece's line.
    "chase": (2, 3, LINES),
    # One weight for each amount of `amount_terms`.
    "amounts": (2, NUM_AMOUNTS),
}
LYING, RACE, PROSPECTS, MARGIN, TILTING_PREY, LOADS, LINE, CHASE, AMOUNTS, SIZE = table_offsets(
    SHAPES
)
WEIGHTS = read_weights(FITTED)


class Standing(NamedTuple):
    """What the terms need to know of one player."""

    waits: int  # 1 if the other player throws next, else 0
    lying: int  # how many of the player's prey lie on the board
    lying_weight: float  # their total weight, scaled by `weight_scale`
    lying_depth: int  # the sum of their distances from line 0
    carried: int  # how many prey the player's pieces carry
    banking: int  # the moment that the player would gain by bringing all its pieces to line 0
    prospects: float  # of the best placed piece
    knock: float  # about how likely the player is to knock a piece that stays where it is
    load: int  # of the heaviest piece
    line: int  # of the heaviest piece
    off_centre: float  # of the heaviest piece: 0 in the middle column, and nearly 1 at the edge


@inlined
def weight_scale(rules: Record) -> float:
    """The factor that makes the tables of the default layout serve for heavier or lighter prey."""
    return 2 / rules.heaviest_prey


@inlined
def lying_prey(rules: Record, layout: Record, lying: int) -> tuple[int, int]:
    """The total weight of a bit set of prey, and the sum of their distances from line 0."""
    weight = depth = 0
    while lying:
        square = layout.prey_square[lowest_bit(lying)]
        lying &= lying - 1
        weight = weight + layout.prey_weight[square]
        depth = depth - rules.line[square]  # prey lies on the negative lines
    return weight, depth


@inlined
def standing(rules: Record, state: Record, player: int) -> Standing:
    lying = int64(state.lying[player])
    knock = best_prospects = 0.0
    carried = banking = heaviest = 0
    for piece in range(pieces(rules)):
        square = int64(state.square[player, piece])
        load = int64(state.load[player, piece])
        knock += threat(rules, state, player, lying, square, load)
        best_prospects = max(best_prospects, prospects(rules, state, lying, square))
        carried += state.carried_count[player, piece]
        line = rules.line[square]
        banking += load * (FIRST_BLUE_LINE - line) - rules.piece_weight * line
        heaviest = piece if load > state.load[player, heaviest] else heaviest

    heaviest_square = state.square[player, heaviest]
    weight, depth = lying_prey(rules, layout_of(rules, state), lying)
    return Standing(
        waits=int64(player != state.mover),
        lying=count_bits(lying),
        lying_weight=weight * weight_scale(rules),
        lying_depth=depth,
        carried=carried,
        banking=banking,
        prospects=best_prospects,
        knock=min(knock, 1.0),
        load=int64(state.load[player, heaviest]),
        line=int64(rules.line[heaviest_square]),
        off_centre=abs(2 * rules.column[heaviest_square] + 1 - rules.width) / rules.width,
    )


# The three functions below add and multiply comparisons, since the search calls them for every
# position and a branch would often be mispredicted. `moment` is toward the half of `own`.


@inlined
def prey_terms(rules: Record, own: Standing, rival: Standing, moment: int) -> Terms:
    """The terms for how near a player is to winning by home or by tilt."""
    lying_row = NUM_PREY_BANDS * own.waits + band(PREY_BANDS, own.lying)
    is_laden = int64(own.load > 0)
    lacking_moment = rules.limit - moment - own.banking
    margin = band(MARGIN_BANDS, int(lacking_moment * weight_scale(rules)))
    banking_case = is_laden + is_laden * (own.line < -2)  # empty, laden and near, laden and far
    return (
        (LYING + 2 * lying_row + is_laden, 1.0),
        (RACE + NUM_PREY_BANDS * lying_row + band(PREY_BANDS, rival.lying), 1.0),
        (PROSPECTS + lying_row, own.prospects),
        (MARGIN + NUM_MARGIN_BANDS * (3 * own.waits + banking_case) + margin, 1.0),
        (TILTING_PREY + NUM_MARGIN_BANDS * own.waits + margin, own.prospects),
    )


@inlined
def piece_terms(rules: Record, own: Standing, rival: Standing) -> Terms:
    """The terms for how a player's heaviest piece stands against the rival's."""
    load = band(LOAD_BANDS, math.ceil(own.load * weight_scale(rules)))
    rival_load = band(LOAD_BANDS, math.ceil(rival.load * weight_scale(rules)))
    row = 3 * own.waits + (own.load > 0) + (own.load > rival.load)  # empty, laden, or heavier
    line_zero = LINES * row + ROWS
    return (
        (LOADS + NUM_LOAD_BANDS * (NUM_LOAD_BANDS * own.waits + load) + rival_load, 1.0),
        (LINE + line_zero + own.line, 1.0),
        (CHASE + line_zero + rival.line, 1.0),
    )


@inlined
def amount_terms(rules: Record, own: Standing, rival: Standing, moment: int) -> Terms:
    """The terms that are linear in an amount. The divisors bring each amount to about 1."""
    first = AMOUNTS + NUM_AMOUNTS * own.waits
    moment_scale = 1 / rules.limit
    return (
        (first, own.lying / 4),
        (first + 1, own.lying_weight / 4),
        (first + 2, own.lying_depth / 16),
        (first + 3, own.carried / 4),
        (first + 4, moment * moment_scale),
        (first + 5, own.banking * moment_scale),
        (first + 6, own.knock),
        (first + 7, own.knock * (moment + own.banking - rival.banking) * moment_scale),
        (first + 8, own.knock * (own.lying - rival.lying) / 4),
        (first + 9, own.off_centre),
        (first + 10, own.off_centre * (own.load > rival.load)),
    )


@inlined
def terms(rules: Record, state: Record, player: int) -> Terms:
    """All the terms of a player's score, for fitting the weights."""
    own, rival = standing(rules, state, player), standing(rules, state, 1 - player)
    moment = half_sign(player) * state.moment
    table_terms = prey_terms(rules, own, rival, moment) + piece_terms(rules, own, rival)
    return table_terms + amount_terms(rules, own, rival, moment)


@inlined
def score(rules: Record, own: Standing, rival: Standing, moment: int, weights: Array) -> float:
    """The weighted sum of `terms`, from standings that both players' scores can share."""
    return (
        weighted_sum(weights, prey_terms(rules, own, rival, moment))
        + weighted_sum(weights, piece_terms(rules, own, rival))
        + weighted_sum(weights, amount_terms(rules, own, rival, moment))
    )


@compiled
def log_odds(rules: Record, state: Record, player: int, weights: Array) -> float:
    """The log-odds that `player` wins a set that is between two turns, or over."""
    if state.phase == WON:
        return WON_LOG_ODDS if state.winner == player else -WON_LOG_ODDS

    own, rival = standing(rules, state, player), standing(rules, state, 1 - player)
    moment = half_sign(player) * state.moment
    odds = score(rules, own, rival, moment, weights) - score(rules, rival, own, -moment, weights)
    return max(-MAX_LOG_ODDS, min(MAX_LOG_ODDS, odds))


@inlined
def sigmoid(odds: float) -> float:
    """The chance that has these log-odds."""
    return 1 / (1 + math.exp(-odds))


@inlined
def match_chance(own_needed: int, rival_needed: int) -> float:
    """The chance to win `own_needed` even sets before the rival wins `rival_needed`.

    With n for `own_needed`, this is the sum over k < `rival_needed` of the chance to lose exactly k
    sets on the way, which is comb(n + k - 1, k) / 2 ** (n + k).
    """
    if own_needed == 0:
        return 1.0
    chance = 0.0
    term = 1 / (1 << own_needed)
    for lost in range(rival_needed):
        chance += term
        term *= (own_needed + lost) / (2 * lost + 2)
    return chance


@routine(RULES, STATE, FLOATS)
def estimate(rules: Record, state: Record, rewards: Array) -> int:
    """Write the reward that each player can expect from the match, if its later sets are even."""
    this_set = sigmoid(log_odds(rules, state, int64(0), WEIGHTS))  # all chances are player 0's
    own_needed = rules.sets_to_win - state.sets[0]
    rival_needed = rules.sets_to_win - state.sets[1]
    after_win = match_chance(own_needed - 1, rival_needed)
    after_loss = match_chance(own_needed, rival_needed - 1)
    match = this_set * after_win + (1 - this_set) * after_loss
    rewards[0], rewards[1] = 2 * match - 1, 1 - 2 * match
    return 0
