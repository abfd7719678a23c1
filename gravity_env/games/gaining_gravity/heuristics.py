"""Quick estimates of what the next turn may bring, for the `features` observation and for bots.

They take their chances from an otherwise empty board.
"""

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.intrinsics import lowest_bit
from gravity_env.games.gaining_gravity.records import in_group, pieces, prey_groups


@inlined
def knock_chance(
    rules: Record, hunter: int, hunter_load: int, lying: int, square: int, load: int
) -> float:
    """About how likely a piece on `hunter` is to knock one on `square` in its next turn.

    Both squares are from the hunter's seat, and `lying` is the hunter's prey.
    """
    if hunter_load > load:
        return rules.reach[hunter, square]
    chance = 0.0
    on_the_way = lying & rules.prey_in_line[hunter] & rules.prey_in_line[square] * rules.carry
    while on_the_way:  # it may take a prey with one leg, and be heavy enough for the other
        weight = rules.prey_weight[rules.prey_square[lowest_bit(on_the_way)]]
        on_the_way &= on_the_way - 1
        chance += (hunter_load + weight > load) * (2 / 36)
    return chance


@inlined
def danger(rules: Record, state: Record, player: int, square: int, load: int) -> float:
    """About how likely a piece of `player`'s, on `square` with `load`, is to be knocked."""
    rival, seen, chance = 1 - player, rules.last_square - square, 0.0
    for piece in range(pieces(rules)):
        hunter, hunter_load = state.square[rival, piece], state.load[rival, piece]
        chance += knock_chance(rules, hunter, hunter_load, state.lying[rival], seen, load)
    return chance


@inlined
def threat(rules: Record, state: Record, player: int, square: int, load: int) -> float:
    """About how likely that piece is to knock an opposing one that stays where it is."""
    rival, chance = 1 - player, 0.0
    lying = state.lying[player] & ~rules.prey_bit[square]
    for piece in range(pieces(rules)):
        quarry = rules.last_square - state.square[rival, piece]
        chance += knock_chance(rules, square, load, lying, quarry, state.load[rival, piece])
    return chance


@inlined
def prospects(rules: Record, lying: int, square: int) -> float:
    """The sum, over the other prey in `lying`, of the chance to reach it times its worth."""
    lying &= ~rules.prey_bit[square]
    total = 0.0
    for group in range(prey_groups(rules)):
        total += rules.prospects[group, in_group(lying, group), square]
    return total
