"""Spreading one long compiled call over threads. `engine/crew.py` is for short ones."""

import os
from collections.abc import Callable

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.engine.stopping import interruptibly, start_helper
from gravity_env.errors import whole_number

MAX_THREADS = 256


def checked_threads(threads: int | None, name: str = "threads") -> int:
    """`threads`, or for `None` the number of cores that this process may use."""
    if threads is not None:
        return whole_number(name, threads, 1, MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def spread(work: Callable[[Array], None], indices: Array, threads: int) -> None:
    """Call `work` on equal parts of `indices`, a thread for each. `work` must release the GIL."""
    parts = max(1, min(threads, len(indices)))
    first, *rest = np.array_split(indices, parts)

    def work_on_all() -> None:
        helpers = [start_helper(work, part) for part in rest]
        try:
            work(first)
        finally:
            for helper in helpers:
                helper.result()

    interruptibly(work_on_all)
