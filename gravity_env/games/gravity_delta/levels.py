"""The track that each level of Gravity Delta stands for. It is fixed for good."""

from gravity_env.engine.compiler import inlined
from gravity_env.games.gravity_delta.options import Options

SHORTEST, LONGEST = 8, 40
TRACKS = LONGEST - SHORTEST + 1


@inlined
def track_length(level: int) -> int:
    return SHORTEST + level % TRACKS


def longest_track(options: Options) -> int:
    """With levels it is the longest of all, so that any levels give planes of one shape."""
    return LONGEST if options.num_levels else options.track_length
