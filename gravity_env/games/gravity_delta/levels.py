"""The track length that each level of Gravity Delta stands for, which never changes."""

from gravity_env.engine.compiler import inlined
from gravity_env.games.gravity_delta.options import Options

SHORTEST, LONGEST = 8, 40
TRACK_LENGTHS = LONGEST - SHORTEST + 1  # how many different ones there are


@inlined
def track_length(level: int) -> int:
    return SHORTEST + level % TRACK_LENGTHS


def longest_track(options: Options) -> int:
    """The length that planes must have room for.

    With levels it is the longest of all, so that any range of levels gives planes of one shape.
    """
    return LONGEST if options.num_levels else options.track_length
