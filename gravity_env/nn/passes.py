"""`Passes`: a program's forward and backward passes over a batch of samples, on any threads.

A batch is worked through in **tiles** of a few samples, so that all that a pass writes stays in the
processor's cache. An algorithm's compiled code runs `forward` on a tile, writes the gradient of its
loss by the outputs, and runs `backward`.

For gradients, the batch is first cut into **shards**. One thread does a shard's tiles in their
order, and adds up their gradients. The shards' sums are then added in their order. Neither cut
depends on the number of threads, and so no result does.

`outputs.py` has the simplest uses, and is the model for an algorithm's own.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined
from gravity_env.engine.crew import crew_of
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call, record_at
from gravity_env.nn.bags import Bags
from gravity_env.nn.copies import Copies
from gravity_env.nn.lanes import LANES, aligned_zeros
from gravity_env.nn.matrices import clear, keep_where_positive
from gravity_env.nn.memory import (
    ACTIONS,
    BATCH,
    LANDINGS,
    SAMPLES,
    VIEW,
    grad_of,
    integers,
    value_of,
)
from gravity_env.nn.operations import Graph
from gravity_env.nn.program import Program, run_forward, step_at

TILE = 32  # samples
FAULT = 1  # what an item of work returns if its reader failed
MAX_SHARDS = 32
_LEAST_SHARD = 64  # samples
_SHARD_FLOATS = 2**19  # the shards' gradients together, unless there are only two

_PASSES = np.dtype(
    [
        ("steps", "i8"),  # the address of the program's
        ("step_count", "i8"),
        ("outputs", VIEW, 2),
        ("workers", "i8"),  # the address of a _WORKER for each thread
        ("read", "i8"),  # the address of the reader's routine, or 0
        ("shards", "i8"),  # of the batch at hand
        ("shard_grads", "i8"),  # the address of the first shard's gradients by the parameters
        ("shard_step", "i8"),  # the floats from those to the next shard's
    ]
)
# What one thread works with. The gap keeps two threads from writing to the same cache line.
_WORKER = np.dtype([("tile", BATCH), ("reader", "i8"), ("gap", "u1", 128)])
_WORKER_BYTES = _WORKER.itemsize


class Reader(Protocol):
    """Gives a tile its sparse inputs, for one thread.

    Attributes:
        routine: the address of a routine that takes `address` and a BATCH. It returns 0 or 1.
        most_landings: how many landings it has room for.
    """

    address: int

    @property
    def routine(self) -> int: ...

    @property
    def most_landings(self) -> int: ...

    def recover(self) -> None:
        """After its routine may have returned 1: make more room, or raise what was wrong."""


class PaddedBags(NamedTuple):
    """A bag in each row of two arrays, in which a value of 0 fills the unused places."""

    indices: Array  # int64
    values: Array  # float32
    room: Bags  # for a tile's bags, with a row for each thread

    @classmethod
    def of(cls, indices: Array, values: Array, threads: int) -> Self:
        entries = (threads, TILE * values.shape[1] + LANES)
        ends = np.empty((threads, TILE + LANES), np.int64)
        room = Bags(np.empty(entries, np.int32), np.empty(entries, np.float32), ends)
        return cls(indices, values, room)


class Passes:
    """Runs a graph on batches of any size, in memory that it keeps. One thread at a time calls it.

    Compiled code checks no bounds, so the caller sees to it that the arrays fit the graph.

    Args:
        parameters: float32 arrays by name. `refresh` reads them again.
        num_actions: how many actions a mask has.
        new_reader: makes a `Reader`, if the graph has sparse inputs.
        threads: how many threads share a batch.
    """

    def __init__(
        self,
        graph: Graph,
        parameters: Mapping[str, Array],
        num_actions: int = 0,
        new_reader: Callable[[], Reader] | None = None,
        threads: int = 1,
    ):
        self.program = program = Program(graph, parameters)
        self.threads = threads
        self._num_actions = num_actions
        self._readers = [new_reader() for _ in range(threads)] if new_reader else []
        self._workers = np.zeros(threads, _WORKER)
        self._shard_grads = aligned_zeros(0, program.grad_floats)
        self._collected: Copies | None = None

        # Records go to compiled code as addresses, since Numba is slow to work out their types.
        self._record = np.zeros(1, _PASSES)
        self._address = self._record.ctypes.data
        self._record["steps"] = program.steps.ctypes.data
        self._record["step_count"] = len(program.steps)
        self._record["outputs"][0, : len(program.outputs)] = program.outputs
        self._record["workers"] = self._workers.ctypes.data
        self._record["shard_step"] = program.grad_floats
        if self._readers:
            self._record["read"] = self._readers[0].routine
            self._workers["reader"] = [reader.address for reader in self._readers]
        self._make_room()

    def refresh(self) -> None:
        """Read the parameters again, after they have been changed in place."""
        self.program.refresh(self.threads)

    def run(self, work: Callable[..., int], *arguments: Any) -> None:
        """Call the entry `work(crew, passes, *arguments)`, which returns the result of `share_out`.

        After a `FAULT`, the readers make more room or raise, and the work starts again.
        """
        while work(crew_of(self.threads), self._address, *arguments):
            for reader in self._readers:
                reader.recover()
            self._make_room()
            self._shard_grads[:] = 0

    def write_grads_in(self, grads: Mapping[str, Array]) -> None:
        """Name the arrays, one for each parameter, that `differentiate` is to write."""
        self.program.prepare_backward()
        # Room for every shard. The pages of those that no batch needs are never touched.
        most = min(MAX_SHARDS, max(2, _SHARD_FLOATS // max(1, self.program.grad_floats)))
        if not len(self._shard_grads):
            self._shard_grads = aligned_zeros(most, self.program.grad_floats)
            self._record["shard_grads"] = self._shard_grads.ctypes.data
        packed = self.program.grads_in(self._shard_grads[0])
        self._collected = Copies((packed[name], grads[name]) for name in packed)

    def differentiate(self, samples: int, work: Callable[..., int], *arguments: Any) -> None:
        """Run `work`, which has an item for each shard, and write the sum of their gradients."""
        assert self._collected is not None
        wanted = min(len(self._shard_grads), max(1, samples // _LEAST_SHARD))
        shards = 1 << (wanted.bit_length() - 1)  # a power of two divides evenly among most cores
        self._record["shards"] = shards
        self.run(work, *arguments)
        self._collected.collect(shards, self.program.grad_floats, self.threads)

    def _make_room(self) -> None:
        """Give each thread memory for the largest tile."""
        per_row = self.program.floats_per_row
        most_actions = TILE * self._num_actions
        most_landings = max((reader.most_landings for reader in self._readers), default=0)
        floats = TILE * per_row[SAMPLES]
        floats += most_actions * per_row[ACTIONS]
        floats += most_landings * per_row[LANDINGS]
        self._matrices = aligned_zeros(self.threads, 2, floats)
        self._legal = np.zeros((self.threads, 2, most_actions + LANES), np.int64)
        for thread, tile in enumerate(self._workers["tile"]):
            tile["outputs"] = self._matrices[thread, 0].ctypes.data
            tile["grads"] = self._matrices[thread, 1].ctypes.data
            tile["rows"][ACTIONS]["samples"] = self._legal[thread, 0].ctypes.data
            tile["rows"][ACTIONS]["actions"] = self._legal[thread, 1].ctypes.data


# The rest is for compiled code, in which `passes` is the address that `Passes.run` passes on.


@inlined
def tiles_in(samples: int) -> int:
    return (samples + TILE - 1) // TILE


@inlined
def shards_of(passes: int) -> int:
    return record_at(passes, _PASSES).shards


@inlined
def samples_of_shard(passes: int, shard: int, samples: int) -> tuple[int, int]:
    """Where a shard of a batch starts, and where it ends."""
    return shard * samples // shards_of(passes), (shard + 1) * samples // shards_of(passes)


@inlined
def output_view(passes: int, number: int) -> Record:
    """The VIEW of one of the graph's outputs, for `value_of` and `grad_of`."""
    return record_at(passes, _PASSES).outputs[number]


