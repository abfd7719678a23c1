"""Where the markers are, and how they move.

A marker's *location* is 4 * space + height, where height 0 is the bottom of a stack. A `track` is
one integer that holds every player's location, with player 0 in the lowest bits:

    bits    63 ... 48   47 ... 32   31 ... 16   15 ... 0
            player 3    player 2    player 1    player 0

`tracks` is a grid with a track in each row and a player in each column, so that four moves are
tried at the price of one. A *group* of markers is a grid with 1 in each member's column and 0
elsewhere. An argument called `own` is a group of one marker. A result that is one number for each
track, such as a pull, fills that track's whole row.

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

HEIGHTS = 4  # the locations on one space
HEIGHT_BITS = 2  # `location >> HEIGHT_BITS` is the space
HEIGHT_MASK = 0b11  # `location & HEIGHT_MASK` is the height
LOCATION_BITS = 16
LOCATION_MASK = 0xFFFF

_FAR = 1000  # further than any track is long


def pack(spaces: Sequence[int], heights: Sequence[int]) -> int:
    """The track with each player's marker at its space and height."""
    locations = (HEIGHTS * space + height for space, height in zip(spaces, heights, strict=True))
    return sum(location << (LOCATION_BITS * player) for player, location in enumerate(locations))


def unpack(track: int, players: int) -> tuple[list[int], list[int]]:
    """The players' spaces and their heights."""
    locations = [(track >> (LOCATION_BITS * player)) & LOCATION_MASK for player in range(players)]
    spaces = [location >> HEIGHT_BITS for location in locations]
    heights = [location & HEIGHT_MASK for location in locations]
    return spaces, heights


@inlined
def location(track: int, player: int) -> int:
    return (track >> (LOCATION_BITS * player)) & LOCATION_MASK


@inlined
def space(track: int, player: int) -> int:
    return location(track, player) >> HEIGHT_BITS


@inlined
def height(track: int, player: int) -> int:
    return location(track, player) & HEIGHT_MASK


@inlined
def seen_from(track: int, players: int, player: int) -> int:
    """The track with its seats rotated so that `player` is seat 0."""
    # The left shifts take two steps, since a single shift by all 64 bits is undefined.
    from_player_on = track >> (LOCATION_BITS * player)
    before_player = (track << (LOCATION_BITS * (players - 1 - player))) << LOCATION_BITS
    rotated = from_player_on | before_player
    unused_bits = (-1 << (LOCATION_BITS * (players - 1))) << LOCATION_BITS
    return rotated & ~unused_bits


@inlined
def marker(player: Grid) -> Grid:
    """The group of one player, who may differ from row to row."""
    return columns() == player


@inlined
def entry_of(grid: Grid, own: Grid) -> Grid:
    """One marker's entry in each row of a grid. In `tracks`, that is the marker's location."""
    return row_sum(where(own, grid, 0))


@inlined
def riders(tracks: Grid, own: Grid) -> Grid:
    """The group above a marker in its stack. The Black Hole has no stacks: all heights are 0."""
    own_location = entry_of(tracks, own)
    return (tracks > own_location) & ((tracks >> HEIGHT_BITS) == (own_location >> HEIGHT_BITS))


@inlined
def bottom_of(tracks: Grid, on_space: int) -> Grid:
    """The lowest player on a space other than the Black Hole, or NOBODY."""
    is_bottom = tracks == HEIGHTS * on_space
    # The players are counted from NOBODY, so that the sum for an empty space comes to NOBODY.
    return row_sum(where(is_bottom, columns() - NOBODY, 0)) + NOBODY


@inlined
def pull(tracks: Grid, home_ship: int, own: Grid) -> Grid:
    """A marker's pull: 1 toward the Home Ship, -1 toward the Black Hole, or 0 if cancelled."""
    own_space = entry_of(tracks, own) >> HEIGHT_BITS
    spaces = tracks >> HEIGHT_BITS
    ahead = spaces > own_space
    behind = (spaces < own_space) & (spaces != BLACK_HOLE)

    to_home = where(own_space < home_ship, home_ship - own_space, _FAR)
    nearest_ahead = row_min(where(ahead, spaces - own_space, to_home))
    nearest_behind = row_min(where(behind, own_space - spaces, _FAR))

    # The nearest mass decides. If both sides are equally near, the side with more masses does.
    more_ahead = 1 + row_sum(ahead - behind)  # the Home Ship is a mass too
    nearer_ahead = nearest_behind - nearest_ahead
    return clip(where(nearer_ahead, nearer_ahead, more_ahead), -1, 1)


@inlined
def move(tracks: Grid, home_ship: int, group: Grid, lowest: Grid, distance: Grid) -> Grid:
    """Move a group by `distance`, and put it on top of any markers where it lands.

    The group must lie together in one stack. `lowest` is the location of its lowest marker.
    """
    end = clip((lowest >> HEIGHT_BITS) + distance, BLACK_HOLE, home_ship)
    markers_beneath = row_sum(where(group, 0, (tracks >> HEIGHT_BITS) == end))
    landed = where(end == BLACK_HOLE, 0, tracks - lowest + HEIGHTS * end + markers_beneath)
    return where(group, landed, tracks)


@inlined
def move_with_riders(tracks: Grid, home_ship: int, own: Grid, distance: Grid) -> Grid:
    """Make a player's own move, which carries its riders."""
    return move(tracks, home_ship, own | riders(tracks, own), entry_of(tracks, own), distance)


@inlined
def shove(tracks: Grid, home_ship: int, own: Grid, distance: Grid) -> Grid:
    """Move one marker alone. The stack that it leaves closes up."""
    closed_up = tracks - riders(tracks, own)  # each rider drops by one
    return move(closed_up, home_ship, own, entry_of(tracks, own), distance)


@inlined
def push(tracks: Grid, home_ship: int, own: Grid, distance: Grid) -> Grid:
    """Send a player's riders by `distance`, and the player as far the other way."""
    own_location = entry_of(tracks, own)
    parted = move(tracks, home_ship, riders(tracks, own), own_location + 1, distance)
    return move(parted, home_ship, own, own_location, 0 - distance)  # grids have no unary minus


@inlined
def pull_on(track: int, home_ship: int, player: int) -> int:
    """`pull` for a single track."""
    return first_cell(pull(in_each_row(track), home_ship, marker(player)))


@inlined
def count_riders(track: int, player: int) -> int:
    return first_cell(row_sum(riders(in_each_row(track), marker(player))))
