"""Quick estimates of what the next turn may bring, for the `features` observation and for bots.

They take their chances from an otherwise empty board.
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

EMPTY_SUM = -0.0  # the compiler drops an addition to this zero, and not to the other


@inlined
def knock_chance(
    rules: Record, layout: Record, hunter: Numbers, lying: Numbers, square: Numbers, gap: Numbers
) -> Numbers:
    """About how likely a piece on `hunter` is to knock one on `square` in its next turn.

    Both squares are from the other piece's seat, and `lying` is the hunter's prey. `gap` is by how
    much the other piece's load exceeds the hunter's.
    """
    # The hunter may take a prey with one leg, and be heavy enough for the other.
    heavy_enough = 0
    for weight in range(rules.heaviest_prey * rules.carry):
        heavy_enough |= where(gap == weight, layout.heavier[weight], 0)
    near_hunter = look_up(layout.rival_prey_in_line, hunter)
    near_quarry = look_up(layout.rival_prey_in_line, square)
    ways = count_members(lying & heavy_enough & near_hunter & near_quarry)

    # Each way adds two throws of the 36. The observation is defined by adding them one at a time,
    # which a product equals to the last bit only up to five.
    chance = where(gap < 0, look_up(rules.reach, hunter, square), min(ways, 5) * (2 / 36))
    while is_any(ways > 5):
        chance += where(ways > 5, 2 / 36, 0.0)
        ways -= 1
    return chance


@inlined
def danger(rules: Record, state: Record, player: int, square: Numbers, load: Numbers) -> Numbers:
    """About how likely a piece of `player`'s, on `square` with `load`, is to be knocked."""
    rival, chance = 1 - player, EMPTY_SUM
    layout, lying = layout_of(rules, state), int64(state.lying[rival])
    for piece in range(pieces(rules)):
        hunter = rules.last_square - state.square[rival, piece]
        gap = load - state.load[rival, piece]
        chance += knock_chance(rules, layout, hunter, lying, square, gap)
    return chance


@inlined
def threat(
    rules: Record, state: Record, player: int, lying: Numbers, square: Numbers, load: Numbers
) -> Numbers:
    """About how likely that piece is to knock an opposing one that stays where it is.

    `lying` is the player's prey, less any on `square`.
    """
    rival, chance = 1 - player, EMPTY_SUM
    layout, hunter = layout_of(rules, state), rules.last_square - square
    for piece in range(pieces(rules)):
        quarry = int64(state.square[rival, piece])
        gap = state.load[rival, piece] - load
        chance += knock_chance(rules, layout, hunter, lying, quarry, gap)
    return chance


@inlined
def group_prospects(
    rules: Record, layout: Record, lying: Numbers, square: Numbers, group: int
) -> Numbers:
    """What `rules.prospects` would hold for this layout, to the last bit."""
    work = 0
    for prey in range(PREY_GROUP * group, PREY_GROUP * (group + 1)):
        there = layout.prey_square[prey]
        throws = look_up(rules.reaching_throws, there, square)
        work += where(
            lying >> prey & (there != square), throws * (layout.prey_weight[there] + 1), 0
        )
    return as_float64(as_float32(work / (36 * (rules.heaviest_prey + 1))))


@inlined
def prospects(rules: Record, state: Record, lying: Numbers, square: Numbers) -> Numbers:
    """The sum, over the other prey in `lying`, of the chance to reach it times its worth."""
    layout, total = layout_of(rules, state), EMPTY_SUM
    if rules.num_levels:  # no table holds the sums
        for group in range(LEVEL_PREY // PREY_GROUP):
            total += group_prospects(rules, layout, lying, square, group)
    else:
        for group in range(prey_groups(rules)):
            total += look_up(rules.prospects, group, in_group(lying, group), square)
    return total
