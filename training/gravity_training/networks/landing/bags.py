"""Sparse inputs, as a game's reader writes them from planes: bags of (index, value)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gravity_env.engine.compiler import inlined
from gravity_env.engine.interface import Array

Sizes = tuple[int, int]  # the planes' channels and columns. A row of them may be longer


class Bags(NamedTuple):
    """Bag `n` holds the entries from `ends[n - 1]` to `ends[n]`. `counts` are entries and bags."""

    indices: Array
    values: Array
    ends: Array
    owners: Array  # for a landing's bag: its sample, and which of all the legal actions leads there
    counts: Array

    @classmethod
    def with_room(cls, entries: int, bags: int) -> "Bags":
        ends, owners = np.empty(bags, np.int64), np.empty((2, bags), np.int64)
        return cls(
            np.empty(entries, "i4"), np.empty(entries, "f4"), ends, owners, np.zeros(2, "i8")
        )

    def filled(self) -> "Bags":
        entries, bags = self.counts
        some = (self.indices[:entries], self.values[:entries], self.ends[:bags])
        return Bags(*some, self.owners[:, :bags], self.counts)


class Inputs:
    """Gives each table of inputs its place among all of them."""

    def __init__(self) -> None:
        self.size = 0

    def table(self, *sizes: int) -> int:
        start, self.size = self.size, self.size + int(np.prod(sizes))
        return start


@dataclass
class Reader:
    """A game's geometry.

    `write(planes, picks, masks, sizes, samples, landings)` gives each picked sample a bag, and each
    of its legal actions one or more. Checkpoints need what an index stands for to stay.
    """

    write: Callable[..., None]
    sample_inputs: int
    landing_inputs: int

    def __call__(self, planes: Array, picks: Array, masks: Array, sizes: Sizes, room: Any) -> Any:
        """The samples' bags and the landings'. `room` is a list that keeps their memory."""
        room[:] = room or [Bags.with_room(1, 1), Bags.with_room(1, 1)]
        while True:
            for bags in room:
                bags.counts[:] = 0
            self.write(planes, picks, masks, sizes, *room)
            if all((b.counts <= (len(b.indices), len(b.ends))).all() for b in room):
                return [bags.filled() for bags in room]
            room[:] = [Bags.with_room(*(bags.counts * 5 // 4 + 1)) for bags in room]


@inlined
def put(bags: Bags, index: int, value: float) -> None:
    """Add to the open bag, unless the value is 0. Past the room it only counts."""
    at = min(bags.counts[0], len(bags.indices) - 1)
    if value != 0:
        bags.indices[at], bags.values[at] = index, value
        bags.counts[0] += 1


@inlined
def close(bags: Bags, sample: int, action: int) -> None:
    at = min(bags.counts[1], len(bags.ends) - 1)
    bags.ends[at], bags.owners[0, at], bags.owners[1, at] = bags.counts[0], sample, action
    bags.counts[1] += 1


@inlined
def within(value: int, size: int) -> int:
    """The nearest of 0 to `size` - 1."""
    return max(0, min(size - 1, value))


@inlined
def whole(value: float) -> int:
    return int(np.floor(max(-1e4, min(1e4, value)) + 0.5))
