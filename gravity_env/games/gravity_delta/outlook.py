"""A quick guess at the rest of a round, for the `features` observation and for bots.

A *pool* is the unused dice of one colour as a bit set, with bit 4 * face + die for each.
"""

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import highest_bit, lowest_bit
from gravity_env.games.gravity_delta.rules import seat_after
from gravity_env.games.gravity_delta.track import fly, has_arrived, pull

_EACH_FACE = 0x1111_1111_1111_1111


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
def rush(rules: Record, track: int, mover: int, greens: int, yellows: int) -> int:
    """The track if each player after `mover` takes the pair that carries it furthest forward.

    Doubles count as no move.
    """
    while greens and not has_arrived(track, rules.home_ship):
        mover = seat_after(rules, mover, 1)
        direction = pull(track, rules.home_ship, mover)
        backward = direction >> 1  # all ones or all zeros: a branch would be mispredicted
        green = lowest_bit(greens) & backward | highest_bit(greens) & ~backward
        yellow = highest_bit(yellows) & backward | lowest_bit(yellows) & ~backward
        greens, yellows = greens ^ 1 << green, yellows ^ 1 << yellow
        track = fly(track, rules.home_ship, mover, ((green >> 2) - (yellow >> 2)) * direction)
    return track