@inlined
def _worker(passes: int, thread: int) -> Record:
    return record_at(record_at(passes, _PASSES).workers + thread * _WORKER_BYTES, _WORKER)


@inlined
def tile_of(passes: int, thread: int) -> Record:
    """The BATCH that this thread works in."""
    return _worker(passes, thread).tile


@compiled
def forward(passes: int, thread: int, observations: Array, masks: Array, rows: Array) -> bool:
    """Run the program on a tile: at most `TILE` of the `rows` of `observations` and of `masks`.

    Returns False if the reader failed. The item of work must then return `FAULT`.
    """
    record, worker = record_at(passes, _PASSES), _worker(passes, thread)
    tile = worker.tile
    tile.observations = observations.ctypes.data
    tile.observation_step = observations.shape[1]
    tile.picks = rows.ctypes.data
    tile.rows[SAMPLES].count = len(rows)

    legal = tile.rows[ACTIONS]
    samples, actions = integers(legal.samples), integers(legal.actions)
    count = 0
    for sample in range(len(rows)):
        mask = masks[rows[sample]]
        for action in range(len(mask)):
            samples[count], actions[count] = sample, action
            count += mask[action]  # a branch here would be mispredicted
    legal.count = count

    if record.read and call(record.read, (worker.reader, tile)):
        return False
    run_forward(record.steps, record.step_count, tile)
    return True


@compiled
def forward_on_bags(passes: int, thread: int, bags: PaddedBags, rows: Array) -> None:
    """Like `forward`, for a graph that reads only a bag for each sample."""
    record, tile = record_at(passes, _PASSES), tile_of(passes, thread)
    indices = bags.room.indices[thread]
    values = bags.room.values[thread]
    ends = bags.room.ends[thread]
    count = 0
    for sample in range(len(rows)):
        row = rows[sample]
        for place in range(bags.values.shape[1]):
            indices[count], values[count] = bags.indices[row, place], bags.values[row, place]
            count += values[count] != 0  # a branch here would be mispredicted
        ends[sample] = count
    samples = tile.rows[SAMPLES]
    samples.count = len(rows)
    samples.indices = indices.ctypes.data
    samples.values = values.ctypes.data
    samples.ends = ends.ctypes.data
    run_forward(record.steps, record.step_count, tile)


@compiled
def clear_grads(passes: int, thread: int) -> None:
    """Set the gradients by a tile's outputs to 0, for the loss to add to."""
    record = record_at(passes, _PASSES)
    for number in range(record.step_count):
        step = step_at(record.steps, number)
        if step.is_shared:
            clear(grad_of(tile_of(passes, thread), step.output))


@compiled
def backward(passes: int, thread: int, shard: int) -> None:
    """Add a tile's gradients by the parameters to those of its shard."""
    record, tile = record_at(passes, _PASSES), tile_of(passes, thread)
    tile.parameter_grads = record.shard_grads + 4 * shard * record.shard_step
    for number in range(record.step_count - 1, -1, -1):
        step = step_at(record.steps, int64(number))
        if step.relu and step.is_shared:
            keep_where_positive(value_of(tile, step.output), grad_of(tile, step.output))
        if step.backward:
            call(step.backward, (step, tile))
