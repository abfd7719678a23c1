"""A quick guess at the rest of a round, for the `features` observation.

A *pool* is the unused dice of one colour as a bit set, with bit 4 * face + die for each.
"""

import numpy as np

from gravity_env.engine.compiler import Record, inlined, vectorised
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import highest_bit, lowest_bit
from gravity_env.games.gravity_delta.rules import seat_after
from gravity_env.games.gravity_delta.track import fly, has_arrived, pull

_EACH_FACE = 0x1111_1111_1111_1111
_YELLOWS = 0x1111  # the drafts of yellow die 0
_GREENS = 0x000F  # the drafts of green die 0
_AT_ONCE = 4  # the rounds that one vector instruction serves
ROUNDS = np.dtype([(name, "i8", MAX_PLAYERS**2) for name in ("track", "greens", "yellows")])


@inlined
def pool_bit(dice: Array, die: int) -> int:
    return 1 << 4 * dice[die] + die


@inlined
def pool(dice: Array) -> int:
    bits = 0
    for die in range(MAX_PLAYERS):
        bits |= pool_bit(dice, die)
    return bits & ~0b1111  # face 0 is a die that is taken


@inlined
def faces(dice: int) -> int:
    """One bit for each face in a pool."""
    return (dice | dice >> 1 | dice >> 2 | dice >> 3) & _EACH_FACE


@inlined
def first_showing(dice: int, face: int) -> int:
    """The first die in a pool that shows this face."""
    return lowest_bit(dice >> 4 * face)


@inlined
def distinct_actions(state: Record) -> int:
    """The legal actions, less the drafts of a die that shows the same as an earlier one."""
    actions = state.legal
    for die in range(1, MAX_PLAYERS):
        for earlier in range(die):
            actions &= ~((state.green[die] == state.green[earlier]) * _GREENS << 4 * die)
            actions &= ~((state.yellow[die] == state.yellow[earlier]) * _YELLOWS << die)
    return actions


@vectorised
def rush_turn(rounds: Record, count: int, home_ship: int, mover: int) -> None:
    """In each round the mover takes the pair that carries it furthest. Doubles count as no move."""
    for index in range(count):
        track, greens, yellows = rounds.track[index], rounds.greens[index], rounds.yellows[index]
        direction = pull(track, home_ship, mover)
        green = lowest_bit(greens) if direction < 0 else highest_bit(greens)
        yellow = highest_bit(yellows) if direction < 0 else lowest_bit(yellows)
        rounds.greens[index], rounds.yellows[index] = greens ^ 1 << green, yellows ^ 1 << yellow
        moved = fly(track, home_ship, mover, ((green >> 2) - (yellow >> 2)) * direction)
        rounds.track[index] = track if has_arrived(track, home_ship) else moved


@inlined
def rush(rules: Record, rounds: Record, count: int, mover: int, turns: int) -> None:
    """Play `turns` more turns in `count` rounds, from the player after `mover` on."""
    while count % _AT_ONCE:  # copies fill the last vector
        rounds.track[count] = rounds.track[0]
        rounds.greens[count], rounds.yellows[count] = rounds.greens[0], rounds.yellows[0]
        count += 1
    for _ in range(turns):
        mover = seat_after(rules, mover, 1)
        rush_turn(rounds, count, rules.home_ship, mover)
