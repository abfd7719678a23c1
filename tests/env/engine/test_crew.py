"""A crew does each item of a job once, on whichever thread."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gravity_env.engine.compiler import compiled, entry
from gravity_env.engine.crew import crew_of, job, share_out


@compiled
def _count(item, thread, counts, threads, failing):
    if item == failing and item % 2:
        raise ValueError
    counts[item] += 1
    threads[item] = thread
    return 7 if item == failing else 0


@entry
def count_all(crew, counts, threads, failing):
    return share_out(crew, len(counts), job(_count, (counts, threads, failing)))


def assert_each_item_is_done_once(threads):
    seen = set()
    for size in [0, 1, 2, 3, 50, 5000] * 100:
        counts, workers = np.zeros((2, size), np.int64)
        assert count_all(crew_of(threads), counts, workers, -1) == 0
        assert (counts == 1).all()
        seen |= set(workers.tolist())
    assert seen <= set(range(threads))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_item_is_done_once(threads):
    assert_each_item_is_done_once(threads)


def test_each_thread_leads_a_crew_of_its_own():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(assert_each_item_is_done_once, [2, 2]))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_fault_or_an_exception_ends_the_job_and_spares_the_next(threads):
    counts, workers = np.zeros((2, 100), np.int64)
    assert count_all(crew_of(threads), counts, workers, 98) == 7
    with pytest.raises(RuntimeError, match="Compiled code raised an exception"):
        count_all(crew_of(threads), counts, workers, 99)
    assert count_all(crew_of(threads), counts, workers, -1) == 0
