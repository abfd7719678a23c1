"""What the games' observations share: names for their entries, and ways to write planes."""

from collections.abc import Iterable, Sequence

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import LANES, write_lanes

PER_PIP = 1 / 8  # a power of two, so that a network can read a die back exactly
CAP_IN_SIGHT = 16  # how many turns or rounds before the cap `cap_nearness` starts to rise


def numbered(word: str, count: int, first: int = 0) -> list[str]:
    """`count` labels that are numbered from `first`, as in `line_-1`, `line_0`, `line_1`."""
    return [f"{word}_{number}" for number in range(first, first + count)]


def dotted_labels(wholes: Iterable[str], parts: Sequence[str]) -> list[str]:
    """A label for each part of each whole, as in `own.load`."""
    return [f"{whole}.{part}" for whole in wholes for part in parts]


@inlined
def fill(out: Array, start: int, count: int, value: float) -> None:
    """Set `count` entries of `out` to `value` from `start` on, a vector at a time if they fit."""
    if count < LANES:
        for index in range(start, start + count):
            out[index] = value
        return
    for index in range(start, start + count - LANES, LANES):
        write_lanes(out, index, value)
    write_lanes(out, start + count - LANES, value)  # overlaps, which spares a loop for the rest


@inlined
def cap_nearness(left: int) -> float:
    """How near a game is to its cap, with `left` turns or rounds to go: from 0 (far) to 1."""
    return max(0, CAP_IN_SIGHT - left) / CAP_IN_SIGHT
