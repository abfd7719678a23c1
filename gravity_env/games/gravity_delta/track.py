"""Where the markers are, and how they move.

A track is one integer with 16 bits for each player, holding its *level*: 4 * space + height. So all
markers are compared or moved in a few instructions, and a search needs no copies. A *group* of
markers has a 1 in the lowest bit of each member's 16.

With three players the fourth marker stays in the Black Hole, where it affects nothing.
"""

from collections.abc import Sequence

from numba import int64, uint64

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import MAX_PLAYERS
from gravity_env.engine.intrinsics import count_bits, lowest_bit

BLACK_HOLE = 0
_EVERYONE = 0x0001_0001_0001_0001
_FAR = 0x1000  # a level beyond any Home Ship


def pack(spaces: Sequence[int], heights: Sequence[int]) -> int:
    levels = (4 * space + height for space, height in zip(spaces, heights, strict=True))
    return sum(level << 16 * player for player, level in enumerate(levels))


def unpack(track: int, players: int) -> tuple[list[int], list[int]]:
    """The spaces and the heights."""
    levels = [track >> 16 * player & 0xFFFF for player in range(players)]
    return [level >> 2 for level in levels], [level & 3 for level in levels]


@inlined
def level(track: int, player: int) -> int:
    return track >> 16 * player & 0xFFFF


@inlined
def space(track: int, player: int) -> int:
    return level(track, player) >> 2


@inlined
def height(track: int, player: int) -> int:
    return level(track, player) & 3


@inlined
def marker(player: int) -> int:
    return 1 << 16 * player


@inlined
def from_level(track: int, lowest: int) -> int:
    """The group whose levels are `lowest` or more: adding the rest carries into bit 14."""
    return track + (0x4000 - lowest) * _EVERYONE >> 14 & _EVERYONE


@inlined
def on_space(track: int, number: int) -> int:
    return from_level(track, 4 * number) ^ from_level(track, 4 * number + 4)


@inlined
def riders(track: int, player: int) -> int:
    """The group above a player in its stack. The Black Hole has no stacks: all heights are 0."""
    own = level(track, player)
    return from_level(track, own + 1) ^ from_level(track, (own | 3) + 1)


@inlined
def bottom_of(track: int, number: int) -> int:
    """The lowest player on a space that is occupied."""
    return lowest_bit(from_level(track, 4 * number) ^ from_level(track, 4 * number + 1)) >> 4


@inlined
def has_arrived(track: int, home_ship: int) -> bool:
    return from_level(track, 4 * home_ship) != 0


@inlined
def pull(track: int, home_ship: int, player: int) -> int:
    """1 toward the Home Ship, -1 toward the Black Hole, or 0 if the masses cancel."""
    own, weightless = space(track, player), _EVERYONE ^ from_level(track, 4)
    masses = track + weightless * _FAR
    # Counted as unsigned, the spaces between are huge for a mass on the other side or on none.
    ahead, behind = uint64(home_ship - own - 1), uint64(-1)
    for other in range(MAX_PLAYERS):
        ahead = min(ahead, uint64(space(masses, other) - own - 1))
        behind = min(behind, uint64(own - space(masses, other) - 1))
    if ahead != behind:
        return 1 - 2 * int64(behind < ahead)
    masses_ahead = 1 + count_bits(from_level(track, 4 * own + 4))
    masses_behind = count_bits(from_level(track, 4) ^ from_level(track, 4 * own))
    return (masses_ahead > masses_behind) - (masses_ahead < masses_behind)


@inlined
def move(track: int, home_ship: int, group: int, lowest: int, distance: int) -> int:
    """Move a group, which lies in one stack from level `lowest` up, on top of where it lands."""
    end = max(BLACK_HOLE, min(home_ship, (lowest >> 2) + distance))
    rest = track & ~(group * 0xFFFF)
    landed = track + group * (4 * end + count_bits(on_space(rest, end)) - lowest)
    return rest if end == BLACK_HOLE else landed


@inlined
def fly(track: int, home_ship: int, player: int, distance: int) -> int:
    """A player's own move, which carries its riders."""
    group = marker(player) | riders(track, player)
    return move(track, home_ship, group, level(track, player), distance)


@inlined
def shove(track: int, home_ship: int, player: int, distance: int) -> int:
    """Move one marker alone. Its stack closes up."""
    closed_up = track - riders(track, player)
    return move(closed_up, home_ship, marker(player), level(track, player), distance)


@inlined
def push(track: int, home_ship: int, player: int, distance: int) -> int:
    """Send a player's riders by `distance`, and the player as far the other way."""
    own = level(track, player)
    parted = move(track, home_ship, riders(track, player), own + 1, distance)
    return move(parted, home_ship, marker(player), own, -distance)
