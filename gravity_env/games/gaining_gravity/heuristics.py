"""Quick estimates of what the next turn may bring, for the `features` observation and for bots.

They take their chances from an otherwise empty board.
"""

from numba import float32

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.intrinsics import lowest_bit
from gravity_env.games.gaining_gravity.levels import LEVEL_PREY
from gravity_env.games.gaining_gravity.records import (
    PREY_GROUP,
    in_group,
    layout_of,
    pieces,
    prey_groups,
)


@inlined
def knock_chance(
    rules: Record, layout: Record, hunter: int, hunter_load: int, lying: int, square: int, load: int
) -> float:
    """About how likely a piece on `hunter` is to knock one on `square` in its next turn.

    Both squares are from the hunter's seat, and `lying` is the hunter's prey.
    """
    if hunter_load > load:
        return rules.reach[hunter, square]
    chance = 0.0
    on_the_way = lying & layout.prey_in_line[hunter] & layout.prey_in_line[square] * rules.carry
    while on_the_way:  # it may take a prey with one leg, and be heavy enough for the other
        weight = layout.prey_weight[layout.prey_square[lowest_bit(on_the_way)]]
        on_the_way &= on_the_way - 1
        chance += (hunter_load + weight > load) * (2 / 36)
    return chance


@inlined
def danger(rules: Record, state: Record, player: int, square: int, load: int) -> float:
    """About how likely a piece of `player`'s, on `square` with `load`, is to be knocked."""
    rival, seen, chance = 1 - player, rules.last_square - square, 0.0
    layout = layout_of(rules, state)
    for piece in range(pieces(rules)):
        hunter, hunter_load = state.square[rival, piece], state.load[rival, piece]
        chance += knock_chance(rules, layout, hunter, hunter_load, state.lying[rival], seen, load)
    return chance


@inlined
def threat(rules: Record, state: Record, player: int, square: int, load: int) -> float:
    """About how likely that piece is to knock an opposing one that stays where it is."""
    rival, chance, layout = 1 - player, 0.0, layout_of(rules, state)
    lying = state.lying[player] & ~layout.prey_bit[square]
    for piece in range(pieces(rules)):
        quarry = rules.last_square - state.square[rival, piece]
        chance += knock_chance(rules, layout, square, load, lying, quarry, state.load[rival, piece])
    return chance


@inlined
def group_prospects(rules: Record, layout: Record, lying: int, square: int, group: int) -> float:
    """What `rules.prospects` would hold for this layout, to the last bit."""
    work = 0
    for prey in range(PREY_GROUP * group, PREY_GROUP * (group + 1)):
        there = layout.prey_square[prey]
        throws = rules.reaching_throws[square, there]
        work += (lying >> prey & 1) * throws * (layout.prey_weight[there] + 1)
    return float32(work / (36 * (rules.heaviest_prey + 1)))


@inlined
def prospects(rules: Record, state: Record, lying: int, square: int) -> float:
    """The sum, over the other prey in `lying`, of the chance to reach it times its worth."""
    layout, total = layout_of(rules, state), 0.0
    lying &= ~layout.prey_bit[square]
    if rules.num_levels:  # no table holds the sums
        for group in range(LEVEL_PREY // PREY_GROUP):
            total += group_prospects(rules, layout, lying, square, group)
        return total
    for group in range(prey_groups(rules)):
        total += rules.prospects[group, in_group(lying, group), square]
    return total
