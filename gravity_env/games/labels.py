"""Names for the entries of observations."""

from collections.abc import Iterable, Sequence


def numbered(word: str, count: int, first: int = 0) -> list[str]:
    """As in `line_-1`, `line_0`, `line_1`."""
    return [f"{word}_{number}" for number in range(first, first + count)]


def within(wholes: Iterable[str], parts: Sequence[str]) -> list[str]:
    """Each part of each whole, as in `own.load`."""
    return [f"{whole}.{part}" for whole in wholes for part in parts]
