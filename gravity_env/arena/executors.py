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
CLEAN_UP_SECONDS = 2  # that an orphaned worker has between SIGTERM and its end

Job = TypeVar("Job", bound=Callable[[], Any])


class Executor(ABC):
    """Calls jobs elsewhere. A job carries all that it needs, and returns all that it made."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many jobs can run at once."""

    @abstractmethod
    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        """Start a job. There may be as many unfinished ones as `workers`."""

    @abstractmethod
    def close(self) -> None:
        """Abandon the unfinished jobs."""

    def as_finished(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Future[Any]]]:
        """Yield each job with its result as it ends. A job is taken only when a worker is free."""
        waiting, running = iter(jobs), dict[Future[Any], Job]()
        while True:
            for job in islice(waiting, max(0, self.workers - len(running))):
                running[self.submit(job)] = job
            if not running:
                return
            # It wakes now and then, since a cluster may have gained workers.
            for future in wait(running, timeout=2, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future

    def in_order(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Any]]:
        """Yield each job with its result, in the order given. The first failure is raised."""
        started: deque[Job] = deque()
        finished: dict[int, Future[Any]] = {}

        def noted(job: Job) -> Job:
            started.append(job)
            return job

        for job, future in self.as_finished(map(noted, jobs)):
            finished[id(job)] = future
            while started and id(started[0]) in finished:
                yield started[0], finished.pop(id(started.popleft())).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Threads(Executor):
    """For jobs that run compiled code, which releases the GIL."""

    def __init__(self, workers: int):
        self._workers, self._pool = workers, ThreadPoolExecutor(workers)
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
        self._latest: dict[Any, Future[Any]] = {}  # each pool's latest job
        # Nothing is ever sent. The system closes our end when we die, and the workers see that.
        self._workers_end, self._our_end = Pipe(duplex=False)

    @property
    def workers(self) -> int:
        return self._workers

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        from loky import BrokenProcessPool, ProcessPoolExecutor

        for pool, future in list(self._latest.items()):
            if future.done() and isinstance(future.exception(), BrokenProcessPool):
                del self._latest[pool]
        free = next((pool for pool, future in self._latest.items() if future.done()), None)
        pool = free or ProcessPoolExecutor(
            max_workers=1,
            initializer=_end_with_parent,
            initargs=(self._workers_end,),
            env={"OMP_NUM_THREADS": "1"},
        )
        self._latest[pool] = pool.submit(job)
        return self._latest[pool]

    def close(self) -> None:
        for pool, future in self._latest.items():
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
    """The scheduler gives the jobs of a worker that dies to the others."""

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
    """The cluster at the address `scheduler`, or else so many processes; by default one a core."""
    if scheduler is None:
        return Processes(checked_threads(workers, "workers"))
    return Cluster(scheduler)


def _call(job: Callable[[], Any]) -> Any:
    return job()
