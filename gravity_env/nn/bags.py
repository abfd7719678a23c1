"""Sparse inputs. A bag is a list of (index, value), and stands for a row that is 0 elsewhere."""

from typing import NamedTuple, Self

import numpy as np

from gravity_env.engine.interface import Array


class Bags(NamedTuple):
    """A bag for each row. Bag `n` has the entries from `ends[n - 1]` to `ends[n]`.

    Entries with the same index in one bag add up.
    """

    indices: Array  # int32
    values: Array  # float32
    ends: Array  # int64

    @classmethod
    def from_padded(cls, indices: Array, values: Array) -> Self:
        """The bags for two arrays of (rows, entries), in which a value of 0 fills unused places."""
        is_used = values != 0
        ends = is_used.sum(axis=1).cumsum()
        return cls(indices[is_used].astype(np.int32), values[is_used].astype(np.float32), ends)

    def dense(self, width: int) -> Array:
        """The rows that the bags stand for."""
        rows = np.zeros((len(self.ends), width), np.float32)
        owners = np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))
        np.add.at(rows, (owners, self.indices), self.values)
        return rows


class LandingBags(NamedTuple):
    """The sparse inputs of a batch: a bag for each sample, and one for each landing."""

    boards: Bags
    landings: Bags
    samples: Array  # int64: the sample that each landing belongs to
    actions: Array  # int64: each landing's action, as its place among the batch's legal actions
