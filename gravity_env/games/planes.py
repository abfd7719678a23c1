"""What the `planes` of all games share."""

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import LANES, write_lanes

PER_PIP = 1 / 8  # a power of two, so that a network can read a die back exactly
CAP_IN_SIGHT = 16  # turns or rounds


@inlined
def fill(out: Array, start: int, count: int, value: float) -> None:
    if count < LANES:
        for at in range(start, start + count):
            out[at] = value
        return
    for at in range(start, start + count - LANES, LANES):
        write_lanes(out, at, value)
    write_lanes(out, start + count - LANES, value)  # overlaps, which spares a loop for the rest


@inlined
def cap_nearness(left: int) -> float:
    """From 0, while the cap on a game's length is out of sight, up to 1 at the cap."""
    return max(0, CAP_IN_SIGHT - left) / CAP_IN_SIGHT
