"""Where jobs run: in threads, in local processes, or on the workers of a Dask cluster."""

import os
import signal
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from threading import Thread
from typing import Any, Self, TypeVar

from gravity_env.engine.stopping import Stop
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import GravityError, InputError, brief, needs_extra

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 120
CLEAN_UP_SECONDS = 2  # how long an orphaned worker has between SIGTERM and its exit

JobType = TypeVar("JobType", bound=Callable[[], Any])


class Executor(ABC):
    """Runs jobs in parallel. A job is a callable that carries its inputs and returns its result."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many jobs can run at once."""

    @abstractmethod
    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        """Start a job. At most `workers` jobs may be unfinished at once."""

    @abstractmethod
    def close(self) -> None:
        """Abandon the unfinished jobs."""

    def as_finished(self, jobs: Iterable[JobType]) -> Iterator[tuple[JobType, Future[Any]]]:
        """Yield each job with its future as it ends. A job is taken only when a worker is free."""
        waiting = iter(jobs)
        running: dict[Future[Any], JobType] = {}
        while True:
            free_workers = max(0, self.workers - len(running))
            for job in islice(waiting, free_workers):
                running[self.submit(job)] = job
            if not running:
                return
            # The wait times out now and then, since a cluster may have gained workers.
            for future in wait(running, timeout=2, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future

    def in_order(self, jobs: Iterable[JobType]) -> Iterator[tuple[JobType, Any]]:
        """Yield each job with its result, in the order given. The first failure is raised."""
        started: deque[JobType] = deque()
        finished: dict[int, Future[Any]] = {}

        def note_start(job: JobType) -> JobType:
            started.append(job)
            return job

        for job, future in self.as_finished(map(note_start, jobs)):
            finished[id(job)] = future
            while started and id(started[0]) in finished:
                oldest = started.popleft()
                yield oldest, finished.pop(id(oldest)).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Threads(Executor):
    """Threads of this process, for jobs that run compiled code, which releases the GIL."""

    def __init__(self, workers: int):
        self._workers = workers
        self._pool = ThreadPoolExecutor(workers)
        self._stop = Stop()

    @property
    def workers(self) -> int:
        return self._workers

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._pool.submit(self._stop.run, job)

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown()


class Processes(Executor):
    """Local worker processes, which end when this process does, however it ends.

    Each process is a pool of its own, so that a crash takes only its own job along.
    """

    def __init__(self, workers: int):
        self._workers = workers
        self._latest_job: dict[Any, Future[Any]] = {}  # by pool
        # Nothing is ever sent. The system closes our end when we die, and the workers see that.
        self._workers_end, self._our_end = Pipe(duplex=False)

    @property
    def workers(self) -> int:
        return self._workers

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        from loky import BrokenProcessPool, ProcessPoolExecutor

        for pool, future in list(self._latest_job.items()):
            if future.done() and isinstance(future.exception(), BrokenProcessPool):
                del self._latest_job[pool]

        idle_pool = next((pool for pool, future in self._latest_job.items() if future.done()), None)
        pool = idle_pool or ProcessPoolExecutor(
            max_workers=1,
            initializer=_end_with_parent,
            initargs=(self._workers_end,),
            env={"OMP_NUM_THREADS": "1"},
        )
        self._latest_job[pool] = pool.submit(job)
        return self._latest_job[pool]

    def close(self) -> None:
        for pool, future in self._latest_job.items():
            pool.shutdown(kill_workers=not future.done())
        self._workers_end.close()
        self._our_end.close()


def _end_with_parent(lifeline: Connection) -> None:
    """Make this worker end as soon as the other end of `lifeline` is closed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os.kill(os.getpid(), signal.SIGTERM)  # which lets the job remove its temporary files
        time.sleep(CLEAN_UP_SECONDS)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


class Cluster(Executor):
    """The workers of a Dask cluster. If a worker dies, the scheduler gives its jobs to others."""

    def __init__(self, address: str):
        with needs_extra("cluster", "--scheduler"):
            from distributed import Client
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {brief(address)}: {error}") from None
        try:
            self._client.wait_for_workers(1, FIRST_WORKER_SECONDS)
        except TimeoutError:
            self._client.close()
            raise GravityError(f"The Dask scheduler at {address} has no workers.") from None
        self._executor = self._client.get_executor(pure=False)

    @property
    def workers(self) -> int:
        return max(1, len(self._client.nthreads()))

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        return self._executor.submit(_call, job)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def executor_for(scheduler: str | None, workers: int | None) -> Executor:
    """The cluster at the address `scheduler`, or else `workers` processes (default: one a core)."""
    if scheduler is None:
        return Processes(checked_threads(workers, "workers"))
    return Cluster(scheduler)


def _call(job: Callable[[], Any]) -> Any:
    return job()
