"""Spreading one compiled call over threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from gravity_env.engine.interface import Array

MAX_THREADS = 256


def spread(work: Callable[[Array], None], indices: Array, threads: int) -> None:
    """Call `work` on equal shares of `indices` at once. It must release the GIL."""
    share = -(-len(indices) // threads)
    if share == len(indices):
        work(indices)
        return
    starts = range(share, len(indices), share)
    others = [_pool(os.getpid()).submit(work, indices[at : at + share]) for at in starts]
    try:
        work(indices[:share])
    finally:
        wait(others)
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="gravity")
