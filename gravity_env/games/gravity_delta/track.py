"""Where the markers are, and how they move.

A marker's *level* is 4 * space + height. A `track` is one integer with 16 bits for each player's
level. `tracks` is a grid with a track in each row and a player in each column, so that four moves
are tried at the price of one. A *group* of markers is a grid with 1 for each member.

With three players the fourth marker stays in the Black Hole, where it affects nothing.
"""

from collections.abc import Sequence

from gravity_env.engine.compiler import inlined
from gravity_env.engine.grids import (
    Grid,
    clip,
    columns,
    first_cell,
    in_each_row,
    row_min,
    row_sum,
    where,
)
from gravity_env.engine.interface import NOBODY

BLACK_HOLE = 0
_FAR = 1000  # further than any track is long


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
def seen_from(track: int, players: int, player: int) -> int:
    """The track with the seats numbered from `player` on."""
    turned = track >> 16 * player | track << 16 * (players - 1 - player) << 16
    return turned & ~(-1 << 16 * (players - 1) << 16)


@inlined
def marker(player: Grid) -> Grid:
    """The group of one player, who may differ from row to row."""
    return columns() == player


@inlined
def level_of(tracks: Grid, one: Grid) -> Grid:
    return row_sum(where(one, tracks, 0))


@inlined
def riders(tracks: Grid, one: Grid) -> Grid:
    """The group above a marker in its stack. The Black Hole has no stacks: all heights are 0."""
    own = level_of(tracks, one)
    return (tracks > own) & (tracks >> 2 == own >> 2)


@inlined
def bottom_of(tracks: Grid, number: int) -> Grid:
    """The lowest player on a space other than the Black Hole, or NOBODY."""
    return row_sum(where(tracks == 4 * number, columns() - NOBODY, 0)) + NOBODY


@inlined
def pull(tracks: Grid, home_ship: int, one: Grid) -> Grid:
    """1 toward the Home Ship, -1 toward the Black Hole, or 0 if the masses cancel."""
    own, spaces = level_of(tracks, one) >> 2, tracks >> 2
    ahead, behind = spaces > own, (spaces < own) & (spaces != BLACK_HOLE)
    to_home = where(own < home_ship, home_ship - own, _FAR)
    nearest_ahead = row_min(where(ahead, spaces - own, to_home))
    nearest_behind = row_min(where(behind, own - spaces, _FAR))
    more_ahead = 1 + row_sum(ahead - behind)  # the Home Ship is a mass too
    nearer_ahead = nearest_behind - nearest_ahead
    return clip(where(nearer_ahead, nearer_ahead, more_ahead), -1, 1)


@inlined
def move(tracks: Grid, home_ship: int, group: Grid, lowest: Grid, distance: Grid) -> Grid:
    """Move a group, which lies in one stack from level `lowest` up, on top of where it lands."""
    end = clip((lowest >> 2) + distance, BLACK_HOLE, home_ship)
    beneath = row_sum(where(group, 0, tracks >> 2 == end))
    landed = where(end == BLACK_HOLE, 0, tracks - lowest + 4 * end + beneath)
    return where(group, landed, tracks)


@inlined
def fly(tracks: Grid, home_ship: int, one: Grid, distance: Grid) -> Grid:
    """A player's own move, which carries its riders."""
    return move(tracks, home_ship, one | riders(tracks, one), level_of(tracks, one), distance)


@inlined
def shove(tracks: Grid, home_ship: int, one: Grid, distance: Grid) -> Grid:
    """Move one marker alone. Its stack closes up."""
    return move(tracks - riders(tracks, one), home_ship, one, level_of(tracks, one), distance)


@inlined
def push(tracks: Grid, home_ship: int, one: Grid, distance: Grid) -> Grid:
    """Send a player's riders by `distance`, and the player as far the other way."""
    own = level_of(tracks, one)
    parted = move(tracks, home_ship, riders(tracks, one), own + 1, distance)
    return move(parted, home_ship, one, own, 0 - distance)


@inlined
def pull_on(track: int, home_ship: int, player: int) -> int:
    return first_cell(pull(in_each_row(track), home_ship, marker(player)))


@inlined
def count_riders(track: int, player: int) -> int:
    return first_cell(row_sum(riders(in_each_row(track), marker(player))))
