"""A first layer on sparse inputs: bag `n` has the entries from `ends[n - 1]` to `ends[n]`."""

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_training.lean.lanes import LANES, every, load, plus_times, store, where_positive
from gravity_training.lean.layers import Linear


class SparseLinear(Linear):
    """With ReLU."""

    def forward_sparse(self, indices: Array, values: Array) -> Array:
        """Each row names a sample's inputs. Those whose value is 0 are skipped."""
        kept, out = values != 0, self._out(len(values))
        self._bags = (indices[kept].astype(np.int32), values[kept], kept.sum(axis=1).cumsum())
        sum_rows(*self._bags, self.matrix, self.matrix[-1:], np.zeros(len(out), np.int64), out)
        return out

    def learn(self, slopes: Array) -> None:
        weight, bias = self._gradients()
        self._sums[:] = 0
        spread(*self._bags, slopes, self._sums)
        weight[:], bias[:] = self._sums[:-1, : len(bias)].T, slopes[:, : len(bias)].sum(axis=0)


@entry
def sum_rows(
    indices: Array,
    values: Array,
    ends: Array,
    weight: Array,
    start: Array,
    owners: Array,
    out: Array,
) -> None:
    width, first = out.shape[1], 0
    for bag in range(len(ends)):
        for column in range(0, width, LANES):
            total = load(start, owners[bag] * width + column) if len(owners) else every(0.0)
            for at in range(first, ends[bag]):
                total = plus_times(total, values[at], load(weight, indices[at] * width + column))
            store(out, bag * width + column, where_positive(total, total))
        first = ends[bag]


@entry
def spread(indices: Array, values: Array, ends: Array, slopes: Array, out: Array) -> None:
    width, first = out.shape[1], 0
    for bag in range(len(ends)):
        for column in range(0, width, LANES):
            slope = load(slopes, bag * width + column)
            for at in range(first, ends[bag]):
                offset = indices[at] * width + column
                store(out, offset, plus_times(load(out, offset), values[at], slope))
        first = ends[bag]
