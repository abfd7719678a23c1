"""A quick guess at the rest of a round, for the `features` observation.

Each row of a grid is a round of its own. A grid of dice has a column for each, and 0 for one that
is taken.
"""

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.grids import Grid, columns, row_max, row_min, where
from gravity_env.games.gravity_delta.track import fly, marker, pull

_ABOVE_ANY_DIE = 99


@inlined
def take(dice: Grid, highest: Grid) -> tuple[Grid, Grid]:
    """The face of the highest die, or else of the lowest, and the dice that it leaves."""
    ranks = 4 * dice + columns()  # no two are equal
    taken = where(highest, row_max(ranks), row_min(where(dice, ranks, _ABOVE_ANY_DIE)))
    return taken >> 2, where(ranks == taken, 0, dice)


@inlined
def rush(rules: Record, tracks: Grid, greens: Grid, yellows: Grid, turns: int) -> Grid:
    """Players 1 to `turns` each take the pair that carries them furthest. Doubles do not move."""
    for player in range(1, turns + 1):
        direction = pull(tracks, rules.home_ship, marker(player))
        green, greens = take(greens, direction >= 0)
        yellow, yellows = take(yellows, direction < 0)
        moved = fly(tracks, rules.home_ship, marker(player), (green - yellow) * direction)
        tracks = where(row_max(tracks) >= 4 * rules.home_ship, tracks, moved)
    return tracks
