"""What the games' observations share: names for their entries, and ways to write planes."""

from collections.abc import Iterable, Sequence

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import LANES, write_lanes

PER_PIP = 1 / 8  # a power of two, so that a network can read a die back exactly
CAP_IN_SIGHT = 16  # turns or rounds


def numbered(word: str, count: int, first: int = 0) -> list[str]:
    """As in `line_-1`, `line_0`, `line_1`."""
    return [f"{word}_{number}" for number in range(first, first + count)]


def within(wholes: Iterable[str], parts: Sequence[str]) -> list[str]:
    """Each part of each whole, as in `own.load`."""
    return [f"{whole}.{part}" for whole in wholes for part in parts]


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
