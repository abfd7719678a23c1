"""Spreading one compiled call over threads."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from gravity_env.engine.compiler import entry, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import intrinsic
from gravity_env.engine.stopping import interruptibly, start_helper
from gravity_env.errors import whole_number

MAX_THREADS = 256
_TAKEN, _DONE, _SHARE, _COUNT = range(4)  # the entries of a queue


def checked_threads(threads: int | None, name: str = "threads") -> int:
    """`threads`, or for `None` the number of cores that this process may use."""
    if threads is not None:
        return whole_number(name, threads, 1, MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def spread(work: Callable[[Array], None], indices: Array, threads: int) -> None:
    """Call `work` on equal parts of `indices` at once. It must release the GIL."""
    first, *rest = np.array_split(indices, max(1, min(threads, len(indices))))

    def work_on_all() -> None:
        helpers = [start_helper(work, part) for part in rest]
        try:
            work(first)
        finally:
            for helper in helpers:
                helper.result()

    interruptibly(work_on_all)


def share_out(work: Callable[[Array], None], count: int, threads: int) -> None:
    """Like `spread`, for calls of under a millisecond: `work` takes its items from a queue.

    Shares are small and taken as threads come free, so one that wakes late holds nobody up.
    """
    share = count if threads == 1 else max(1, count // (32 * threads))
    queue = np.array([0, 0, share, count], np.int64)
    helpers = [start_helper(work, queue) for _ in range(min(threads, count) - 1)]
    done = False
    try:
        work(queue)
        done = not helpers or _is_soon_done(queue)
    finally:
        for helper in () if done else helpers:
            helper.result()


@inlined
def take_share(queue: Array) -> tuple[int, int]:
    """The start and end of the next share, which is empty when none is left."""
    start = _fetch_add(queue, _TAKEN, queue[_SHARE])
    return start, min(start + queue[_SHARE], queue[_COUNT])


@inlined
def finish_share(queue: Array, size: int) -> None:
    _fetch_add(queue, _DONE, size)


@entry
def _is_soon_done(queue: Array) -> bool:
    """Spin for the last shares, since to sleep and be woken takes longer than a quick one does."""
    for _ in range(20_000):  # noqa: SIM110 (compiled code has no generators)
        if _fetch_add(queue, _DONE, 0) == queue[_COUNT]:
            return True
    return False


@intrinsic
def _fetch_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [values[1]]), values[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), generate
