"""What the `planes` of all games share."""

from numba import float32

from gravity_env.engine.compiler import inlined, vectorised
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import array_at

PER_PIP = 1 / 8  # a power of two, so that a network can read a die back exactly
CAP_IN_SIGHT = 16  # turns or rounds


@vectorised
def fill(pointer: Array, start: int, count: int, value: float) -> None:
    span = array_at(pointer, start, count)
    for index in range(count):
        span[index] = float32(value)


@inlined
def cap_nearness(left: int) -> float:
    """From 0, while the cap on a game's length is out of sight, up to 1 at the cap."""
    return max(0, CAP_IN_SIGHT - left) / CAP_IN_SIGHT
