"""A quick guess at the rest of a round, for the `features` observation.

Each row of a grid is a round of its own. A grid of dice has a column for each die, which holds its
face, or 0 if the die is taken.
"""

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.grids import Grid, columns, row_max, row_min, where
from gravity_env.games.gravity_delta.track import HEIGHTS, marker, move_with_riders, pull

_ABOVE_ANY_DIE = 99


@inlined
def take_die(dice: Grid, wants_highest: Grid) -> tuple[Grid, Grid]:
    """Take the highest die or the lowest. Returns its face, and the dice that are left."""
    ranks = 4 * dice + columns()  # ordered as the faces are, but no two are equal
    taken = where(wants_highest, row_max(ranks), row_min(where(dice, ranks, _ABOVE_ANY_DIE)))
    face = taken >> 2
    return face, where(ranks == taken, 0, dice)


@inlined
def roll_out(rules: Record, tracks: Grid, greens: Grid, yellows: Grid, turns: int) -> Grid:
    """The tracks after players 1 to `turns` each take the dice that carry them furthest forward.

    Doubles count as no move. A track stays as it is once a marker is at the Home Ship.
    """
    for player in range(1, turns + 1):
        direction = pull(tracks, rules.home_ship, marker(player))
        green, greens = take_die(greens, direction >= 0)
        yellow, yellows = take_die(yellows, direction < 0)
        distance = (green - yellow) * direction
        moved = move_with_riders(tracks, rules.home_ship, marker(player), distance)
        is_won = row_max(tracks) >= HEIGHTS * rules.home_ship
        tracks = where(is_won, tracks, moved)
    return tracks
