"""Quick estimates of what the next turn may bring, for observations and for bots.

The chances are those of an otherwise empty board, so they ignore whatever could block a leg.
"""

from numba import int64

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.vector_memory import look_up
from gravity_env.engine.vectors import Numbers, as_float32, as_float64, count_members, is_any, where
from gravity_env.games.gaining_gravity.levels import LEVEL_PREY
from gravity_env.games.gaining_gravity.records import (
    PREY_GROUP,
    in_group,
    layout_of,
    pieces,
    prey_groups,
)

EMPTY_SUM = -0.0  # the compiler can drop an addition to -0.0, but not one to 0.0
CHANCE_PER_ROUTE = 2 / 36  # a route of two legs takes two given faces, in either order
EXACT_ROUTES = 5  # up to so many, multiplying CHANCE_PER_ROUTE rounds as adding it up does


@inlined
def knock_chance(
    rules: Record, layout: Record, hunter: Numbers, lying: Numbers, target: Numbers, gap: Numbers
) -> Numbers:
    """About how likely a piece on the square `hunter` is to knock one on `target` in its next turn.

    Both squares are from the target's seat, and `lying` is a bit set of the hunter's prey. `gap` is
    by how much the target's load exceeds the hunter's.
    """
    # A hunter that is too light may take a prey with one leg, and be heavy enough for the other.
    # Each prey that allows this is a route. Without `carry` the loop is empty, and there is none.
    heavy_enough = 0
    for weight in range(rules.heaviest_prey * rules.carry):
        heavy_enough |= where(gap == weight, layout.heavier[weight], 0)
    near_hunter = look_up(layout.rival_prey_in_line, hunter)
    near_target = look_up(layout.rival_prey_in_line, target)
    routes = count_members(lying & heavy_enough & near_hunter & near_target)

    # The observations are defined by adding the routes' chances one at a time, to the last bit.
    direct_chance = look_up(rules.reach, hunter, target)
    chance = where(gap < 0, direct_chance, min(routes, EXACT_ROUTES) * CHANCE_PER_ROUTE)
    while is_any(routes > EXACT_ROUTES):
        chance += where(routes > EXACT_ROUTES, CHANCE_PER_ROUTE, 0.0)
        routes -= 1
    return chance


@inlined
def danger(rules: Record, state: Record, player: int, square: Numbers, load: Numbers) -> Numbers:
    """About how likely a piece of `player`'s, on `square` with `load`, is to be knocked."""
    rival = 1 - player
    layout = layout_of(rules, state)
    lying = int64(state.lying[rival])

    chance = EMPTY_SUM
    for piece in range(pieces(rules)):
        hunter = rules.last_square - state.square[rival, piece]
        gap = load - state.load[rival, piece]
        chance += knock_chance(rules, layout, hunter, lying, square, gap)
    return chance


@inlined
def threat(
    rules: Record, state: Record, player: int, lying: Numbers, square: Numbers, load: Numbers
) -> Numbers:
    """About how likely a piece of `player`'s, on `square` with `load`, is to knock a rival piece.

    The rival's pieces are taken to stay where they are. `lying` is a bit set of the player's prey,
    less any on `square`.
    """
    rival = 1 - player
    layout = layout_of(rules, state)
    hunter = rules.last_square - square

    chance = EMPTY_SUM
    for piece in range(pieces(rules)):
        target = int64(state.square[rival, piece])
        gap = state.load[rival, piece] - load
        chance += knock_chance(rules, layout, hunter, lying, target, gap)
    return chance


@inlined
def group_prospects(
    rules: Record, layout: Record, lying: Numbers, square: Numbers, group: int
) -> Numbers:
    """What the table `rules.prospects` would hold for this layout and group, to the last bit."""
    work = 0
    for prey in range(PREY_GROUP * group, PREY_GROUP * (group + 1)):
        prey_square = layout.prey_square[prey]
        throws = look_up(rules.reaching_throws, prey_square, square)
        lies_elsewhere = (lying >> prey) & (prey_square != square)
        work += where(lies_elsewhere, throws * (layout.prey_weight[prey_square] + 1), 0)
    return as_float64(as_float32(work / (36 * (rules.heaviest_prey + 1))))


@inlined
def prospects(rules: Record, state: Record, lying: Numbers, square: Numbers) -> Numbers:
    """How much prey a piece on `square` can hope to reach in its next turn.

    This is the sum, over the prey in the bit set `lying` that are on other squares, of

        (the chance to reach the prey) * (its weight + 1) / (the heaviest prey's weight + 1)
    """
    layout = layout_of(rules, state)
    total = EMPTY_SUM
    if rules.num_levels:  # the table of sums exists only for a single layout
        for group in range(LEVEL_PREY // PREY_GROUP):
            total += group_prospects(rules, layout, lying, square, group)
    else:
        for group in range(prey_groups(rules)):
            total += look_up(rules.prospects, group, in_group(lying, group), square)
    return total
